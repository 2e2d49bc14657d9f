"""Move each task's rows to one partition, whose number depends on the task's id alone."""

import dask.dataframe as dd
import numpy as np
import pandas as pd

from headstart.cluster.frames import id_hashes

_HASH, _PLACE = "__headstart_hash__", "__headstart_place__"
_ROW_BITS = 36


def by_task(frame: dd.DataFrame, task: str, partitions: int) -> dd.DataFrame:
    """The rows carry two more columns, until `in_order` takes them off."""
    marked = frame.map_partitions(_mark, task, meta=_mark(frame._meta, task))
    return marked.shuffle(_HASH, npartitions=partitions)


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows arrive in any order, but of two with one key, the later must win."""
    return rows.sort_values(_PLACE).drop(columns=[_HASH, _PLACE])


def _mark(rows: pd.DataFrame, task: str, partition_info: dict | None = None) -> pd.DataFrame:
    first = partition_info["number"] << _ROW_BITS if partition_info else 0
    return rows.assign(**{_HASH: id_hashes(rows[task]), _PLACE: first + np.arange(len(rows))})
