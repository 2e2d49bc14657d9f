"""The user's table, typed once so that every fold reads its columns the same way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.batch import Rows
from headstart.encoding.design import learn_design
from headstart.encoding.encoder import Column
from headstart.encoding.encoders.time import read_hours
from headstart.encoding.frames import cell_error, find_column
from headstart.encoding.moments import read_moments
from headstart.encoding.schema import Schema, infer_kind, learn_schema
from headstart.encoding.values import read_numbers
from headstart.encoding.vocabulary import Vocabulary
from headstart.errors import InputError
from headstart.evaluation.kind import Kind
from headstart.evaluation.splits import Grouped


@dataclass(frozen=True)
class Table:
    """`labels` are as `kind` encodes them, and `task_of` holds positions in the sorted `names`."""

    frame: pd.DataFrame
    schema: Schema
    values: Array
    label: str
    kind: Kind
    labels: Array
    names: Array
    task_of: Array
    tasks: Grouped

    def rows(self, positions: Array, task_ids: Array) -> pd.DataFrame:
        """These rows, under other task ids."""
        return self.frame.take(positions).assign(**{str(self.schema.task): task_ids})

    def labelled(self, positions: Array, task_ids: Array) -> tuple[pd.DataFrame, pd.Series]:
        """The labels keep their name and index, so that an error points to the user's own cell."""
        rows, labels = self.rows(positions, task_ids), self.kind.decode(self.labels[positions])
        return rows, pd.Series(labels, rows.index, name=self.label)

    def numeric(self, sources: Array) -> Callable[[Array], Array]:
        """From positions to a matrix of numbers, centred on the rows at `sources`."""
        design = learn_design(self.schema, self.values[sources])
        return lambda positions: design.expand(self.values[positions])[:, 1:]

    def scales(self) -> dict[str, float]:
        """Each number's standard deviation, under the name that `explain` gives it."""
        return {each.title: each.scale for each in self.schema.features if each.kind != "boolean"}

    def settings(self) -> dict[str, Any]:
        """What makes one of our estimators read any part of the table as the whole was read."""
        columns = self.schema.features
        kinds = {encoder.name: encoder.tag for encoder in self.schema.encoders}
        return {
            "task": self.schema.task,
            **self.kind.settings(),
            "column_types": kinds | dict.fromkeys(self.schema.left_out, "ignore"),
            "categories": {each.name: each.levels for each in columns if each.kind == "ordered"},
        }


def prepare(
    frame: pd.DataFrame,
    labels: pd.Series,
    outcome: type[Kind],
    task: str | int,
    order: str | int | None,
    column_types: Mapping[Any, str] | None,
    categories: Mapping[Any, Sequence[Any]] | None,
) -> Table:
    if task is None or not len(frame):
        raise InputError("An evaluation needs rows from at least two tasks, and a task column.")
    schema = learn_schema(frame, np.ones(len(frame)), task, None, column_types, categories)
    kind, ids = outcome.of_labels(labels), schema.tasks(frame)
    values = schema.encode_into(frame, Vocabulary())
    if len(ids.distinct) < 2:
        raise InputError(f"Column {schema.task!r} holds one task, and an evaluation needs two.")
    names, task_of = np.unique(ids.distinct, return_inverse=True)
    task_of = task_of[ids.codes]
    # Labels take no part in this order, so they cannot decide which rows are tested.
    keys = [Rows.unlabelled(values).fingerprints(), task_of]
    if order is not None:
        keys.insert(1, _times(frame[find_column(schema.names, order, "order")]))
    tasks = Grouped(np.lexsort(keys), np.bincount(task_of))
    encoded = kind.encode(labels)
    return Table(frame, schema, values, str(labels.name), kind, encoded, names, task_of, tasks)


def _times(column: pd.Series) -> Array:
    kind = infer_kind(Column(column, np.ones(len(column))))
    if kind == "ordered":
        times = np.where(column.isna(), np.nan, column.cat.codes)
    elif kind == "time":
        times = read_hours(column)
    else:
        times = read_moments(column).utc if kind == "date" else read_numbers(column)
    if (blank := np.isnan(times)).any():
        raise cell_error(column, blank, "but every row needs a place in the order.")
    return times
