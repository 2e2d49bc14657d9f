"""Tables made of dicts: one row, a list of rows, or a dict of columns."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from headstart.errors import InputError

_COLUMNS = list, tuple, range, np.ndarray, pd.Series, pd.Index, pd.api.extensions.ExtensionArray
EXACT = 2**53  # a float holds every whole number below this


def is_dict(table: Any) -> bool:
    """One of SciPy's sparse matrices is a dict too."""
    return type(table) is dict or (isinstance(table, Mapping) and not issparse(table))


def is_dicts(table: Any) -> bool:
    if isinstance(table, list | tuple):
        return not table or is_dict(table[0])
    return is_dict(table)


def is_columns(table: Any) -> bool:
    """A row may hold lists too, as tags or a vector, but not in every one of its cells."""
    return is_dict(table) and bool(table) and all(map(_is_column, table.values()))


def _is_column(values: object) -> bool:
    return isinstance(values, _COLUMNS) and getattr(values, "ndim", 1) > 0


def from_dicts(table: Mapping[Any, Any] | Sequence[Any]) -> pd.DataFrame:
    if not isinstance(table, Mapping):
        content: Any = [_as_dict(row, at) for at, row in enumerate(table)]
    else:
        content = _by_position(table) if is_columns(table) else [dict(table)]
    try:
        return _unrounded(pd.DataFrame(content), content).rename_axis("row")
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"X holds a value that a table cannot: {error}.") from error


def _unrounded(frame: pd.DataFrame, content: Any) -> pd.DataFrame:
    """Beside a blank or a fraction, pandas makes a float of a 64-bit id, which changes it."""
    for name, kind in zip(frame.columns, frame.dtypes, strict=True):
        if kind == np.float64 and (abs(frame[name].to_numpy()) >= EXACT).any():
            cells = content[name] if is_dict(content) else [row.get(name) for row in content]
            if any(isinstance(cell, Integral) and abs(int(cell)) >= EXACT for cell in cells):
                frame[name] = pd.Series(cells, dtype=object)
    return frame


def _as_dict(row: object, position: int) -> dict[Any, Any]:
    if not isinstance(row, Mapping):
        kind = type(row).__name__
        raise InputError(
            f"X is a list of dicts, but row {position} has the type {kind}.", row=position
        )
    return dict(row)


def _by_position(columns: Mapping[Any, Any]) -> dict[Any, Any]:
    """pandas would pair Series by their index, and refuse a matrix as a column of vectors."""
    sizes = {name: len(column) for name, column in columns.items()}
    if len(set(sizes.values())) > 1:
        short, long = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
        raise InputError(
            f"X is a dict of columns, but {short!r} has a length of {sizes[short]:,} and "
            f"{long!r} of {sizes[long]:,}. If it is one row, put it in a list.",
            column=short,
        )
    return {
        name: list(column) if getattr(column, "ndim", 1) > 1 else getattr(column, "array", column)
        for name, column in columns.items()
    }
