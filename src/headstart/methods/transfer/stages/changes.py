"""Sudden changes: a task may start afresh at any time, and its older labels then stop counting."""

from dataclasses import dataclass

import numpy as np

from headstart.compute import Array, map_threads
from headstart.encoding.batch import Batch
from headstart.inference.ep import Observations
from headstart.inference.mixture import Mixture
from headstart.methods.transfer.change_points import Segments
from headstart.methods.transfer.prior import TransferPosterior, TransferPrior
from headstart.methods.transfer.stage import Conditioned, Inputs, Stage
from headstart.methods.transfer.training import Training
from headstart.records import positions, stored

# The lowest stays even if no source ever changed, since a new task still may.
_HAZARDS = 0.0005 * 2.0 ** np.arange(8)
_RARITY = 1.0  # the log prior falls by this for each doubling
_MOST_ROWS, _ROWS_PER_TASK = 6000, 128


@dataclass(frozen=True)
class Changes(Stage):
    """`latest` is the time of the sources' last row."""

    tag = "changes"
    title = "sudden changes"

    slot: int = positions("slot", below="features")
    hazard: float = stored("hazard", least=5e-324, below=1)
    latest: float = stored("latest")

    def condition(self, mixture: Mixture, observed: Observations, labelled: Batch) -> Conditioned:
        segments = Segments(mixture, observed, labelled.values[:, self.slot])
        last = segments.last_change(self.hazard)
        return Conditioned(segments.posteriors(last), segments.current(last))

    def fill_times(self, query: Batch, labelled: Batch) -> None:
        """A row without a time gets that of its task's latest label, or else the sources'."""
        if (blank := np.isnan(query.values[:, self.slot])).any():
            now = np.full(len(query), -np.inf)
            np.maximum.at(now, labelled.owners, labelled.values[:, self.slot])
            now[labelled.sizes == 0] = self.latest
            query.values[blank, self.slot] = now[query.owners[blank]]


def changes_of(prior: TransferPrior) -> Changes | None:
    return next((stage for stage in prior.stages if isinstance(stage, Changes)), None)


def learn(training: Training) -> None:
    sample = training.sample
    if (slot := sample.order) is None:
        return
    prior = TransferPrior(training.likelihood, sample.design, training.stages)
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
    latest = training.sources.batch.values[:, slot].max()
    training.stages.append(Changes(slot, float(hazard), float(latest)))
