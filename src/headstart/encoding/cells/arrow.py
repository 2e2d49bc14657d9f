"""Columns of polars and Arrow as pandas columns, with their values and their order intact."""

import re
from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # an unnamed index, which is no column
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def from_library(table: Any, used: Callable[[str], bool]) -> pd.DataFrame:
    """The index has a name, so that it is never mistaken for one that the user made."""
    frame = nw.from_native(table, eager_only=True)
    columns = {
        name: _converted(frame[name]) if used(name) else np.broadcast_to(np.nan, len(frame))
        for name in frame.columns
        if not _PANDAS_INDEX.fullmatch(name)
    }
    return pd.DataFrame(columns, pd.RangeIndex(len(frame), name="row"), copy=False)


def is_awkward(dtype: object) -> bool:
    """pandas can hold these Arrow types, but cannot work with them."""
    if not isinstance(dtype, pd.ArrowDtype):
        return False
    return pa.types.is_dictionary(dtype.pyarrow_dtype) or dtype.pyarrow_dtype in list(_VIEWS)


def to_pandas(column: pa.ChunkedArray) -> Any:
    """Whole numbers and booleans with nulls keep their type."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        chunks = [
            pa.DictionaryArray.from_arrays(
                chunk.indices.cast(pa.int32()),
                _without_views(chunk.dictionary),
                ordered=kind.ordered,
            )
            for chunk in column.chunks or [column.combine_chunks()]
        ]
        return pa.chunked_array(chunks).to_pandas().array
    if column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        holder = pd.arrays.BooleanArray if kind == pa.bool_() else pd.arrays.IntegerArray
        filled = column.fill_null(pa.scalar(0).cast(kind))
        return holder(filled.to_numpy(), column.is_null().to_numpy())
    return _without_views(column).to_pandas(date_as_object=False).array


def _converted(series: nw.Series[Any]) -> Any:
    if isinstance(native := series.to_native(), pa.ChunkedArray):
        return to_pandas(native)
    if series.dtype in (nw.Int128, nw.UInt128, nw.Object) or series.dtype.is_nested():
        return pd.Series(series.to_list(), dtype=object).array
    return to_pandas(pa.chunked_array([series.to_arrow()]))


def _without_views(values: Any) -> Any:
    """Through Python, since pyarrow casts views only from version 18."""
    plain = next((plain for view, plain in _VIEWS.items() if values.type == view), None)
    return values if plain is None else pa.array(values.to_pylist(), plain)
