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


def covariance(matrix: Array, counts: Array, weights: Array, spread: Array) -> Array:
    """The posterior covariance of one task's weights."""
    factor = np.diag(spread.ravel())
    precision = np.eye(weights.size) + factor.T @ curvature(matrix, counts, weights) @ factor
    return factor @ np.linalg.solve(precision, factor.T)
