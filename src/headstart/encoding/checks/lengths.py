"""Refuse cells that are too long, before their words cost fifty times their size in memory."""

from collections.abc import Iterable
from operator import length_hint
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding import encoders  # noqa: F401  (they import `lists`, so they come first)
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.limits import MAX_CELL_LENGTH
from headstart.encoding.lists import is_list, listed_cells


def check_lengths(frame: pd.DataFrame, names: Iterable[str]) -> None:
    """For rows on their way in. Those that a model holds are never checked again."""
    kinds = dict(zip(frame.columns, frame.dtypes, strict=True))
    for name in names:
        if kinds[name].kind in "OSU" and (long := _lengths(frame[name]) > MAX_CELL_LENGTH).any():
            problem = f"but a cell may hold at most {MAX_CELL_LENGTH:,} characters. Shorten it."
            raise cell_error(frame[name], long, problem)


def length_of(cell: Any) -> int:
    """A list is as long as its items with a separator each."""
    if type(cell) is str or not is_list(cell):
        return length_hint(cell)
    is_vector = isinstance(next(iter(cell), None), float | np.floating)
    return len(cell) + (0 if is_vector else sum(map(length_hint, cell)))


def _lengths(column: pd.Series) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.append(_lengths(pd.Series(column.cat.categories)), 0)[column.cat.codes]
    if column.dtype == object:
        # Readers give equal cells the same object, and addresses are quick to compare.
        codes, objects = pd.factorize(np.frombuffer(column.to_numpy().tobytes(), np.intp))
        (places := np.empty(len(objects), np.intp))[codes] = np.arange(len(codes))
        if len(places) < len(column):
            return _lengths(column.take(places))[codes]
    if (lists := listed_cells(column)) is not None:
        return np.fromiter(map(length_of, lists), int, len(lists))
    if isinstance(column.array, pd.arrays.ArrowExtensionArray) and infer_dtype(column) == "string":
        return np.asarray(pc.utf8_length(pa.array(column).cast(pa.large_string())).fill_null(0))
    return np.fromiter(map(length_hint, column.to_numpy(object)), int, len(column))
