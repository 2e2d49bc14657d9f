"""The bulk of a column of numbers: what is left without wild values and overwhelming weights."""

from collections.abc import Sequence

import numpy as np

from headstart.compute import Array
from headstart.encoding.encoder import Feature

_GAP = 5.00001  # even a log-normal tail seldom leaps so far; whole numbers never tie with it
_WILD_SHARE = 0.02  # more values than this beyond a gap are a part of the column
_LEAST_TAME = 5  # fewer rows cannot show that another is wild
_DOMINANCE = 100  # one value that outweighs all others by more leaves them no spread
_INDICATOR_DOMINANCE = 10_000  # but of two values, one is often rare


def bulk(numbers: Array, weights: Array) -> tuple[Array, Array, float]:
    """The rising distinct values that are not wild, their weights, and the median."""
    order = np.lexsort((weights, numbers)) if np.ptp(weights) else np.argsort(numbers)
    order = order[: (~np.isnan(numbers)).sum()]
    numbers, weights = numbers[order] + 0.0, weights[order]  # -0 becomes 0
    firsts = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))
    numbers, weights = numbers[firsts], np.add.reduceat(weights, firsts)
    if len(numbers) > 1:
        weights = _without_dominance(weights)
    median = numbers[np.searchsorted(weights.cumsum(), weights.sum() / 2, "right")]
    tame = _tame(abs(numbers / 2 - median / 2), weights)  # halves cannot overflow
    return numbers[tame], weights[tame], float(median)


def clipped_to_bulk(features: Sequence[Feature], values: Array, weights: Array) -> Array:
    """Stored rows' features, from which a design learns no wild mean or range."""
    values = values[:, : len(features)].copy()
    for feature, column in zip(features, values.T, strict=True):
        # Stored numbers are in standard deviations, so most columns need no sorting.
        if not feature.has_levels and (abs(column) > _GAP).any():
            numbers = bulk(column, weights)[0]
            column[:] = column.clip(numbers[0], numbers[-1])
    return values


def _without_dominance(weights: Array) -> Array:
    """A value that has nearly all the weight counts as the next heaviest does."""
    others = np.delete(weights, weights.argmax())
    limit = _DOMINANCE if len(others) > 1 else _INDICATOR_DOMINANCE
    return weights.clip(max=others.max()) if weights.max() > limit * others.sum() else weights


def _tame(distances: Array, weights: Array) -> Array:
    """Leave out the few values that lie beyond a wide gap in the distances from the median."""
    order = np.argsort(distances, kind="stable")
    order = order[distances[order] > 0]
    rising, within = distances[order], weights[order].cumsum()
    total, within = weights[order].sum(), within[:-1]
    few = (total - within <= max(_WILD_SHARE * total, 1)) & (within >= _LEAST_TAME)
    gaps = few & (rising[1:] / _GAP > rising[:-1])
    return distances <= rising[:-1][gaps].min(initial=np.inf)
