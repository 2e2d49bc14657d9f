"""Propose non-linear terms: the interactions that the residuals call for, and a smooth surface."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from headstart.compute import Array
from headstart.methods.transfer.linear import Basis
from headstart.methods.transfer.sample import Sample
from headstart.methods.transfer.shared import Expansion

_BUMPS = 128
_ROWS_PER_BUMP = 4
_BUMP_WIDTH = 2.0  # as a multiple of the mean squared distance between rows
_PRODUCTS = 300
_PAIR_Z = 4.0
_WITNESSES = 40


class Proposal(NamedTuple):
    """The basis holds the expansion's terms as (terms - centre) @ mixing."""

    expansion: Expansion
    basis: Basis
    centre: Array
    mixing: Array

    def unmix(self, weights: Array) -> Array:
        """Weights on the basis as weights on the design and the raw expansion."""
        plain, added = np.hsplit(weights.copy(), [weights.shape[1] - self.mixing.shape[1]])
        raw = added @ self.mixing.T
        plain[:, 0] -= raw @ self.centre
        return np.hstack([plain, raw])


def propose(sample: Sample, plain: Basis, slope: Array, rng: np.random.Generator) -> Proposal:
    """`slope` is the gradient of each row's log likelihood under the linear fit."""
    pairs, pair_blocks = _interactions(sample, slope)
    varying = sample.within_variance > 0
    scales = varying / np.sqrt(2 * _BUMP_WIDTH * sample.matrix.var(axis=0) @ varying + 1e-12)
    centres = _centres(sample.matrix[rng.permutation(len(sample.matrix))[: 32 * _BUMPS]] * scales)
    expansion = Expansion(pairs, scales, centres)
    # Whitened bumps under a ridge penalty are a Gaussian process (the Nystrom method).
    values, vectors = np.linalg.eigh(_kernel(centres))
    whitening = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
    terms, mixing = expansion.at(sample.matrix), block_diag(np.eye(len(pair_blocks)), whitening)
    centre, counts = terms.mean(axis=0), [len(pair_blocks), whitening.shape[1]]
    blocks = np.r_[pair_blocks + 1, np.zeros(counts[1], int)] + plain.block.max() + 1
    basis = Basis(
        np.hstack([plain.matrix, (terms - centre) @ mixing]),
        np.r_[plain.variance, np.repeat([0.05, 0.3], counts)],
        np.r_[plain.block, blocks],
        np.r_[plain.family, np.repeat([3, 4], counts)],
    )
    return Proposal(expansion, basis, centre, mixing)


def _centres(points: Array) -> Array:
    """A few rounds of k-means. Each centre averages several rows, so the prior stores no row."""
    distinct = np.sort(np.unique(points[: 8 * _BUMPS], axis=0, return_index=True)[1])
    centres = points[distinct[: min(_BUMPS, len(points) // (2 * _ROWS_PER_BUMP))]]
    for _ in range(3):
        nearest = (2 * points @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)
        members = nearest == np.flatnonzero(np.bincount(nearest) >= _ROWS_PER_BUMP)[:, None]
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return centres


def _kernel(centres: Array) -> Array:
    return Expansion(np.zeros((2, 0), int), np.ones(centres.shape[1]), centres).at(centres)


def _interactions(sample: Sample, slope: Array) -> tuple[Array, Array]:
    """The terms of the pairs of columns that pass a score test, and the pair that each is from.

    The test asks whether separate groups of tasks agree on a product's effect, so that one task's
    quirk does not pass for something shared.
    """
    slots, starts = sample.design.slot, sample.batch.starts
    members = (slots[:, None] == np.unique(slots[slots >= 0])) * 1.0
    cuts = np.unique(starts[np.linspace(0, len(sample.batch), _WITNESSES + 1).astype(int)])
    agreement = variance = np.zeros((members.shape[1],) * 2)
    for k in range(sample.scores):
        total, squares, fourths = np.zeros((3, len(slots), len(slots)))
        for rows in map(slice, cuts, cuts[1:]):
            score = (sample.matrix[rows].T * slope[rows, k]) @ sample.matrix[rows]
            total, squares, fourths = total + score, squares + score**2, fourths + (score**2) ** 2
        agreement = agreement + members.T @ (total**2 - squares) @ members
        variance = variance + 2 * members.T @ (squares**2 - fourths).clip(0) @ members
    sizes = members.sum(axis=0)
    redundancy = sizes / np.maximum(sizes - 1, 1)  # a category's indicators sum to one
    z = np.triu(agreement / np.sqrt(variance * np.outer(redundancy, redundancy) + 1e-9), 1)
    pairs, blocks = np.zeros((2, 0), int), np.zeros(0, int)
    # The more pairs are tested, the further the best of them gets by chance.
    needed = _PAIR_Z * max(1.0, np.log(z.size / 2 + 1) / 6)
    strongest = np.argsort(-z.ravel(), kind="stable")[: min((z > needed).sum(), _PRODUCTS)]
    for block, (one, other) in enumerate(zip(*np.unravel_index(strongest, z.shape), strict=True)):
        terms = np.flatnonzero(members[:, one]), np.flatnonzero(members[:, other])
        products = np.reshape(np.meshgrid(*terms, indexing="ij"), (2, -1))
        if len(blocks) + products.shape[1] <= _PRODUCTS:
            pairs, blocks = np.hstack([pairs, products]), np.r_[blocks, [block] * products.shape[1]]
    return pairs, blocks
