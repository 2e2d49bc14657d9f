"""Expectation propagation for many small logistic or softmax regressions with Gaussian priors.

`features` is shaped (rows, scores, terms). Each score has weights of its own, and the posterior is
Gaussian and independent between scores. Each row's likelihood is replaced by a Gaussian *site* on
each of its scores. Only rank-one updates are used, so a prior covariance may be singular.

A softmax normally has a score per class. With `loadings`, shaped (classes, scores), the classes'
logits are instead those combinations of the scores, which lets classes vary together.
"""

import math
from typing import NamedTuple

import numpy as np

from headstart.compute import Array, inline_kernel, kernel

# The logistic function as a mixture of probits (Monahan and Stefanski), within 5e-5.
_SHARES = (0.25220157809828, 0.58522505923574, 0.16257336266598)
_SLOPES = (0.90793083744969, 0.57778727614014, 0.36403772947798)

NO_LOADINGS = np.zeros((0, 0))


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
    features: Array,
    labels: Array,
    starts: Array,
    mean: Array,
    covariance: Array,
    sites: Array,
    sweeps: int = 20,
    tolerance: float = 0.05,
    loadings: Array = NO_LOADINGS,
) -> Propagated:
    """Refine `sites` in place, until no score moves by `tolerance` standard deviations."""
    return Propagated(
        *_propagate(features, labels, starts, mean, covariance, sites, sweeps, tolerance, loadings)
    )


@kernel
def _propagate(
    features: Array,
    labels: Array,
    starts: Array,
    prior_mean: Array,
    prior_covariance: Array,
    sites: Array,
    sweeps: int,
    tolerance: float,
    loadings: Array,
) -> tuple[Array, Array, Array, Array, Array]:
    tasks, (count, scores, width) = len(starts) - 1, features.shape
    means, covariances = np.empty((tasks, scores, width)), np.empty((tasks, scores, width, width))
    evidence, fit = np.zeros(tasks), np.zeros(count)
    cavity_mean, cavity_variance = np.empty((count, scores)), np.empty((count, scores))
    reach, work = np.empty((scores, width)), np.empty((4, scores))
    centre, variance, slope, bend = work[0], work[1], work[2], work[3]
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
            for row in rows:
                for k in range(scores):
                    centre[k], variance[k] = _project(features, row, k, mean, covariance, reach)
                    kept = max(1.0 - sites[row, k, 0] * variance[k], 1e-9)
                    cavity_mean[row, k] = (centre[k] - sites[row, k, 1] * variance[k]) / kept
                    cavity_variance[row, k] = variance[k] / kept
                if len(loadings):
                    fit[row] = _tilt_loaded(
                        cavity_mean, cavity_variance, row, labels[row], slope, bend, loadings
                    )
                else:
                    fit[row] = _tilt(cavity_mean, cavity_variance, row, labels[row], slope, bend)
                for k in range(scores):
                    m, v = cavity_mean[row, k], cavity_variance[row, k]
                    kept = max(1.0 - bend[k] * v, 1e-3)
                    tau, nu = bend[k] / kept, (slope[k] + m * bend[k]) / kept
                    fit[row] -= _log_mass(m, v, tau, nu)
                    more_tau, more_nu = tau - sites[row, k, 0], nu - sites[row, k, 1]
                    sites[row, k, 0], sites[row, k, 1] = tau, nu
                    m, v = centre[k], variance[k]
                    _absorb(mean, covariance, reach, k, m, v, more_tau, more_nu)
                    evidence[task] += _log_mass(m, v, more_tau, more_nu)
                    moved = max(moved, (more_nu - more_tau * m) ** 2 * v, (more_tau * v) ** 2)
            if moved < tolerance**2 or len(rows) == 1:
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
def _tilt(mean: Array, variance: Array, row: int, label: int, slope: Array, bend: Array) -> float:
    """The label's log probability under Gaussian scores, its gradient and minus its curvature."""
    if len(slope) > 1:
        return _tilt_softmax(mean[row], variance[row], label, slope, bend)
    sign = 2.0 * label - 1.0
    log_chance, first, second = _tilt_logistic(sign * mean[row, 0], variance[row, 0])
    slope[0], bend[0] = sign * first, second
    return log_chance


