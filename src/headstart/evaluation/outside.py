"""Any other scikit-learn estimator, which has to be refitted to learn a new task's labels."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from headstart.compute import Array
from headstart.evaluation.splitting.forward import contemporaries
from headstart.evaluation.splitting.splits import Episodes
from headstart.evaluation.table import Table

_REHEARSED_EVERY = 3  # one source task in this many shows how large a regressor's errors are
_TASK_INDICATORS = 300  # the matrix is dense, so it cannot have a column for every task


def refit_and_predict(estimator: Any, table: Table, sources: Array, episodes: Episodes) -> Array:
    """Each fit has the sources, and one episode of as many new tasks as can share it."""
    labelled, test = episodes.labelled, episodes.test
    residuals = cache(partial(_residuals, estimator, table, sources, episodes.shots))
    features = _features(estimator, table, sources, np.unique(table.task_of[test.rows]))
    fits = episodes.repeat if episodes.shots else 0 * episodes.repeat
    if episodes.shots and table.order is not None:
        fits = contemporaries(episodes, table.order.times)
    parts = []
    for fit in np.unique(fits):
        known = np.r_[sources, labelled.rows[fits[labelled.owners] == fit]]
        asked = test.rows[fits[test.owners] == fit]
        if not np.ptp(table.labels[known]):  # before a first rare case; most classifiers refuse
            guess = table.kind.guess(table.labels[known], table.weights[known])
            parts.append(np.tile(guess, (len(asked), 1)))
            continue
        model = _fitted(estimator, features, table, known)
        parts.append(table.kind.predict_outside(model, features(asked), residuals))
    by_fit = np.argsort(fits[test.owners], kind="stable")
    return np.concatenate(parts)[np.argsort(by_fit)]


def takes_raw_table(estimator: Any) -> bool:
    return isinstance(estimator, Pipeline) and isinstance(estimator[0], ColumnTransformer)


def _fitted(estimator: Any, features: Callable[..., Any], table: Table, known: Array) -> Any:
    step, route = estimator, ""
    while isinstance(step, Pipeline):
        step, route = step[-1], f"{route}{step.steps[-1][0]}__"
    weights = {route + name: each.to_numpy() for name, each in table.weighting(known).items()}
    with config_context(enable_metadata_routing=False if weights else None):
        return clone(estimator).fit(features(known), table.labels[known], **weights)


def _residuals(estimator: Any, table: Table, sources: Array, shots: int) -> Array:
    """A regressor's errors on source tasks that it meets as new, with `shots` labels each."""
    tasks = np.unique(table.task_of[sources])[::_REHEARSED_EVERY]
    rows = table.tasks.where(np.isin(table.tasks.rows, sources)).select(tasks)
    asked = rows.rows[rows.ranks >= np.minimum(shots, rows.sizes - 1)[rows.owners]]
    known = sources[~np.isin(sources, asked)]
    known = known if len(known) else sources  # a lone source task cannot be held out
    features = _features(estimator, table, sources, tasks)
    model = _fitted(estimator, features, table, known)
    return table.labels[asked] - np.ravel(model.predict(features(asked)))


def _features(estimator: Any, table: Table, sources: Array, new_tasks: Array) -> Callable[..., Any]:
    if takes_raw_table(estimator):
        return table.raw.take
    numeric = table.numeric(sources)
    marked = np.r_[new_tasks, np.unique(table.task_of[sources])][:_TASK_INDICATORS]
    places = marked, np.arange(len(marked))
    indicators = csr_array((np.ones(len(marked)), places), (len(table.names), len(marked)))
    return lambda rows: np.hstack([numeric(rows), indicators[table.task_of[rows]].toarray()])
