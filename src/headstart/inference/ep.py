"""Expectation propagation for many small regressions with Gaussian priors.

`features` is shaped (rows, scores, terms). Each score has weights of its own, and the posterior is
Gaussian and independent between scores. Each row's likelihood is replaced by a Gaussian *site* on
each of its scores. Only rank-one updates are used, so a prior covariance may be singular.

Numba's cache misses edits to a callee in another file, so each likelihood's compiled part is here,
as a branch of `_tilt`. The rest of it is in `likelihoods`.
"""

import math
from typing import NamedTuple

import numpy as np

from headstart.compute import Array, inline_kernel, kernel

# The logistic function as a mixture of probits (Monahan and Stefanski), within 5e-5.
_SHARES = (0.25220157809828, 0.58522505923574, 0.16257336266598)
_SLOPES = (0.90793083744969, 0.57778727614014, 0.36403772947798)

BERNOULLI, SOFTMAX, LOADED_SOFTMAX = range(3)

_LONGEST_STEP = 1.0  # in a score, for a site that stands for many rows and could overshoot
_MANY_ROWS = 256  # with more, many small moves of single sites can add up to a large one


class Observations(NamedTuple):
    """Tasks' labelled rows, and the branch of `_tilt` that judges them, with its parameters."""

    features: Array
    targets: Array
    weights: Array
    starts: Array
    branch: int
    parameters: Array


class Propagated(NamedTuple):
    """Each task's posterior and log evidence, and each row's score given its task's other rows."""

    mean: Array
    covariance: Array
    log_evidence: Array
    cavity_mean: Array
    cavity_variance: Array


def blank_sites(features: Array) -> Array:
    """Each site's precision, and its precision times its mean."""
    return np.zeros((*features.shape[:2], 2))


def propagate(
    observed: Observations,
    mean: Array,
    covariance: Array,
    sites: Array,
    sweeps: int = 20,
    tolerance: float = 0.05,
) -> Propagated:
    """Refine `sites` in place, until no score moves by `tolerance` standard deviations."""
    return Propagated(*_propagate(*observed, mean, covariance, sites, sweeps, tolerance))


@kernel
def _propagate(
    features: Array,
    targets: Array,
    weights: Array,
    starts: Array,
    branch: int,
    parameters: Array,
    prior_mean: Array,
    prior_covariance: Array,
    sites: Array,
    sweeps: int,
    tolerance: float,
) -> tuple[Array, Array, Array, Array, Array]:
    tasks, (count, scores, width) = len(starts) - 1, features.shape
    means, covariances = np.empty((tasks, scores, width)), np.empty((tasks, scores, width, width))
    evidence, fit = np.zeros(tasks), np.zeros(count)
    cavity_mean, cavity_variance = np.empty((count, scores)), np.empty((count, scores))
    reach, before = np.empty((scores, width)), np.empty((scores, width))
    work = np.empty((4, scores))
    centre, variance, gradient, curvature = work[0], work[1], work[2], work[3]
    for task in range(tasks):
        mean, covariance = means[task], covariances[task]
        for k in range(scores):
            for i in range(width):
                mean[k, i] = prior_mean[k, i]
                for j in range(width):
                    covariance[k, i, j] = prior_covariance[k, i, j]
        rows = range(starts[task], starts[task + 1])
        for row in rows:
            for k in range(scores):
                tau, nu = sites[row, k, 0], sites[row, k, 1]
                if tau != 0.0 or nu != 0.0:
                    m, v = _project(features, row, k, mean, covariance, reach)
                    _absorb(mean, covariance, reach, k, m, v, tau, nu)
                    evidence[task] += _log_mass(m, v, tau, nu)
        for _ in range(sweeps):
            moved = 0.0
            before[:] = mean
            for row in rows:
                # A heavy row's site is that of several equal rows, and the cavity lacks just one.
                weight = weights[row]
                own = min(1.0, 1.0 / weight)
                for k in range(scores):
                    m, v = _project(features, row, k, mean, covariance, reach)
                    kept = max(1.0 - own * sites[row, k, 0] * v, 1e-9)
                    cavity_mean[row, k] = (m - own * sites[row, k, 1] * v) / kept
                    centre[k], variance[k], cavity_variance[row, k] = m, v, v / kept
                fit[row] = weight * _tilt(
                    branch,
                    parameters,
                    targets,
                    row,
                    cavity_mean,
                    cavity_variance,
                    gradient,
                    curvature,
                )
                for k in range(scores):
                    m, v = cavity_mean[row, k], cavity_variance[row, k]
                    kept = max(1.0 - curvature[k] * v, 1e-3)
                    tau, nu = curvature[k] / kept, (gradient[k] + m * curvature[k]) / kept
                    fit[row] -= weight * _log_mass(m, v, tau, nu)
                    tau, nu = weight * tau - sites[row, k, 0], weight * nu - sites[row, k, 1]
                    m, v = centre[k], variance[k]
                    moved = max(moved, (nu - tau * m) ** 2 * v, (tau * v) ** 2)
                    if weight > 1.0:
                        room = abs(nu - tau * m) * v / _LONGEST_STEP - tau * v
                        tau, nu = tau / max(room, 1.0), nu / max(room, 1.0)
                    sites[row, k, 0] += tau
                    sites[row, k, 1] += nu
                    _absorb(mean, covariance, reach, k, m, v, tau, nu)
                    evidence[task] += _log_mass(m, v, tau, nu)
            if len(rows) > _MANY_ROWS:
                for k in range(scores):
                    for i in range(width):
                        drift = (mean[k, i] - before[k, i]) ** 2
                        moved = max(moved, drift / (covariance[k, i, i] + 1e-300))
            if moved < tolerance**2 or (len(rows) == 1 and weights[starts[task]] <= 1.0):
                break
        evidence[task] += fit[starts[task] : starts[task + 1]].sum()
    return means, covariances, evidence, cavity_mean, cavity_variance


