"""What fitting and predicting both ask of a Dask frame."""

from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.frames import as_frame
from headstart.encoding.text import as_ids
from headstart.errors import InputError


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
        raise InputError("A cluster divides the work by task, so the model needs a task column.")
    return task


def id_hashes(ids: pd.Series, role: str = "task id", seed: int = 0) -> Array:
    """A hash of each row's canonical id, which is the same in every process and for every dtype."""
    if ids.empty:
        return np.zeros(0, np.uint64)
    texts = as_ids(ids, role)
    hashes = pd.util.hash_array(texts.distinct, hash_key=f"{seed:016x}", categorize=False)
    return hashes[texts.codes]
