"""Kernels over a task's rows, as a basis of functions for each task.

`CURVES` is a Matern 3/2 kernel. Rows are `points`, whose squared distances add up, and `codes`,
each of which adds its parameter where two rows differ.

`DRIFT` is a kernel over time. A point is a time, the intercept's term, and terms whose slopes
drift. Its parameters are the variance and rate of rough drift in the level, the same of smooth
drift in the level, and the rate of drift in the slopes.
"""

import math
from typing import NamedTuple

import numpy as np

from headstart.compute import Array, inline_kernel, kernel

CURVES, DRIFT = range(2)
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
    kind: int,
    parameters: Array,
    points: Array,
    codes: Array,
    row: int,
    others: Array,
    other_codes: Array,
    at: int,
) -> float:
    if kind == DRIFT:
        gap, slopes = abs(points[row, 0] - others[at, 0]), 0.0
        for j in range(2, points.shape[1]):
            slopes += points[row, j] * others[at, j]
        level = parameters[0] * math.exp(-parameters[1] * gap)
        level += parameters[2] * (1.0 + parameters[3] * gap) * math.exp(-parameters[3] * gap)
        return points[row, 1] * others[at, 1] * level + slopes * math.exp(-parameters[4] * gap)
    squared = 0.0
    for j in range(points.shape[1]):
        squared += (points[row, j] - others[at, j]) ** 2
    for j in range(len(parameters)):
        squared += parameters[j] * (codes[row, j] != other_codes[at, j])
    distance = math.sqrt(3.0 * squared)
    return (1.0 + distance) * math.exp(-distance)


class Basis:
    """Each task's pivoted Cholesky factor. Rows of higher `priority` become pivots sooner."""

    def __init__(
        self,
        kind: int,
        parameters: Array,
        known: Located,
        width: int,
        priority: Array | None = None,
    ) -> None:
        self.kernel, self.known = (kind, parameters), known
        priority = np.ones(len(known.points)) if priority is None else priority
        self.factor, self.anchors = _factorise(*self.kernel, *known, priority, width - 1)

    @property
    def at_known(self) -> Array:
        return np.pad(self.factor, ((0, 0), (1, 0)))

    def at(self, asked: Located) -> Array:
        """At other rows of the same tasks. A first column holds what the rest cannot explain."""
        return _extend(*self.kernel, *asked, *self.known[:2], self.factor, self.anchors)


def basis_width(sizes: Array) -> int:
    return 1 + min(int(sizes.max(initial=0)), MOST_ANCHORS)


@kernel
def _factorise(
    kind: int,
    parameters: Array,
    points: Array,
    codes: Array,
    starts: Array,
    priority: Array,
    width: int,
) -> tuple[Array, Array]:
    """The factor, and each task's pivots, which are -1 where it has no more."""
    factor, left = np.zeros((len(points), width)), np.empty(len(points))
    for row in range(len(points)):
        left[row] = _between(kind, parameters, points, codes, row, points, codes, row)
    least, anchors = _EXPLAINED * left, np.full((len(starts) - 1, width), -1)
    for task in range(len(starts) - 1):
        first, stop = starts[task], starts[task + 1]
        for done in range(min(width, stop - first)):
            anchor, most = -1, 0.0
            for row in range(first, stop):
                if left[row] >= least[row] and priority[row] * left[row] > most:
                    anchor, most = row, priority[row] * left[row]
            if anchor < 0:
                break
            anchors[task, done], root = anchor, math.sqrt(left[anchor])
            for row in range(first, stop):
                if left[row] > 0.0:
                    shared = _between(kind, parameters, points, codes, row, points, codes, anchor)
                    for j in range(done):
                        shared -= factor[row, j] * factor[anchor, j]
                    factor[row, done] = shared / root
                    left[row] -= factor[row, done] ** 2
            left[anchor] = 0.0
    return factor, anchors


@kernel
def _extend(
    kind: int,
    parameters: Array,
    points: Array,
    codes: Array,
    starts: Array,
    known: Array,
    known_codes: Array,
    factor: Array,
    anchors: Array,
) -> Array:
    basis = np.zeros((len(points), 1 + factor.shape[1]))
    for task in range(len(starts) - 1):
        for row in range(starts[task], starts[task + 1]):
            left = _between(kind, parameters, points, codes, row, points, codes, row)
            for done, anchor in enumerate(anchors[task]):
                if anchor < 0:
                    break
                shared = _between(kind, parameters, points, codes, row, known, known_codes, anchor)
                for j in range(done):
                    shared -= basis[row, 1 + j] * factor[anchor, j]
                basis[row, 1 + done] = shared / factor[anchor, done]
                left -= basis[row, 1 + done] ** 2
            basis[row, 0] = math.sqrt(max(left, 0.0))
    return basis