@inline_kernel
def _project(
    features: Array, row: int, k: int, mean: Array, covariance: Array, reach: Array
) -> tuple[float, float]:
    """A score's mean and variance. `reach` receives its covariance with each weight."""
    m = v = 0.0
    for i in range(features.shape[2]):
        total = 0.0
        for j in range(features.shape[2]):
            total += covariance[k, i, j] * features[row, k, j]
        reach[k, i] = total
        m += mean[k, i] * features[row, k, i]
        v += total * features[row, k, i]
    return m, max(v, 0.0)


@inline_kernel
def _absorb(
    mean: Array, covariance: Array, reach: Array, k: int, m: float, v: float, tau: float, nu: float
) -> None:
    damping = 1.0 / (1.0 + tau * v)
    for i in range(mean.shape[1]):
        mean[k, i] += (nu - tau * m) * damping * reach[k, i]
        shrink = tau * damping * reach[k, i]
        for j in range(mean.shape[1]):
            covariance[k, i, j] -= shrink * reach[k, j]


@kernel
def _log_mass(m: float, v: float, tau: float, nu: float) -> float:
    """The log of a site's mean over a Gaussian score."""
    widening = 1.0 + tau * v
    return 0.5 * ((nu * nu * v + 2.0 * nu * m - tau * m * m) / widening - math.log(widening))


@inline_kernel
def _tilt(
    branch: int,
    parameters: Array,
    targets: Array,
    row: int,
    mean: Array,
    variance: Array,
    gradient: Array,
    curvature: Array,
) -> float:
    """A label's log probability under Gaussian scores, its gradient and minus its curvature."""
    label = int(targets[row, 0])
    if branch == SOFTMAX:
        return _tilt_softmax(mean[row], variance[row], label, gradient, curvature)
    if branch == LOADED_SOFTMAX:
        return _tilt_loaded(mean, variance, row, label, gradient, curvature, parameters)
    sign = 2.0 * label - 1.0
    log_probability, first, second = _tilt_logistic(sign * mean[row, 0], variance[row, 0])
    gradient[0], curvature[0] = sign * first, second
    return log_probability


