"""Shrunken effects for the levels of a large category, as in a crossed random effect."""

from dataclasses import dataclass, replace

import numpy as np

from headstart.compute import Array
from headstart.inference.likelihoods.likelihood import Likelihood
from headstart.inference.variances import updated_variance
from headstart.methods.transfer.fit.damping import Damping
from headstart.methods.transfer.fit.empirical_bayes import pooled
from headstart.methods.transfer.fit.marginal import Marginal
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.parts import MeanTerm, inputs_of
from headstart.records import Sizes, positions, require, stored

_DAMPING = 0.7  # all levels move at once, and would overshoot together
_LONGEST_MOVE = 2.0
_MOST_VARIANCE = 16.0  # log odds with a spread of 4 are as good as certain
_USUAL_VARIANCE = 0.1
_PASSES = 4


@dataclass(frozen=True)
class Levels(MeanTerm):
    tag = "levels"
    title = "level effects"

    slot: int = positions("slot", below="features")
    effects: Array = stored("effects", None, "scores")

    def check(self, sizes: Sizes) -> None:
        require(0 < len(self.effects) == sizes["levels", self.slot], "level effects")

    def score(self, values: Array, matrix: Array) -> Array:
        return self.at(values)

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        return np.array([self.slot]), self.at(values)[:, None]

    def at(self, values: Array) -> Array:
        codes = values[:, self.slot]
        return self.effects.take(np.fmax(codes, 0).astype(int), axis=0) * (codes >= 0)[:, None]


class LevelFit:
    """One category's effects, refined in place by Newton steps. Statistics are kept by fold."""

    def __init__(
        self, slot: int, effects: Array, likelihood: Likelihood, variance: Array | None = None
    ) -> None:
        self.current, self.tied = Levels(slot, effects), likelihood.alike_scores
        self.scale = likelihood.scales.shared
        self.variance = 0.25 * self.scale if variance is None else variance

    def statistics(
        self, marginal: Marginal, residuals: Array, intercept_variance: Array, folds: Array
    ) -> Array:
        """Each fold's evidence on each level and score: precision, and precision times mean."""
        batch, effects = marginal.batch, self.current.effects
        codes = batch.values[:, self.current.slot]
        codes = np.where(codes >= 0, codes, len(effects)).astype(np.int64)
        cells, cell = np.unique(batch.owners * (len(effects) + 1) + codes, return_inverse=True)
        task, level = np.divmod(cells, len(effects) + 1)
        totals = np.zeros((2, folds.max() + 1, len(effects) + 1, effects.shape[1]))
        for k, variance in enumerate(intercept_variance):
            precision = np.bincount(cell, marginal.precisions[:, k])
            # Part of what a level's rows show in one task is only that task's intercept.
            precision -= precision**2 / (np.bincount(task, precision) + 1 / variance)[task]
            np.add.at(totals[0, ..., k], (folds[task], level), precision)
            np.add.at(totals[1, ..., k], (folds[task], level), np.bincount(cell, residuals[:, k]))
        totals[1, :, :-1] += totals[0, :, :-1] * effects
        return totals[:, :, :-1]

    def propose(self, statistics: Array) -> Levels:
        """Update the variance between levels, and return the change that it implies."""
        precision, potential = statistics.sum(axis=1)
        for _ in range(5):
            solved = self.solve(precision, potential).effects
            measured = precision / (precision + 1 / self.variance)
            scatter, count = (pooled(each.sum(axis=0), self.tied) for each in (solved**2, measured))
            variance = updated_variance(scatter, count, _USUAL_VARIANCE * self.scale, 1.0)
            self.variance = variance.clip(max=_MOST_VARIANCE)
        move = (solved - self.current.effects).clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        return Levels(self.current.slot, _DAMPING * move)

    def step(self, move: Levels, size: float) -> None:
        self.current.effects[:] += size * move.effects

    def solve(self, precision: Array, potential: Array) -> Levels:
        return Levels(self.current.slot, potential / (precision + 1 / self.variance))


def without_levels(mean: list[MeanTerm], slot: int) -> list[MeanTerm]:
    return [term for term in mean if not (isinstance(term, Levels) and term.slot == slot)]


def refine(training: Training) -> Training:
    """A sample is enough for the weights, but a rare level needs every row that it has."""
    sample, everyone, own = training.sample, training.sources.batch, training.fit.own_variances
    variances = training.fit.level_variances
    by_place = {
        place: LevelFit(term.slot, term.effects.copy(), sample.likelihood, variances[term.slot])
        for place, term in enumerate(training.mean)
        if isinstance(term, Levels)
    }
    levels = list(by_place.values())
    if not levels or len(sample.matrix) == len(everyone.values):
        return training
    mean = [by_place[at].current if at in by_place else t for at, t in enumerate(training.mean)]
    row_cost = len(sample.design) + own.size + sum(t.row_cost(len(own)) for t in mean)
    damping, evidence = Damping(1.0), np.zeros(_PASSES)
    for done in range(_PASSES):
        totals = [np.zeros((2, 1, *level.current.effects.shape)) for level in levels]
        for tasks in everyone.chunks(row_cost // 4 + 1, own.size * own.shape[1]):
            chunk = everyone.span(tasks)
            inputs = inputs_of(sample.design, mean, chunk.values)
            marginal = Marginal(sample, (chunk, inputs.matrix))
            residuals = marginal.residuals(fit := marginal.update(inputs.shared, own, 2))
            evidence[done] += fit.log_evidence.sum()
            for level, total in zip(levels, totals, strict=True):
                total += level.statistics(marginal, residuals, own[:, 0], np.zeros(len(chunk), int))
        moves = list(map(LevelFit.propose, levels, totals))
        size = damping.size(np.sum([move.at(sample.batch.values) for move in moves], axis=0))
        for level, move in zip(levels, moves, strict=True):
            level.step(move, size)
    return replace(training, mean=mean) if evidence[-1] >= evidence[0] else training
