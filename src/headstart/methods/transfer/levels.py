"""Shrunken effects for the levels of a large category, as in a crossed random effect."""

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.departures import Departures
from headstart.methods.transfer.shared import LevelEffects

_DAMPING = 0.7  # all levels and the linear weights move at once, and would overshoot together


class LevelFit:
    """One category's effects, refined by Newton steps. Statistics are kept apart by fold."""

    def __init__(self, slot: int, levels: int, scores: int) -> None:
        self.current = LevelEffects(slot, np.zeros((levels, scores)))
        self.variance = 0.25

    def statistics(
        self, departures: Departures, residuals: Array, intercept_variance: Array, folds: Array
    ) -> Array:
        """Each fold's evidence on each level and score: precision, and precision times mean."""
        batch, effects = departures.batch, self.current.effects
        codes = batch.values[:, self.current.slot]
        codes = np.where(codes >= 0, codes, len(effects)).astype(np.int64)
        cells, cell = np.unique(batch.owners * (len(effects) + 1) + codes, return_inverse=True)
        task, level = np.divmod(cells, len(effects) + 1)
        totals = np.zeros((2, folds.max() + 1, len(effects) + 1, effects.shape[1]))
        for k, variance in enumerate(intercept_variance):
            precision = np.bincount(cell, departures.precisions[:, k])
            # Part of what a level's rows show in one task is only that task's intercept.
            precision -= precision**2 / (np.bincount(task, precision) + 1 / variance)[task]
            np.add.at(totals[0, ..., k], (folds[task], level), precision)
            np.add.at(totals[1, ..., k], (folds[task], level), np.bincount(cell, residuals[:, k]))
        totals[1, :, :-1] += totals[0, :, :-1] * effects
        return totals[:, :, :-1]

    def step(self, statistics: Array) -> None:
        precision, pull = statistics.sum(axis=1)
        for _ in range(5):
            solved = self.solve(precision, pull).effects
            measured = precision / (precision + 1 / self.variance)
            self.variance = float((solved**2).sum() + 0.1) / float(measured.sum() + 1)
        self.current.effects[:] += _DAMPING * (solved - self.current.effects).clip(-2, 2)

    def solve(self, precision: Array, pull: Array) -> LevelEffects:
        return LevelEffects(self.current.slot, pull / (precision + 1 / self.variance))
