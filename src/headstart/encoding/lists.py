"""Cells that hold several values."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.encoder import Column
from headstart.encoding.numerals import plain_numbers

LISTS = list, tuple, set, frozenset, np.ndarray
NUMPY_SCALAR = r"np\.\w+\("  # how NumPy 2 starts each item of a printed list


def listed_cells(values: pd.Series) -> Array | None:
    """The cells as objects, if any of them is a list."""
    if isinstance(values.dtype, pd.ArrowDtype):
        if not pa.types.is_nested(values.dtype.pyarrow_dtype):
            return None
        cells = pa.table({"cells": values})["cells"].to_numpy()
    elif values.dtype == object and infer_dtype(values).startswith("mixed"):
        cells = values.to_numpy()
    else:
        return None
    return cells if any(map(is_list, cells)) else None


def is_list(cell: Any) -> bool:
    return isinstance(cell, LISTS) and getattr(cell, "ndim", 1) > 0


def lists_of(column: Column) -> Array | None:
    """For `Column.once`."""
    return listed_cells(column.values)


def is_written(column: Column) -> bool:
    """Whether a column without lists may hold words, and nobody has declared them as levels."""
    dtype = column.values.dtype
    if column.declared is not None or getattr(dtype, "ordered", False):
        return False
    return dtype.name == "category" or (not column.typed and column.once(plain_numbers) is None)


def as_objects(cells: list[Any]) -> Array:
    """NumPy would make a matrix of lists that have one length."""
    return np.fromiter(cells, object, len(cells))
