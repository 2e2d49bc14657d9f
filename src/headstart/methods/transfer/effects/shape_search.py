"""Search one task's labels for steps, bumps and products that its linear fit misses.

This is forward selection, as in Friedman's MARS, by a score test. The test allows for how many
terms were tried, so a task with nothing to find seldom gets any.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from headstart.compute import Array

LINE, STEP, BUMP, BOX = range(4)
MOST_SHAPES = 32

_MOST_FACTORS = 3
_STEPS = np.arange(1, 12) / 12  # as quantiles
_BUMPS = np.arange(1, 14, 2) / 14
_WIDTHS = np.array([0.25, 0.7])  # in standard deviations
_HEIGHT = 3.0  # a step or bump may be as large as a line's rise over three deviations
_SHORTLIST = 24
_NEARBY = 12  # places that are tried on each side, when an edge is moved
_MOVES = 3
_INFORMATION_TO_MOVE = 80.0  # about as many rare labels; an edge would only hug fewer
_MARGIN = 4.0  # of chi-squared, beyond the most that chance is expected to give


class Derivatives(NamedTuple):
    """Of each row's log likelihood in its scores, for a row of weight one."""

    gradient: Array
    curvature: Array


def factor_values(points: Array, factors: Array) -> Array:
    """Each factor is a row: a column of `points`, a kind, a place, a width and an offset."""
    columns, kinds, places, widths, offsets = factors.T
    values = points[:, columns.astype(int)] - places
    steps, bumps, boxes = kinds == STEP, kinds == BUMP, kinds == BOX
    values[:, boxes] = _HEIGHT * (abs(values[:, boxes]) < widths[boxes])
    values[:, steps] = _HEIGHT * (values[:, steps] > 0)
    values[:, bumps] = _HEIGHT * np.exp(-0.5 * (values[:, bumps] / widths[bumps]) ** 2)
    return values - offsets


def shape_values(points: Array, shapes: list[Array]) -> Array:
    """A shape is the product of its factors."""
    values = np.empty((len(points), len(shapes)))
    for at, shape in enumerate(shapes):
        values[:, at] = factor_values(points, shape).prod(axis=1)
    return values


class _ScoreTest:
    """Whether a term would help, beyond those that are `known`."""

    def __init__(self, known: Array, derivatives: Derivatives, weights: Array) -> None:
        gradient, curvature = derivatives
        self.known, self.gradients = known, weights * gradient.T
        self.spreads = weights * np.array([curvature.T, gradient.T**2])
        self.precision = self.spreads[0].mean(axis=0)
        weighted = known.T * self.precision
        gram = weighted @ known
        self.solver = np.linalg.solve(gram + 1e-6 * np.diag(1 + gram.diagonal()), weighted)

    def __call__(self, terms: Array) -> tuple[Array, Array]:
        """Each term's chi-squared in its best score: the usual one, and one that is robust.

        The robust one cannot be carried by a few rare events or outliers.
        """
        new = terms - self.known @ (self.solver @ terms)
        squares, variances = (self.gradients @ new) ** 2, self.spreads @ new**2 + 1e-3
        return (squares / variances[0]).max(axis=0), (squares / variances.max(axis=0)).max(axis=0)

    def roughly(self, parents: Array, factors: Array) -> Array:
        """For every product of a parent and a factor, with no allowance for the known terms."""
        variances = (parents.T**2 * self.spreads.max(axis=0).mean(axis=0)) @ factors**2 + 1e-3
        return (
            np.max([((parents.T * each) @ factors) ** 2 for each in self.gradients], 0) / variances
        )


