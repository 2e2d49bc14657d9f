"""Learn shared weights and level effects beside each task's random effects.

Given expectation propagation's sites this is a Gaussian mixed model. So one set of statistics per
fold gives the ridge penalties, the fit, and every fit with a fold left out.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import numpy as np

from headstart.compute import Array, kernel
from headstart.data.batch import chunks
from headstart.inference.mixture import diagonal
from headstart.inference.variances import updated_variance
from headstart.methods.transfer.fit.damping import Damping
from headstart.methods.transfer.fit.empirical_bayes import pooled, shrunk_variances
from headstart.methods.transfer.fit.levels import LevelFit
from headstart.methods.transfer.fit.marginal import Marginal
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.timeline import Timeline, by_period, cosines, is_witnessed
from headstart.methods.transfer.fit.training import MixedFit
from headstart.methods.transfer.model.parts import MeanTerm

_ROUNDS = 10
_SHOCK_VARIANCE = 0.05  # a first guess, in units of a slope's variance
_POOLING = 2.0  # how many well-measured weights a family's variance is worth to a block


class Terms(NamedTuple):
    """Proposed terms, the prior on their weights, and the part of the mean that weights make.

    A variance is learned for each `block` of terms. It is pulled to that of its `family`, which is
    pulled to the default `variance`. `in_terms` turns variances into those of the design's terms.
    """

    matrix: Array
    variance: Array
    block: Array
    family: Array
    weighted: Callable[[Array], MeanTerm]
    in_terms: Callable[[Array], Array] = np.asarray


def fit_mixed_model(sample: Sample, proposals: list[Terms]) -> MixedFit:
    """The first proposal stands for the design itself."""
    proposals = [terms for terms in proposals if len(terms.variance)]
    shocks = [_shocks(sample)] if sample.order is not None and sample.periods.any() else []
    if keeps_shocks := bool(shocks) and is_witnessed(sample):
        proposals, shocks = proposals + shocks, []
    values, assumed = sample.batch.values, sample.hyperprior()
    basis = _joined([*proposals, *shocks])
    proposed = np.arange(len(basis.variance)) < sum(len(each.variance) for each in proposals)
    proposed = np.tile(proposed, (sample.scores, 1))
    trends = np.flatnonzero(~sample.timeless & (len(proposals[0].variance) == len(sample.design)))
    proposed[np.ix_(~sample.likelihood.scales.sloped, trends)] = (
        False  # or noise might trend to none
    )
    marginal = Marginal(sample)
    levels = [
        LevelFit(slot, np.zeros((count, sample.scores)), sample.likelihood)
        for slot, count in sample.large_categories.items()
    ]
    default = np.outer(sample.likelihood.scales.shared, basis.variance)
    default[:, 0] = basis.variance[0]  # the intercept is free in every score
    weights, penalty, variances = 0 * default, default, assumed.variance
    damping = Damping(sample.likelihood.newton_share)
    for _ in range(_ROUNDS):
        shared = sum((level.current.at(values) for level in levels), basis.matrix @ weights.T)
        fit = marginal.update(shared, variances, sweeps=2)
        residuals = marginal.residuals(fit)
        precision, potential = _statistics(
            sample, basis.matrix, marginal, fit.covariance, residuals
        )
        potential += (precision @ weights[..., None])[..., 0]
        solved, penalty = _ridge(
            precision.sum(axis=0), potential.sum(axis=0), penalty, default, basis, assumed.tied
        )
        solved *= proposed
        evidence = [
            level.statistics(marginal, residuals, variances[:, 0], sample.folds) for level in levels
        ]
        moves = list(map(LevelFit.propose, levels, evidence))
        change = basis.matrix @ (solved - weights).T
        size = damping.size(sum((move.at(values) for move in moves), change))
        weights += size * (solved - weights)
        for level, move in zip(levels, moves, strict=True):
            level.step(move, size)
        variances = shrunk_variances(
            variances, fit.first(variances.shape[1]), assumed.mean, assumed
        )
    by_fold = proposed * np.array(
        [
            np.linalg.solve(curvature + diagonal(1 / penalty), gradient[..., None])[..., 0]
            for curvature, gradient in zip(_without(precision), _without(potential), strict=True)
        ]
    )
    level_scores = {
        level.current.slot: np.array(
            [e.at(values) for e in map(level.solve, *map(_without, found))]
        )
        for level, found in zip(levels, evidence, strict=True)
    }
    scores = sum(level_scores.values(), basis.matrix @ by_fold.mT)
    parts = np.hsplit(by_fold[-1], np.cumsum([len(each.variance) for each in proposals]))
    if keeps_shocks:  # the timeline takes over the trend, since it knows how far one lasts
        lines = parts[0][:, trends] @ by_period(sample, sample.matrix[:, trends]).T
        parts[len(proposals) - 1] = np.hstack([parts[len(proposals) - 1], lines])
        parts[0][:, trends] = 0
    first, *rest = (
        each.weighted(part.copy()) for each, part in zip(proposals, parts, strict=False)
    )
    errors = np.linalg.inv(precision.sum(axis=0) + diagonal(1 / penalty))
    if keeps_shocks:
        waves, last = (
            by_period(sample, proposals[-1].matrix),
            slice(-len(proposals[-1].variance), None),
        )
        rest[-1] = cast(Timeline, rest[-1]).with_errors(waves @ errors[0, last, last] @ waves.T)
    mean = [first, *(level.current for level in levels), *rest]
    level_variances = {level.current.slot: level.variance for level in levels}
    count = len(proposals[0].variance)
    term_variances = proposals[0].in_terms(penalty[:, :count])
    errors = errors[:, :count, :count]
    if count != term_variances.shape[1] or sample.is_wide:  # then the rows have measured few terms
        errors = np.column_stack([errors[:, 0, 0], term_variances[:, 1:]])
    return MixedFit(mean, scores, variances, term_variances, level_variances, level_scores, errors)


def _shocks(sample: Sample) -> Terms:
    """An effect for each period, with a variance for each octave of its frequencies.

    A week's shock hits every task. Without this, it would pass for strong evidence on whatever
    else marked that week, such as its prices. Where few tasks saw it, it is not kept.
    """
    periods = sample.periods
    waves, frequencies = cosines(periods.max() + 1)
    if (trend := sample.matrix[:, ~sample.timeless][:, 0]).any():  # that is the design's to give
        line = by_period(sample, trend[:, None])[:, 0]
        waves -= np.outer(line := line - line.mean(), line @ waves) / (line @ line)
    octaves = np.log2(frequencies).astype(int)
    variance = np.full(len(octaves), _SHOCK_VARIANCE * sample.likelihood.scales.slopes[0])

    def weighted(weights: Array) -> Timeline:
        """The weights are followed by the trend's value in each period."""
        return Timeline.through(sample, np.hstack([waves, np.eye(len(waves))]) @ weights.T)

    return Terms(
        waves[periods], variance * np.sqrt(len(waves) / frequencies), octaves, octaves, weighted
    )


