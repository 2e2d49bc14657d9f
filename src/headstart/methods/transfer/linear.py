"""Learn shared weights and level effects beside each task's own departures.

Given expectation propagation's sites this is a Gaussian mixed model. So one set of statistics per
fold gives the ridge penalties, the fit, and every fit with a fold left out.
"""

from typing import NamedTuple

import numpy as np

from headstart.compute import Array, kernel
from headstart.encoding.batch import chunks
from headstart.methods.transfer.departures import Departures
from headstart.methods.transfer.empirical_bayes import shrunk_variances
from headstart.methods.transfer.levels import LevelFit
from headstart.methods.transfer.sample import Sample

_ROUNDS = 10
_POOLING = 2.0


class Basis(NamedTuple):
    """Terms, and the prior on their weights.

    A variance is learned for each `block` of terms. It is pulled to that of its `family`, which is
    pulled to the default `variance`.
    """

    matrix: Array
    variance: Array
    block: Array
    family: Array


class LinearFit(NamedTuple):
    """`scores` is indexed by the fold left out, and its last entry leaves none out."""

    weights: Array
    levels: list[LevelFit]
    scores: Array
    variances: Array


def plain_basis(sample: Sample) -> Basis:
    """Columns that describe the task get a tight prior: each task tests them only once."""
    family = np.where(sample.design.slot < 0, 0, np.where(sample.within_variance > 0, 1, 2))
    variance = np.array([4.0, 0.25, 0.02])[family]
    return Basis(sample.matrix, variance, sample.design.slot + 1, family)


def learn_linear(sample: Sample, basis: Basis) -> LinearFit:
    values, assumed = sample.batch.values, sample.deviations()
    departures = Departures(sample.batch, sample.matrix, sample.own_terms, sample.scores)
    levels = [LevelFit(*category, sample.scores) for category in sample.large_categories.items()]
    weights, penalty = np.zeros((sample.scores, basis.matrix.shape[1])), basis.variance
    variances = assumed.variance + assumed.mean
    for _ in range(_ROUNDS):
        shared = sum((level.current.at(values) for level in levels), basis.matrix @ weights.T)
        fit = departures.update(shared, variances, sweeps=2)
        residuals = departures.residuals(fit)
        precision, pull = _statistics(sample, basis.matrix, departures, fit.covariance, residuals)
        pull += (precision @ weights[..., None])[..., 0]
        solved, penalty = _ridge(precision.sum(axis=0), pull.sum(axis=0), penalty, basis)
        weights += _step_size(basis.matrix @ (solved - weights).T) * (solved - weights)
        evidence = [
            level.statistics(departures, residuals, variances[:, 0], sample.folds)
            for level in levels
        ]
        for level, statistics in zip(levels, evidence, strict=True):
            level.step(statistics)
        variances = shrunk_variances(variances, fit, assumed.mean, assumed)
    by_fold = np.linalg.solve(_without(precision) + np.diag(1 / penalty), _without(pull)[..., None])
    scores = basis.matrix @ by_fold[..., 0].mT
    for level, statistics in zip(levels, evidence, strict=True):
        scores += [each.at(values) for each in map(level.solve, *map(_without, statistics))]
    return LinearFit(by_fold[-1, ..., 0], levels, scores, variances)


def _without(per_fold: Array) -> Array:
    """The total without each fold in turn, then the whole total."""
    return per_fold.sum(axis=0) - np.concatenate([per_fold, 0 * per_fold[:1]])


def _step_size(change: Array) -> float:
    """Sites hold only nearby, and a softmax's scores all move at once, so shorten the step."""
    damping = 1.0 if change.shape[1] == 1 else 0.7
    return damping / max(1.0, float(np.sqrt((change**2).mean())) / 1.5)


def _statistics(
    sample: Sample, basis: Array, departures: Departures, covariances: Array, residuals: Array
) -> tuple[Array, Array]:
    """The curvature and gradient of the log evidence in the weights, by fold and score."""
    starts, width = sample.batch.starts, basis.shape[1]
    precision = np.zeros((sample.fold_count, sample.scores, width, width))
    pull = np.zeros(precision.shape[:-1])
    own, roots = sample.matrix[:, sample.own_terms], np.linalg.cholesky(covariances)
    for fold in range(sample.fold_count):
        tasks = np.flatnonzero(sample.folds == fold)
        for part in chunks((sample.batch.sizes[tasks] + own.shape[1]) * width):
            first, stop = tasks[0] + part.start, tasks[0] + part.stop
            rows, cuts = (
                slice(starts[first], starts[stop]),
                starts[first : stop + 1] - starts[first],
            )
            pull[fold] += residuals[rows].T @ basis[rows]
            for k in range(sample.scores):
                weight = departures.precisions[rows, k, None]
                seen = basis[rows] * np.sqrt(weight)
                weighted = np.ascontiguousarray(own[rows] * weight)
                lost = _absorbed(basis[rows], weighted, cuts, roots[first:stop, k].copy())
                precision[fold, k] += seen.T @ seen - lost.T @ lost
    return precision, pull


@kernel
def _absorbed(basis: Array, weighted_own: Array, starts: Array, roots: Array) -> Array:
    """A square root of the information on the weights that tasks' own departures soak up."""
    lost = np.empty((len(roots), weighted_own.shape[1], basis.shape[1]))
    for task in range(len(roots)):
        first, stop = starts[task], starts[task + 1]
        lost[task] = (weighted_own[first:stop] @ roots[task]).T @ basis[first:stop]
    return lost.reshape(-1, basis.shape[1])


def _ridge(precision: Array, pull: Array, penalty: Array, basis: Basis) -> tuple[Array, Array]:
    """The weights, and the prior variances that make the evidence highest."""
    for _ in range(3):
        covariance = np.linalg.inv(precision + np.diag(1 / penalty))
        weights = (covariance @ pull[..., None])[..., 0]
        squares = (weights**2).sum(axis=0)
        measured = (1 - np.einsum("kii->ki", covariance) / penalty).sum(axis=0).clip(0)
        penalty = basis.variance
        for groups, strength in ((basis.family, 1.0), (basis.block, _POOLING)):
            total, count = np.bincount(groups, squares), np.bincount(groups, measured)
            penalty = (total[groups] + strength * penalty) / (count[groups] + strength)
    return weights, penalty
