"""Counts over an exposure, and out of trials. Each row has an effect of its own, as its noise."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp, xlogy

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.inference.compiled import counts, tilts
from headstart.inference.distributions import Numeric
from headstart.inference.likelihoods.likelihood import Scales
from headstart.inference.likelihoods.noisy import USUAL_TAILS, Noisy
from headstart.inference.likelihoods.warps import bulk
from headstart.inference.normal_mixtures import normal_nodes, quantiles_of, scaled
from headstart.inference.streams import Streams
from headstart.records import positions, stored

_NODES = normal_nodes(24)
_NOISE = 0.3  # a first guess, in log odds or log rate
_LEAST_VARIANCE = 1e-3
_HIGHEST = 100.0  # a log rate or log odds
_MOST_DRAWN = 1e18  # NumPy draws no larger count


@dataclass(frozen=True)
class Poisson(Noisy):
    """The noisy part is the log of the count's mean for each unit of the exposure in `slot`.

    Priors that suit log odds are narrowed by the `variance` of the sources' rows on that scale.
    """

    tag = "poisson"
    comparison = "rate ratio"
    bounded: ClassVar[bool] = False
    spread: ClassVar[float] = 1.0  # type: ignore[misc]

    slot: int = positions("slot", below="slots")
    centre: float = stored("centre")
    noise: float = stored("noise", least=1e-9)
    tails: Array = stored("tails", None, least=1e-12)
    variance: float = stored("variance", least=1e-9, default=1.0)

    @classmethod
    def of(cls, slot: int, rows: Batch, plain: bool) -> Self:
        """The centre is the median task's, since one wild row could decide the overall rate."""
        sizes = rows.values[:, slot].astype(float)
        found, total = (np.bincount(rows.owners, rows.weights * x) for x in (rows.labels, sizes))
        overall = (found.sum() + 0.5) / (total.sum() + cls.bounded or 1)
        rate = np.median((found + 0.5) / (total + 0.5 / overall))
        centre = float(logit(rate) if cls.bounded else np.log(rate))
        rates = (rows.labels + 0.5) / (sizes + 0.5 / overall + 0.5 * cls.bounded)
        # Rows without a count show little of how rates vary.
        variance = (logit(rates) if cls.bounded else np.log(rates)).var() + (
            rows.labels == 0
        ).mean() * 4
        variance = float(np.float32(np.clip(variance, _LEAST_VARIANCE, 1)))
        return cls(
            slot, centre, _NOISE * variance**0.5, np.ones(1) if plain else USUAL_TAILS, variance
        )

    @property
    def name(self) -> str:
        return "count"

    @property
    def title(self) -> str:
        return "counts out of trials" if self.bounded else "counts over an exposure"

    @property
    def compiled(self) -> tuple[int, Array]:
        return tilts.BINOMIAL if self.bounded else tilts.POISSON, self._parameters

    @property
    def scales(self) -> Scales:
        usual = super().scales
        usual.intercepts[0] = usual.slopes[0] = usual.shared[0] = self.variance
        return usual

    @property
    def compounding(self) -> float:
        return 0.0 if self.bounded else 1.0

    def targets(self, rows: Batch) -> Array:
        sizes = self._sizes(rows)
        labels = np.minimum(rows.labels, sizes) if self.bounded else rows.labels
        return np.column_stack([labels, sizes, _constants(labels, sizes, self.bounded)])

    def measurements(self, targets: Array, guesses: Array) -> Array:
        return guesses

    def sampling_variance(self, targets: Array, locations: Array) -> Array:
        rates = _inverse_link(self.centre + locations, self.bounded)
        sizes = targets[:, 1].reshape(-1, *[1] * (locations.ndim - 1))
        return 1 / (sizes * rates * (1 - self.bounded * rates)).clip(1e-4)

    def expected(self, scores: Array, rows: Batch) -> Array:
        found = self.inverse_link(scores)
        sampling = self.sampling_variance(self.targets(rows), found[..., 0])
        found[..., 1] = np.sqrt(found[..., 1] ** 2 + sampling)
        return found

    def distribution(self, prediction: Array, labelled: Batch, rows: Batch) -> "CountMixture":
        return CountMixture(scaled(prediction, 1.0, self.centre), self._sizes(rows), self.bounded)

    def drawn_labels(self, scores: Array, streams: Streams, labelled: Batch, rows: Batch) -> Array:
        noisy = self.centre + self.noisy_draws(scores, streams.uniforms(rows, 2))
        rates, sizes = _inverse_link(noisy, self.bounded), self._sizes(rows)[:, None]
        for name, own in zip(rows.names, map(slice, rows.starts, rows.starts[1:]), strict=True):
            rng = streams.of(name, "counts")
            if self.bounded:
                rates[own] = rng.binomial(sizes[own].astype(np.int64), rates[own])
            else:
                rates[own] = rng.poisson((sizes[own] * rates[own]).clip(max=_MOST_DRAWN))
        return rates

    @property
    def _parameters(self) -> Array:
        return np.vstack([self.noises, np.full(len(self.tails), self.centre)])

    def _sizes(self, rows: Batch) -> Array:
        return rows.values[:, self.slot].astype(float)


