"""What every format has in common once it is split: named columns of text, with line numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headstart.compute import Array
from headstart.files.formulas import unguarded

_EXACT = 2.0**53  # floats hold every whole number below this


def as_cells(
    columns: Sequence[pa.ChunkedArray], names: Sequence[str], lines: Array
) -> pd.DataFrame:
    """Drop blank rows, repeats of the header, and columns with neither a name nor a value."""
    blank, echo = np.arange(len(lines)), np.arange(len(lines))
    kept = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        blank = blank[_equal(column, blank, "")]
        echo = echo[_equal(column, echo, name)]
        if name or not _equal(column, np.arange(len(lines)), "").all():
            kept[column_name(name, position)] = pd.arrays.ArrowExtensionArray(unguarded(column))
    frame = pd.DataFrame(kept, pd.Index(lines, name="line"), copy=False)
    if len(dropped := np.union1d(blank, echo)):
        frame = frame[~np.isin(np.arange(len(lines)), dropped)]
    return frame


def column_name(name: str, position: int) -> str:
    return name or f"Unnamed: {position}"


def narrowed(values: pd.Series) -> pd.Series:
    """Whole numbers as integers, for formats that keep every number as a float."""
    if values.dtype.kind != "f":
        return values
    filled = values.dropna()
    if not ((filled.abs() < _EXACT) & (filled == np.floor(filled))).all():
        return values
    return values.astype("int64" if len(filled) == len(values) else "Int64")


def _equal(column: pa.ChunkedArray, rows: Array, text: str) -> Array:
    if not len(rows):
        return np.zeros(0, bool)
    cells = column if len(rows) == len(column) else column.take(rows)
    return pc.equal(pc.utf8_trim_whitespace(cells), text).fill_null(not text).to_numpy()