def _joined(proposals: list[Terms]) -> Terms:
    def apart(groups: tuple[Array, ...]) -> Array:
        firsts = np.cumsum([0, *(each.max() + 1 for each in groups)])
        return np.concatenate([each + first for each, first in zip(groups, firsts, strict=False)])

    matrices, variances, blocks, families, weighted, _ = zip(*proposals, strict=True)
    matrix = np.hstack(matrices) if len(matrices) > 1 else matrices[0]
    return Terms(matrix, np.concatenate(variances), apart(blocks), apart(families), weighted[0])


def _without(per_fold: Array) -> Iterator[Array]:
    """The total without each fold in turn, then the whole total."""
    total = per_fold.sum(axis=0)
    return (total - part for part in (*per_fold, 0))


def _statistics(
    sample: Sample, basis: Array, marginal: Marginal, covariances: Array, residuals: Array
) -> tuple[Array, Array]:
    """The curvature and gradient of the log evidence in the weights, by fold and score."""
    starts, width = sample.batch.starts, basis.shape[1]
    precision = np.zeros((sample.fold_count, sample.scores, width, width))
    potential = np.zeros(precision.shape[:-1])
    basis, own = marginal.centred(basis), marginal.centred(marginal.own)
    roots = np.linalg.cholesky(covariances)
    for fold in range(sample.fold_count):
        tasks = np.flatnonzero(sample.folds == fold)
        for part in chunks((sample.batch.sizes[tasks] + own.shape[1]) * width):
            first, stop = tasks[0] + part.start, tasks[0] + part.stop
            rows, cuts = (
                slice(starts[first], starts[stop]),
                starts[first : stop + 1] - starts[first],
            )
            terms = np.ascontiguousarray(basis[rows])
            potential[fold] += residuals[rows].T @ terms
            for k in range(sample.scores):
                weight = marginal.precisions[rows, k, None]
                seen = terms * np.sqrt(weight)
                weighted = np.ascontiguousarray(own[rows] * weight)
                lost = _absorbed(terms, weighted, cuts, roots[first:stop, k].copy())
                precision[fold, k] += seen.T @ seen - lost.T @ lost
    return precision, potential


@kernel
def _absorbed(basis: Array, weighted_own: Array, starts: Array, roots: Array) -> Array:
    """A square root of the information on the weights that tasks' random effects soak up."""
    lost = np.empty((len(roots), weighted_own.shape[1], basis.shape[1]))
    for task in range(len(roots)):
        first, stop = starts[task], starts[task + 1]
        np.dot(np.dot(weighted_own[first:stop], roots[task]).T, basis[first:stop], lost[task])
    return lost.reshape(-1, basis.shape[1])


def _ridge(
    precision: Array, potential: Array, penalty: Array, default: Array, basis: Terms, tied: bool
) -> tuple[Array, Array]:
    """The weights, and the prior variances that make the evidence highest."""
    for _ in range(3):
        covariance = np.linalg.inv(precision + diagonal(1 / penalty))
        weights = (covariance @ potential[..., None])[..., 0]
        squares = pooled(weights**2, tied)
        measured = pooled(1 - np.einsum("kii->ki", covariance) / penalty, tied).clip(0)
        penalty = default
        for groups, strength in ((basis.family, 1.0), (basis.block, _POOLING)):
            total, count = (
                np.array([np.bincount(groups, score)[groups] for score in each])
                for each in (squares, measured)
            )
            penalty = updated_variance(total, count, penalty, strength)
    return weights, penalty
