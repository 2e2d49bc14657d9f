"""The distribution of a number: a mixture of normals, taken back through a warp."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.inference.distributions import Numeric
from headstart.inference.likelihoods.warps import Warp
from headstart.inference.normal_mixtures import below, log_mass, mean_of, quantiles_of, scaled

_SLIVER = 1e-7  # of a label, over which its density is measured


class Support(NamedTuple):
    """By row, what its task's labels and the sources' have shown of the values that occur.

    A `straight` task has labels that the warp lacks, so a straight line stands in for the warp.
    """

    floor: Array
    ceiling: Array
    largest: Array
    straight: Array


@dataclass(frozen=True)
class WarpedMixture(Numeric):
    """A score of the mixture stands for the warped label `centre + spread * score`.

    `line` has the origin and the unit that a straight task's scores have instead.
    """

    parts: Array
    warp: Warp
    centre: float
    spread: float
    line: tuple[float, float]
    support: Support

    def mean(self) -> Array:
        floor, ceiling, largest, straight = self.support
        found = self.warp.mean(scaled(self.parts, self.spread, self.centre), largest)
        if straight.any():
            found[straight] = self.line[0] + self.line[1] * mean_of(self.parts[straight])
        return np.minimum(np.maximum(found, floor), ceiling)

    def quantiles(self, levels: Array) -> Array:
        return self.labels_at(quantiles_of(self._rounded, levels))

    def labels_at(self, scores: Array) -> Array:
        """For any number of scores in each row."""
        floor, ceiling, largest, straight = self.support
        found = self.warp.restore(self.centre + self.spread * scores, largest)
        if straight.any():
            found[straight] = self.line[0] + self.line[1] * scores[straight]
        return np.minimum(np.maximum(found, floor[:, None]), ceiling[:, None])

    def cdf(self, values: Array) -> Array:
        return below(self._rounded, self._last_scores(values)).clip(0, 1)

    def log_probability(self, labels: Array) -> Array:
        (floor, ceiling, _, straight), gaps = self.support, self._gaps(labels)
        atoms = (self.warp.atoms(labels) & ~straight) | (labels == floor) | (labels == ceiling)
        low, high = self._last_scores(labels - gaps), self._last_scores(labels + gaps)
        return log_mass(self._rounded, low, high) - np.where(atoms, 0, np.log(2 * gaps))

    def ranks(self, labels: Array) -> tuple[Array, Array]:
        return self.cdf(labels - self._gaps(labels)), self.cdf(labels)

    def _gaps(self, labels: Array) -> Array:
        sliver = _SLIVER * np.where(labels, abs(labels), self.support.largest.clip(max=self.spread))
        return np.where(self.support.straight, sliver, self.warp.gaps(sliver))

    @property
    def _rounded(self) -> Array:
        if not (rounding := self.warp.rounding / self.spread):
            return self.parts
        parts = self.parts.copy("K")
        parts[..., 2] = np.sqrt(parts[..., 2] ** 2 + rounding**2)
        return parts

    def _last_scores(self, values: Array) -> Array:
        """The highest scores whose labels are at most these values."""
        floor, ceiling, largest, straight = self.support
        scores = (self.warp.last_points(values, largest) - self.centre) / self.spread
        scores = np.where(straight, (values - self.line[0]) / self.line[1], scores)
        return np.where(values < floor, -np.inf, np.where(values >= ceiling, np.inf, scores))
