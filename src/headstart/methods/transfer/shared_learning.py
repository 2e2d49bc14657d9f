"""Learn the shared score in stages, keeping each only if it helps on held-out tasks."""

from dataclasses import replace

import numpy as np

from headstart.compute import Array
from headstart.core.contracts import Sources
from headstart.encoding.batch import Batch
from headstart.inference import ep
from headstart.methods.transfer.boosting import Growth, boost, clear_gain
from headstart.methods.transfer.departures import Departures
from headstart.methods.transfer.expansion import propose
from headstart.methods.transfer.linear import LinearFit, learn_linear, plain_basis
from headstart.methods.transfer.sample import Sample
from headstart.methods.transfer.shared import SharedEffects

_TREES = {
    "num_leaves": 16,
    "learning_rate": 0.12,
    "lambda_l2": 5,
    "min_data_in_leaf": 15,
    "feature_fraction_bynode": 0.5,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
}
_ENOUGH_ROWS = 100


class _Evidence:
    """A loss for the shared score: minus each task's log evidence, departures integrated out."""

    def __init__(self, sample: Sample, base: Array, variances: Array) -> None:
        self.departures = Departures(sample.batch, sample.matrix, sample.own_terms, sample.scores)
        self.labels, self.base, self.variances = sample.batch.labels, base, variances

    def review(self, added: Array | float) -> Array:
        sweeps = 1 if self.departures.sites.any() else 3
        fit = self.departures.update(self.base + added, self.variances, sweeps)
        self.offset, self.variance = fit.cavity_mean - added, fit.cavity_variance
        return -fit.log_evidence

    def derivatives(self, added: Array | float, rows: Array | slice) -> tuple[Array, Array]:
        """Each row is judged by the score that its task's other rows give it."""
        scores = self.offset[rows] + added
        slope, bend = ep.label_derivatives(scores, self.variance[rows], self.labels[rows])
        return -slope, bend + 1e-6


def learn_shared(
    sample: Sample, sources: Sources, expand: bool, trees: bool
) -> tuple[SharedEffects, Array]:
    """The shared effects, and each row's score from a fit that never saw its task."""
    plain = plain_basis(sample)
    fit, expansion, forest = learn_linear(sample, plain), None, None
    flexible = len(sample.matrix) >= _ENOUGH_ROWS and len(sample.design) > 1
    if expand and flexible:
        evidence = _Evidence(sample, fit.scores[-1], fit.variances)
        evidence.review(0.0)
        proposal = propose(sample, plain, evidence.derivatives(0.0, slice(None))[0], sources.rng)
        richer = learn_linear(sample, proposal.basis)
        if clear_gain(_held_out_loss(sample, fit) - _held_out_loss(sample, richer)):
            fit = richer._replace(weights=proposal.unmix(richer.weights))
            expansion = proposal.expansion
    held_out = sample.held_out(fit.scores)
    if trees and flexible:
        boosted = boost(
            sample.matrix,
            sample.batch.owners,
            sample.folds,
            sample.scores,
            lambda fold: _Evidence(sample, fit.scores[fold], fit.variances),
            Growth(depth=6, rounds=min(500, max(50, 1600 // sample.scores)), settings=_TREES),
            int(sources.rng.integers(2**30)),
            sources.n_jobs,
        )
        if boosted is not None:
            forest, held_out = boosted.forest, held_out + boosted.held_out
    levels = [level.current for level in fit.levels]
    shared = SharedEffects(sample.design, fit.weights, levels, expansion, forest)
    if levels and len(sample.matrix) < len(sources.batch.values):
        shared = _levels_from_all_rows(shared, fit, sample, sources.batch)
    return shared, held_out


def _held_out_loss(sample: Sample, fit: LinearFit) -> Array:
    return _Evidence(sample, sample.held_out(fit.scores), fit.variances).review(0.0)


def _levels_from_all_rows(
    shared: SharedEffects, fit: LinearFit, sample: Sample, everyone: Batch
) -> SharedEffects:
    """A sample is enough for the weights, but a rare level needs every row that it has."""
    row_cost = shared.weights.shape[1] + sample.scores * len(sample.own_terms)
    for _ in range(4):
        totals = [np.zeros((2, 1, *level.current.effects.shape)) for level in fit.levels]
        for tasks in everyone.chunks(row_cost // 4 + 1, sample.scores * len(sample.own_terms) ** 2):
            chunk = everyone.span(tasks)
            inputs = shared.inputs(chunk.values)
            departures = Departures(chunk, inputs.matrix, sample.own_terms, sample.scores)
            residuals = departures.residuals(departures.update(inputs.shared, fit.variances, 2))
            one_fold = np.zeros(len(chunk), int)
            for level, total in zip(fit.levels, totals, strict=True):
                total += level.statistics(departures, residuals, fit.variances[:, 0], one_fold)
        for level, total in zip(fit.levels, totals, strict=True):
            level.step(total)
    return replace(shared, levels=[level.current for level in fit.levels])
