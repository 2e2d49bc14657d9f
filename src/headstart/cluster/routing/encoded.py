"""`adapt` in two halves, so that labelled rows travel between them encoded.

New levels and own columns get their codes from the model that holds them. So those columns travel
as they are, beside the task's id and the encoded numbers.
"""

import copy
from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from headstart.cluster.frames import stacked
from headstart.cluster.routing.packing import pack, unpack
from headstart.compute import Array
from headstart.core.describing.notes import rehearsal
from headstart.core.estimator import FewShotEstimator, schema_of
from headstart.core.model import Labelled
from headstart.data.batch import Rows
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.schema import Schema
from headstart.encoding.tables import FrameTable

_RECORD, _FIELDS = "__headstart_record__", ("values", "label", "weight", "key")


class _Travelled(FrameTable):
    """Its rows go to a copy of the model that is thrown away, so it needs no observations."""

    def __init__(self, schema: Schema, frame: pd.DataFrame, values: Array) -> None:
        self._schema, self.frame = schema, frame
        self.tasks, self.values = schema.tasks(frame), values

    def observed(self) -> dict[str, pd.Series]:
        return {}


def encode(
    rows: pd.DataFrame, model: FewShotEstimator, label: str, weight: str | None
) -> pd.DataFrame:
    """Every check of `adapt` is made here, also for tasks that no query asks about."""
    schema, weights = schema_of(model), None if weight is None else rows[weight]
    records, frame = np.empty(0, _record(schema)), rows.iloc[:0].drop(columns=[label])
    if labelled := model._model.encode(rows, rows[label], weights):
        if labelled.state is not labelled.before:  # a new class, which the output has no column for
            labelled.before.outcome.encode(rows[label])
        labelled.table.with_own(Vocabulary(), storing=True)
        records = np.empty(len(labelled.rows.labels), _record(schema))
        for field, part in zip(_FIELDS, labelled.rows, strict=False):
            records[field] = part
        frame = cast(FrameTable, labelled.table).frame
    plain = {schema.task, schema.key, *(encoder.name for encoder in schema.coded_slots.values())}
    own = set(filter(schema.is_own, frame)) - {label, weight, model.label_name_, model.weight_name_}
    return frame[[name for name in frame if name in plain | own]].assign(**{_RECORD: pack(records)})


def adapted(model: FewShotEstimator, parts: Sequence[pd.DataFrame]) -> FewShotEstimator:
    """A copy of the model that also holds these encoded rows."""
    if not (parts := [part for part in parts if len(part)]):
        return model
    model = copy.deepcopy(model)
    state, frame = model._state, stacked([part.drop(columns=_RECORD) for part in parts])
    records = [unpack(part[_RECORD], _record(state.schema)) for part in parts]
    values, labels, weights, keys = (
        np.concatenate([each[field] for each in records]) for field in _FIELDS
    )
    rows = Rows.of(values, labels, weights, keys, np.zeros(len(keys), bool))
    with rehearsal():
        model._model.add(Labelled(state, state, _Travelled(state.schema, frame, values), rows))
    return model


def _record(schema: Schema) -> np.dtype:
    kinds = (np.float32, (schema.width,)), float, float, np.uint64
    return np.dtype(list(zip(_FIELDS, kinds, strict=True)))
