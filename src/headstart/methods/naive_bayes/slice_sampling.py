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
    beta: float,
    warmup: int,
    draws: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Draw log(alpha * m) for one block of levels, and each draw's log posterior density.

    The prior is m ~ Dirichlet(`base`), with a normal log alpha of the given mean and deviation.
    `curves` tabulates the log likelihood's term for each level, then for the total. The density is
    raised to the power `beta`, an inverse temperature. Sweeps alternate between moving each level
    alone, which mixes best when alpha is free, and trading mass within pairs, which still mixes
    when alpha is pinned. Each sweep then rescales all the levels.
    """
    levels, (centre, spread) = len(base), log_concentration
    log_alpha = centre + spread * rng.standard_normal()
    shares = base * (0.2 + rng.random(levels))
    logs = np.log(shares / shares.sum()) + log_alpha
    chain, densities = np.empty((draws, levels)), np.empty(draws)
    commonest = np.argsort(-curves[:levels, -1, 1])
    # Each source that has a level narrows its share; the curve's first slope counts those sources.
    widths = 5 / np.sqrt(1 + curves[:levels, 0, 1] / GRID_STEP) / beta
    for sweep in range(warmup + draws):
        if sweep % 2:
            log_alpha = _move_levels(logs, curves, base, log_concentration, beta, widths, rng)
        else:
            # A level moves freely against a common one, and hardly at all against a rare one.
            partner = commonest[sweep // 2 % max(levels // 2, 1)]
            _move_pairs(logs, curves, base, partner, beta, widths, rng)
        given = curves, logs, log_alpha, centre, spread, beta
        moved = slice_step(_scale_density, given, log_alpha, min(3 * spread, 1.5) / beta, rng)
        density = _scale_density(moved, given) / beta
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
def _move_levels(
    logs: Array,
    curves: Array,
    base: Array,
    log_concentration: tuple[float, float],
    beta: float,
    widths: Array,
    rng: np.random.Generator,
) -> float:
    """Update each level in place with the others fixed, and return the new log alpha."""
    masses, total_base = np.exp(logs), base.sum()
    for one in range(len(logs)):
        masses[one] = 0.0  # subtracting it from the total instead could cancel to zero
        given = curves, one, base[one], total_base, masses.sum(), log_concentration, beta
        logs[one] = slice_step(_level_density, given, logs[one], widths[one], rng)
        masses[one] = math.exp(logs[one])
    return math.log(masses.sum())


@inline_kernel
def _move_pairs(
    logs: Array,
    curves: Array,
    base: Array,
    partner: int,
    beta: float,
    widths: Array,
    rng: np.random.Generator,
) -> None:
    """Trade mass in place between each level and the partner, which leaves alpha as it is."""
    for one in range(len(logs)):
        if one == partner:
            continue
        both = np.logaddexp(logs[one], logs[partner])
        given = curves, one, partner, base[one], base[partner], both, beta
        odds = slice_step(_pair_density, given, logs[one] - logs[partner], widths[one], rng)
        logs[partner] = both - _softplus(odds)
        logs[one] = logs[partner] + odds


@inline_kernel
def _level_density(log_mass: float, given: Any) -> float:
    curves, one, base, total_base, rest, (centre, spread), beta = given
    log_alpha = math.log(rest + math.exp(log_mass))
    prior = base * log_mass - total_base * log_alpha - 0.5 * ((log_alpha - centre) / spread) ** 2
    likelihood = _spline(curves, one, log_mass) - _spline(curves, len(curves) - 1, log_alpha)
    return beta * (prior + likelihood)


@inline_kernel
def _pair_density(odds: float, pair: Any) -> float:
    curves, one, other, base_one, base_other, both, beta = pair
    second = both - _softplus(odds)
    prior = base_one * (second + odds) + base_other * second
    return beta * (prior + _spline(curves, one, second + odds) + _spline(curves, other, second))


@inline_kernel
def _scale_density(log_alpha: float, given: Any) -> float:
    curves, logs, current, centre, spread, beta = given
    total = -0.5 * ((log_alpha - centre) / spread) ** 2 - _spline(curves, len(logs), log_alpha)
    for level in range(len(logs)):
        total += _spline(curves, level, logs[level] + log_alpha - current)
    return beta * total


@inline_kernel
def _spline(curves: Array, curve: int, at: float) -> float:
    """Cubic Hermite interpolation. Beyond the grid the true curves are straight."""
    position = (at - GRID_START) * (1 / GRID_STEP)
    inside = min(max(position, 0.0), curves.shape[1] - 1.000001)
    node = np.uint64(inside)
    t, low, low_slope = inside - node, curves[curve, node, 0], curves[curve, node, 1]
    after = node + np.uint64(1)
    rise, high_slope = curves[curve, after, 0] - low, curves[curve, after, 1]
    curvature = 3 * rise - 2 * low_slope - high_slope + t * (low_slope + high_slope - 2 * rise)
    slope = low_slope + t * (high_slope - low_slope)
    return low + t * (low_slope + t * curvature) + (position - inside) * slope


@kernel
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log(1.0 + math.exp(-abs(x)))
