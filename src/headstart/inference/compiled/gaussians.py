"""A Gaussian over one score's weights, laid out for the kernels of `ep`.

It stands in `work` from `at` on, as rows padded to whole lanes: the mean, the weights' covariances
with the score last projected, a copy of those, and then the covariance matrix.
"""

import numpy as np

from headstart.compute import Array, inner_kernel
from headstart.inference.compiled import lanes
from headstart.inference.compiled.lanes import LANES

INERT = 1e-12
"""A prior variance so small that the kernels skip its weight, if only such weights follow it."""

_HEADER = 3  # rows before the matrix


@inner_kernel
def size(width: int) -> int:
    return (width + _HEADER) * _padded(width)


@inner_kernel
def _padded(width: int) -> int:
    return (width + LANES - 1) & -LANES


@inner_kernel
def aligned(work: Array) -> int:
    """The first place at which lanes do not straddle two lines of the processor's cache."""
    return -np.int64(work.ctypes.data >> 3) & (LANES - 1)  # type: ignore[return-value]


@inner_kernel
def unpack(mean: Array, covariance: Array, k: int, width: int, work: Array, at: int) -> None:
    stride = _padded(width)
    for i in range(0, width, LANES):
        lanes.store(work, at + i, lanes.load_head(mean, k * width + i, width - i))
        lanes.store(work, at + stride + i, lanes.filled(0.0))
        for j in range(width):
            part = lanes.load_head(covariance, (k * width + j) * width + i, width - i)
            lanes.store(work, at + (j + _HEADER) * stride + i, part)


@inner_kernel
def pack(work: Array, at: int, means: Array, covariances: Array, slot: int, width: int) -> None:
    stride = _padded(width)
    for i in range(0, width, LANES):
        lanes.store_head(means, slot * width + i, lanes.load(work, at + i), width - i)
        for j in range(width):
            part = lanes.load(work, at + (j + _HEADER) * stride + i)
            lanes.store_head(covariances, (slot * width + j) * width + i, part, width - i)


@inner_kernel
def extents(covariance: Array, k: int) -> tuple[int, int]:
    """How many of a score's weights come before the independent ones, and before the inert ones."""
    coupled = varying = 0
    for i in range(covariance.shape[1]):
        if covariance[k, i, i] > 100 * INERT:
            varying = i + 1
            for j in range(i):
                if covariance[k, i, j] != 0.0:
                    coupled = i + 1
                    break
    return coupled, varying


@inner_kernel
def last_term(features: Array, row: int, k: int, least: int, most: int) -> int:
    """How many terms come before a row's trailing zeros, within these bounds."""
    count = most
    while count > least and features[row, k, count - 1] == 0.0:
        count -= 1
    return count


@inner_kernel
def project(
    features: Array, row: int, k: int, work: Array, at: int, used: int
) -> tuple[float, float]:
    """A score's mean and variance."""
    _, scores, width = features.shape
    first, stride = (row * scores + k) * width, _padded(width)
    m = v = lanes.filled(0.0)
    for i in range(0, width, LANES):
        terms, matrix = lanes.load_head(features, first + i, width - i), at + _HEADER * stride + i
        m += terms * lanes.load(work, at + i)
        if i < used:
            reach = lanes.weighted_rows(work, matrix, stride, used, features, first, None)
            v += terms * lanes.head(reach, used - i)
    return lanes.total(m), max(lanes.total(v), 0.0)


@inner_kernel
def advance(
    features: Array, row: int, k: int, work: Array, at: int, used: int, steps: Array, member: int
) -> None:
    """Make the step that waits and `project` the next row, in one pass over the covariance."""
    _, scores, width = features.shape
    first, stride = (row * scores + k) * width, _padded(width)
    mean_step, shrink = steps[member, 4 * k + 2], -steps[member, 4 * k + 3]
    for i in range(0, width, LANES):
        lanes.store(work, at + 2 * stride + i, lanes.load(work, at + stride + i))
    m = v = lanes.filled(0.0)
    for i in range(0, width, LANES):
        terms, matrix = lanes.load_head(features, first + i, width - i), at + _HEADER * stride + i
        reach = lanes.load(work, at + stride + i)
        mean = lanes.load(work, at + i) + mean_step * reach
        lanes.store(work, at + i, mean)
        m += terms * mean
        if i < used:
            change = at + 2 * stride, shrink * reach
            reach = lanes.weighted_rows(work, matrix, stride, used, features, first, change)
            reach = lanes.head(reach, used - i)
            lanes.store(work, at + stride + i, reach)
            v += terms * reach
    steps[member, 4 * k], steps[member, 4 * k + 1] = lanes.total(m), max(lanes.total(v), 0.0)
    steps[member, 4 * k + 2] = steps[member, 4 * k + 3] = 0.0


@inner_kernel
def replace_last(work: Array, at: int, width: int, mean: float, variance: float) -> None:
    """The last weight becomes minus the score last projected, plus some independent noise."""
    stride, last = _padded(width), width - 1
    for i in range(last):
        covariance = -work[at + stride + i, 0]
        work[at + (i + _HEADER) * stride + last, 0] = covariance
        work[at + (last + _HEADER) * stride + i, 0] = covariance
    work[at + last, 0], work[at + (last + _HEADER) * stride + last, 0] = mean, variance


@inner_kernel
def drift(
    work: Array, origin: int, member: int, priors: Array, prior: int, before: Array, again: bool
) -> float:
    """The furthest that a weight has moved since the last call, squared and over its variance."""
    scores, width, furthest = len(before) // LANES, priors.shape[1], 0.0
    stride = _padded(width)
    for k in range(scores):
        slot = member * scores + k
        for i in range(width):
            at = origin + slot * size(width) + i
            move = work[at, 0] - (before[slot, i] if again else priors[prior + k, i])
            furthest = max(furthest, move * move / (work[at + (i + _HEADER) * stride, 0] + 1e-300))
            before[slot, i] = work[at, 0]
    return furthest
