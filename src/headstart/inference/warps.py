"""Warps: the scales on which a number has normal noise. Each gives a likelihood its name.

A warp takes a label to a cell of its scale. The cell of a rounded number is an interval, that of an
exact one is a point, and that of a zero or of a scale's last level is open at one end.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.inference.normal_mixtures import below, mean_of, normal_nodes, quantiles_of
from headstart.records import Sizes, Tagged, require, stored

_NODES = normal_nodes(16)
_CAP = np.array([0.999])  # heavy tails on a log scale would make the mean infinite
_SUMMED_COUNTS = 16
_LARGEST_LOG = 130.0


class Warp(Tagged, ABC):
    @property
    @abstractmethod
    def title(self) -> str:
        """What the warp treats the labels as, for the user."""

    @abstractmethod
    def cells(self, labels: Array) -> tuple[Array, Array]:
        """Each label's lower and upper end."""

    @abstractmethod
    def restore(self, warped: Array) -> Array:
        """The labels whose cells hold these points."""

    @abstractmethod
    def mean(self, parts: Array) -> Array:
        """Each row's mean label, from a mixture of normals on the warped scale."""

    def log_slope(self, labels: Array) -> Array:
        """Of the warp at exact labels, so that densities on two scales can be compared."""
        return np.zeros(len(labels))

    @property
    def refuses_negatives(self) -> bool:
        return False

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

    def restore(self, warped: Array) -> Array:
        return warped

    def mean(self, parts: Array) -> Array:
        return mean_of(parts)


@dataclass(frozen=True)
class _Power(Warp):
    """A square root, or a logarithm."""

    logged: bool = stored("logged")

    @property
    def _scale_name(self) -> str:
        return "log" if self.logged else "square-root"

    def _forward(self, amounts: Array | float) -> Array:
        return np.log(amounts) if self.logged else np.sqrt(amounts)

    def _backward(self, warped: Array) -> Array:
        return np.exp(warped.clip(max=_LARGEST_LOG)) if self.logged else warped.clip(0) ** 2

    def _points(self, parts: Array) -> Array:
        """Where to evaluate each part, shaped (rows, parts, nodes)."""
        points = parts[..., 1:2] + parts[..., 2:] * _NODES[0]
        return np.minimum(points, quantiles_of(parts, _CAP)[..., None])

    def _average(self, parts: Array, at_points: Array) -> Array:
        return np.einsum("np,np->n", parts[..., 0], at_points @ _NODES[1])


@dataclass(frozen=True)
class Amount(_Power):
    """Positive amounts. Anything below `least` is known only to be so, and is zero if `zeros`."""

    tag = "amount"

    least: float = stored("least", least=5e-324)
    zeros: bool = stored("zeros")

    @property
    def title(self) -> str:
        return f"amounts on a {self._scale_name} scale"

    def cells(self, labels: Array) -> tuple[Array, Array]:
        warped = self._forward(labels.clip(self.least))
        return np.where(labels < self.least, -np.inf, warped), warped

    def restore(self, warped: Array) -> Array:
        amounts = self._backward(warped)
        return amounts * (amounts >= self.least) if self.zeros else amounts

    def mean(self, parts: Array) -> Array:
        """The jump from zero to `least` is taken exactly, since quadrature is poor at jumps."""
        jump = self.least * self.zeros
        rest = self._average(parts, (self._backward(self._points(parts)) - jump).clip(0))
        return rest + jump * (1 - below(parts, self._forward(self.least))).clip(0)

    def log_slope(self, labels: Array) -> Array:
        logs = np.log(labels.clip(self.least))
        return -logs if self.logged else -logs / 2 - np.log(2)


@dataclass(frozen=True)
class Count(_Power):
    """Whole multiples of a `step`. The cell of zero is open, so zeros may be any share of them."""

    tag = "count"

    step: float = stored("step", least=5e-324)

    @property
    def title(self) -> str:
        return f"counts on a {self._scale_name} scale"

    @property
    def refuses_negatives(self) -> bool:
        return True

    def cells(self, labels: Array) -> tuple[Array, Array]:
        counts = np.rint(labels / self.step)
        return np.where(counts > 0, self._forward(counts.clip(1)), -np.inf), self._forward(
            counts + 1
        )

    def restore(self, warped: Array) -> Array:
        return np.floor(self._backward(warped)) * self.step

    def mean(self, parts: Array) -> Array:
        """Small counts are summed exactly. Above them, rounding down loses a half on average."""
        cuts = self._forward(np.arange(1, _SUMMED_COUNTS + 1))
        small = sum(1 - below(parts, cut) for cut in cuts)
        beyond = (self._backward(self._points(parts)) - _SUMMED_COUNTS - 0.5).clip(0)
        return (small + self._average(parts, beyond)).clip(0) * self.step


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
    def refuses_negatives(self) -> bool:
        return bool(self.levels[0] >= 0)

    def cells(self, labels: Array) -> tuple[Array, Array]:
        nearest = np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, labels)
        ends = np.r_[-np.inf, self.cuts, np.inf]
        return ends[nearest], ends[nearest + 1]

    def restore(self, warped: Array) -> Array:
        return self.levels[np.searchsorted(self.cuts, warped)]

    def mean(self, parts: Array) -> Array:
        lost = np.diff(self.levels) @ [below(parts, cut) for cut in self.cuts]
        return (self.levels[-1] - lost).clip(self.levels[0], self.levels[-1])
