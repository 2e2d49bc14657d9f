"""Read a Parquet file."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from headstart.errors import InputError

# NumPy has no blank integer, and a float would round a 64-bit id.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_parquet(data: bytes, source: str) -> pd.DataFrame:
    try:
        table = pyarrow.parquet.read_table(pa.BufferReader(data))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}).") from error
    frame = table.to_pandas(integer_object_nulls=True)  # inside lists and structs too
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count and name in frame:
            wide = column if column.type in _NULLABLE else column.cast(pa.int64())
            frame[name] = wide.to_pandas(types_mapper=_NULLABLE.get).array
    return frame
