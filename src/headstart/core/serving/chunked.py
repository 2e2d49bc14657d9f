"""Run a prior's condition and predict steps over any number of tasks, in bounded memory."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from headstart.compute import Array, map_threads
from headstart.core.contracts import Posterior, Prior
from headstart.core.serving.cache import posterior_of
from headstart.data.batch import CHUNK_COST, Batch, chunks

_Result = TypeVar("_Result")


def per_chunk(
    prior: Prior,
    held: Batch,
    query: Batch,
    ask: Callable[[Any, Batch], _Result],
    n_jobs: int | None,
    costs: tuple[int, int],
) -> list[_Result]:
    """Condition on the tasks' `held` rows a chunk at a time, and put the question to each chunk."""
    if len(query) == 1:
        return [ask(posterior_of(prior, held), query)]
    row_cost, task_cost = costs
    labelled = held.replicated()

    def run(tasks: slice) -> _Result:
        return ask(prior.condition(labelled.span(tasks)), query.span(tasks))

    work = (labelled.sizes + query.sizes) * row_cost + task_cost + prior.basis_cost(labelled)
    return map_threads(run, chunks(work), n_jobs, "Predicting")


def per_row(
    prior: Prior,
    held: Batch,
    query: Batch,
    ask: Callable[[Any, Batch], Array],
    n_jobs: int | None,
    costs: tuple[int, int],
) -> Array:
    """Like `per_chunk`, for an answer per row. One task's rows may span many windows."""
    window = max(2 * CHUNK_COST // costs[0], 1)

    def in_windows(posterior: Posterior, rows: Batch) -> Array:
        firsts = range(0, rows.starts[-1], window)
        return np.concatenate([ask(posterior, rows.window(at, at + window)) for at in firsts])

    return np.concatenate(per_chunk(prior, held, query, in_windows, n_jobs, costs))
