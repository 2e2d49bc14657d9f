"""Answers that need only draws from a posterior: intervals, and the rows most worth labelling."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.special import entr

from headstart.compute import Array, kernel
from headstart.data.batch import ranges

SUGGESTION_DRAWS = 256
_SIMULATIONS = 64  # sequences of simulated labels, over which the information gain is averaged


@lru_cache(maxsize=8)
def standard_normals(count: int, width: int) -> Array:
    """Fixed draws in mirrored pairs, with a covariance that is exact where there are enough."""
    half = np.random.default_rng(0).standard_normal((count // 2, width))
    if 2 * width <= len(half):
        half = np.linalg.qr(half)[0] * math.sqrt(len(half))
    return np.stack([half, -half], axis=1).reshape(count, width)


def more_normals(count: int, scores: int, width: int) -> Array:
    """Draws shaped (count, scores, width), whose first terms are the same at any width."""
    half = np.random.default_rng(1).standard_normal((width, scores, count // 2)).T
    return np.stack([half, -half], axis=1).reshape(count, scores, width)


def interval(draws: Array, predicted: Array, level: float) -> Array:
    """Equal-tailed bounds shaped (rows, classes, 2), widened to hold the prediction if need be."""
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    return np.stack([np.minimum(low, predicted), np.maximum(high, predicted)], axis=-1)


def most_informative(draws: Array, starts: Array, wanted: int) -> Array:
    """Each task's rows whose labels together say most about its parameters, best first.

    Rows are chosen greedily. After each choice its label is simulated a number of times. Each label
    reweights the draws, so a row that would repeat an earlier answer gains little.
    """
    uniforms = np.random.default_rng(0).random((min(wanted, len(draws)), _SIMULATIONS))
    return _choose(draws.transpose(0, 2, 1).copy(), entr(draws).sum(axis=2), starts, uniforms)


def most_informative_sets(shares: Array, firsts: Array, starts: Array, wanted: int) -> Array:
    """The rows of whole sets, each of which is one label with its rows as the classes.

    `shares` are draws of each row's, and `firsts` has the first row of its set.
    """
    begins, sets, sizes = np.unique(firsts, return_inverse=True, return_counts=True)
    draws = np.zeros((len(begins), shares.shape[1], sizes.max(initial=1)))
    draws[sets, :, np.arange(len(sets)) - firsts] = shares
    chosen = most_informative(draws, np.searchsorted(begins, starts), wanted)
    return ranges(begins[chosen], sizes[chosen])


@kernel
def _choose(draws: Array, entropies: Array, starts: Array, uniforms: Array) -> Array:
    _, classes, count = draws.shape
    chosen, done = np.empty(np.minimum(np.diff(starts), len(uniforms)).sum(), np.int64), 0
    for task in range(len(starts) - 1):
        rows = slice(starts[task], starts[task + 1])
        own, noise = draws[rows], entropies[rows]
        weights, taken = np.full((_SIMULATIONS, count), 1.0 / count), np.zeros(len(own))
        for pick in range(min(len(uniforms), len(own))):
            expected = (own.reshape(-1, count) @ weights.T).reshape(len(own), -1)
            entropy = -(expected * np.log(expected + 1e-300)).sum(axis=1)
            best = np.argmax(entropy - noise @ weights.sum(axis=0) - taken)
            chosen[done], taken[best], done = starts[task] + best, 1e9, done + 1
            for run in range(_SIMULATIONS):
                label, rest = 0, uniforms[pick, run]
                truth = own[best, :, run * count // _SIMULATIONS + run % 2]
                while label < classes - 1 and rest > truth[label]:
                    rest, label = rest - truth[label], label + 1
                total = 0.0
                for draw in range(count):
                    weights[run, draw] *= own[best, label, draw] + 1e-12
                    total += weights[run, draw]
                for draw in range(count):
                    weights[run, draw] /= total
            if (weights**2).sum() > _SIMULATIONS / 4:  # too few draws still count: start afresh
                weights[:] = 1.0 / count
    return chosen


def most_uncertain(draws: Array, starts: Array, wanted: int) -> Array:
    """`most_informative` for numbers, whose draws are of a location and a noise.

    With normal noise the information is in the ratio of the two variances, whatever the label.
    """
    locations = draws[..., 0] - draws[..., 0].mean(axis=1, keepdims=True)
    noises = np.median(draws[..., 1], axis=1, keepdims=True)
    signals, chosen = locations / (noises * math.sqrt(draws.shape[1])), []
    for first, stop in pairwise(starts):
        own, free = signals[first:stop], np.ones(stop - first, bool)
        for _ in range(min(wanted, len(own))):
            variances = np.einsum("ij,ij->i", own, own)
            best = int(np.where(free, variances, -1).argmax())
            chosen.append(first + best)
            free[best], root = False, math.sqrt(1 + variances[best])
            own = own - np.outer(own @ own[best], own[best]) / (root * (root + 1))
    return np.array(chosen, np.int64)
