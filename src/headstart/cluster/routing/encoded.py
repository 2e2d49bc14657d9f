"""`adapt` in two halves, so that labelled rows travel between them encoded.

New levels and own columns get their codes from the model that holds them. So those columns travel
as they are, beside the task's id and the encoded numbers.
"""

import copy
from collections.abc import Sequence

import numpy as np
import pandas as pd

from headstart.cluster.frames import stacked
from headstart.cluster.routing.packing import pack, unpack
from headstart.core.estimator import FewShotEstimator
from headstart.core.upkeep.adapting import counting_rows
from headstart.data.batch import Rows, merged
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.schema import Schema

_RECORD, _FIELDS = "__headstart_record__", ("values", "label", "weight", "key")


def encode(
    rows: pd.DataFrame, model: FewShotEstimator, label: str, weight: str | None
) -> pd.DataFrame:
    """Every check of `adapt` is made here, also for tasks that no query asks about."""
    state, schema = model._state, model._state.schema
    labels, given = rows[label], None if weight is None else rows[weight]
    frame = schema.align(rows, type(model).__name__)
    frame, labels, weights = counting_rows(state, frame, labels, given, model._counts_rows)
    records = np.empty(len(frame), _record(schema))
    if len(frame):
        # Some methods would take on a new class, but the output's columns are already fixed.
        records["label"] = state.outcome.encode(labels)
        model._ready_for(state, labels)
        records["values"] = values = schema.encode(frame)
        records["weight"], records["key"] = weights, schema.keys(frame)
        schema.require_order(frame, values)
        schema.with_own(frame, values, Vocabulary(), storing=True)
    plain = {schema.task, *(encoder.name for encoder in schema.coded_slots.values())}
    frame = frame[[name for name in frame if name in plain or schema.is_own(name)]]
    return frame.assign(**{_RECORD: pack(records)})


def adapted(model: FewShotEstimator, parts: Sequence[pd.DataFrame]) -> FewShotEstimator:
    """A copy of the model that also holds these encoded rows."""
    if not (parts := [part for part in parts if len(part)]):
        return model
    model = copy.deepcopy(model)
    schema, discrete, store = model._state.schema, model._state.outcome.discrete, model._store
    frame = stacked([part.drop(columns=_RECORD) for part in parts])
    records = [unpack(part[_RECORD], _record(schema)) for part in parts]
    values, labels, weights, keys = (
        np.concatenate([each[field] for each in records]) for field in _FIELDS
    )
    store.vocabulary.add(schema.code_new_levels(frame, values, store.vocabulary))
    schema.code_new_levels(frame, values, store.vocabulary)
    values = schema.with_own(frame, values, store.vocabulary, storing=True)
    tasks, new = schema.tasks(frame), Rows(values, labels, weights, keys, np.zeros(len(keys), bool))
    keyed = schema.key is not None
    store.update(tasks.distinct, lambda held: merged(held, tasks.codes, new, keyed, discrete))
    return model


def _record(schema: Schema) -> np.dtype:
    kinds = (np.float32, (schema.width,)), float, float, np.uint64
    return np.dtype(list(zip(_FIELDS, kinds, strict=True)))
