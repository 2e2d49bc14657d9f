"""Propose non-linear terms: the interactions that the residuals call for, and a smooth surface."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from headstart.compute import Array
from headstart.methods.transfer.linear import Basis
from headstart.methods.transfer.sample import Sample
from headstart.methods.transfer.shared import Expansion

_BUMPS = 128
_BUMP_WIDTH = 2.0  # as a multiple of the mean squared distance between rows
_PRODUCTS = 300
_PAIR_Z = 3.0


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


def propose(
    sample: Sample, plain: Basis, slope: Array, bend: Array, rng: np.random.Generator
) -> Proposal:
    """`slope` and `bend` are the derivatives of each row's log likelihood under the linear fit."""
    pairs, pair_blocks = _interactions(sample, slope, bend)
    varying = sample.within_variance > 0
    scales = varying / np.sqrt(2 * _BUMP_WIDTH * sample.matrix.var(axis=0) @ varying + 1e-12)
    first_rows = sample.matrix[rng.permutation(len(sample.matrix))[: 8 * _BUMPS]] * scales
    centres = first_rows[np.sort(np.unique(first_rows, axis=0, return_index=True)[1])[:_BUMPS]]
    expansion = Expansion(pairs, scales, centres)
    # Whitened bumps under a ridge penalty are a Gaussian process (the Nystrom method).
    values, vectors = np.linalg.eigh(expansion_kernel(centres))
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


def expansion_kernel(centres: Array) -> Array:
    return Expansion(np.zeros((2, 0), int), np.ones(centres.shape[1]), centres).at(centres)


def _interactions(sample: Sample, slope: Array, bend: Array) -> tuple[Array, Array]:
    """The terms of the pairs of columns that pass a score test, and the pair that each is from."""
    matrix, slots = sample.matrix, sample.design.slot
    members = (slots[:, None] == np.unique(slots[slots >= 0])) * 1.0
    excess = variance = np.zeros((members.shape[1],) * 2)
    for k in range(sample.scores):
        chance = (matrix.T**2 * bend[:, k]) @ matrix**2
        excess = excess + members.T @ (((matrix.T * slope[:, k]) @ matrix) ** 2 - chance) @ members
        variance = variance + 2 * members.T @ chance**2 @ members
    sizes = members.sum(axis=0)
    redundancy = sizes / np.maximum(sizes - 1, 1)  # a category's indicators sum to one
    z = np.triu(excess / np.sqrt(variance * np.outer(redundancy, redundancy) + 1e-9), 1)
    pairs, blocks = np.zeros((2, 0), int), np.zeros(0, int)
    strongest = np.argsort(-z.ravel(), kind="stable")[: (z > _PAIR_Z).sum()]
    for block, (one, other) in enumerate(zip(*np.unravel_index(strongest, z.shape), strict=True)):
        products = np.array(np.nonzero(np.outer(members[:, one], members[:, other])))
        if len(blocks) + products.shape[1] <= _PRODUCTS:
            pairs, blocks = np.hstack([pairs, products]), np.r_[blocks, [block] * products.shape[1]]
    return pairs, blocks
