"""What all tasks went through together: a curve in the order, and its likely way onward."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from headstart.compute import Array
from headstart.inference.processes.time_kernels import FADING, LEVEL, TREND, TURN, WALK, TimeKernel
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.model.parts import MeanTerm
from headstart.records import Sizes, positions, require, stored, unsaved

_FEW_TASKS = 5  # with fewer in a period, a shared shock cannot be told from their own drift
_AHEAD = np.unique(np.rint(2 ** np.arange(0, 9, 0.5)))  # in steps
_SHAPES = np.array([FADING, WALK, TREND])
_START = np.log([0.2, 0.2, 0.05, 1.5, 0.03])  # variances as shares of a step's, and rates per step
_SPREADS = np.array([2.5, 2.5, 2.5, 0.7, 2.0])
_WIDENING = 3.0  # one series measures its variances poorly, so they grow as in Student's t
_SEASON_LAG = 5  # periods between two errors that have little in common
_JITTER = 1e-4


@dataclass(frozen=True)
class Timeline(MeanTerm):
    """Straight lines between `knots`, of which the last lie beyond the sources.

    While the prior is learned, `kernel` is that of the errors in that forecast.
    """

    tag = "timeline"
    title = "shared timeline"
    is_bounded = False

    slot: int = positions("slot", below="features")
    knots: Array = stored("knots", "knots")
    effects: Array = stored("effects", "knots", "scores")
    kernel: TimeKernel | None = unsaved()

    @classmethod
    def through(cls, sample: Sample, effects: Array) -> Self:
        """From each period's effects. A log noise goes back to its usual level at once."""
        assert sample.order is not None
        periods, times = sample.periods, sample.batch.values[:, sample.order].astype(float)
        knots, sloped = (
            np.bincount(periods, times) / np.bincount(periods),
            sample.likelihood.scales.sloped,
        )
        step = float(np.median(np.diff(knots)))
        kernel, onward = (
            _likeliest(knots, effects[:, sloped], step),
            np.zeros((len(_AHEAD), len(sloped))),
        )
        ahead = times.max() + step * _AHEAD
        changes = (effects - effects[-1])[:-1, sloped]
        solved = np.linalg.solve(_given_last(kernel, knots, knots[:-1]), changes)
        onward[:, sloped] = effects[-1, sloped] + _given_last(kernel, knots, ahead) @ solved
        errors = _of_errors(kernel, knots)
        return cls(sample.order, np.r_[knots, ahead], np.vstack([effects, onward]), errors)

    def with_errors(self, covariance: Array) -> Self:
        """Given that of the periods' effects, which makes passing shocks larger twice over.

        The fitted effects lack that much of the true ones' variance. And whatever took it, such as
        a season, carries it into every forecast.
        """
        assert self.kernel is not None
        own, lag = covariance.diagonal(), min(_SEASON_LAG, len(covariance) - 1)
        passing = ((own[lag:] + own[:-lag]) / 2 - covariance.diagonal(lag)).mean()
        variances = self.kernel.variances + 2 * passing * (self.kernel.shapes == FADING)
        return replace(self, kernel=replace(self.kernel, variances=variances))

    def check(self, sizes: Sizes) -> None:
        require(len(self.knots) and (np.diff(self.knots) >= 0).all(), "timeline")

    def score(self, values: Array, matrix: Array) -> Array:
        times = values[:, self.slot]
        return np.column_stack([np.interp(times, self.knots, each) for each in self.effects.T])

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        return np.array([self.slot]), self.score(values, matrix)[:, None]


def is_witnessed(sample: Sample) -> bool:
    """Whether enough tasks saw a typical period."""
    tasks = np.unique(sample.batch.names, return_inverse=True)[1][sample.batch.owners]
    met = np.unique(sample.periods * len(sample.batch) + tasks) // len(sample.batch)
    return bool(np.median(np.bincount(met)) >= _FEW_TASKS)


def by_period(sample: Sample, columns: Array) -> Array:
    """Their means."""
    periods = sample.periods
    return pd.DataFrame(columns).groupby(periods).mean().to_numpy().reshape(periods.max() + 1, -1)


def cosines(periods: int) -> tuple[Array, Array]:
    """An orthonormal basis of all but a constant, and each function's frequency."""
    frequencies = np.arange(1, periods)
    angles = np.pi * np.outer(np.arange(periods) + 0.5, frequencies) / periods
    return np.sqrt(2 / periods) * np.cos(angles), frequencies


def _likeliest(knots: Array, series: Array, step: float) -> TimeKernel:
    unit, changes = float((np.diff(series, axis=0) ** 2).mean()) + 1e-12, (series - series[-1])[:-1]

    def kernel(logs: Array) -> TimeKernel:
        *variances, fading, damping = np.exp(logs)
        scaled = unit * np.array(variances) / step ** np.arange(3)
        return TimeKernel(_SHAPES, np.full(3, LEVEL), scaled, np.array([fading, 1, damping]) / step)

    def loss(logs: Array) -> float:
        factor = cho_factor(_given_last(kernel(logs), knots, knots[:-1]), check_finite=False)
        fit = (changes * cho_solve(factor, changes)).sum() / 2
        fit += changes.shape[1] * np.log(np.diag(factor[0])).sum()
        return float(fit + (((logs - _START) / _SPREADS) ** 2).sum() / 2)

    bounds = np.column_stack([_START - 3 * _SPREADS, _START + 2 * _SPREADS])
    # A walk and a trend can each pass for the other, so the search starts from the likelier.
    starts = _START + _SPREADS * np.array(
        [[0] * 5, [0, -2, 1, 0, -1], [-1, -2, 1, 0, 0], [0, 0, -2, 0, 0]]
    )
    options = {"maxiter": 15, "ftol": 1e-4}
    return kernel(minimize(loss, min(starts, key=loss), bounds=bounds, options=options).x)


def _of_errors(kernel: TimeKernel, knots: Array) -> TimeKernel:
    """The knots have shown part of the trend's last slope, so only the rest is still unknown."""
    variance, rate = kernel.variances[-1], kernel.rates[-1]
    with_slope = variance * np.expm1(rate * (knots[:-1] - knots[-1])) / rate
    shown = with_slope @ np.linalg.solve(_given_last(kernel, knots, knots[:-1]), with_slope)
    variances = np.r_[kernel.variances[:-1], max(variance - shown, 0), shown]
    variances *= 1 + _WIDENING / np.sqrt(len(knots))
    return TimeKernel(np.r_[_SHAPES, TURN], np.full(4, LEVEL), variances, np.r_[kernel.rates, rate])


def _given_last(kernel: TimeKernel, knots: Array, times: Array) -> Array:
    """The covariance of changes since the last knot, at these times and at the other knots."""
    gaps = abs(np.r_[times, knots[-1]][:, None] - knots)
    table = kernel.profiles(gaps.ravel()).sum(axis=0).reshape(gaps.shape)
    table += _JITTER * kernel.variances[0] * (gaps == 0)
    return table[:-1, :-1] - table[-1, :-1] - table[:-1, -1:] + table[-1, -1]
