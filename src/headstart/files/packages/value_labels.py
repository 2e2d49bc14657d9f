"""Turn the codes of a statistics package into the labels that they stand for."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from headstart.errors import listing, warn

_MOST_UNLABELLED = 10  # a rating scale may label only its ends; a measurement has more values


def labelled(values: pd.Series, labels: Mapping[Any, str], ordered: bool = False) -> pd.Series:
    """Categories in the order of their codes. A measurement with a few labels stays a number."""
    distinct = values.dropna().unique().tolist() if labels else []
    if not (used := {code: labels[code] for code in distinct if code in labels}):
        return values
    if values.dtype.kind in "iuf" and len(distinct) - len(used) > _MOST_UNLABELLED:
        shown = listing([f"{code} = {label}" for code, label in sorted(used.items())])
        warn(f"Column {values.name!r} stays a number, and so do its labelled values {shown}.")
        return values
    codes = sorted({*distinct, *(labels if ordered else ())})  # a scale keeps its unused steps
    texts = {code: labels.get(code, str(code)) for code in codes}
    levels = pd.CategoricalDtype(list(dict.fromkeys(texts.values())), ordered)
    return values.astype(object).map(texts).astype(levels)