@kernel
def _tilt_logistic(m: float, v: float) -> tuple[float, float, float]:
    # Probit tails are too thin, so reflect unlikely labels: sigmoid(f) = exp(f) sigmoid(-f).
    reflect = m < -0.5 * v
    at = -m - v if reflect else m
    chance = first = second = 0.0
    for part in range(3):
        scale = _SLOPES[part] / math.sqrt(1.0 + _SLOPES[part] ** 2 * v)
        z = max(scale * at, -30.0)
        density = _SHARES[part] * scale * math.exp(-0.5 * z * z) / math.sqrt(2.0 * math.pi)
        chance += _SHARES[part] * 0.5 * math.erfc(-z / math.sqrt(2.0))
        first += density
        second += density * z * scale
    first /= chance
    bend = max(second / chance + first * first, 0.0)
    if reflect:
        return m + 0.5 * v + math.log(chance), 1.0 - first, bend
    return math.log(chance), first, bend


@kernel
def _tilt_softmax(mean: Array, variance: Array, label: int, slope: Array, bend: Array) -> float:
    """Each rival's lead over the label is shrunk by its own uncertainty, as a probit's would be."""
    top = 0.0
    for k in range(len(mean)):
        bend[k] = 1.0 / math.sqrt(1.0 + math.pi / 8.0 * (variance[k] + variance[label]))
        slope[k] = bend[k] * (mean[k] - mean[label])
        top = max(top, slope[k])
    total = 0.0
    for k in range(len(mean)):
        slope[k] = math.exp(slope[k] - top)
        total += slope[k]
    first = second = 0.0
    for k in range(len(mean)):
        if k != label:
            shrink, share = bend[k], slope[k] / total
            slope[k], bend[k] = -shrink * share, shrink * shrink * share * (1.0 - share)
            first += shrink * share
            second += shrink * shrink * share
    slope[label], bend[label] = first, max(second - first * first, 0.0)
    return -top - math.log(total)


@kernel
def _tilt_loaded(
    mean: Array, variance: Array, row: int, label: int, slope: Array, bend: Array, loadings: Array
) -> float:
    """`_tilt_softmax` for logits that are combinations of the scores."""
    total = 0.0
    slope[:] = bend[:] = 0.0
    for rival in range(len(loadings)):
        lead = doubt = 0.0
        for k in range(len(slope)):
            contrast = loadings[rival, k] - loadings[label, k]
            lead += contrast * mean[row, k]
            doubt += contrast * contrast * variance[row, k]
        shrink = 1.0 / math.sqrt(1.0 + math.pi / 8.0 * doubt)
        odds = math.exp(min(shrink * lead, 200.0))
        total += odds
        for k in range(len(slope)):
            contrast = shrink * (loadings[rival, k] - loadings[label, k])
            slope[k] -= odds * contrast
            bend[k] += odds * contrast * contrast
    for k in range(len(slope)):
        slope[k] /= total
        bend[k] = max(bend[k] / total - slope[k] ** 2, 0.0)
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
def averaged_probabilities(mean: Array, variance: Array, loadings: Array) -> Array:
    """Each row's class probabilities, averaged over its Gaussian scores."""
    count, scores = mean.shape
    classes = max(scores, len(loadings), 2)
    chances, slope, bend = np.empty((count, classes)), np.empty(scores), np.empty(scores)
    for row in range(count):
        if scores == 1:
            rarer = math.exp(_tilt_logistic(-abs(mean[row, 0]), variance[row, 0])[0])
            likelier = int(mean[row, 0] > 0)
            chances[row, likelier], chances[row, 1 - likelier] = 1.0 - rarer, rarer
        else:
            for k in range(classes):
                if len(loadings):
                    log_chance = _tilt_loaded(mean, variance, row, k, slope, bend, loadings)
                else:
                    log_chance = _tilt_softmax(mean[row], variance[row], k, slope, bend)
                chances[row, k] = math.exp(log_chance)
            chances[row] /= chances[row].sum()
    return chances


@kernel
def label_derivatives(mean: Array, variance: Array, labels: Array) -> tuple[Array, Array]:
    """The gradient and minus the curvature of each label's log probability in its scores' means."""
    slope, bend = np.empty_like(mean), np.empty_like(mean)
    for row in range(len(labels)):
        _tilt(mean, variance, row, labels[row], slope[row], bend[row])
    return slope, bend
