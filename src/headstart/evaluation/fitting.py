"""Fit and adapt our own estimators, or pipelines that end in one, on parts of a table."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from headstart.compute import Array
from headstart.core.describing.notes import rehearsal
from headstart.core.estimator import FewShotEstimator
from headstart.evaluation.kinds.kind import Kind
from headstart.evaluation.splitting.forward import contemporaries
from headstart.evaluation.splitting.splits import Episodes, Grouped
from headstart.evaluation.table import Table


def last_step(estimator: Any) -> Any:
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def at_last_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The last step, and the rows as it sees them. A pipeline does not pass on our own methods."""
    while isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    return model, X


def can_adapt(estimator: Any) -> bool:
    return isinstance(last_step(estimator), FewShotEstimator)


def adapted(model: Any, X: Any, y: Any, kind: Kind) -> Any:
    """A copy of a model, or of a pipeline that ends in one, with these labels added."""
    model = copy.deepcopy(model)
    if len(y):
        step, X = at_last_step(model, X)
        with rehearsal():
            step.adapt(X, y)
    return model


def fit_on(estimator: Any, table: Table, positions: Array, task_ids: Array) -> Any:
    """A fitted copy, which has the table's column settings, order and weights."""
    model = step = clone(estimator)
    X, y = table.labelled(positions, task_ids)
    while isinstance(step, Pipeline):
        if len(step) > 1:
            head = step[:-1]
            X = head.fit_transform(X, y)
            step.steps[:-1] = head.steps  # a pipeline with a cache fits copies
        step = step[-1]
    if step is model:
        _read_as(table, step)
    if _has_order(X, table):
        _follow_order(table, step)
    with rehearsal():
        step.fit(_timed(X, step, table, positions), y, **table.weighting(positions))
    return model


def adapt_and_predict(model: Any, table: Table, episodes: Episodes) -> Array:
    """Each episode is a new task with a negative id, so one call can serve them all.

    Not so with groups, through which an episode would hear of its own test rows, or the future.
    """
    if not (episodes.shots and getattr(last_step(model), "groups", None)):
        return _predicted(model, table, episodes.labelled, episodes.test)
    turns = episodes.repeat if table.order is None else contemporaries(episodes, table.order.times)
    parts = [
        _predicted(model, table, episodes.labelled.select(own), episodes.test.select(own))
        for own in (np.flatnonzero(turns == turn) for turn in np.unique(turns))
    ]
    return np.concatenate(parts)[np.argsort(np.argsort(turns[episodes.test.owners], kind="stable"))]


def _predicted(model: Any, table: Table, known: Grouped, test: Grouped) -> Array:
    model = copy.deepcopy(model)
    with rehearsal():
        if len(known.rows):
            X, y = table.labelled(known.rows, -1 - known.owners)
            step, X = at_last_step(model, X)
            X = _timed(X, step, table, known.rows)
            step.adapt(X, y, **table.weighting(known.rows))
        step, X = at_last_step(model, table.rows(test.rows, -1 - test.owners))
        return table.kind.predict(step, _timed(X, step, table, test.rows))


def _read_as(table: Table, model: Any) -> None:
    """The model's own settings win."""
    shared = table.settings(getattr(model, "open_columns", False))
    types, levels = model.column_types or {}, model.categories or {}
    own = {*levels, getattr(model, "order", None)}
    types = {name: kind for name, kind in shared["column_types"].items() if name not in own} | types
    shared_levels = {
        n: each for n, each in shared["categories"].items() if types.get(n) != "ignore"
    }
    model.set_params(task=shared["task"], column_types=types, categories=shared_levels | levels)


def _follow_order(table: Table, model: Any) -> None:
    assert table.order is not None
    name, types = table.order.name, {table.order.name: table.order.kind}
    if getattr(model, "order", "") is None:
        model.set_params(order=name)
    if _needs_stand_ins(model, table):
        types = {name: "ignore"} | table.stand_in_types()
    model.set_params(
        column_types={n: t for n, t in (model.column_types or {}).items() if n != name} | types,
        categories={n: levels for n, levels in (model.categories or {}).items() if n != name},
    )


def _has_order(X: Any, table: Table) -> bool:
    """A pipeline's earlier steps may have dropped or renamed the column."""
    return isinstance(X, pd.DataFrame) and table.schema.order in X


def _needs_stand_ins(model: Any, table: Table) -> bool:
    name = table.schema.order
    follows = getattr(model, "order", None) in (name, table.schema.names.index(str(name)))
    return table.horizon is not None and not follows


def _timed(X: Any, model: Any, table: Table, positions: Array) -> Any:
    if _has_order(X, table) and _needs_stand_ins(model, table):
        return X.assign(**table.stand_ins(positions))
    return X
