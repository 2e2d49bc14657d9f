"""Run a prior's condition and predict steps over any number of tasks, in bounded memory."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from headstart.compute import Array, map_threads
from headstart.core.contracts import Posterior, Prior
from headstart.core.serving.cache import posterior_of
from headstart.data.batch import CHUNK_COST, Batch, chunks, group, id_codes
from headstart.encoding.schema import Schema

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


def in_sets(schema: Schema, rows: Batch) -> tuple[Batch, Array]:
    """With any set's rows together, in order of their content. Then where each came from."""
    if (slot := schema.role_slots.get("choice")) is None:
        return rows, np.arange(len(rows.labels))
    within = id_codes(rows.values, slot).astype(np.uint64) << np.uint64(16)
    return group(
        rows.names, rows.owners, rows.rows, within | rows.rows.fingerprints() >> np.uint64(48)
    )


def label_ranks(prior: Prior, rows: Batch) -> Array:
    """Each row's position among its task's labels, where a whole set is one label."""
    numbers = np.cumsum(prior.set_firsts(rows) == np.arange(len(rows.labels)))
    return numbers - numbers[rows.starts[rows.owners]]


def windows(prior: Prior, rows: Batch, size: int) -> list[Batch]:
    """Runs of about so many rows, which part no set."""
    cuts = [*np.unique(prior.set_firsts(rows)[::size]).tolist(), rows.starts[-1]]
    return list(map(rows.window, cuts[:-1], cuts[1:]))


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
        return np.concatenate([ask(posterior, each) for each in windows(prior, rows, window)])

    return np.concatenate(per_chunk(prior, held, query, in_windows, n_jobs, costs))
