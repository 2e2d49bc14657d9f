"""Move each task's rows to one partition, whose number depends on the task's id alone."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from headstart.cluster.frames import routing_hashes
from headstart.cluster.routing.packing import pack, unpack

_HASH, _PLACE, _FLOATS = "__headstart_hash__", "__headstart_place__", "__headstart_floats__"
_ROW_BITS = 36


def by_task(frame: dd.DataFrame, task: str, count: int) -> list[Delayed]:
    """The rows are in a form for travel, until `arrived` restores them."""
    floats = _floats(frame._meta)
    sent = frame.map_partitions(_sent, task, floats, meta=_sent(frame._meta, task, floats))
    return sent.shuffle(_HASH, npartitions=count).to_delayed()


def arrived(rows: pd.DataFrame, meta: pd.DataFrame) -> pd.DataFrame:
    """Rows arrive in any order, but of two with one key, the later must win."""
    rows = rows if rows[_PLACE].is_monotonic_increasing else rows.sort_values(_PLACE)
    if floats := _floats(meta):
        values = unpack(rows[_FLOATS], np.dtype((float, (len(floats),))))
        rows = pd.concat([rows, pd.DataFrame(values, rows.index, floats)], axis="columns")
    return rows[meta.columns]


def _floats(meta: pd.DataFrame) -> list[str]:
    return [name for name, kind in meta.dtypes.items() if kind == np.dtype(float)]


def _sent(
    rows: pd.DataFrame, task: str, floats: list[str], partition_info: dict | None = None
) -> pd.DataFrame:
    first = partition_info["number"] << _ROW_BITS if partition_info else 0
    added = {_HASH: routing_hashes(rows[task]), _PLACE: first + np.arange(len(rows))}
    if floats:
        added[_FLOATS] = pack(np.ascontiguousarray(rows[floats].to_numpy(float, na_value=np.nan)))
    return rows.drop(columns=floats).assign(**added)
