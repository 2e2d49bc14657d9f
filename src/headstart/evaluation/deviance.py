"""The analysis of deviance: does a treatment change the odds of success within groups?

A cell's log odds are its treatment's plus `sd * u`, where `u` is its group's standard normal. The
likelihood is smooth and even in `sd`, so the search needs no bound at zero.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from headstart.compute import Array, inline_kernel, kernel
from headstart.errors import InputError
from headstart.evaluation.significance import finite_vector

_MOST_QUADRATURE_POINTS = 100

_Objective = Callable[[Array], tuple[float, Array]]


@dataclass(frozen=True)
class Deviance:
    """A fitted model with a treatment effect, and its test against the model without one.

    Attributes:
        levels: The treatments, sorted. The first is the reference.
        intercept: The log odds of success under the reference, in a typical group.
        effects: What each of `levels[1:]` adds to those log odds.
        group_sd: The standard deviation of the groups' intercepts.
        chi_squared: Twice the log likelihood gained by the treatment effect.
        degrees_of_freedom: The number of effects.
        p_value: The chance of so large a gain if treatments are alike. It has no direction.
    """

    levels: tuple[Any, ...]
    intercept: float
    effects: tuple[float, ...]
    group_sd: float
    chi_squared: float
    degrees_of_freedom: int
    p_value: float


def analysis_of_deviance(
    successes: ArrayLike,
    trials: ArrayLike,
    treatment: ArrayLike,
    group: ArrayLike,
    *,
    quadrature_points: int = 1,
) -> Deviance:
    """Test a fixed treatment effect in a binomial logistic model with a random intercept per group.

    Each argument has one entry per cell: `successes` out of `trials`, under a `treatment` (say a
    method), in a `group` (say a training set). In lme4's notation this is the likelihood-ratio test
    of `successes / trials ~ treatment + (1 | group)` against the model without `treatment`.

    One quadrature point is the Laplace approximation; more give adaptive Gauss-Hermite quadrature,
    which is worth its cost when groups have few trials. A treatment that always or never succeeds
    has no finite estimate: its log odds come out large, and the test still holds.
    """
    wins, totals = _counts(successes, trials)
    levels, treatments = _codes("treatment", treatment, len(wins))
    _, groups = _codes("group", group, len(wins))
    if len(levels) < 2:
        raise InputError("treatment must have at least two levels to compare.")
    points = _checked_points(quadrature_points)
    null = _fit(wins, totals, np.zeros_like(treatments), groups, points)
    full = _fit(wins, totals, treatments, groups, points, null.group_sd)
    chi_squared = max(0.0, 2 * (full.log_likelihood - null.log_likelihood))
    return Deviance(
        levels=levels,
        intercept=float(full.log_odds[0]),
        effects=tuple((full.log_odds[1:] - full.log_odds[0]).tolist()),
        group_sd=full.group_sd,
        chi_squared=chi_squared,
        degrees_of_freedom=len(levels) - 1,
        p_value=float(chdtrc(len(levels) - 1, chi_squared)),
    )


def _counts(successes: ArrayLike, trials: ArrayLike) -> tuple[Array, Array]:
    wins, totals = finite_vector("successes", successes), finite_vector("trials", trials)
    if len(wins) != len(totals):
        raise InputError(
            f"successes and trials must have the same length, not {len(wins):,} and "
            f"{len(totals):,}."
        )
    # Counts are often recovered as an accuracy times a size, which leaves rounding error.
    if any((np.abs(counts - counts.round()) > 1e-6).any() for counts in (wins, totals)):
        raise InputError("successes and trials must be whole numbers, not shares.")
    wins, totals = wins.round(), totals.round()
    if (totals < 1).any():
        raise InputError("trials must be at least 1 in every cell.")
    if ((wins < 0) | (wins > totals)).any():
        raise InputError("successes must lie between 0 and trials in every cell.")
    return wins, totals


def _codes(name: str, values: ArrayLike, cells: int) -> tuple[tuple[Any, ...], Array]:
    """The sorted distinct values, and each cell's place among them."""
    labels = np.asarray(values, dtype=object)
    if labels.shape != (cells,):
        raise InputError(f"{name} must have one entry for each of the {cells:,} cells.")
    try:
        codes, levels = pd.factorize(labels, sort=True)
    except TypeError as error:
        raise InputError(f"{name} must hold labels that can be sorted.") from error
    if (codes < 0).any():
        raise InputError(f"{name} holds missing values.")
    return tuple(levels), codes


def _checked_points(points: int) -> int:
    if not isinstance(points, Integral) or not 1 <= points <= _MOST_QUADRATURE_POINTS:
        raise InputError(
            f"quadrature_points must be a whole number from 1 to {_MOST_QUADRATURE_POINTS}, "
            f"not {points!r}."
        )
    return int(points)


class _Fit(NamedTuple):
    log_odds: Array
    group_sd: float
    log_likelihood: float


def _fit(
    successes: Array, trials: Array, treatments: Array, groups: Array, points: int, sd: float = 0.3
) -> _Fit:
    """Fit from a first guess at `sd`. Treatments and groups are codes that count from zero."""
    order = np.argsort(groups, kind="stable")
    cells = successes[order], trials[order], treatments[order]
    starts = np.concatenate([[0], np.bincount(groups).cumsum()])
    modes = np.zeros(len(starts) - 1)
    rule = _quadrature_rule(points)
    wins, totals = np.bincount(treatments, successes), np.bincount(treatments, trials)
    # The slope in sd is always zero at zero, so a search that started there would stay.
    start = np.append(np.log((wins + 0.5) / (totals - wins + 0.5)), max(sd, 0.1))
    best, value = _maximise(lambda at: _log_likelihood(at, *cells, starts, modes, *rule), start)
    return _Fit(best[:-1], abs(float(best[-1])), value)


