"""A `TimeKernel` as a linear system, whose state at one time is all that the past says of later.

A part has one state for its level, for each slope, or for each phase of its season. A smooth part
or a trend has a second, for its rate of change.
"""

from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.inference.processes.time_kernels import (
    FADING,
    FIRST_SLOPE,
    INTERCEPT,
    LEVEL,
    SEASON,
    SLOPES,
    SMOOTH,
    TREND,
    TURN,
    WALK,
    Located,
    TimeKernel,
)


class Steps(NamedTuple):
    """By gap and state: `state = kept * state + passed * state[partner] + noise`.

    The noise has a `variance`, and a `covariance` with that of the partner.
    """

    kept: Array
    passed: Array
    variance: Array
    covariance: Array


class StateSpace:
    def __init__(self, kernel: TimeKernel, slopes: int, phases: Array) -> None:
        """`phases` says how many each season has."""
        self._kernel = kernel
        self._sizes = np.r_[1, slopes, phases][kernel.loadings].astype(int)
        self._paired = np.isin(kernel.shapes, (SMOOTH, TREND, TURN))
        self._firsts = np.r_[0, np.cumsum(self._sizes * (1 + self._paired))]
        self.partners, self.start = np.arange(len(self)), np.zeros(len(self))
        for (shape, variance, rate), (values, changes) in self._parts():
            self.start[values] = variance * (shape < WALK)
            self.start[changes] = variance * (rate**2 if shape == SMOOTH else shape == TREND)
            if len(changes):
                self.partners[values], self.partners[changes] = changes, values

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def loadings(self, rows: Located) -> Array:
        """What each row multiplies the state by. A blank phase has no state."""
        found, level = np.zeros((len(rows.points), len(self))), rows.points[:, [INTERCEPT]]
        for loading, (_, (values, _)) in zip(self._kernel.loadings, self._parts(), strict=True):
            if loading == LEVEL:
                found[:, values] = level
            elif loading == SLOPES:
                found[:, values] = rows.points[:, FIRST_SLOPE:]
            else:
                found[:, values] = level * (rows.codes[:, [loading - SEASON]] == values - values[0])
        return found

    def steps(self, gaps: Array) -> Steps:
        found, gaps = Steps(*np.zeros((4, len(gaps), len(self)))), gaps[:, None]
        for (shape, variance, rate), (values, changes) in self._parts():
            moves = _moves(shape, rate, gaps)
            for states, own in zip((values, changes), moves, strict=False):
                for array, each, scale in zip(found, own, (1, 1, variance, variance), strict=True):
                    array[:, states] = scale * each
        return found

    def ahead(self, rows: Located, gaps: Array) -> Array:
        """Rows so long after the state, as a `Basis` would give them with the state as weights."""
        loadings, step = self.loadings(rows), self.steps(gaps)
        carried = loadings * step.kept + (loadings * step.passed)[:, self.partners]
        return np.column_stack([np.sqrt((loadings**2 * step.variance).sum(axis=1)), carried])

    def paths(self, rows: Located, gaps: Array, rng: np.random.Generator, count: int) -> Array:
        """Draws at rows in time order, each so long after the last. Shaped (rows, draws)."""
        state = np.sqrt(self.start) * rng.standard_normal((count, len(self)))
        is_second, drawn = self.partners < np.arange(len(self)), np.empty((len(gaps), count))
        for row, (loading, *step) in enumerate(
            zip(self.loadings(rows), *self.steps(gaps), strict=True)
        ):
            kept, passed, variance, covariance = step
            follows = is_second * covariance / variance[self.partners].clip(1e-300)
            noise = np.sqrt((variance - follows * covariance).clip(0)) * rng.standard_normal(
                state.shape
            )
            state = (
                kept * state
                + noise
                + (passed[self.partners] * state + follows[self.partners] * noise)[:, self.partners]
            )
            drawn[row] = state @ loading
        return drawn

    def _parts(self) -> list[tuple[tuple[int, float, float], tuple[Array, Array]]]:
        """Each part's shape, variance and rate, with the states of its values and their changes."""
        kernel, states = self._kernel, np.split(np.arange(len(self)), self._firsts[1:-1])
        split = [(own[:size], own[size:]) for own, size in zip(states, self._sizes, strict=False)]
        return list(
            zip(zip(kernel.shapes, kernel.variances, kernel.rates, strict=True), split, strict=True)
        )


def _moves(shape: int, rate: float, gaps: Array) -> list[tuple[Array | float, ...]]:
    """The fields of `Steps` at unit variance, for a part's value and for any rate of change."""
    if shape == WALK:
        return [(1.0, 0.0, gaps, 0.0)]
    x = rate * gaps
    kept, lost, renewed = np.exp(-x), -np.expm1(-x), -np.expm1(-2 * x)
    if shape == FADING:
        return [(kept, 0.0, renewed, 0.0)]
    if shape >= TREND:
        level, both = (2 * (x - lost) - lost**2).clip(0) / rate**2, lost**2 / rate
        return [(1.0, lost / rate, level, both), (kept, 0.0, renewed, both)]
    both, shift = 2 * rate * (x * kept) ** 2, 2 * x * kept**2
    return [
        (kept * (1 + x), kept * gaps, (renewed - shift * (1 + x)).clip(0), both),
        (kept * (1 - x), -kept * rate * x, rate**2 * (renewed + shift * (1 - x)), both),
    ]
