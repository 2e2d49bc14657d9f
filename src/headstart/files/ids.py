"""Task ids and keys as a file writes them. Two ids that look different are never merged."""

from collections.abc import Collection

import pandas as pd

from headstart.errors import listing, warn
from headstart.files.header import fold, tidy


def tidied_ids(ids: pd.Series, held: Collection[str]) -> pd.Series:
    """Without stray spaces, unless the model holds the id just as it is written."""
    neat = {text: tidy(text) for text in ids.dropna().unique() if text not in held}
    if not (changed := {text: new for text, new in neat.items() if new != text}):
        return ids
    text, new = min(changed.items())
    warn(f"In column {ids.name!r}, tidied the spacing or accents of ids: read {text!r} as {new!r}.")
    return ids.map(lambda text: changed.get(text, text), na_action="ignore").astype(ids.dtype)


def note_lookalikes(ids: pd.Series) -> None:
    distinct = pd.Series(ids.dropna().unique(), dtype=object)
    folded = distinct.map(fold)
    if len(twins := folded[folded.duplicated()]):
        shown = listing(sorted(distinct[folded == twins.min()]))
        warn(f"Column {ids.name!r} has ids that look alike, but are separate: {shown}.")
