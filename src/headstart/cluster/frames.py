"""What fitting and predicting both ask of a Dask frame."""

from collections.abc import Sequence
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat

from headstart.compute import Array
from headstart.encoding.cells.frames import as_frame
from headstart.encoding.cells.texts import as_ids
from headstart.encoding.cells.values import matches
from headstart.errors import InputError

_LONG, _SHORT = 10**18, r"^-?[0-9]{1,18}$"  # whole numbers that are sure to fit in 64 bits


def column_names(frame: Any, title: str) -> list[str]:
    if not isinstance(frame, dd.DataFrame):
        raise InputError(
            f"{title} must be a Dask frame, not a {type(frame).__name__}. "
            "See dask.dataframe.read_parquet and from_pandas."
        )
    names = as_frame(frame._meta).columns.tolist()
    if names != frame.columns.tolist():
        raise InputError(f"The columns of {title} need text names. Rename them.")
    return names


def require_task(task: str | int | None) -> str | int:
    if task is None:
        raise InputError(
            "A cluster divides the work by task, so the model needs a task column.", setting="task"
        )
    return task


def stacked(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Dask's `concat` keeps a column categorical when the parts' categories differ."""
    return concat([part for part in parts if len(part)] or parts[:1], ignore_order=True)


def id_hashes(ids: pd.Series, role: str = "task id", seed: int = 0) -> Array:
    """A hash of each row's canonical id, which is the same in every process and for every dtype."""
    if ids.empty:
        return np.zeros(0, np.uint64)
    texts = as_ids(ids, role)
    hashes = pd.util.hash_array(texts.distinct, hash_key=f"{seed:016x}", categorize=False)
    return hashes[texts.codes]


def routing_hashes(ids: pd.Series) -> Array:
    """Like `id_hashes`, but a whole number is hashed without being spelt, which is much faster."""
    if ids.empty:
        return np.zeros(0, np.uint64)
    if ids.dtype.kind in "iu" and not ids.hasnans and -_LONG < ids.min() <= ids.max() < _LONG:
        return pd.util.hash_array(ids.to_numpy(np.int64))
    texts = as_ids(ids, "task id")
    whole, hashes = matches(texts.distinct, _SHORT), np.empty(len(texts.distinct), np.uint64)
    hashes[whole] = pd.util.hash_array(
        np.array([int(text.strip()) for text in texts.distinct[whole]], np.int64)
    )
    hashes[~whole] = pd.util.hash_array(texts.distinct[~whole], categorize=False)
    return hashes[texts.codes]
