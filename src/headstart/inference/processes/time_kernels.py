"""Kernels over time. A kernel is a sum of parts, each a shape in time multiplied by a loading.

| shape | it is | its variance is that of |
|---|---|---|
| `FADING` | An Ornstein-Uhlenbeck process, which forgets at its rate | its value |
| `SMOOTH` | A Matern 3/2 process | its value |
| `WALK` | A random walk | its change in a unit of time |
| `TREND` | The integral of a fading slope: a damped trend | its slope |
| `TURN` | A trend whose slope starts at 0 | its slope, in the end |

The last three never settle, so they start from 0 at an origin. A part moves a row's `LEVEL`, or
each of its `SLOPES` apart, or from `SEASON` on, each phase of one season apart.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from headstart.compute import Array, inner_kernel, kernel
from headstart.records import Record, positions, stored

FADING, SMOOTH, WALK, TREND, TURN = range(5)
LEVEL, SLOPES, SEASON = range(3)
TIME, ELAPSED, INTERCEPT, FIRST_SLOPE = range(4)
"""The columns of a point. `ELAPSED` is the time since the origin."""

_MOST_SEASONS = 4


class Located(NamedTuple):
    """Tasks' rows as a kernel sees them. In time, the `codes` are their seasons' phases."""

    points: Array
    codes: Array
    starts: Array


@dataclass(frozen=True)
class TimeKernel(Record):
    shapes: Array = positions("shapes", "parts", below=TURN + 1)
    loadings: Array = positions("loadings", "parts", below=SEASON + _MOST_SEASONS)
    variances: Array = stored("variances", "parts", least=0)
    rates: Array = stored("rates", "parts", least=0)

    @cached_property
    def parameters(self) -> Array:
        """As the compiled kernels take them."""
        return np.column_stack([self.shapes, self.loadings, self.variances, self.rates]).ravel()

    def where(self, kept: Array) -> "TimeKernel":
        return TimeKernel(
            *(x[kept] for x in (self.shapes, self.loadings, self.variances, self.rates))
        )

    def profiles(self, gaps: Array) -> Array:
        """Each part's `profile` times its variance, shaped (parts, gaps)."""
        return self.variances[:, None] * _profiles(self.shapes, self.rates, gaps)

    def with_rates(self, rates: Array) -> "TimeKernel":
        return replace(self, rates=rates)


@inner_kernel
def profile(shape: float, rate: float, gap: float) -> float:
    """The correlation across a gap, or if the shape never settles, minus its semivariogram."""
    if shape == WALK:
        return -0.5 * gap
    if shape >= TREND:
        return -(rate * gap + math.expm1(-rate * gap)) / (rate * rate)
    return math.exp(-rate * gap) * (1.0 + rate * gap if shape == SMOOTH else 1.0)


@inner_kernel
def in_time(
    parameters: Array, points: Array, codes: Array, row: int, others: Array, phases: Array, at: int
) -> float:
    """The covariance of a row and another."""
    gap, total = abs(points[row, TIME] - others[at, TIME]), 0.0
    one, other = points[row, ELAPSED], others[at, ELAPSED]
    for first in range(0, len(parameters), 4):
        shape, loading, rate = parameters[first], int(parameters[first + 1]), parameters[first + 3]
        load = points[row, INTERCEPT] * others[at, INTERCEPT]
        if loading == SLOPES:
            load = 0.0
            for term in range(FIRST_SLOPE, points.shape[1]):
                load += points[row, term] * others[at, term]
        elif loading >= SEASON:
            load *= codes[row, loading - SEASON] == phases[at, loading - SEASON]
        if load and shape >= WALK:
            moved = profile(shape, rate, abs(one - other))
            moved -= profile(shape, rate, abs(one)) + profile(shape, rate, abs(other))
            if shape == TURN:  # only for times after the origin
                moved -= math.expm1(-rate * one) * math.expm1(-rate * other) / (rate * rate)
            load *= max(moved, 0.0) if shape == TURN else moved
        elif load:
            load *= profile(shape, rate, gap)
        total += parameters[first + 2] * load
    return total


@kernel
def _profiles(shapes: Array, rates: Array, gaps: Array) -> Array:
    table = np.empty((len(shapes), len(gaps)))
    for part in range(len(shapes)):
        for at in range(len(gaps)):
            table[part, at] = profile(shapes[part], rates[part], gaps[at])
    return table
