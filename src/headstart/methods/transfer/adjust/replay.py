"""Replay the sources as new tasks with few labels, to learn from what the model gets wrong."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from headstart.compute import Array, map_threads
from headstart.data.batch import Batch
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.parts import Inputs, Predicted
from headstart.methods.transfer.model.prior import TransferPosterior, TransferPrior

_SHOTS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])
_QUERIES = 8
_EPISODES = 5000
_ENOUGH_TASKS = 4
_ENOUGH_ROWS = 200

_Result = TypeVar("_Result")


class Episodes(NamedTuple):
    """Labelled rows, query rows and each episode's task. Rows' keys say where they are from."""

    labelled: Batch
    query: Batch
    tasks: Array


def draw_episodes(training: Training, most: int = _EPISODES) -> Episodes | None:
    sample, rng, batch = training.sample, training.sources.rng, training.sample.batch
    if sample.lone_source or len(batch) < _ENOUGH_TASKS or len(batch.values) < _ENOUGH_ROWS:
        return None
    count = min(int(most / np.sqrt(sample.scores)), len(batch.values) // 2)
    tasks, rows = np.sort(np.arange(count) % len(batch)), np.arange(batch.starts[-1])
    numbered = Batch(batch.names, batch.starts, batch.rows._replace(keys=rows))
    episodes = numbered.where(numbered.ranks < 8 * _SHOTS[-1]).select(tasks)
    episodes = episodes.shuffled(rng) if sample.order is None else episodes
    counts = _SHOTS[rng.integers(np.searchsorted(_SHOTS, episodes.sizes))]
    shots, places = counts[episodes.owners], episodes.ranks
    if sample.order is not None:  # a run of labels from any time, and then the rows that follow it
        places = rng.integers(counts, episodes.sizes)[episodes.owners] - places
    known = (places >= 0) & (places < shots)
    asked = (places >= shots) & (places < shots + _QUERIES)
    return Episodes(episodes.where(known), episodes.where(asked), tasks) if asked.any() else None


def replay(
    training: Training,
    prior: TransferPrior,
    episodes: Episodes,
    read: Callable[[TransferPosterior, Predicted], _Result],
) -> list[_Result]:
    """What `read` makes of the predictions of the prior so far, a chunk of episodes at a time."""
    inputs = Inputs(training.sample.matrix, training.held_out)

    def run(chunk: slice) -> _Result:
        known, asked = episodes.labelled.span(chunk), episodes.query.span(chunk)
        posterior = TransferPosterior.of(prior, known, inputs.take(known.rows.keys))
        return read(posterior, posterior.predicted(asked, inputs.take(asked.rows.keys)))

    row_cost, task_cost = prior.costs()
    chunks = episodes.labelled.chunks(row_cost, task_cost + prior.basis_cost(episodes.labelled))
    return map_threads(run, chunks, training.sources.n_jobs, "Replaying sources")
