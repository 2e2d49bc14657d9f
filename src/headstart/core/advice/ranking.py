"""A catalogue's best rows for one task."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from headstart.compute import Array, map_threads
from headstart.core.contracts import BayesianPosterior, Posterior
from headstart.core.estimator import FewShotEstimator
from headstart.core.serving.cache import posterior_of
from headstart.core.serving.chunked import windows
from headstart.core.settings import require_count, require_seed
from headstart.data.batch import CHUNK_COST, Batch
from headstart.encoding.cells.frames import as_frame, has_names
from headstart.encoding.cells.texts import spell
from headstart.encoding.schema import ONLY_TASK, Schema
from headstart.errors import InputError, setting_error, warn
from headstart.inference.distributions import Distribution

Seed = int | np.random.RandomState | None
Scorer = Callable[[Distribution], Array]


def rank(
    model: FewShotEstimator,
    task: object,
    catalogue: Any,
    n: int,
    scorer: Scorer,
    explore: bool,
    random_state: Seed,
) -> pd.DataFrame:
    require_count("n", n)
    require_seed(random_state)
    state, name = model._state, _task_id(model._state.schema, task)
    table = _as_table(catalogue, state.schema, type(model).__name__)
    own_task = {} if state.schema.task is None else {state.schema.task: name}
    # The candidates are the options of one choice, whatever sets they came from.
    own_task |= {column: "all" for column, role in state.schema.roles.items() if role == "choice"}
    query, order, labelled = model._query(table.assign(**own_task))
    keys, fresh = _unlabelled(table, state.schema, labelled)
    if not fresh.any():
        return with_scores(table.iloc[:0], np.zeros(0))
    query, order = query.where(fresh[order]), order[fresh[order]]
    posterior = posterior_of(state.prior, labelled)
    predict = _drawn(posterior, random_state) if explore else posterior.distribution
    window = max(CHUNK_COST // state.prior.costs()[0], 1)

    parts = windows(state.prior, query, window)
    scores = np.concatenate(
        map_threads(lambda rows: scorer(predict(rows)), parts, model.n_jobs, "Ranking")
    )
    near = np.flatnonzero(scores >= np.sort(scores)[-n:][0])
    # Ties go by content, so that the catalogue's order does not matter.
    ties = keys[order[near]], query.rows.take(near).fingerprints()
    best = near[np.lexsort((*ties, -scores[near]))[:n]]
    return with_scores(table.iloc[order[best]], scores[best])


def with_scores(rows: pd.DataFrame, scores: Array) -> pd.DataFrame:
    """A catalogue keeps any column of its own that is called `score`."""
    name = "score"
    while name in rows:
        name += "_"
    return rows.assign(**{name: scores})


def _task_id(schema: Schema, task: object) -> str:
    if schema.task is None:
        return ONLY_TASK
    if pd.api.types.is_list_like(task) or not (name := spell([task])[0]):
        raise setting_error("task", f"must be the id of one task, not {task!r}.", task)
    return str(name)


def _as_table(catalogue: Any, schema: Schema, owner: str) -> pd.DataFrame:
    """An array has the columns that fit saw, with or without the task's."""
    table = as_frame(schema.settled(catalogue))
    others = [name for name in schema.names if name != schema.task]
    if has_names(catalogue):
        return table
    if table.shape[1] == len(others):
        return table.set_axis(others, axis="columns")
    return schema.align(catalogue, owner)


def _unlabelled(table: pd.DataFrame, schema: Schema, labelled: Batch) -> tuple[Array, Array]:
    """Each row's key, and whether the task has no label for it."""
    if schema.key in table:
        keys, written = schema.keys(table), schema.keys(table, as_written=True)
        return keys, ~(np.isin(keys, labelled.rows.keys) | np.isin(written, labelled.rows.keys))
    if schema.key is not None and len(labelled.labels):
        message = f"The catalogue has no key column {schema.key!r}, so labelled rows may be in it."
        warn(message)
    return np.zeros(len(table), np.uint64), np.ones(len(table), bool)


def _drawn(posterior: Posterior, random_state: Seed) -> Callable[[Batch], Distribution]:
    if not isinstance(posterior, BayesianPosterior):
        raise InputError(
            "This method has no posterior to draw from, so it cannot explore.", setting="explore"
        )
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    return lambda rows: posterior.drawn(rows, seed)
