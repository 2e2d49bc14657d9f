"""Warps: the scales on which a number has normal noise. Each gives a likelihood its name.

A warp takes a label to a cell of its scale. The cell of a rounded number is an interval, that of an
exact one is a point, and that of a zero or of a scale's last level is open at one end.
A warp is a guess from the sources, so it also says which labels it has no cell for.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from headstart.compute import Array
from headstart.inference.normal_mixtures import below, mean_of, normal_nodes, quantiles_of
from headstart.records import Sizes, Tagged, require, stored

_NODES = normal_nodes(16)
_FINE_NODES = normal_nodes(48)  # for a share, which has a corner at each end
_BULK = np.array([0.05, 0.5, 0.95])
_BULK_REACH = float(ndtri(0.999) / ndtri(0.95))
_KNEE = 2.0  # times the largest label
_ROUNDING = 1e-4  # of a step, within which a label is on the step
_SUMMED_COUNTS = 16
_SCALE_NAMES = {0.0: "log", 0.5: "square-root", 1.0: "plain"}


def bulk(parts: Array) -> Array:
    """By row, the median between the points beyond which the bulk's own tails have 0.1% left."""
    quantiles = quantiles_of(parts, _BULK)
    return quantiles[:, 1:2] + _BULK_REACH * (quantiles - quantiles[:, 1:2])


