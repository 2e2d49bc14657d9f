"""The likelihood of a measured number: normal noise, with outliers, on a warped scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.inference import ep
from headstart.inference.compiled import tilts
from headstart.inference.likelihoods.noisy import USUAL_TAILS, Noisy
from headstart.inference.likelihoods.warped_mixture import Support, WarpedMixture
from headstart.inference.likelihoods.warps import Warp
from headstart.inference.mixture import Mixture, Scores
from headstart.inference.normal_mixtures import normal_nodes
from headstart.inference.outliers import is_stray, is_wild
from headstart.inference.own_scale import OwnScaleMixture
from headstart.inference.streams import Streams
from headstart.records import stored

_FARTHEST = 1e12  # in spreads of the labels
_OFF_SCALE_SHARE = 0.1  # of a task's labels; with less, or only one among several, they are slips
_LEAST_NOISE = 1e-3


@dataclass(frozen=True)
class WarpedNormal(Noisy):
    """The noisy part is the warped label.

    `smallest` and `largest` are of the sources' labels, strays aside.
    """

    tag = "warped normal"
    has_noise = True
    comparison = "difference"

    warp: Warp = stored("warp")
    centre: float = stored("centre")
    spread: float = stored("spread", least=5e-324)
    noise: float = stored("noise", least=1e-9)
    tails: Array = stored("tails", None, least=1e-12)
    smallest: float = stored("smallest")
    largest: float = stored("largest")

    @classmethod
    def of(cls, warp: Warp, rows: Batch, plain: bool) -> Self:
        """The scale comes from all the labels, and a first guess at the noise from within tasks."""
        rows = rows.where(~_unfit(warp, rows)).filled()
        points, ends = _points(warp, rows.labels)
        points = points + 0.5 * ends * (points.std() or 1.0)
        centre = np.average(points, weights=rows.weights)
        spread = np.sqrt(np.average((points - centre) ** 2, weights=rows.weights))
        spread = spread if np.ptp(points) else abs(centre) or 1.0
        means = np.bincount(rows.owners, points) / rows.sizes
        squares = (((points - means[rows.owners]) / spread) ** 2).sum()
        within = (squares + 0.1) / (len(points) - len(rows) + 0.2)
        noise = float(np.float32(max(np.sqrt(within), _LEAST_NOISE)))
        tails = np.ones(1) if plain else USUAL_TAILS
        negative = rows.labels < 0
        smallest = 0.0 if is_stray(negative, rows.owners) else rows.labels.min()
        extent = float(smallest), float(rows.labels.max())
        return cls(warp, float(centre), float(spread), noise, tails, *extent)

    @property
    def compiled(self) -> tuple[int, Array]:
        return tilts.NORMAL, self.noises

    def targets(self, rows: Batch) -> Array:
        return _rounded((np.column_stack(self._cells(rows)) - self.centre) / self.spread)

    def _cells(self, rows: Batch) -> tuple[Array, Array]:
        return self.warp.cells(rows.labels)

    def measurements(self, targets: Array, guesses: Array) -> Array:
        return guesses.clip(*targets.T)

    def is_exact(self, targets: Array) -> Array:
        return targets[:, 0] == targets[:, 1]

    def observe(self, features: Array, rows: Batch) -> ep.Observations:
        observed = super().observe(features, rows)
        if (straight := self._straight(rows)).any():
            own, (origin, unit) = straight[rows.owners], self._line
            observed.targets[own] = _rounded((rows.labels[own, None] - origin) / unit)
        return observed

    def unfit(self, rows: Batch) -> Array:
        return _unfit(self.warp, rows)

    @property
    def name(self) -> str:
        return self.warp.tag

    @property
    def title(self) -> str:
        return self.warp.title

    def distribution(self, prediction: Array, labelled: Batch, rows: Batch) -> WarpedMixture:
        owners, labels = labelled.owners, labelled.labels
        low, high = self.warp.ends
        low = max(low, 0.0 if self.smallest >= 0 else -np.inf)
        floors, ceilings = np.full(len(labelled), low), np.full(len(labelled), high)
        floors[owners[labels < low]] = 0.0
        floors[owners[labels < min(low, 0)]], ceilings[owners[labels > high]] = -np.inf, np.inf
        np.maximum.at(largest := np.full(len(labelled), self._largest), owners, labels)
        by_task = floors, ceilings, largest, self._straight(labelled)
        return self._distribution(prediction, Support(*(x.repeat(rows.sizes) for x in by_task)))

    def drawn_labels(self, scores: Array, streams: Streams, labelled: Batch, rows: Batch) -> Array:
        drawn = self.noisy_draws(
            scores, streams.uniforms(rows, 2), self.warp.rounding / self.spread
        )
        return self.distribution(np.zeros(0), labelled, rows).labels_at(drawn)

    def _straight(self, labelled: Batch) -> Array:
        """Marks the tasks whose labels show that the warp is a wrong guess for them."""
        if not (lacked := self.warp.lacks(labelled.labels)).any():
            return np.zeros(len(labelled), bool)
        counts, sizes = labelled.where(lacked).sizes, labelled.sizes
        return counts >= np.maximum(_OFF_SCALE_SHARE * sizes, np.where(sizes > 2, 2, 1))

    @property
    def _largest(self) -> float:
        return self.largest if self.largest > 0 else 1.0

    @cached_property
    def _line(self) -> tuple[float, float]:
        """The origin and unit of the straight line that gives labels the warp's mean and spread."""
        points, shares = normal_nodes(32)
        warped = self.centre + self.spread * points[None]
        labels = self.warp.restore(warped, np.array([self._largest]))[0]
        origin = float(labels @ shares)
        return origin, float(np.sqrt((labels - origin) ** 2 @ shares)) or 1.0

    def log_jacobian(self, labels: Array) -> Array:
        """What turns the kernel's density of an exact label into one in the user's units."""
        low, high = self.warp.cells(labels)
        return (low == high) * (self.warp.log_slope(labels) - np.log(self.spread * self.noise))

    @property
    def compounding(self) -> float:
        return self.spread * self.warp.compounding(max(self.centre, self.spread))

    def guarded(self, mixture: Mixture) -> Mixture:
        return OwnScaleMixture(
            mixture.weights, mixture.means, mixture.covariances, mixture.basis_scales
        )

    def compared(self, start: Array, change: Array) -> Array:
        """The change in the mean label."""
        known = Scores(np.ones((1, len(start))), start[None], 0 * start[None])
        before = self.predict(known)
        unbounded = -np.inf, np.inf, self._largest, False
        usual = Support(*(np.full(len(start), each) for each in unbounded))
        after = self.shifted(before, np.outer(change, [1, 0]))
        return self._distribution(after, usual).mean() - self._distribution(before, usual).mean()

    def _distribution(self, prediction: Array, support: Support) -> WarpedMixture:
        line = self._line if support.straight.any() else (0.0, 1.0)
        return WarpedMixture(prediction, self.warp, self.centre, self.spread, line, support)


def _points(warp: Warp, labels: Array) -> tuple[Array, Array]:
    """A point of each label's cell, and the side on which the cell is open, or 0."""
    low, high = warp.cells(labels)
    points = np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2))
    return points, np.isinf(high) * 1.0 - np.isinf(low)


def _unfit(warp: Warp, rows: Batch) -> Array:
    """Labels that the warp lacks, or that are wild on its scale, unless none would be left."""
    points, ends = _points(warp, rows.labels)
    # Most labels may be zeros, beside which any other would seem wild.
    unfit = warp.lacks(rows.labels) | is_wild(np.where(ends, np.nan, points), rows.owners)
    return unfit & ~unfit.all()


def _rounded(cells: Array) -> Array:
    """Single precision rounds away the last digits that a change of units leaves behind."""
    return cells.clip(-_FARTHEST, _FARTHEST).astype(np.float32).astype(float)
