"""A Matern 3/2 kernel over a task's rows, as a basis of functions for each task.

Rows are `points`, whose squared distances add up, and `codes`, each of which adds its `gap` where
two rows differ.
"""

import math
from typing import NamedTuple

import numpy as np

from headstart.compute import Array, inline_kernel, kernel

MOST_ANCHORS = 64
_EXPLAINED = 1e-5  # a row needs no function of its own once this little of its variance is left


class Located(NamedTuple):
    points: Array
    codes: Array
    starts: Array


def matern(squared: Array) -> tuple[Array, Array]:
    """The kernel at these squared distances, and its derivative in them."""
    distance = np.sqrt(3 * squared)
    decay = np.exp(-distance)
    return (1 + distance) * decay, -1.5 * decay


@inline_kernel
def _between(
    points: Array, codes: Array, row: int, others: Array, other_codes: Array, at: int, gaps: Array
) -> float:
    squared = 0.0
    for j in range(points.shape[1]):
        squared += (points[row, j] - others[at, j]) ** 2
    for j in range(len(gaps)):
        squared += gaps[j] * (codes[row, j] != other_codes[at, j])
    distance = math.sqrt(3.0 * squared)
    return (1.0 + distance) * math.exp(-distance)


@kernel
def factorise(
    points: Array, codes: Array, starts: Array, gaps: Array, width: int
) -> tuple[Array, Array]:
    """Each task's pivoted Cholesky factor, and its pivots, which are -1 where it has no more."""
    factor, left = np.zeros((len(points), width)), np.ones(len(points))
    anchors = np.full((len(starts) - 1, width), -1)
    for task in range(len(starts) - 1):
        first, stop = starts[task], starts[task + 1]
        for done in range(min(width, stop - first)):
            anchor = first + np.argmax(left[first:stop])
            if left[anchor] < _EXPLAINED:
                break
            anchors[task, done], root = anchor, math.sqrt(left[anchor])
            for row in range(first, stop):
                if left[row] > 0.0:
                    shared = _between(points, codes, row, points, codes, anchor, gaps)
                    for j in range(done):
                        shared -= factor[row, j] * factor[anchor, j]
                    factor[row, done] = shared / root
                    left[row] -= factor[row, done] ** 2
            left[anchor] = 0.0
    return factor, anchors


@kernel
def extend(
    points: Array,
    codes: Array,
    starts: Array,
    known_points: Array,
    known_codes: Array,
    gaps: Array,
    factor: Array,
    anchors: Array,
) -> Array:
    """The basis at other rows of the same tasks. A first column holds what it cannot explain."""
    basis = np.zeros((len(points), 1 + factor.shape[1]))
    for task in range(len(starts) - 1):
        for row in range(starts[task], starts[task + 1]):
            left = 1.0
            for done, anchor in enumerate(anchors[task]):
                if anchor < 0:
                    break
                shared = _between(points, codes, row, known_points, known_codes, anchor, gaps)
                for j in range(done):
                    shared -= basis[row, 1 + j] * factor[anchor, j]
                basis[row, 1 + done] = shared / factor[anchor, done]
                left -= basis[row, 1 + done] ** 2
            basis[row, 0] = math.sqrt(max(left, 0.0))
    return basis
