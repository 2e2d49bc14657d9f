"""The analysis of deviance: does a treatment change the odds of success within groups?

A cell's log odds are its treatment's plus `sd * u`, where `u` is its group's standard normal. The
likelihood is smooth and even in `sd`, so the search needs no bound at zero.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import chdtrc, expit, exprel, logit

from headstart.compute import Array
from headstart.core.settings import require_count
from headstart.errors import InputError, setting_error
from headstart.evaluation.statistics.significance import finite_vectors

_MOST_QUADRATURE_POINTS = 100
_FIRST_SD = 0.3  # the slope in sd is zero at zero, so a search that started there would stay


@dataclass(frozen=True)
class Deviance:
    """The result of [`analysis_of_deviance`][headstart.evaluation.analysis_of_deviance].

    Attributes
    ----------
    levels : tuple
        The treatments, sorted. The first is the reference.
    intercept : float
        The log odds of success under the reference, in a typical group.
    effects : tuple of float
        What each of `levels[1:]` adds to those log odds.
    group_sd : float
        The standard deviation of the groups' intercepts.
    chi_squared : float
        Twice the log likelihood gained by the treatment effect.
    degrees_of_freedom : int
        The number of effects.
    p_value : float
        The chance of so large a gain if the treatments are alike. It has no direction.

    Examples
    --------
    >>> from headstart.evaluation import analysis_of_deviance
    >>> test = analysis_of_deviance([50, 75], [100, 100], ["a", "b"], group=[1, 1])
    >>> test.levels, round(test.effects[0], 1)  # b triples the odds, and log(3) is 1.1
    (('a', 'b'), 1.1)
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
    """Test whether a treatment, such as a method, changes the odds of success within groups.

    The model is a binomial logistic regression with a random intercept per group. In lme4's
    notation this is the likelihood-ratio test of `successes / trials ~ treatment + (1 | group)`
    against the model without `treatment`. The first four arguments have one entry per cell.

    Parameters
    ----------
    successes, trials : array of int
        Each cell's counts, such as correct answers out of test rows.
    treatment : array
        Each cell's treatment. There must be at least two different ones.
    group : array
        Each cell's group, such as a training set.
    quadrature_points : int, default=1
        One point is the Laplace approximation. More, up to 100, give adaptive Gauss-Hermite
        quadrature, which is worth its cost when groups have few trials.

    Returns
    -------
    Deviance
        The fitted effects and the test. A treatment that always or never succeeds has no finite
        estimate: its log odds come out large, and the test still holds.

    Examples
    --------
    Two methods answer 100 questions after each of three training sets:

    >>> from headstart.evaluation import analysis_of_deviance
    >>> test = analysis_of_deviance(
    ...     successes=[60, 70, 55, 68, 77, 66],
    ...     trials=[100] * 6,
    ...     treatment=["alone"] * 3 + ["transfer"] * 3,
    ...     group=[1, 2, 3] * 2,
    ... )
    >>> round(test.p_value, 2)
    0.02
    """
    wins, totals = _counts(successes, trials)
    levels, treatments = _codes("treatment", treatment, len(wins))
    _, groups = _codes("group", group, len(wins))
    if len(levels) < 2:
        raise setting_error("treatment", "must have at least two levels to compare.")
    require_count("quadrature_points", quadrature_points)
    if quadrature_points > _MOST_QUADRATURE_POINTS:
        raise setting_error(
            "quadrature_points", f"must be at most {_MOST_QUADRATURE_POINTS}.", quadrature_points
        )
    counts = np.zeros((2, len(levels), groups.max() + 1))
    np.add.at(counts.T, (groups, treatments), np.c_[wins, totals])
    *_, null = _fit(counts.sum(axis=1, keepdims=True), quadrature_points)
    (intercept, *others), group_sd, full = _fit(counts, quadrature_points)
    effects, chi_squared = tuple(each - intercept for each in others), max(0.0, null - full)
    p_value = float(chdtrc(len(effects), chi_squared))
    return Deviance(levels, intercept, effects, group_sd, chi_squared, len(effects), p_value)


