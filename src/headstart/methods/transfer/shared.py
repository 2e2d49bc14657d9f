"""The score that all tasks share, and the features on which each task may depart from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.encoding.design import Design
from headstart.methods.transfer.forest import Forest


class Inputs(NamedTuple):
    """Rows as the model sees them: the design matrix, and the shared scores."""

    matrix: Array
    shared: Array

    def take(self, rows: Array) -> "Inputs":
        return Inputs(self.matrix[rows], self.shared[rows])


@dataclass(frozen=True)
class LevelEffects:
    """A shrunken effect on each score for every level of one large category."""

    slot: int
    effects: Array

    def at(self, values: Array) -> Array:
        codes = values[:, self.slot]
        known = (codes >= 0) & (codes < len(self.effects))
        return self.effects[np.where(known, codes, 0).astype(np.intp)] * known[:, None]


@dataclass(frozen=True)
class Expansion:
    """Non-linear terms: products of `pairs` of terms, and Gaussian bumps at cluster centres."""

    pairs: Array
    scales: Array
    centres: Array

    def at(self, matrix: Array) -> Array:
        points = matrix * self.scales
        closeness = points @ (2 * self.centres.T) - (self.centres**2).sum(axis=1)
        closeness -= np.einsum("ij,ij->i", points, points)[:, None]
        products = matrix[:, self.pairs[0]] * matrix[:, self.pairs[1]]
        return np.hstack([products, np.exp(closeness, out=closeness)])

    def __len__(self) -> int:
        return self.pairs.shape[1] + len(self.centres)


@dataclass(frozen=True)
class SharedEffects:
    """`weights` has a row per score, and a column per term of the design, then of the expansion."""

    design: Design
    weights: Array
    levels: list[LevelEffects]
    expansion: Expansion | None
    forest: Forest | None

    def __post_init__(self) -> None:
        if self.forest is not None and not self.forest.fits(len(self.design), len(self.weights)):
            raise ValueError("the trees do not match the columns")

    def inputs(self, values: Array) -> Inputs:
        matrix, width = self.design.expand(values), len(self.design)
        scores = matrix @ self.weights[:, :width].T
        for category in self.levels:
            scores += category.at(values)
        if self.expansion is not None:
            scores += self.expansion.at(matrix) @ self.weights[:, width:].T
        if self.forest is not None:
            scores += self.forest.predict(matrix)
        return Inputs(matrix, scores)


def task_features(matrix: Array, shared: Array, own_terms: Array) -> Array:
    """What a task's weights multiply: the shared score, then the terms that are its own."""
    features = np.empty((*shared.shape, 1 + len(own_terms)))
    features[:, :, 0] = shared
    features[:, :, 1:] = matrix[:, None, own_terms]
    return features


def rotated(logits: Array, loadings: Array) -> Array:
    """Logits as the scores that these orthonormal loadings combine."""
    return logits @ loadings if len(loadings) else logits
