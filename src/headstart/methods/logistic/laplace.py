"""Gaussian approximations of a logistic posterior, from its curvature at the mode."""

import numpy as np

from headstart.compute import Array
from headstart.inference.links import probabilities


def curvature(matrix: Array, weights: Array) -> Array:
    """The Hessian of the log loss in all the weights, class after class."""
    chances = probabilities(matrix @ weights.T)[:, -len(weights) :]
    scores, width = weights.shape
    hessian = np.empty((scores, width, scores, width))
    for one in range(scores):
        for other in range(one + 1):
            per_row = chances[:, one] * ((one == other) - chances[:, other])
            hessian[one, :, other] = hessian[other, :, one] = (matrix.T * per_row) @ matrix
    return hessian.reshape(weights.size, weights.size)


def covariance(matrix: Array, weights: Array, root: Array) -> Array:
    """The posterior covariance of one task's weights. `root` is as in `solve_map`."""
    factor = root[0] if root.ndim == 3 else np.diag(root.ravel())
    precision = np.eye(weights.size) + factor.T @ curvature(matrix, weights) @ factor
    return factor @ np.linalg.solve(precision, factor.T)
