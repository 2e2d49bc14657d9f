"""Learn how often tasks change suddenly."""

from dataclasses import replace

import numpy as np

from headstart.compute import Array, map_threads
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.changes import Changes, Segments
from headstart.methods.transfer.model.parts import Inputs
from headstart.methods.transfer.model.prior import TransferPosterior, TransferPrior

# The lowest stays even if no source ever changed, since a new task still may.
_HAZARDS = 0.0005 * 2.0 ** np.arange(8)
_RARITY = 1.0  # the log prior falls by this for each doubling
_MOST_ROWS, _ROWS_PER_TASK = 6000, 128


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    sample = training.sample
    if (slot := sample.order) is None:
        return prior
    kept = sample.batch.ranks < _ROWS_PER_TASK
    kept &= kept.cumsum() <= _MOST_ROWS / np.sqrt(sample.scores)
    rows, inputs = sample.where(kept).batch, Inputs(sample.matrix, training.held_out).take(kept)

    def evidence(tasks: slice) -> Array:
        labelled, own = rows.span(tasks), slice(rows.starts[tasks.start], rows.starts[tasks.stop])
        posterior = TransferPosterior.of(prior, labelled, inputs.take(own))
        mixture, times = prior.mixture(posterior.bases), labelled.values[:, slot]
        segments = Segments(mixture, posterior.observed, times)
        return np.array([segments.last_change(each).log_evidence.sum() for each in _HAZARDS])

    row_cost, task_cost = prior.costs()
    chunks = rows.chunks(row_cost, task_cost + prior.basis_cost(rows))
    total = np.sum(map_threads(evidence, chunks, training.sources.n_jobs, "Looking for changes"), 0)
    hazard = _HAZARDS[np.argmax(total - _RARITY * np.arange(len(_HAZARDS)))]
    latest = sample.batch.values[:, slot].max()  # the sample has no wild times
    return replace(prior, changes=Changes(slot, float(hazard), float(latest)))
