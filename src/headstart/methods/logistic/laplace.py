"""Gaussian approximations of a logistic posterior, from its curvature at the mode."""

import numpy as np

from headstart.compute import Array
from headstart.inference.links import probabilities


def curvature(matrix: Array, counts: Array, weights: Array) -> Array:
    """The Hessian of the log loss in all the weights, class after class. Rows have `counts`."""
    predicted = probabilities(matrix @ weights.T)[:, -len(weights) :]
    scores, width = weights.shape
    hessian = np.empty((scores, width, scores, width))
    for one in range(scores):
        for other in range(one + 1):
            per_row = counts * predicted[:, one] * ((one == other) - predicted[:, other])
            hessian[one, :, other] = hessian[other, :, one] = (matrix.T * per_row) @ matrix
    return hessian.reshape(weights.size, weights.size)


def variances(matrix: Array, counts: Array, weights: Array, spread: Array) -> Array:
    """The posterior variance of each of one task's weights."""
    if len(matrix) >= matrix.shape[1]:
        scaled = curvature(matrix, counts, weights) * np.outer(spread, spread)
        kept = np.diag(np.linalg.inv(np.eye(weights.size) + scaled))
    else:
        root = _curvature_root(matrix, counts, weights) * spread.ravel()
        kept = 1 - (root * np.linalg.solve(np.eye(len(root)) + root @ root.T, root)).sum(axis=0)
    return spread**2 * kept.reshape(spread.shape).clip(0)


def _curvature_root(matrix: Array, counts: Array, weights: Array) -> Array:
    """A matrix whose square is `curvature`, and which is the smaller when rows are few."""
    predicted = probabilities(matrix @ weights.T)
    centred = np.eye(predicted.shape[1]) - predicted[:, None]
    per_row = np.sqrt(counts[:, None] * predicted)[..., None] * centred[..., -len(weights) :]
    return (per_row[..., None] * matrix[:, None, None]).reshape(-1, weights.size)
