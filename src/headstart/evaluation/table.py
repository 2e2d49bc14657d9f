"""The user's table, typed once so that every method reads its columns the same way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import Rows, id_codes
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.cells.frames import find_column
from headstart.encoding.design import learn_design
from headstart.encoding.encoder import Encoder
from headstart.encoding.schema import Schema, by_name, learn_schema
from headstart.errors import InputError
from headstart.evaluation.kinds.kind import Kind
from headstart.evaluation.kinds.second_columns import kind_beside
from headstart.evaluation.splitting.order import Order, read_order
from headstart.evaluation.splitting.splits import Grouped
from headstart.outcomes.classes import classes_of
from headstart.outcomes.labels import as_weights
from headstart.outcomes.numbers import numbers_of
from headstart.outcomes.outcome import Given


@dataclass(frozen=True)
class Table:
    """`labels` are as `kind` encodes them, and `task_of` holds positions in the sorted `names`.

    `raw` is `frame` before its order was coded, and `places` has each row's position in the input.
    `types` and `categories` are those that the user stated. A table that is `known_at` some time
    has a `horizon`: the latest encoded time before it.
    """

    frame: pd.DataFrame
    raw: pd.DataFrame
    places: Array
    schema: Schema
    types: dict[str, str]
    categories: dict[str, Sequence[Any]]
    label: str
    kind: Kind
    labels: Array
    weights: Array
    names: Array
    task_of: Array
    order: Order | None
    horizon: float | None = None

    @cached_property
    def values(self) -> Array:
        return self.schema.encode_into(self.frame, Vocabulary())

    @cached_property
    def tasks(self) -> Grouped:
        """Labels only part rows that are otherwise equal, so they cannot decide what is tested."""
        keys = self.weights, self.labels, Rows.unlabelled(self.values).fingerprints()
        times = () if self.order is None else (self.order.times,)
        return Grouped(np.lexsort((*keys, *times, self.task_of)), np.bincount(self.task_of))

    @cached_property
    def sets(self) -> Array | None:
        """For choices, the number of each row's set."""
        if (slot := self.schema.role_slots.get("choice")) is None:
            return None
        return np.unique(id_codes(self.values, slot) + 1j * self.task_of, return_inverse=True)[1]

    def rows(self, positions: Array, task_ids: Array) -> pd.DataFrame:
        """These rows, under other task ids."""
        return self.frame.take(positions).assign(**{str(self.schema.task): task_ids})

    def labelled(self, positions: Array, task_ids: Array) -> tuple[pd.DataFrame, pd.Series]:
        """The labels keep their name and index, so that an error points to the user's own cell."""
        rows, labels = self.rows(positions, task_ids), self.kind.decode(self.labels[positions])
        return rows, pd.Series(labels, rows.index, name=self.label)

    @cached_property
    def weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def weighting(self, positions: Array) -> dict[str, pd.Series]:
        """The argument that gives these rows' weights to `fit`, if there are any."""
        if not self.weighted:
            return {}
        return {"sample_weight": pd.Series(self.weights[positions], self.frame.index[positions])}

    def known_at(self, cutoff: float) -> "Table":
        """With types, scales and levels from the rows before `cutoff` alone.

        Only a column whose later cells do not fit its earlier type keeps the whole table's.
        """
        assert self.order is not None
        past = self.tasks.rows[self.order.times[self.tasks.rows] < cutoff]
        frame, whole = self.frame.take(past), {e.name: e.tag for e in self.schema.encoders}

        roles = [(role, name) for name, role in self.schema.roles.items()]

        def learn(types: dict[str, str]) -> Schema:
            stated = _present(types | self.types, frame), self.categories, None, self.schema.order
            return learn_schema(frame, self.weights[past], self.schema.task, None, *stated, roles)

        types = {name: "category" for name, tag in whole.items() if tag == "category"}
        try:
            schema = learn({})
            changed = [each for each in schema.encoders if each.tag != whole.get(each.name)]
            misfits = [each.name for each in changed if not _reads(each, self.frame)]
            types = {name: whole.get(name, "ignore") for name in misfits}
            schema = learn(types) if types else schema
        except InputError:  # a few stray words among early numbers
            schema = learn(types)
        horizon = np.inf
        if schema.order is not None:
            horizon = float(_order_encoder(schema).encode(frame[schema.order])[0].max())
        known = replace(self, schema=schema, horizon=horizon)
        vars(known)["tasks"] = self.tasks  # the same rows, in the same order
        return known

    def stand_ins(self, positions: Array) -> dict[str, Array]:
        """The order for a model that knows no time: a trend that stops, and any weekday or hour."""
        encoder = _order_encoder(self.schema)
        trend, *cycles = encoder.encode(self.frame[encoder.name].take(positions))
        assert self.horizon is not None
        parts = np.minimum(trend, self.horizon), *cycles
        return dict(zip(self.stand_in_types(), parts, strict=True))

    def stand_in_types(self) -> dict[str, str]:
        return {
            f"{each.name} ({each.part or 'trend'}, as known)": (
                "category" if each.levels else "number"
            )
            for each in _order_encoder(self.schema).features
        }

    def timeless_values(self) -> Array:
        """A row that is sent again later is still a copy."""
        slots = [at for at, e in enumerate(self.schema.features) if e.name == self.schema.order]
        return np.delete(self.values, slots, axis=1) if slots else self.values

    def numeric(self, sources: Array) -> Callable[[Array], Array]:
        """From positions to a matrix of numbers, centred on the rows at `sources`."""
        design, slot = learn_design(self.schema, self.values[sources]), self.schema.order_slot

        def expand(positions: Array) -> Array:
            values = self.values[positions]
            if slot is not None and self.horizon is not None:
                values[:, slot] = values[:, slot].clip(max=self.horizon)
            return design.expand(values)[:, 1:]

        return expand

    def scales(self) -> dict[str, float]:
        """Each number's standard deviation, under the name that `explain` gives it."""
        return {each.title: each.scale for each in self.schema.features if each.kind != "boolean"}

    def settings(self, open_columns: bool = False) -> dict[str, Any]:
        """What makes one of our estimators read any part of the table as this schema does."""
        columns, left_out = self.schema.features, self.schema.left_out
        kinds = {each.name: each.tag for each in self.schema.encoders if not each.is_role}
        ignored = [name for name in left_out if not open_columns or left_out[name] != "all blank"]
        later = self.types if open_columns else {}
        return {
            "task": self.schema.task,
            **self.kind.settings(),
            "column_types": later | kinds | dict.fromkeys(ignored, "ignore"),
            "categories": {each.name: each.levels for each in columns if each.kind == "ordered"},
        }