class Search:
    """`points` are the task's standardised columns."""

    def __init__(self, points: Array, weights: Array) -> None:
        self.points, self.weights = points, weights
        self.sorted = np.sort(points, axis=0)
        self.factors, self.values = self._centred(self._grid())

    def run(self, linear: Array, refit: Callable[[Array], Derivatives]) -> list[Array]:
        """`refit` fits the task with more terms beside the `linear` ones."""
        shapes: list[Array] = []
        while len(shapes) < MOST_SHAPES:
            found = shape_values(self.points, shapes)
            test = _ScoreTest(np.hstack([linear, found]), refit(found), self.weights)
            if (best := self._best(test, shapes)) is None:
                break
            # With its factors beside it, a product does not depend on how they were centred.
            parts = [part[None] for part in best if len(best) > 1 and part[1] != LINE]
            shapes += [best, *(p for p in parts if not any(np.array_equal(p, s) for s in shapes))]
        return shapes[:MOST_SHAPES]

    def _best(self, test: _ScoreTest, shapes: list[Array]) -> Array | None:
        lines = self.factors[:, 1] == LINE
        grown = [self.factors[:0], *(shape for shape in shapes if len(shape) < _MOST_FACTORS)]
        parents = [*grown, *self.factors[lines, None]]
        values = np.hstack([shape_values(self.points, grown), self.values[:, lines]])
        rough = test.roughly(values, self.values)
        # A lone factor is much like the known terms, so that the rough test understates it.
        alone = np.argsort(-test(self.values)[0], kind="stable")[:_SHORTLIST]
        products = len(self.factors) + np.argsort(-rough[1:].ravel(), kind="stable")[:_SHORTLIST]
        parent, factor = np.divmod(np.r_[alone, products], len(self.factors))
        usual, robust = test(values[:, parent] * self.values[:, factor])
        passed = robust > 2 * np.log(rough.size * len(test.gradients)) + _MARGIN
        if not passed.any():
            return None
        best = np.argmax(usual * passed)
        return self._polished(np.vstack([parents[parent[best]], self.factors[factor[best]]]), test)

    def _polished(self, shape: Array, test: _ScoreTest) -> Array:
        """Swap each factor in turn for the best of any kind on its column."""
        moves = _MOVES * int(test.precision.sum() >= _INFORMATION_TO_MOVE)
        for at in [*range(len(shape))] * min(len(shape), 2):
            others = factor_values(self.points, np.delete(shape, at, axis=0)).prod(axis=1)
            options, finalists = self._on_column(shape[at, 0]), [shape[at]]
            for kind in np.unique(options[:, 1]):
                best = self._fittest(options[options[:, 1] == kind], others, test)
                for _ in range(moves * (kind != LINE)):
                    best = self._fittest(np.vstack([best, self._nearby(best)]), others, test)
                finalists.append(best)
            shape[at] = self._fittest(np.array(finalists), others, test)
        return shape

    def _fittest(self, options: Array, others: Array, test: _ScoreTest) -> Array:
        factors, values = self._centred(options)
        return factors[np.argmax(test(others[:, None] * values)[0])]

    def _on_column(self, column: float) -> Array:
        """Those of the grid, and a box between any two of its steps."""
        factors = self.factors[self.factors[:, 0] == column]
        cuts = factors[factors[:, 1] == STEP, 2]
        low, high = np.triu_indices(len(cuts), 1)
        return np.vstack([factors, _boxes(column, cuts[low], cuts[high])])

    def _nearby(self, factor: Array) -> Array:
        column, kind, place, width, _ = factor
        if kind == BUMP:
            moves = np.linspace(-1, 1, 5)
            places, widths = np.meshgrid(place + 0.4 * width * moves, width * 1.4**moves)
            return _factors(column, BUMP, places.ravel(), widths.ravel())
        cuts = _cuts(self.sorted[:, int(column)])
        # The nearest cuts one by one, and then ever fewer, as far as the next in the grid.
        reach = np.geomspace(1, 2 + len(cuts) * _STEPS[0], _NEARBY).astype(int)

        def near(edge: float) -> Array:
            at = abs(cuts - edge).argmin() + np.r_[-reach, reach]
            return cuts[np.unique(at.clip(0, len(cuts) - 1))]

        if kind == STEP:
            return _factors(column, STEP, near(place))
        low, high = place - width, place + width
        return np.vstack([_boxes(column, near(low), high), _boxes(column, low, near(high))])

    def _grid(self) -> Array:
        count, width = self.points.shape
        factors = [_factors(np.arange(width), LINE, 0.0)]
        for column, values in enumerate(self.sorted.T):
            if len(cuts := _cuts(values)) > 1:  # on two values, every factor is a line
                at = cuts.searchsorted(values[(_STEPS * count).astype(int)]).clip(max=len(cuts) - 1)
                factors.append(_factors(column, STEP, cuts[np.unique(at)]))
                places = np.unique(values[(_BUMPS * count).astype(int)])
                factors += [_factors(column, BUMP, places, each) for each in _WIDTHS]
        return np.vstack(factors)

    def _centred(self, factors: Array) -> tuple[Array, Array]:
        values = factor_values(self.points, factors)
        means = self.weights @ values / self.weights.sum()
        return np.column_stack([factors[:, :-1], factors[:, -1] + means]), values - means


def _factors(
    column: Array | float, kind: int, place: Array | float, width: Array | float = 1.0
) -> Array:
    factors = np.zeros((np.broadcast(column, place).size, 5))
    factors[:, 0], factors[:, 1], factors[:, 2], factors[:, 3] = column, kind, place, width
    return factors


def _boxes(column: float, low: Array | float, high: Array | float) -> Array:
    return _factors(column, BOX, (low + high) / 2, (high - low) / 2)


def _cuts(rising: Array) -> Array:
    """Halfway between neighbouring values."""
    return ((rising[1:] + rising[:-1]) / 2)[rising[1:] > rising[:-1]]
