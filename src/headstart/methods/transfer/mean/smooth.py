"""A smooth surface over the terms: Gaussian basis functions at the centres of clusters of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel

from headstart.compute import Array
from headstart.methods.transfer.fit.mixed_model import Terms
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.model.parts import MeanTerm
from headstart.records import stored

_CENTRES = 128
_ROWS_PER_CENTRE = 4  # each centre averages several rows, so the prior stores no row
_WIDTH = 2.0  # as a multiple of the mean squared distance between rows
_VARIANCE = 0.3


@dataclass(frozen=True)
class Smooth(MeanTerm):
    tag = "smooth"
    title = "smooth effects"

    scales: Array = stored("scales", "plain terms")
    centres: Array = stored("centres", "centres", "plain terms")
    weights: Array = stored("weights", "scores", "centres")
    offset: Array = stored("offset", "scores")

    def score(self, values: Array, matrix: Array) -> Array:
        """`_kernel` times the weights, with what depends on the centres alone worked out once."""
        terms, (slopes, norms, squares) = matrix[:, : len(self.scales)], self._expanded
        closeness = slopes @ terms.T  # a row for each centre, so that NumPy's loops are long
        closeness -= norms
        closeness -= (terms * terms) @ squares
        return np.exp(closeness, out=closeness).T @ self.weights.T + self.offset

    @cached_property
    def _expanded(self) -> tuple[Array, Array, Array]:
        norms = (self.centres**2).sum(axis=1, keepdims=True)
        return 2 * self.centres * self.scales, norms, self.scales**2

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        """A basis function's change from the average row is split as that of its logarithm is."""
        points = matrix[:, : len(self.scales)] * self.scales
        changes = 2 * points @ self.centres.T - (points**2).sum(axis=1, keepdims=True)
        rates = np.exp(changes.clip(0) - (self.centres**2).sum(axis=1)) * exprel(-abs(changes))
        amounts = [
            points * (2 * (rates * weights) @ self.centres - points * (rates @ weights)[:, None])
            for weights in self.weights
        ]
        return slots[: len(self.scales)], np.stack(amounts, axis=2)

    def row_cost(self, scores: int) -> int:
        return len(self.centres)


def propose(sample: Sample, rng: np.random.Generator) -> Terms:
    """Whitened basis functions under a ridge penalty are a Gaussian process (Nystrom's method)."""
    # A date fixes its own weekday and month, so every later day would meet them in a new way.
    varying = (sample.within_variance > 0) & sample.timeless
    varying &= ~np.isin(sample.design.slot, list(sample.weeks))
    scales = varying / np.sqrt(2 * _WIDTH * sample.matrix.var(axis=0) @ varying + 1e-12)
    points = sample.matrix * scales
    centres = _centres(points[rng.permutation(len(points))[: 32 * _CENTRES]])
    values, vectors = np.linalg.eigh(_kernel(centres, centres))
    whitening = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
    basis = _kernel(points, centres)
    mean, one_block = basis.mean(axis=0), np.zeros(whitening.shape[1], int)

    def weighted(weights: Array) -> Smooth:
        raw = weights @ whitening.T
        return Smooth(scales, centres, raw, -raw @ mean)

    return Terms((basis - mean) @ whitening, one_block + _VARIANCE, one_block, one_block, weighted)


def _kernel(points: Array, centres: Array) -> Array:
    closeness = points @ (2 * centres.T) - (centres**2).sum(axis=1)
    closeness -= np.einsum("ij,ij->i", points, points)[:, None]
    return np.exp(closeness, out=closeness)


def _centres(points: Array) -> Array:
    """A few rounds of k-means, which drop any cluster that is too small."""
    distinct = np.sort(np.unique(points[: 8 * _CENTRES], axis=0, return_index=True)[1])
    centres = points[distinct[: min(_CENTRES, len(points) // (2 * _ROWS_PER_CENTRE))]]
    for _ in range(3):
        nearest = (2 * points @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)
        members = nearest == np.flatnonzero(np.bincount(nearest) >= _ROWS_PER_CENTRE)[:, None]
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return centres
