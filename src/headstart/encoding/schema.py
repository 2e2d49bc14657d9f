"""The encoding of a whole table, fixed at `fit` and shared by all tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.columns import Column, learn_columns
from headstart.encoding.frames import as_frame, find_column, has_names, missing_column
from headstart.encoding.kinds import KINDS
from headstart.encoding.limits import check_columns
from headstart.encoding.text import Texts, as_ids
from headstart.errors import InputError, require_choice

ONLY_TASK = "all"
"""The id that every row gets when there is no task column."""


@dataclass(frozen=True)
class Schema:
    """`names` lists the columns as `fit` met them; `columns` holds the features, sorted by name."""

    names: list[str]
    task: str | None
    key: str | None
    columns: list[Column]
    left_out: dict[str, str]

    def align(self, table: Any, owner: str) -> pd.DataFrame:
        """A frame is matched by name and an array by position."""
        frame = as_frame(table)
        if has_names(table):
            return frame
        if frame.shape[1] != len(self.names):
            raise InputError(
                f"X has {frame.shape[1]} features, but {owner} is expecting {len(self.names)} "
                "features as input. An array needs all the columns that fit saw, in their order."
            )
        return frame.set_axis(self.names, axis="columns")

    def encode(self, frame: pd.DataFrame) -> Array:
        """A float32 matrix with one column per feature.

        Single precision halves the memory, and rounds away the last digits that a change of units
        leaves behind.
        """
        values = np.empty((len(self.columns), len(frame)), np.float32)
        for position, column in enumerate(self.columns):
            values[position] = self.encode_column(frame, column)
        return values.T

    def encode_column(self, frame: pd.DataFrame, column: Column) -> Array:
        return column.encode(_take(frame, column.name, "feature"))

    def tasks(self, frame: pd.DataFrame) -> Texts:
        if self.task is None:
            return Texts(np.zeros(len(frame), int), np.array([ONLY_TASK][: len(frame)], object))
        return as_ids(_take(frame, self.task, "task"), "task id")

    def keys(self, frame: pd.DataFrame) -> Array:
        """A 64-bit hash of each row's key, or zeros if there is no key column."""
        if self.key is None:
            return np.zeros(len(frame), np.uint64)
        keys = as_ids(_take(frame, self.key, "key"), "key")
        return pd.util.hash_array(keys.distinct, categorize=False)[keys.codes]

    def describe(self) -> pd.DataFrame:
        """How each column was read."""
        read = {column.name: column for column in reversed(self.columns)}
        rows = []
        for name in self.names:
            if name in read:
                count = len(read[name].levels)
                rows.append((name, read[name].kind, f"{count:,} levels" if count else ""))
            elif name in self.left_out:
                rows.append((name, "left out", self.left_out[name]))
            else:
                rows.append((name, "task" if name == self.task else "key", ""))
        return pd.DataFrame(rows, columns=["column", "read_as", "note"])


def learn_schema(
    frame: pd.DataFrame,
    task: str | int | None,
    key: str | int | None,
    column_types: Mapping[Any, str] | None,
    categories: Mapping[Any, Sequence[object]] | None,
) -> Schema:
    check_columns(frame.shape[1])
    names = frame.columns.tolist()
    task_name = None if task is None else find_column(names, task, "task")
    key_name = None if key is None else find_column(names, key, "key")
    kinds = _by_name(names, column_types, "column_types")
    declared = _by_name(names, categories, "categories")
    for name, kind in kinds.items():
        require_choice(f"The type of column {name!r}", kind, KINDS)
    columns, left_out = [], {}
    for name in sorted(set(names) - {task_name, key_name}):
        if kinds.get(name) == "ignore":
            left_out[name] = "ignored"
            continue
        learned = learn_columns(frame[name], kinds.get(name), declared.get(name))
        if isinstance(learned, str):
            left_out[name] = learned
        else:
            columns += learned
    return Schema(names, task_name, key_name, columns, left_out)


def _by_name(names: list[str], setting: Mapping[Any, Any] | None, title: str) -> dict[str, Any]:
    if not isinstance(setting, Mapping | None):
        raise InputError(f"{title} must be a dict whose keys are columns, not {setting!r}.")
    return {find_column(names, name, "feature"): value for name, value in (setting or {}).items()}


def _take(frame: pd.DataFrame, name: str, role: str) -> pd.Series:
    if name not in frame.columns:
        raise missing_column(name, frame.columns.tolist(), role)
    return frame[name]
