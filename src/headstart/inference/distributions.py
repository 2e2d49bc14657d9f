"""What a posterior predicts for some rows: a distribution of each one's label."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, ndtri

from headstart.compute import Array
from headstart.inference.links import log_loss

COVERAGE = 0.9
_DECILES = np.arange(1, 10) / 10
_RAREST = 1e-4  # a rank, so that one slip is no great surprise


class Distribution(ABC):
    """Labels are as an outcome encodes them. Every answer has an entry for each row."""

    @abstractmethod
    def mean(self) -> Array:
        """For classes, the probability of each."""

    @abstractmethod
    def log_probability(self, labels: Array) -> Array:
        """Where a label has no probability of its own, its log density."""

    def loss(self, labels: Array) -> Array:
        """A proper score, in which lower is better."""
        return -self.log_probability(labels)

    @abstractmethod
    def checks(self, labels: Array, uniforms: Array) -> tuple[Array, Array, Array]:
        """A surprise in nats, whose mean should be 0. Then a probability, and if it came true."""


@dataclass(frozen=True)
class Categorical(Distribution):
    probabilities: Array

    def mean(self) -> Array:
        return self.probabilities

    def log_probability(self, labels: Array) -> Array:
        return -log_loss(self.probabilities, labels.astype(int))

    def checks(self, labels: Array, uniforms: Array) -> tuple[Array, Array, Array]:
        surprise = self.loss(labels) - entr(self.probabilities).sum(axis=1)
        return surprise, self.probabilities.max(axis=1), labels == self.probabilities.argmax(axis=1)


class Numeric(Distribution):
    @abstractmethod
    def quantiles(self, levels: Array) -> Array:
        """Shaped (rows, levels)."""

    @abstractmethod
    def cdf(self, values: Array) -> Array:
        """The probability of a label up to each row's value, ties included."""

    @abstractmethod
    def ranks(self, labels: Array) -> tuple[Array, Array]:
        """The probability below each label, and that up to it."""

    def checks(self, labels: Array, uniforms: Array) -> tuple[Array, Array, Array]:
        """A label with a range of ranks takes one at random, so that all are equally likely."""
        low, high = self.ranks(labels)
        ranks = low + uniforms * (high - low)
        surprise = (ndtri(ranks.clip(_RAREST, 1 - _RAREST)) ** 2 - 1) / 2
        return surprise, np.full(len(ranks), COVERAGE), abs(2 * ranks - 1) < COVERAGE

    def loss(self, labels: Array) -> Array:
        """The continuous ranked probability score, from the deciles."""
        errors = labels[:, None] - self.quantiles(_DECILES)
        return 2 * np.maximum(_DECILES * errors, (_DECILES - 1) * errors).mean(axis=1)
