"""What a posterior predicts for some rows: a distribution of each one's label."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.inference.links import log_loss

_DECILES = np.arange(1, 10) / 10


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


@dataclass(frozen=True)
class Categorical(Distribution):
    probabilities: Array

    def mean(self) -> Array:
        return self.probabilities

    def log_probability(self, labels: Array) -> Array:
        return -log_loss(self.probabilities, labels.astype(int))


class Numeric(Distribution):
    @abstractmethod
    def quantiles(self, levels: Array) -> Array:
        """Shaped (rows, levels)."""

    @abstractmethod
    def cdf(self, values: Array) -> Array:
        """The probability of a label up to each row's value, ties included."""

    def loss(self, labels: Array) -> Array:
        """The continuous ranked probability score, from the deciles."""
        errors = labels[:, None] - self.quantiles(_DECILES)
        return 2 * np.maximum(_DECILES * errors, (_DECILES - 1) * errors).mean(axis=1)
