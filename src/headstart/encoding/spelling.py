"""Merge spellings of a category that differ only in case, spacing or accents' form."""

import warnings
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from headstart.encoding.text import Texts
from headstart.errors import DataWarning, counted
from headstart.files.header import fold, tidy

_SHOWN = 5


def respell(texts: Texts, name: str, known: Collection[str], keep_case: bool) -> Texts:
    """A spelling that the model knows wins, and otherwise the commonest."""
    key: Callable[[str], str] = tidy if keep_case else fold
    exact = set(known)
    strange = [at for at, text in enumerate(texts.distinct) if text not in exact]
    if not strange:
        return texts
    keys = pd.Series(list(exact), list(map(key, exact)), dtype=object)
    # Where the model tells two spellings apart by case, a third can only be matched by tidying.
    clashing = set(keys.index[keys.index.duplicated()])
    standard = keys.drop(list(clashing)).to_dict()
    spelled, counts = texts.distinct.copy(), (-texts.counts()).tolist()
    for _, text, at in sorted((counts[at], texts.distinct[at], at) for at in strange):
        folded, neat = key(text), tidy(text)
        spelled[at] = neat if folded in clashing else standard.setdefault(folded, neat)
    changed = np.flatnonzero(spelled != texts.distinct)
    if not len(changed):
        return texts
    shown = ", ".join(f"{texts.distinct[at]!r} as {spelled[at]!r}" for at in changed[:_SHOWN])
    more = (
        f" and merged {counted(len(changed) - _SHOWN, 'more spelling')}"
        if len(changed) > _SHOWN
        else ""
    )
    by_case = any(tidy(texts.distinct[at]) != spelled[at] for at in changed)
    advice = " Use --keep-case to keep letter cases apart." if by_case else ""
    warnings.warn(f"In column {name!r}, read {shown}{more}.{advice}", DataWarning, stacklevel=2)
    codes, distinct = pd.factorize(spelled)
    return Texts(texts.per_row(codes, -1), distinct)
