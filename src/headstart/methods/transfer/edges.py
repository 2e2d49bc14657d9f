"""What the model does beyond the range of a column that the sources showed.

No source tested a curve, a tree or a product out there, so they hold the value that they had at
the edge. Only a straight line goes on, and each task has a weight on how far it really does.
Columns may also meet in a new way inside their ranges. There the score strays no further from that
line than it did on any source's row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.encoding.design import NUMBER
from headstart.inference.gaussians import INERT
from headstart.methods.transfer.sample import Sample
from headstart.methods.transfer.stage import Inputs
from headstart.records import Record, positions, stored

_SLOPE_DOUBT = 0.75  # as a share of the slope, so that a 90% interval takes in a plateau
_LEAST_STEEPNESS = 0.15  # of a score, since tasks have slopes of their own
_BEND_MARGIN = 0.05  # of their range, since the sample may lack the furthest row
_LEAST_MARGIN = 0.01  # in a score, for the rounding of a model without bends
_NEXT_TO_NONE = 1e-12
_ROWS = 300
_MOST_PROBED = 64  # columns, each of which costs a pass over those rows


@dataclass(frozen=True)
class Edges(Record):
    """For each of `terms`: its range, and the deviation of its slope beyond that.

    `line` is the linear function closest to the shared score, and `bends` the least and most that
    the score departs from it. A date is held whole `periods` back, where its weekday still fits.
    A line on a log scale compounds, so the distance beyond an edge is shortened at `rates` that
    keep it straight in the labels' own units.
    """

    terms: Array = positions("terms", "edges", below="terms")
    low: Array = stored("low", "edges")
    high: Array = stored("high", "edges")
    deviations: Array = stored("deviations", "edges", least=0)
    periods: Array = stored("periods", "edges", least=5e-324)
    rates: Array = stored("rates", "edges", least=5e-324)
    line: Array = stored("line", "terms", "scores")
    bends: Array = stored("bends", 2, "scores")

    def inputs(self, matrix: Array, score: Callable[[Array], Array]) -> Inputs:
        """`score` gives the shared scores of a design matrix."""
        held = self.held(matrix)
        shared = score(held)
        bends = shared - held @ self.line
        cut = bends - np.minimum(np.maximum(bends, self.bends[0]), self.bends[1])
        if held is matrix and not cut.any():
            return Inputs(matrix, shared)
        excess = (matrix - held).take(self.terms, axis=1)
        excess = np.sign(excess) * np.log1p(self.rates * abs(excess)) / self.rates
        matrix, onward = held.copy(), excess @ self.line[self.terms]
        matrix[:, self.terms] += excess
        # A score that had to be cut back may be wrong by as much again, up to the bends' range.
        variances = np.minimum(abs(cut), self.bends[1] - self.bends[0])[:, 0] ** 2
        deviations = np.sqrt(variances + excess**2 @ self.deviations**2)
        # With the line's sign, one weight says how far it goes on at either end.
        return Inputs(matrix, shared - cut + onward, np.copysign(deviations[:, None], onward))

    def held(self, matrix: Array) -> Array:
        """With each term within its range. It is the matrix itself if all are."""
        terms = matrix.take(self.terms, axis=1)
        excess = terms - np.minimum(np.maximum(terms, self.low), self.high)
        if not excess.any():
            return matrix
        held = matrix.copy()
        held[:, self.terms] -= np.sign(excess) * np.ceil(abs(excess) / self.periods) * self.periods
        return held


def learn_edges(
    sample: Sample, shared: Callable[[Array, Array], Array], summary: Array, errors: Array
) -> Edges:
    """`shared` scores stored rows and their matrix. `summary` is the line closest to it.

    `errors` are the variances of that line's weights. The order has no edge, since time runs on.
    """
    design, sloped = sample.design, sample.likelihood.scales.slopes > INERT
    terms = np.flatnonzero((design.rule == NUMBER) & sample.timeless)
    line = np.ascontiguousarray(summary.T * sloped)  # so the log noise keeps to its range
    steepness = np.sqrt((line[terms][:, sloped] ** 2).mean(axis=1))
    for at, term in enumerate(terms[:_MOST_PROBED]):
        steepness[at] = max(steepness[at], _steepness(sample, shared, term, sloped))
    deviations = np.sqrt((_SLOPE_DOUBT * steepness) ** 2 + errors[sloped][:, terms].mean(axis=0))
    rates = sample.likelihood.compounding * steepness.clip(_LEAST_STEEPNESS) + _NEXT_TO_NONE

    low, high = sample.matrix[:, terms].min(axis=0), sample.matrix[:, terms].max(axis=0)
    weeks = (
        np.array([sample.weeks.get(slot, 0) for slot in design.slot[terms]]) * design.gain[terms]
    )
    periods = np.where((weeks > 0) & (weeks < high - low), weeks, _NEXT_TO_NONE)

    bends = shared(sample.batch.values, sample.matrix) - sample.matrix @ line
    margin = _BEND_MARGIN * np.ptp(bends, axis=0) + _LEAST_MARGIN * sloped
    bounds = np.array([bends.min(axis=0) - margin, bends.max(axis=0) + margin])
    return Edges(terms, low, high, deviations, periods, rates, line, bounds)


def _steepness(
    sample: Sample, shared: Callable[[Array, Array], Array], term: int, sloped: Array
) -> float:
    """A U has no slope on the whole, so this is measured by giving rows each other's values."""
    rows = sample.evenly(_ROWS)
    values, matrix = sample.batch.values[rows], sample.matrix[rows]
    swapped = matrix.copy()
    swapped[:, term] = np.roll(matrix[:, term], len(matrix) // 2 + 1)
    change = ((shared(values, swapped) - shared(values, matrix))[:, sloped] ** 2).mean()
    return float(np.sqrt(change / (((swapped - matrix)[:, term] ** 2).mean() + _NEXT_TO_NONE)))
