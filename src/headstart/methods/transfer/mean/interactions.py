"""Products of two columns' terms, for the pairs that the residuals call for."""

from dataclasses import dataclass

import numpy as np

from headstart.compute import Array, kernel
from headstart.methods.transfer.fit.mixed_model import Terms
from headstart.methods.transfer.fit.sample import NARROW, Sample
from headstart.methods.transfer.model.parts import MeanTerm
from headstart.records import positions, stored

_PRODUCTS = 300
_PAIR_Z = 4.0
_WITNESSES = 40  # groups of tasks, which must agree
_VARIANCE = 0.05


@dataclass(frozen=True)
class Interactions(MeanTerm):
    tag = "interactions"
    title = "interactions"

    pairs: Array = positions("pairs", 2, "products", below="terms")
    weights: Array = stored("weights", "scores", "products")
    offset: Array = stored("offset", "scores")

    def score(self, values: Array, matrix: Array) -> Array:
        return _score(matrix, self.pairs, self.weights, self.offset)

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        halves = _products(matrix, self.pairs)[..., None] * self.weights.T / 2
        return slots[self.pairs.ravel()], np.tile(halves, (1, 2, 1))

    def row_cost(self, scores: int) -> int:
        return self.pairs.shape[1]


def propose(sample: Sample, gradient: Array) -> Terms:
    """`gradient` is that of each row's log likelihood under the linear fit."""
    pairs, blocks = _tested_pairs(sample, gradient)
    products = _products(sample.matrix, pairs)
    mean, family = products.mean(axis=0), 0 * blocks

    def weighted(weights: Array) -> Interactions:
        return Interactions(pairs, weights, -weights @ mean)

    return Terms(products - mean, family + _VARIANCE, blocks, family, weighted)


def _products(matrix: Array, pairs: Array) -> Array:
    return matrix[:, pairs[0]] * matrix[:, pairs[1]]


@kernel
def _score(matrix: Array, pairs: Array, weights: Array, offset: Array) -> Array:
    """`_products` times the weights, without holding the products."""
    scores = np.empty((len(matrix), len(offset)))
    for row in range(len(matrix)):
        for k in range(len(offset)):
            total = offset[k]
            for at in range(pairs.shape[1]):
                one, other = np.uint64(pairs[0, at]), np.uint64(pairs[1, at])
                total += weights[k, at] * matrix[row, one] * matrix[row, other]
            scores[row, k] = total
    return scores


def _tested_pairs(sample: Sample, gradient: Array) -> tuple[Array, Array]:
    """The terms of the pairs of columns that pass a score test, and the pair that each is from.

    The test asks whether separate groups of tasks agree on a product's effect, so that one task's
    quirk does not pass for something shared.
    """
    tested = _candidates(sample)
    slots, starts = sample.design.slot[tested], sample.batch.starts
    matrix = sample.matrix[:, tested]
    members = (slots[:, None] == np.unique(slots[slots >= 0])) * 1.0
    cuts = np.unique(starts[np.linspace(0, len(sample.batch), _WITNESSES + 1).astype(int)])
    agreement = variance = np.zeros((members.shape[1],) * 2)
    for k in range(sample.scores):
        total, squares, fourths = np.zeros((3, len(slots), len(slots)))
        for rows in map(slice, cuts, cuts[1:]):
            score = (matrix[rows].T * gradient[rows, k]) @ matrix[rows]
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
    return tested[pairs], blocks


def _candidates(sample: Sample) -> Array:
    """Testing costs terms squared, so a wide table tests only those on which tasks differ most."""
    return np.flatnonzero(sample.timeless) if len(sample.design) <= NARROW else sample.own_terms