def _counts(successes: ArrayLike, trials: ArrayLike) -> tuple[Array, Array]:
    wins, totals = finite_vectors(successes=successes, trials=trials)
    # Counts are often recovered as an accuracy times a size, which leaves rounding error.
    if any((np.abs(counts - counts.round()) > 1e-6).any() for counts in (wins, totals)):
        raise InputError("successes and trials must be whole numbers, not shares.")
    wins, totals = wins.round(), totals.round()
    if (totals < 1).any():
        raise setting_error("trials", "must be at least 1 in every cell.")
    if ((wins < 0) | (wins > totals)).any():
        raise setting_error("successes", "must lie between 0 and trials in every cell.")
    return wins, totals


def _codes(name: str, values: ArrayLike, cells: int) -> tuple[tuple[Any, ...], Array]:
    """The sorted distinct values, and each cell's place among them."""
    labels = np.asarray(values, dtype=object)
    if labels.shape != (cells,):
        raise setting_error(name, f"must have one entry for each of the {cells:,} cells.")
    try:
        codes, levels = pd.factorize(labels, sort=True)
    except TypeError as error:
        raise setting_error(name, "must hold labels that can be sorted.") from error
    if (codes < 0).any():
        raise setting_error(name, "holds missing values.")
    return tuple(levels), codes


def _fit(counts: Array, points: int) -> tuple[list[float], float, float]:
    """The treatments' log odds, the groups' sd and the deviance, up to a constant.

    `counts` holds successes and then trials, each by treatment and group.
    """
    # Groups with the same counts have the same likelihood, and large studies are mostly repeats.
    (successes, trials), repeats = np.unique(counts, axis=2, return_counts=True)
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    log_weights = (np.log(weights / weights.sum()) + nodes**2 / 2)[:, None, None]
    mode = np.zeros(len(repeats))

    def deviance(parameters: Array) -> tuple[float, Array]:
        fixed, sd = parameters[:-1, None], parameters[-1]
        width, mode_gradient, log_width_gradient = _laplace(successes, trials, fixed, sd, mode)
        u = mode + width * nodes[:, None, None]  # by node, treatment and group
        log_odds = fixed + sd * u
        cells = successes * log_odds - trials * np.logaddexp(0, log_odds)
        joint = cells.sum(axis=1, keepdims=True) - u**2 / 2 + log_weights
        marginal = np.logaddexp.reduce(joint)
        residuals = successes - trials * expit(log_odds)
        total = residuals.sum(axis=1, keepdims=True)
        # The parameters change the density at each node, and they move the node too.
        moved = (sd * total - u) * (mode_gradient + (u - mode) * log_width_gradient)
        at_nodes = np.hstack([residuals, u * total]) + moved
        gradient = log_width_gradient + (np.exp(joint - marginal) * at_nodes).sum(axis=0)
        return -2 * (marginal[0] + np.log(width)) @ repeats, -2 * gradient @ repeats

    start = np.append(logit((successes @ repeats + 0.5) / (trials @ repeats + 1)), _FIRST_SD)
    best = minimize(deviance, start, jac=True, tol=1e-4)
    return best.x[:-1].tolist(), abs(float(best.x[-1])), float(best.fun)


def _laplace(successes: Array, trials: Array, fixed: Array, sd: float, mode: Array) -> list[Array]:
    """Move `mode` to each group's likeliest `u`, by Newton steps on all groups at once.

    Returns the width of each peak, and the gradients of its mode and of its log width.
    """
    for _ in range(200):
        rate = expit(fixed + sd * mode)
        residual, variances = (successes - trials * rate).sum(axis=0), trials * rate * (1 - rate)
        curvature = 1 + sd**2 * (variance := variances.sum(axis=0))
        step = (sd * residual - mode) / curvature
        if abs(step).max() < 1e-10:
            break
        # Shortened by this much, a step on a logistic likelihood cannot overshoot.
        mode += step / exprel(np.log1p(abs(sd * step)))
    mode_gradient = np.vstack([-sd * variances, residual - sd * mode * variance]) / curvature
    skews = sd**2 * variances * (1 - 2 * rate)
    direct = np.vstack([skews, 2 * sd * variance + skews.sum(axis=0) * mode])
    curvature_gradient = direct + sd * skews.sum(axis=0) * mode_gradient
    return [curvature**-0.5, mode_gradient, -curvature_gradient / (2 * curvature)]
