"""Two ways to ask how much better a source explains a task's labels than the prior does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from headstart.compute import Array, map_threads
from headstart.core.contracts import Prior
from headstart.data.batch import Batch, chunks
from headstart.inference.links import log_loss

_COMPARED_ROWS = 256


def by_evidence(prior: Prior, target: Batch, sources: Batch, n_jobs: int | None) -> Array:
    """The log Bayes factor for the two being one task. The posterior must have `log_evidence`."""

    def score(known: Batch, rows: Batch) -> Array:
        both: Any = prior.condition(known.joined(rows))
        alone: Any = prior.condition(known)
        return both.log_evidence() - alone.log_evidence()

    return _against_prior(score, prior.draw_costs(0), target, sources, n_jobs)


def by_prediction(prior: Prior, target: Batch, sources: Batch, n_jobs: int | None) -> Array:
    """The log probability that the source's own model gives each of the target's labels, summed."""

    def score(known: Batch, rows: Batch) -> Array:
        losses = log_loss(prior.condition(known).predict(rows), rows.codes)
        return -np.bincount(rows.owners, losses, len(rows))

    return _against_prior(score, prior.costs(), target, sources, n_jobs)


def _against_prior(
    score: Callable[[Batch, Batch], Array],
    costs: tuple[int, int],
    target: Batch,
    sources: Batch,
    n_jobs: int | None,
) -> Array:
    target = target.where(target.ranks < _COMPARED_ROWS)

    def given_source(tasks: slice) -> Array:
        known = sources.span(tasks)
        return score(known, target.select(np.zeros(len(known), int)))

    work = chunks((sources.sizes + target.sizes) * costs[0] + costs[1])
    parts = map_threads(given_source, work, n_jobs, "Comparing with the sources")
    return np.concatenate(parts) - score(target.window(0, 0), target)