@cache
def _quadrature_rule(points: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes, and log weights with the normal density divided out."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2


def _maximise(objective: _Objective, point: Array) -> tuple[Array, float]:
    """Newton's method, halving each step until it climbs."""
    value, gradient = objective(point)
    for _ in range(100):
        step = _uphill_step(objective, point, gradient)
        promised = gradient @ step
        if promised < 1e-8:
            break
        for halvings in range(30):
            share = 0.5**halvings
            new_value, new_gradient = objective(point + share * step)
            if new_value > value + 0.1 * share * promised:
                break
        else:
            break
        point, value, gradient = point + share * step, new_value, new_gradient
    return point, value


def _uphill_step(objective: _Objective, point: Array, gradient: Array) -> Array:
    """A bounded Newton step that climbs even where the likelihood is not concave."""
    nudge = 1e-5
    nudged = np.array([objective(near)[1] for near in point + nudge * np.eye(len(point))])
    curvatures, axes = np.linalg.eigh((gradient - nudged) / nudge)
    step = axes @ (gradient @ axes / np.maximum(np.abs(curvatures), 1e-10))
    return step / max(1.0, np.abs(step).max() / 2)


@inline_kernel
def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@inline_kernel
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


@kernel
def _mode(
    parameters: Array, successes: Array, trials: Array, treatments: Array, guess: float
) -> float:
    """One group's likeliest `u`, by Newton steps that bisect when they overshoot."""
    sd, mode = parameters[-1], guess
    low, high = -np.inf, np.inf
    for _ in range(200):
        slope, curvature = -mode, 1.0
        for cell in range(len(trials)):
            chance = _chance(parameters[treatments[cell]] + sd * mode)
            slope += sd * (successes[cell] - trials[cell] * chance)
            curvature += sd * sd * trials[cell] * chance * (1 - chance)
        step = slope / curvature
        if abs(step) < 1e-7:
            return mode + step
        low, high = (mode, high) if step > 0 else (low, mode)
        mode = mode + step if abs(step) < (high - low) / 2 else (low + high) / 2
    return mode


@kernel
def _width(
    parameters: Array, trials: Array, treatments: Array, mode: float, residual: float, out: Array
) -> float:
    """The width of one group's peak.

    The nodes move with the parameters, so `out` receives the gradients of the mode (row 0) and of
    the log width (row 1).
    """
    sd = parameters[-1]
    out[:] = 0.0
    variance = skew = 0.0
    for cell in range(len(trials)):
        chance = _chance(parameters[treatments[cell]] + sd * mode)
        cell_variance = trials[cell] * chance * (1 - chance)
        variance += cell_variance
        skew += cell_variance * (1 - 2 * chance)
        out[0, treatments[cell]] -= sd * cell_variance
        out[1, treatments[cell]] += sd * sd * cell_variance * (1 - 2 * chance)
    curvature = 1 + sd * sd * variance
    out[0, -1] = residual - sd * mode * variance
    out[1, -1] = 2 * sd * variance + sd * sd * skew * mode
    for index in range(len(parameters)):
        out[0, index] /= curvature
        out[1, index] = -(out[1, index] + sd**3 * skew * out[0, index]) / (2 * curvature)
    return 1 / math.sqrt(curvature)


@kernel
def _log_joint(
    parameters: Array, successes: Array, trials: Array, treatments: Array, u: float, out: Array
) -> tuple[float, float]:
    """One group's log density at `u` and its summed residual. `out` receives the gradient."""
    out[:] = 0.0
    value, residual = -u * u / 2, 0.0
    for cell in range(len(trials)):
        log_odds = parameters[treatments[cell]] + parameters[-1] * u
        value += successes[cell] * log_odds - trials[cell] * _softplus(log_odds)
        cell_residual = successes[cell] - trials[cell] * _chance(log_odds)
        out[treatments[cell]] += cell_residual
        residual += cell_residual
    out[-1] = u * residual
    return value, residual


@kernel
def _log_likelihood(
    parameters: Array,
    successes: Array,
    trials: Array,
    treatments: Array,
    starts: Array,
    modes: Array,
    nodes: Array,
    log_weights: Array,
) -> tuple[float, Array]:
    """The log likelihood and its exact gradient. `modes` carries each call's peaks to the next."""
    size = len(parameters)
    total, gradient = 0.0, np.zeros(size)
    direct, weighted, moves = np.zeros(size), np.zeros(size), np.zeros((2, size))
    for group in range(len(modes)):
        cells = slice(starts[group], starts[group + 1])
        wins, totals, levels = successes[cells], trials[cells], treatments[cells]
        mode = modes[group] = _mode(parameters, wins, totals, levels, modes[group])
        peak, residual = _log_joint(parameters, wins, totals, levels, mode, direct)
        width = _width(parameters, totals, levels, mode, residual, moves)
        mass, value = 0.0, peak
        weighted[:] = 0.0
        for node in range(len(nodes)):
            offset = width * nodes[node]
            if len(nodes) > 1:
                value, residual = _log_joint(
                    parameters, wins, totals, levels, mode + offset, direct
                )
            weight = math.exp(log_weights[node] + value - peak)
            slope = parameters[-1] * residual - mode - offset
            mass += weight
            for index in range(size):
                node_move = moves[0, index] + offset * moves[1, index]
                weighted[index] += weight * (direct[index] + slope * node_move)
        total += peak + math.log(width * mass)
        for index in range(size):
            gradient[index] += moves[1, index] + weighted[index] / mass
    return total, gradient
