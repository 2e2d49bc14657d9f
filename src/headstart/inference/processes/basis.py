"""The dense solver: a kernel over a task's rows, as a basis of functions for each task.

`CURVES` is a Matern 3/2 kernel. Rows are `points`, whose squared distances add up, and `codes`,
each of which adds its parameter where two rows differ. `IN_TIME` is a `TimeKernel`.
"""

import math

import numpy as np

from headstart.compute import Array, inner_kernel, kernel_calling
from headstart.inference.processes import time_kernels
from headstart.inference.processes.time_kernels import Located, in_time

CURVES, IN_TIME = range(2)
MOST_ANCHORS = 64
_MOST_DRAWN = 256  # anchors among the rows that are drawn together
_EXPLAINED = 1e-5  # a row needs no function of its own once this little of its variance is left


def matern(squared: Array) -> tuple[Array, Array]:
    """The kernel at these squared distances, and its derivative in them."""
    distance = np.sqrt(3 * squared)
    decay = np.exp(-distance)
    return (1 + distance) * decay, -1.5 * decay


class Basis:
    """Each task's pivoted Cholesky factor. Rows of higher `priority` become anchors sooner."""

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
        self.factor = np.zeros((len(known.points), width - 1))
        self.anchors = _factorise(*self.kernel, *known, priority, self.factor, 0)[0]

    @property
    def at_known(self) -> Array:
        return np.pad(self.factor, ((0, 0), (1, 0)))

    def at(self, asked: Located) -> Array:
        """At other rows of the same tasks. A first column holds what the rest cannot explain."""
        return _extend(*self.kernel, *asked, *self.known[:2], self.factor, self.anchors)

    def unexplained(self, asked: Located, explained: Array, rows: slice) -> tuple[Array, Array]:
        """For one task's rows, a factor of what `at` left in its first column, and the remainder.

        `explained` has those rows' other columns. The remainder is a deviation for each row.
        """
        count, given = explained.shape
        factor = np.hstack([explained, np.zeros((count, min(count, _MOST_DRAWN)))])
        own = asked.points[rows], asked.codes[rows], np.array([0, count])
        left = _factorise(*self.kernel, *own, np.ones(count), factor, given)[1]
        return factor[:, given:], np.sqrt(left.clip(0))


def basis_width(sizes: Array, most: int = MOST_ANCHORS) -> int:
    return 1 + min(int(sizes.max(initial=0)), most)


@inner_kernel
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
    if kind == IN_TIME:
        return in_time(parameters, points, codes, row, others, other_codes, at)
    squared = 0.0
    for j in range(points.shape[1]):
        squared += (points[row, j] - others[at, j]) ** 2
    for j in range(len(parameters)):
        squared += parameters[j] * (codes[row, j] != other_codes[at, j])
    distance = math.sqrt(3.0 * squared)
    return (1.0 + distance) * math.exp(-distance)


@kernel_calling(time_kernels)
def _factorise(
    kind: int,
    parameters: Array,
    points: Array,
    codes: Array,
    starts: Array,
    priority: Array,
    factor: Array,
    given: int,
) -> tuple[Array, Array]:
    """Fill the factor after its `given` columns. Returns the anchors, and the variance left.

    A task's anchors are -1 where it has no more.
    """
    left, least = np.empty(len(points)), np.empty(len(points))
    for row in range(len(points)):
        left[row] = _between(kind, parameters, points, codes, row, points, codes, row)
        least[row] = _EXPLAINED * left[row]
        for j in range(given):
            left[row] -= factor[row, j] ** 2
    anchors = np.full((len(starts) - 1, factor.shape[1]), -1)
    for task in range(len(starts) - 1):
        first, stop = starts[task], starts[task + 1]
        for done in range(given, factor.shape[1]):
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
    return anchors, left


@kernel_calling(time_kernels)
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