def prepare(
    frame: pd.DataFrame,
    labels: pd.Series,
    sample_weight: Any,
    choose_kind: Callable[[pd.Series], type[Kind]],
    task: str | int,
    order: str | int | None,
    column_types: Mapping[Any, str] | None,
    categories: Mapping[Any, Sequence[Any]] | None,
    open_columns: bool,
    roles: Sequence[tuple[str, str | int]] = (),
) -> Table:
    if task is None or not len(frame):
        raise InputError("An evaluation needs rows from at least two tasks, and a task column.")
    weights = as_weights(sample_weight, frame, whole=False)
    if not len(places := np.flatnonzero(weights)):
        raise InputError("Every weight is zero, so there are no rows to evaluate.")
    if len(places) < len(frame):
        frame, labels, weights = frame.take(places), labels.take(places), weights[places]
    raw, columns, later = frame, frame.columns.tolist(), {}
    if open_columns and isinstance(column_types, Mapping):
        later = {n: t for n, t in column_types.items() if isinstance(n, str) and n not in frame}
        column_types = {name: kind for name, kind in column_types.items() if name not in later}
    types = by_name(columns, column_types, "column_types")
    levels, timing, followed = by_name(columns, categories, "categories"), None, None
    if order is not None:
        timing, coded = read_order(frame[find_column(columns, order, "order")], types, levels)
        frame, types[timing.name] = frame.assign(**{timing.name: coded}), timing.kind
        followed = None if timing.kind == "ignore" else timing.name
        levels.pop(timing.name, None)
    schema = learn_schema(frame, weights, task, None, types, levels, None, followed, roles)
    beside = [kind_beside(role, frame[name], labels) for name, role in schema.roles.items()]
    kind = beside[0] if beside else choose_kind(labels).of_labels(labels, weights)
    ids = schema.tasks(frame)
    for name, role in schema.roles.items():  # every row is checked, whichever folds it falls in
        outcome = (classes_of if role == "choice" else numbers_of)(labels, None, {role: name})
        rows = Rows.unlabelled(schema.encode(frame))
        rows = rows._replace(labels=outcome.admit(labels, frame), weights=weights)
        outcome.check_rows(Given(labels, rows, ids.codes, schema))
    if len(ids.distinct) < 2:
        raise InputError(
            f"Column {schema.task!r} holds one task, and an evaluation needs two.",
            column=schema.task,
        )
    names, task_of = np.unique(ids.distinct, return_inverse=True)
    return Table(
        frame=frame,
        raw=raw,
        places=places,
        schema=schema,
        types=types | later,
        categories=levels,
        label=str(labels.name),
        kind=kind,
        labels=kind.encode(labels),
        weights=weights,
        names=names,
        task_of=task_of[ids.codes],
        order=timing,
    )


def _present(types: dict[str, str], frame: pd.DataFrame) -> dict[str, str]:
    return {name: kind for name, kind in types.items() if name in frame}


def _order_encoder(schema: Schema) -> Encoder:
    return next(each for each in schema.encoders if each.name == schema.order)


def _reads(encoder: Encoder, frame: pd.DataFrame) -> bool:
    try:
        encoder.encode(frame[encoder.name])
    except InputError:
        return False
    return True
