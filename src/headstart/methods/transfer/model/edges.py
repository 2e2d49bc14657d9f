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
from headstart.methods.transfer.model.parts import Inputs
from headstart.records import Record, positions, stored


@dataclass(frozen=True)
class Edges(Record):
    """For each of `terms`: its range, and the deviation of its slope beyond that.

    `line` is the linear function closest to the shared score, and `departures` bound how far the
    score lies from it. A date is held whole `periods` back, where its weekday still fits.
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
    departures: Array = stored("departures", 2, "scores")

    def inputs(self, matrix: Array, score: Callable[[Array], Array]) -> Inputs:
        """`score` gives the shared scores of a design matrix."""
        held = self.held(matrix)
        shared = score(held)
        departures = shared - held @ self.line
        cut = departures - np.minimum(
            np.maximum(departures, self.departures[0]), self.departures[1]
        )
        if held is matrix and not cut.any():
            return Inputs(matrix, shared)
        excess = (matrix - held).take(self.terms, axis=1)
        excess = np.sign(excess) * np.log1p(self.rates * abs(excess)) / self.rates
        matrix, onward = held.copy(), excess @ self.line[self.terms]
        matrix[:, self.terms] += excess
        # A score that had to be cut back may be wrong by as much again, up to their range.
        variances = np.minimum(abs(cut), self.departures[1] - self.departures[0])[:, 0] ** 2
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
