"""Encode the labelled rows of `adapt`, and add them to a model's store."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.describing import notes
from headstart.core.saving import Fitted
from headstart.data.batch import Rows, merged
from headstart.encoding.cells.plain import NotPlainError
from headstart.encoding.open_schema import without_answers
from headstart.encoding.tables import FrameTable, PlainTable, Table
from headstart.outcomes.outcome import plain_labels, plain_weights, weighted_rows
from headstart.storage.repository import Repository


class Labelled(NamedTuple):
    """Rows for `adapt`, with a state that can take their labels."""

    state: Fitted
    table: Table
    rows: Rows


def from_dicts(state: Fitted, X: Any, y: Any, sample_weight: Any) -> Labelled | None:
    """A few dicts, if there is nothing unusual in them or in their labels."""
    try:
        count = len((table := PlainTable(state.schema, X)).values)
        labels, weights = plain_labels(y, state.outcome, count), plain_weights(sample_weight, count)
        return _labelled(state, table, labels, weights)
    except NotPlainError:
        return None


def counting_rows(
    state: Fitted, frame: pd.DataFrame, y: Any, sample_weight: Any, whole: bool
) -> tuple[pd.DataFrame, pd.Series, Array]:
    """As `weighted_rows`, but the label or the weight never becomes a task's own column."""
    if state.schema.own is not None:
        names = state.outcome.name, state.weight_name
        frame = without_answers(frame, state.schema, names, [y, sample_weight])
    return weighted_rows(frame, y, sample_weight, whole)


def from_frame(state: Fitted, frame: pd.DataFrame, labels: pd.Series, weights: Array) -> Labelled:
    return _labelled(state, FrameTable(state.schema, frame), state.outcome.encode(labels), weights)


def add(repository: Repository, before: Fitted, labelled: Labelled) -> bool:
    """False, with nothing added, if the model's state is no longer `before`."""
    (state, table, rows), schema, tasks = labelled, before.schema, labelled.table.tasks
    notes.on_strange_columns(state, rows.values, len(tasks.distinct))
    with repository.writing(alone=state is not before) as view:
        if view.state is not before:
            return False
        store, vocabulary = view.store, view.store.vocabulary
        if lacking := table.code_new_levels(vocabulary):
            # This comes first, since the user may have made the warning an error.
            notes.on_new_levels(schema, store.never_met(lacking))
            vocabulary.add(lacking)
            table.code_new_levels(vocabulary)
        rows = rows._replace(values=table.with_own(vocabulary, storing=True))
        keyed, classes = schema.key is not None, state.outcome.discrete
        store.update(
            tasks.distinct,
            lambda held: merged(table.rekeyed(held), tasks.codes, rows, keyed, classes),
        )
        view.state = state
    return True


def _labelled(state: Fitted, table: Table, labels: Array, weights: Array) -> Labelled:
    rows = Rows(table.values, labels, weights, table.stored_keys(), np.zeros(len(labels), bool))
    return Labelled(state, table, rows)
