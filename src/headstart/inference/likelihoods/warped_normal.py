"""The likelihood of every number: normal noise, with outliers, on a warped scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.inference import ep
from headstart.inference.compiled import gaussians, tilts
from headstart.inference.likelihoods.likelihood import Likelihood, Scales
from headstart.inference.likelihoods.warped_mixture import Support, WarpedMixture
from headstart.inference.likelihoods.warps import Warp
from headstart.inference.mixture import Mixture, Scores, blend
from headstart.inference.normal_mixtures import mean_of, normal_nodes, scaled
from headstart.inference.outliers import is_stray, is_wild
from headstart.inference.own_scale import OwnScaleMixture
from headstart.inference.streams import Streams
from headstart.records import Sizes, require, stored

WIDENINGS = np.array([1, 2.5, 10, 300])
"""A row's noise is one of these multiples of its task's. The last is for slips such as 9999."""

_USUAL_TAILS = np.array([0.96, 0.0369, 0.003, 0.0001])
_NODES = normal_nodes(3)
_FARTHEST = 1e12  # in spreads of the labels
_OFF_SCALE_SHARE = 0.1  # of a task's labels; with less, or only one among several, they are slips
_LEAST_NOISE = 1e-3
_FIXED = 1e-5  # a share of a variance that leaves a weight all but fixed
_NOISE_SCALES = 0.1, 0.02  # tasks' and columns' effects on log noise are small beside log odds
_FAR_SHARE = 0.01  # of the guard, for a task on another level altogether


@dataclass(frozen=True)
class WarpedNormal(Likelihood):
    """A warped label is `centre + spread * (location + noise * exp(log noise) * error)`.

    The location and the log noise are a row's two scores. The error is normal, times one of
    `WIDENINGS` with the probabilities in `tails`. A `plain` one has the same normal noise for every
    row. A prediction is a mixture of normals for the part in brackets. `smallest` and `largest` are
    of the sources' labels, strays aside.
    """

    tag = "warped normal"
    alike_scores = False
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
        tails = np.ones(1) if plain else _USUAL_TAILS
        negative = rows.labels < 0
        smallest = 0.0 if is_stray(negative, rows.owners) else rows.labels.min()
        extent = float(smallest), float(rows.labels.max())
        return cls(warp, float(centre), float(spread), noise, tails, *extent)

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(len(self.tails) in (1, len(WIDENINGS)), "tails")

    @property
    def plain(self) -> bool:
        return len(self.tails) == 1

    @property
    def scores(self) -> int:
        return 2

    @property
    def compiled(self) -> tuple[int, Array]:
        return tilts.NORMAL, np.array(
            [(self.noise * WIDENINGS[: len(self.tails)]) ** 2, self.tails]
        )

    @property
    def scales(self) -> Scales:
        within = min(self.noise**2, 1.0)
        tasks, columns = (_FIXED, gaussians.INERT) if self.plain else _NOISE_SCALES
        return Scales(
            intercepts=np.array([max(1 - within, 0.1), tasks]),
            slopes=np.array([0.5 * within, gaussians.INERT]),
            shared=np.array([1.0, columns]),
        )

    def targets(self, labels: Array) -> Array:
        return _rounded((np.column_stack(self.warp.cells(labels)) - self.centre) / self.spread)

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
        uniforms, tails = streams.uniforms(rows, 2), self.tails[:3] / self.tails[:3].sum()
        location, noise = np.moveaxis(self.inverse_link(scores), -1, 0)
        noise = noise * WIDENINGS[np.searchsorted(tails[:-1].cumsum(), uniforms[..., 0])]
        errors = np.hypot(noise, self.warp.rounding / self.spread) * ndtri(uniforms[..., 1])
        return self.distribution(np.zeros(0), labelled, rows).labels_at(location + errors)

    def shifted_draws(self, scores: Array, prediction: Array, shift: Array) -> Array:
        moved = scores + shift[:, None]
        moved[..., 0] += (scores[..., 0] - mean_of(prediction)[:, None]) * np.expm1(shift[:, 1:])
        return moved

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

    def vague(self, usual: Array, terms: int) -> Mixture:
        def component(intercept: float, slopes: float, log_noise: float) -> Mixture:
            means, variances = np.zeros((2, terms)), np.full((2, terms), gaussians.INERT)
            means[1, 1], variances[1, 1] = log_noise - np.log(self.noise), 0.6
            variances[0], variances[0, :2] = slopes, (1.0, intercept)
            return Mixture.gaussian(means, variances)

        parts = [component(3.0, 0.2, -0.7), component(900.0, 1.0, 0.5)]
        return blend(parts, np.array([1 - _FAR_SHARE, _FAR_SHARE]))

    @property
    def compounding(self) -> float:
        return self.spread * self.warp.compounding(max(self.centre, self.spread))

    def guarded(self, mixture: Mixture) -> Mixture:
        return OwnScaleMixture(
            mixture.weights, mixture.means, mixture.covariances, mixture.basis_scales
        )

    def predict(self, scores: Scores) -> Array:
        """Wild slips are left out: they are too rare to move any quantile in ordinary use."""
        tails = self.tails[:3]
        # By score, component, node, tail and row: rows come last, so that NumPy's loops are long.
        means, variances = (
            each.transpose(2, 0, 1)[:, :, None, None] for each in (scores.means, scores.variances)
        )
        logs = means[1] + np.sqrt(variances[1]) * _NODES[0][:, None, None]
        noises = np.exp(2 * logs.clip(*tilts.LOG_NOISE_BOUNDS))
        components, nodes, _, rows = noises.shape
        shares, centres, deviations = planes = np.empty((3, components, nodes, len(tails), rows))
        masses = np.outer(_NODES[1], tails / tails.sum())[..., None]
        np.multiply(scores.membership[:, None, None], masses, out=shares)
        centres[:] = means[0]
        np.multiply(noises, (self.noise * WIDENINGS[: len(tails), None]) ** 2, out=deviations)
        deviations += variances[0]
        np.sqrt(deviations, out=deviations)
        return planes.reshape(3, components * nodes * len(tails), rows).T

    def inverse_link(self, scores: Array) -> Array:
        """The location and the noise."""
        noise = self.noise * np.exp(scores[..., 1].clip(*tilts.LOG_NOISE_BOUNDS))
        return np.stack([scores[..., 0], noise], axis=-1)

    def shifted(self, prediction: Array, shift: Array) -> Array:
        """The second score widens the whole prediction about its mean."""
        centre, widening = mean_of(prediction), np.exp(shift[:, 1])
        return scaled(prediction, widening, centre + shift[:, 0] - widening * centre)

    def mixed(self, predictions: list[Array], shares: list[Array]) -> Array:
        planes, stop = np.concatenate([each.T for each in predictions], axis=1), 0
        for each, share in zip(predictions, shares, strict=True):
            first, stop = stop, stop + each.shape[1]
            planes[0, first:stop] *= share
        return planes.T

    def in_units(self, effects: Array, deviations: Array) -> tuple[Array, Array]:
        """Effects on the warped scale, and the noise as a standard deviation on it."""
        location = self.spread * effects[0] + self.centre * (np.arange(effects.shape[1]) == 0)
        bulk = self.tails[:2] @ WIDENINGS[: len(self.tails[:2])] ** 2 / self.tails[:2].sum()
        noise = self.spread * self.noise * np.sqrt(bulk) * np.exp(effects[1])
        return np.array([location, noise]), deviations * [[self.spread], [noise[0]]]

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