@dataclass(frozen=True)
class Binomial(Poisson):
    """The noisy part is the log odds of a success, in each of the trials in `slot`."""

    tag = "binomial"
    comparison = "odds ratio"
    bounded = True


@dataclass(frozen=True)
class CountMixture(Numeric):
    """`parts` are a mixture of normals for each row's log rate, or its log odds if `bounded`."""

    parts: Array
    sizes: Array
    bounded: bool

    def mean(self) -> Array:
        """Far tails are cut off, as for amounts. Or they would make up most of a mean rate."""
        low, _, high = bulk(self.parts).T[..., None, None]
        points = (self.parts[..., 1:2] + self.parts[..., 2:] * _NODES[0]).clip(low, high)
        rates = _inverse_link(points, self.bounded) @ _NODES[1]
        return self.sizes * np.einsum("np,np->n", self.parts[..., 0], rates)

    def quantiles(self, levels: Array) -> Array:
        rising, places = np.unique(levels, return_inverse=True)
        rates = _inverse_link(quantiles_of(self.parts, rising), self.bounded)
        guesses = np.floor(self.sizes[:, None] * rates)
        return counts.quantiles(self._planes, rising, guesses, self.sizes, self.bounded)[:, places]

    def cdf(self, values: Array) -> Array:
        whole = np.floor(values + np.zeros(len(self.sizes))).clip(-1, 1e60)
        return counts.cdf(self._planes, whole, self.sizes, self.bounded).clip(0, 1)

    def ranks(self, labels: Array) -> tuple[Array, Array]:
        return self.cdf(labels - 1), self.cdf(labels)

    def log_probability(self, labels: Array) -> Array:
        possible = (labels >= 0) & (labels % 1 == 0) & ~(self.bounded & (labels > self.sizes))
        possible &= (self.sizes > 0) | (labels == 0)
        labels = np.where(possible, labels, 0)
        parts = counts.log_probabilities(self._planes, labels, self.sizes, self.bounded)
        found = logsumexp(parts, axis=1, b=self.parts[..., 0])
        found += _constants(labels, self.sizes, self.bounded)
        return np.where(possible, found.clip(max=0), -np.inf)

    @property
    def _planes(self) -> Array:
        return np.ascontiguousarray(self.parts.transpose(2, 0, 1))


def _inverse_link(scores: Array, bounded: bool) -> Array:
    return expit(scores) if bounded else np.exp(scores.clip(max=_HIGHEST))


def _constants(labels: Array, sizes: Array, bounded: bool) -> Array:
    """The part of a count's log probability that no score changes."""
    ways = gammaln(sizes + 1) - gammaln(sizes - labels + 1) if bounded else xlogy(labels, sizes)
    return ways - gammaln(labels + 1)
