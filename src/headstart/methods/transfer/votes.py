"""What a task's labelled rows near a query row say about each class."""

import math

import numpy as np

from headstart.compute import Array, kernel

BANDWIDTHS = 4
_FAR = 4.0


@kernel
def neighbour_votes(
    points: Array,
    levels: Array,
    starts: Array,
    labels: Array,
    fitted: Array,
    query_points: Array,
    query_levels: Array,
    query_starts: Array,
) -> tuple[Array, Array, Array, Array]:
    """Kernel-weighted sums over each query row's own task, shaped (rows, kernels, classes).

    The sums are of the labels, of their `fitted` probabilities and of those probabilities'
    variances. The kernels are Gaussians, each a third as wide in squared distance as the last,
    then one for rows that share one of the `levels`. The last result is the squared distance to the
    nearest row of each class.
    """
    shape = len(query_points), BANDWIDTHS + 1, fitted.shape[1]
    seen, expected, variance = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    nearest = np.full((shape[0], shape[2]), _FAR)
    for task in range(len(starts) - 1):
        for query in range(query_starts[task], query_starts[task + 1]):
            for row in range(starts[task], starts[task + 1]):
                distance = shared = 0.0
                for j in range(points.shape[1]):
                    distance += (points[row, j] - query_points[query, j]) ** 2
                for j in range(levels.shape[1]):
                    if levels[row, j] >= 0 and levels[row, j] == query_levels[query, j]:
                        shared += 1.0 / levels.shape[1]
                nearest[query, labels[row]] = min(nearest[query, labels[row]], distance)
                weight = math.exp(-min(distance, 20.0))
                for band in range(BANDWIDTHS + 1):
                    weight = weight**3 if band < BANDWIDTHS else shared
                    if weight < 1e-9:
                        weight = 0.0
                        continue
                    seen[query, band, labels[row]] += weight
                    for k in range(shape[2]):
                        expected[query, band, k] += weight * fitted[row, k]
                        variance[query, band, k] += weight * fitted[row, k] * (1 - fitted[row, k])
    return seen, expected, variance, nearest