@kernel
def _tilt_logistic(m: float, v: float) -> tuple[float, float, float]:
    # Probit tails are too thin, so reflect unlikely labels: sigmoid(f) = exp(f) sigmoid(-f).
    reflect = m < -0.5 * v
    at = -m - v if reflect else m
    probability = first = second = 0.0
    for part in range(3):
        scale = _SLOPES[part] / math.sqrt(1.0 + _SLOPES[part] ** 2 * v)
        z = max(scale * at, -30.0)
        density = _SHARES[part] * scale * math.exp(-0.5 * z * z) / math.sqrt(2.0 * math.pi)
        probability += _SHARES[part] * 0.5 * math.erfc(-z / math.sqrt(2.0))
        first += density
        second += density * z * scale
    first /= probability
    curvature = max(second / probability + first * first, 0.0)
    if reflect:
        return m + 0.5 * v + math.log(probability), 1.0 - first, curvature
    return math.log(probability), first, curvature


@kernel
def _tilt_softmax(
    mean: Array, variance: Array, label: int, gradient: Array, curvature: Array
) -> float:
    """Each rival's lead over the label is shrunk by its own uncertainty, as a probit's would be."""
    top = 0.0
    for k in range(len(mean)):
        curvature[k] = 1.0 / math.sqrt(1.0 + math.pi / 8.0 * (variance[k] + variance[label]))
        gradient[k] = curvature[k] * (mean[k] - mean[label])
        top = max(top, gradient[k])
    total = 0.0
    for k in range(len(mean)):
        gradient[k] = math.exp(gradient[k] - top)
        total += gradient[k]
    first = second = 0.0
    for k in range(len(mean)):
        if k != label:
            shrink, share = curvature[k], gradient[k] / total
            gradient[k], curvature[k] = -shrink * share, shrink * shrink * share * (1.0 - share)
            first += shrink * share
            second += shrink * shrink * share
    gradient[label], curvature[label] = first, max(second - first * first, 0.0)
    return -top - math.log(total)


@kernel
def _tilt_loaded(
    mean: Array,
    variance: Array,
    row: int,
    label: int,
    gradient: Array,
    curvature: Array,
    loadings: Array,
) -> float:
    """`_tilt_softmax` for logits that are combinations of the scores."""
    total = 0.0
    gradient[:] = curvature[:] = 0.0
    for rival in range(len(loadings)):
        lead = doubt = 0.0
        for k in range(len(gradient)):
            contrast = loadings[rival, k] - loadings[label, k]
            lead += contrast * mean[row, k]
            doubt += contrast * contrast * variance[row, k]
        shrink = 1.0 / math.sqrt(1.0 + math.pi / 8.0 * doubt)
        odds = math.exp(min(shrink * lead, 200.0))
        total += odds
        for k in range(len(gradient)):
            contrast = shrink * (loadings[rival, k] - loadings[label, k])
            gradient[k] -= odds * contrast
            curvature[k] += odds * contrast * contrast
    for k in range(len(gradient)):
        gradient[k] /= total
        curvature[k] = max(curvature[k] / total - gradient[k] ** 2, 0.0)
    return -math.log(total)


@kernel
def score_moments(
    features: Array, starts: Array, means: Array, covariances: Array
) -> tuple[Array, Array]:
    """The mean and variance of each row's scores, under its own task's weights."""
    count, scores, width = features.shape
    centre, variance = np.empty((count, scores)), np.empty((count, scores))
    reach = np.empty((scores, width))
    for task in range(len(starts) - 1):
        mean, covariance = means[task], covariances[task]
        for row in range(starts[task], starts[task + 1]):
            for k in range(scores):
                centre[row, k], variance[row, k] = _project(
                    features, row, k, mean, covariance, reach
                )
    return centre, variance


@kernel
def tilted(
    branch: int, parameters: Array, targets: Array, mean: Array, variance: Array
) -> tuple[Array, Array, Array]:
    """`_tilt` for each row. The derivatives are in the means of its scores."""
    fit, gradient, curvature = np.empty(len(mean)), np.empty_like(mean), np.empty_like(mean)
    for row in range(len(mean)):
        fit[row] = _tilt(
            branch, parameters, targets, row, mean, variance, gradient[row], curvature[row]
        )
    return fit, gradient, curvature
