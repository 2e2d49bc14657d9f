"""Slice sampling (Neal 2003), and the Dirichlet-multinomial chain that is compiled with it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from headstart.compute import Array, inline_kernel, kernel

GRID_START, GRID_STEP = -12.0, 0.05
_MAX_STEPS_OUT = 32
_MAX_SHRINKS = 200


@inline_kernel
def slice_step(
    log_density: Callable[[float, Any], float],
    given: Any,
    start: float,
    width: float,
    rng: np.random.Generator,
) -> float:
    """One update of a scalar, which leaves `log_density(x, given)` invariant.

    It steps out at most 32 widths and shrinks at most 200 times. NaN counts as outside the support.
    """
    height = log_density(start, given)
    if not math.isfinite(height):
        raise ValueError("The slice sampler must start where the log density is finite.")
    height -= rng.standard_exponential()
    left = start - width * rng.random()
    right = left + width
    leftward = int(_MAX_STEPS_OUT * rng.random())
    for _ in range(leftward):
        if not log_density(left, given) > height:
            break
        left -= width
    for _ in range(_MAX_STEPS_OUT - 1 - leftward):
        if not log_density(right, given) > height:
            break
        right += width
    point, shrinks = left + (right - left) * rng.random(), 0
    while not log_density(point, given) >= height:
        left, right = (point, right) if point < start else (left, point)
        point, shrinks = left + (right - left) * rng.random(), shrinks + 1
        if shrinks > _MAX_SHRINKS:
            raise ValueError("The slice shrank to nothing: the log density is not a function of x.")
    return point


@kernel
def dirichlet_chain(
    curves: Array,
    base: Array,
    log_concentration: tuple[float, float],
    heat: float,
    warmup: int,
    draws: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Draw log(alpha * m) for one block of levels, and each draw's log posterior density.

    The prior is m ~ Dirichlet(`base`), with a normal log alpha of the given mean and deviation.
    `curves` tabulates the log likelihood's term for each level, then for the total. The density is
    raised to the power `heat`. Mass moves between pairs of levels with alpha fixed, then alpha
    moves.
    """
    levels, (centre, spread) = len(base), log_concentration
    log_alpha = centre + spread * rng.standard_normal()
    shares = base * (0.2 + rng.random(levels))
    logs = np.log(shares / shares.sum()) + log_alpha
    chain, densities = np.empty((draws, levels)), np.empty(draws)
    commonest = np.argsort(-curves[:levels, -1, 1])
    # Each source that has a level narrows its share; the curve's first slope counts those sources.
    widths = 5 / np.sqrt(1 + curves[:levels, 0, 1] / GRID_STEP)
    for sweep in range(warmup + draws):
        # A level moves freely against a common one, and hardly at all against a rare one.
        other = commonest[sweep % max(levels // 2, 1)]
        for one in range(levels):
            if one == other:
                continue
            both = np.logaddexp(logs[one], logs[other])
            pair = curves, one, other, base[one], base[other], both, heat
            width = widths[one] / heat
            odds = slice_step(_pair_density, pair, logs[one] - logs[other], width, rng)
            logs[other] = both - _softplus(odds)
            logs[one] = logs[other] + odds
        given = curves, logs, log_alpha, centre, spread, heat
        moved = slice_step(_scale_density, given, log_alpha, min(3 * spread, 1.5) / heat, rng)
        density = _scale_density(moved, given) / heat
        for level in range(levels):
            density += base[level] * (logs[level] - log_alpha)
            logs[level] += moved - log_alpha
        log_alpha = moved
        if sweep >= warmup:
            densities[sweep - warmup] = density
            for level in range(levels):
                chain[sweep - warmup, level] = logs[level]
    return chain, densities


@inline_kernel
def _pair_density(odds: float, pair: Any) -> float:
    curves, one, other, base_one, base_other, both, heat = pair
    second = both - _softplus(odds)
    prior = base_one * (second + odds) + base_other * second
    return heat * (prior + _read(curves, one, second + odds) + _read(curves, other, second))


@inline_kernel
def _scale_density(log_alpha: float, given: Any) -> float:
    curves, logs, current, centre, spread, heat = given
    total = -0.5 * ((log_alpha - centre) / spread) ** 2 - _read(curves, len(logs), log_alpha)
    for level in range(len(logs)):
        total += _read(curves, level, logs[level] + log_alpha - current)
    return heat * total


@inline_kernel
def _read(curves: Array, curve: int, at: float) -> float:
    """Cubic Hermite interpolation. Beyond the grid the true curves are straight."""
    position = (at - GRID_START) * (1 / GRID_STEP)
    inside = min(max(position, 0.0), curves.shape[1] - 1.000001)
    node = np.uint64(inside)
    t, low, low_slope = inside - node, curves[curve, node, 0], curves[curve, node, 1]
    rise, high_slope = (
        curves[curve, node + np.uint64(1), 0] - low,
        curves[curve, node + np.uint64(1), 1],
    )
    bend = 3 * rise - 2 * low_slope - high_slope + t * (low_slope + high_slope - 2 * rise)
    return (
        low
        + t * (low_slope + t * bend)
        + (position - inside) * (low_slope + t * (high_slope - low_slope))
    )


@kernel
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log(1.0 + math.exp(-abs(x)))