class Warp(Tagged, ABC):
    @property
    @abstractmethod
    def title(self) -> str:
        """What the warp treats the labels as, for the user."""

    @abstractmethod
    def cells(self, labels: Array) -> tuple[Array, Array]:
        """Each label's lower and upper end."""

    @abstractmethod
    def restore(self, warped: Array, largest: Array) -> Array:
        """The labels whose cells hold these points, given the `largest` known for each row."""

    def last_points(self, values: Array, largest: Array) -> Array:
        """The highest points that `restore` takes to at most these values."""
        return self.cells(values)[1]

    def mean(self, parts: Array, largest: Array) -> Array:
        """Each row's mean label, from a mixture of normals on the warped scale."""
        low, _, high = bulk(parts).T[..., None, None]
        points = (parts[..., 1:2] + parts[..., 2:] * _FINE_NODES[0]).clip(low, high)
        labels = self.restore(points, largest) @ _FINE_NODES[1]
        return np.einsum("np,np->n", parts[..., 0], labels).clip(*self.ends)

    def atoms(self, labels: Array) -> Array:
        """Marks the labels that have a probability, and not a density, besides the `ends`."""
        return np.zeros(len(labels), bool)

    def gaps(self, slivers: Array) -> Array:
        """Distances that reach past a label's rounding, but to no other atom."""
        return slivers

    def lacks(self, labels: Array) -> Array:
        """Marks the labels that `restore` never gives. `cells` moves them to the nearest one."""
        return np.zeros(len(labels), bool)

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest label of a closed scale."""
        return -np.inf, np.inf

    def compounding(self, warped: float) -> float:
        """The second derivative of `restore` over its first, if it has no upper bound."""
        return 0.0

    def log_slope(self, labels: Array) -> Array:
        """Of the warp at exact labels, so that densities on two scales can be compared."""
        return np.zeros(len(labels))

    @property
    def rounding(self) -> float:
        """The standard deviation that rounding adds to a label, if `restore` does not round."""
        return 0.0


@dataclass(frozen=True)
class Identity(Warp):
    """Measurements, perhaps rounded to a `step`."""

    tag = "normal"

    step: float = stored("step", least=0, default=0.0)

    @property
    def title(self) -> str:
        return "measurements"

    @property
    def rounding(self) -> float:
        return self.step / 12**0.5

    def cells(self, labels: Array) -> tuple[Array, Array]:
        return labels - self.step / 2, labels + self.step / 2

    def restore(self, warped: Array, largest: Array) -> Array:
        return warped

    def last_points(self, values: Array, largest: Array) -> Array:
        return values

    def mean(self, parts: Array, largest: Array) -> Array:
        return mean_of(parts)


@dataclass(frozen=True)
class _Power(Warp):
    """A power of the labels, or their logarithm for a power of 0.

    Going back, it turns into a straight line well above the largest label. No label has shown
    that growth goes on compounding there.
    """

    power: float = stored("power")

    def check(self, sizes: Sizes) -> None:
        require(self.power in _SCALE_NAMES, "power")

    def compounding(self, warped: float) -> float:
        return (1 / self.power - 1) / warped if self.power else 1.0

    def _forward(self, amounts: Array | float) -> Array:
        return np.power(amounts, self.power) if self.power else np.log(amounts)

    def _backward(self, warped: Array, largest: Array) -> Array:
        knee = _KNEE * largest.reshape(-1, *[1] * (warped.ndim - 1))
        bent = np.minimum(warped, self._forward(knee))
        amounts = bent.clip(0) ** (1 / self.power) if self.power else np.exp(bent)
        return amounts + (warped - bent) * knee ** (1 - self.power) / (self.power or 1)

    @np.errstate(divide="ignore")
    def _undone(self, amounts: Array, largest: Array) -> Array:
        """The inverse of `_backward`."""
        bent = np.minimum(amounts.clip(0), knee := _KNEE * largest)
        return self._forward(bent) + (amounts - bent) * (self.power or 1) / knee ** (1 - self.power)

    def _amounts(self, parts: Array, largest: Array) -> Array:
        """At which to evaluate each part, shaped (rows, parts, nodes).

        They stop where the bulk's own tail has 0.1% left, and at the largest label unless the
        median is near it. Beyond, a tail that no label has shown would make up most of a mean.
        """
        points = parts[..., 1:2] + parts[..., 2:] * _NODES[0]
        usual = self._backward(bulk(parts)[:, 1:], largest)
        cap = np.minimum(usual[:, 1], np.maximum(largest, _KNEE * usual[:, 0]))
        return np.minimum(self._backward(points, largest), cap[:, None, None])

    def _average(self, parts: Array, at_points: Array) -> Array:
        return np.einsum("np,np->n", parts[..., 0], at_points @ _NODES[1])


@dataclass(frozen=True)
class Amount(_Power):
    """Positive amounts. A zero is only known to be below `least`, and is predicted if `zeros`."""

    tag = "amount"

    least: float = stored("least", least=5e-324)
    zeros: bool = stored("zeros")

    @property
    def title(self) -> str:
        return f"amounts on a {_SCALE_NAMES[self.power]} scale"

    def cells(self, labels: Array) -> tuple[Array, Array]:
        warped = self._forward(np.where(labels > 0, labels, self.least))
        return np.where(labels > 0, warped, -np.inf), warped

    def lacks(self, labels: Array) -> Array:
        return (labels != 0) & (labels < self.least) if self.zeros else labels <= 0

    def restore(self, warped: Array, largest: Array) -> Array:
        amounts = self._backward(warped, largest)
        return amounts * (amounts >= self.least) if self.zeros else amounts

    def last_points(self, values: Array, largest: Array) -> Array:
        return self._undone(np.maximum(values, self.least * self.zeros), largest)

    def atoms(self, labels: Array) -> Array:
        return labels == 0

    def mean(self, parts: Array, largest: Array) -> Array:
        """The jump from zero to `least` is taken exactly, since quadrature is poor at jumps."""
        jump = self.least * self.zeros
        rest = self._average(parts, (self._amounts(parts, largest) - jump).clip(0))
        return rest + jump * (1 - below(parts, self._forward(self.least))).clip(0)

    def log_slope(self, labels: Array) -> Array:
        logs = np.log(np.where(labels > 0, labels, self.least))
        return (self.power - 1) * logs + np.log(self.power or 1)


@dataclass(frozen=True)
class Count(_Power):
    """Whole multiples of a `step`. The cell of zero is open, so zeros may be any share of them."""

    tag = "count"

    step: float = stored("step", least=5e-324)

    @property
    def title(self) -> str:
        return f"counts on a {_SCALE_NAMES[self.power]} scale"

    def cells(self, labels: Array) -> tuple[Array, Array]:
        counts = np.rint(labels / self.step).clip(0)
        low = np.where(counts > 0, self._forward(counts.clip(1)), -np.inf)
        return low, self._forward(counts + 1)

    def lacks(self, labels: Array) -> Array:
        """Rounding does no harm to a large count."""
        counts = labels / self.step
        return abs(counts - np.rint(counts).clip(0)) > _ROUNDING + counts.clip(0) / 100

    def restore(self, warped: Array, largest: Array) -> Array:
        return np.floor(self._backward(warped, largest / self.step + 1)) * self.step

    def last_points(self, values: Array, largest: Array) -> Array:
        counts = np.floor(values / self.step + _ROUNDING / 2) + 1
        return np.where(counts > 0, self._undone(counts, largest / self.step + 1), -np.inf)

    def atoms(self, labels: Array) -> Array:
        return np.ones(len(labels), bool)

    def gaps(self, slivers: Array) -> Array:
        return np.full(len(slivers), _ROUNDING * self.step)

    def mean(self, parts: Array, largest: Array) -> Array:
        """Small counts are summed exactly. Above them, rounding down loses a half on average."""
        largest = largest / self.step + 1
        counts = np.arange(1, _SUMMED_COUNTS + 1)
        small = sum(1 - below(parts, cut) for cut in self._forward(counts))
        beyond = (self._amounts(parts, largest) - _SUMMED_COUNTS - 0.5).clip(0)
        return (small + self._average(parts, beyond)).clip(0) * self.step


@dataclass(frozen=True)
class Share(Warp):
    """Parts of a `whole`, on the scale of log odds, perhaps rounded to a `step`.

    They are first squeezed to leave a `margin` at each end, so that the ends have open cells. A
    wide margin makes the scale nearly plain. With none, the scale is the arcsine of the root.
    """

    tag = "share"

    whole: float = stored("whole", least=5e-324)
    margin: float = stored("margin", least=0, below=0.5)
    step: float = stored("step", least=0)

    @property
    def title(self) -> str:
        return f"shares from 0 to {self.whole:g}"

    @property
    def ends(self) -> tuple[float, float]:
        return 0.0, self.whole

    def cells(self, labels: Array) -> tuple[Array, Array]:
        squeezed = self._squeezed(labels + np.array([[-0.5], [0.5]]) * self.step)
        low, high = logit(squeezed) if self.margin else np.arcsin(np.sqrt(squeezed))
        return np.where(labels > 0, low, -np.inf), np.where(labels < self.whole, high, np.inf)

    def lacks(self, labels: Array) -> Array:
        return (labels < 0) | (labels > self.whole)

    def restore(self, warped: Array, largest: Array) -> Array:
        squeezed = expit(warped) if self.margin else np.sin(warped.clip(0, np.pi / 2)) ** 2
        return self.whole * ((squeezed - self.margin) / (1 - 2 * self.margin)).clip(0, 1)

    def last_points(self, values: Array, largest: Array) -> Array:
        squeezed = self._squeezed(values)
        points = logit(squeezed) if self.margin else np.arcsin(np.sqrt(squeezed))
        return np.where(values < 0, -np.inf, np.where(values < self.whole, points, np.inf))

    def log_slope(self, labels: Array) -> Array:
        spread = (squeezed := self._squeezed(labels)) * (1 - squeezed) + 1e-300
        slope = (1 - 2 * self.margin) / spread if self.margin else 0.5 / np.sqrt(spread)
        return np.log(slope / self.whole)

    def _squeezed(self, labels: Array) -> Array:
        return self.margin + (1 - 2 * self.margin) * (labels / self.whole).clip(0, 1)


@dataclass(frozen=True)
class Rating(Warp):
    """A few ordered levels, with a cut between each two: an ordinal probit."""

    tag = "rating"

    levels: Array = stored("levels", None)
    cuts: Array = stored("cuts", None)

    def check(self, sizes: Sizes) -> None:
        require(len(self.levels) == len(self.cuts) + 1 > 1, "levels")
        require((np.diff(self.levels) > 0).all() and (np.diff(self.cuts) > 0).all(), "levels")

    @property
    def title(self) -> str:
        return f"ratings from {self.levels[0]:g} to {self.levels[-1]:g}"

    @property
    def ends(self) -> tuple[float, float]:
        return self.levels[0], self.levels[-1]

    def cells(self, labels: Array) -> tuple[Array, Array]:
        nearest, ends = self._nearest(labels), np.r_[-np.inf, self.cuts, np.inf]
        return ends[nearest], ends[nearest + 1]

    def lacks(self, labels: Array) -> Array:
        distances = abs(labels - self.levels[self._nearest(labels)])
        return distances > _ROUNDING * (self.levels[1] - self.levels[0])

    def restore(self, warped: Array, largest: Array) -> Array:
        return self.levels[np.searchsorted(self.cuts, warped)]

    def last_points(self, values: Array, largest: Array) -> Array:
        reached = np.searchsorted(self.levels, values + self.gaps(values) / 2, "right")
        return np.r_[-np.inf, self.cuts, np.inf][reached]

    def atoms(self, labels: Array) -> Array:
        return np.ones(len(labels), bool)

    def gaps(self, slivers: Array) -> Array:
        return np.full(len(slivers), _ROUNDING * np.diff(self.levels).min())

    def mean(self, parts: Array, largest: Array) -> Array:
        lost = np.diff(self.levels) @ [below(parts, cut) for cut in self.cuts]
        return (self.levels[-1] - lost).clip(self.levels[0], self.levels[-1])

    def _nearest(self, labels: Array) -> Array:
        return np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, labels)
