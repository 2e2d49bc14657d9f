"""Many numbers of a row as one cell. Dask pays for each column of each piece that it moves."""

import numpy as np
import pandas as pd
import pyarrow as pa

from headstart.compute import Array


def pack(records: Array) -> pd.api.extensions.ExtensionArray:
    """A cell for each item of a contiguous array. Nothing is copied."""
    width = records.itemsize * int(np.prod(records.shape[1:]))
    content = pa.py_buffer(records.reshape(-1).view(np.uint8))
    # Cells of a fixed width would be leaner, but Dask's shuffle cannot read their type back.
    ends = pa.py_buffer(np.arange(len(records) + 1, dtype=np.int64) * width)
    cells = pa.Array.from_buffers(pa.large_binary(), len(records), [None, ends, content])
    return pd.arrays.ArrowExtensionArray(cells)


def unpack(column: pd.Series, kind: np.dtype) -> Array:
    """The items again, which may be read-only."""
    if column.empty:
        return np.zeros(0, kind)
    cells = pa.array(column.array, pa.large_binary())
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    _, ends, content = cells.buffers()
    return np.frombuffer(content, kind, len(cells), np.frombuffer(ends, np.int64)[cells.offset])
