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

# Five Gauss-Hermite points, over the log noise.
_POINTS = (-2.85697001387281, -1.35562617997427, 0.0, 1.35562617997427, 2.85697001387281)
_MASSES = (0.01125741132772, 0.22207592200561, 0.53333333333333, 0.22207592200561, 0.01125741132772)

BERNOULLI, SOFTMAX, LOADED_SOFTMAX, NORMAL = range(4)

INERT = 1e-12
"""A prior variance so small that the kernels skip its weight, if only such weights follow it."""

NOISE_REACH = 6.0
"""The bound on a log noise score. Equal labels would drive it down for ever."""

_LEAST_CURVATURE = 0.3  # of what an outlier's site would have if its widening were known
# A floor on a label's probability, so that one wild slip cannot decide between priors. It grows
# with the spread, as a Cauchy's tail does, so a task whose labels are all wild is still novel.
_WILDEST = 1e-11
_CALM_SWEEPS = 5  # after these, outliers' sites may be cycling, and take half steps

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
    row_evidence: Array
    """After one sweep from blank sites, each row's log evidence given the rows before it."""

    def first(self, terms: int) -> "Propagated":
        """With all later weights integrated out."""
        kept = self.mean[..., :terms], self.covariance[..., :terms, :terms]
        return self._replace(mean=kept[0], covariance=kept[1])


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
) -> tuple[Array, Array, Array, Array, Array, Array]:
    tasks, (count, scores, width) = len(starts) - 1, features.shape
    means, covariances = np.empty((tasks, scores, width)), np.empty((tasks, scores, width, width))
    evidence, fit, mass = np.zeros(tasks), np.zeros(count), np.zeros(count)
    cavity_mean, cavity_variance = np.empty((count, scores)), np.empty((count, scores))
    reach, before = np.empty((scores, width)), np.empty((scores, width))
    work = np.empty((4, scores))
    centre, variance, gradient, curvature = work[0], work[1], work[2], work[3]
    used, (coupled, varying) = np.empty(scores, np.int64), _extents(prior_covariance)
    least_kept = 1e-10 if branch == NORMAL else 1e-3
    for task in range(tasks):
        mean, covariance = means[task], covariances[task]
        for k in range(scores):
            for i in range(width):
                mean[k, i] = prior_mean[k, i]
                for j in range(width):
                    covariance[k, i, j] = prior_covariance[k, i, j]
        rows = range(starts[task], starts[task + 1])
        for k in range(scores):
            used[k] = coupled[k]
            for row in rows:
                used[k] = _last_term(features, row, k, used[k], varying[k])
        for row in rows:
            for k in range(scores):
                tau, nu = sites[row, k, 0], sites[row, k, 1]
                if tau != 0.0 or nu != 0.0:
                    m, v = _project(features, row, k, mean, covariance, reach, used[k])
                    _absorb(mean, covariance, reach, k, used[k], m, v, tau, nu)
                    mass[row] += _log_mass(m, v, tau, nu)
        for sweep in range(sweeps):
            moved = 0.0
            before[:] = mean
            for row in rows:
                # A heavy row's site is that of several equal rows, and the cavity lacks just one.
                weight = weights[row]
                own = min(1.0, 1.0 / weight)
                for k in range(scores):
                    m, v = _project(features, row, k, mean, covariance, reach, used[k])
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
                    kept = max(1.0 - curvature[k] * v, least_kept)
                    tau, nu = curvature[k] / kept, (gradient[k] + m * curvature[k]) / kept
                    fit[row] -= weight * _log_mass(m, v, tau, nu)
                    tau, nu = weight * tau - sites[row, k, 0], weight * nu - sites[row, k, 1]
                    m, v = centre[k], variance[k]
                    moved = max(moved, (nu - tau * m) ** 2 * v, (tau * v) ** 2)
                    if weight > 1.0:
                        room = abs(nu - tau * m) * v / _LONGEST_STEP - tau * v
                        tau, nu = tau / max(room, 1.0), nu / max(room, 1.0)
                    if branch == NORMAL and sweep >= _CALM_SWEEPS:
                        tau, nu = tau / 2, nu / 2
                    sites[row, k, 0] += tau
                    sites[row, k, 1] += nu
                    _absorb(mean, covariance, reach, k, used[k], m, v, tau, nu)
                    mass[row] += _log_mass(m, v, tau, nu)
            if len(rows) > _MANY_ROWS:
                for k in range(scores):
                    for i in range(width):
                        drift = (mean[k, i] - before[k, i]) ** 2
                        moved = max(moved, drift / (covariance[k, i, i] + 1e-300))
            if moved < tolerance**2 or (len(rows) == 1 and weights[starts[task]] <= 1.0):
                break
        for row in rows:
            fit[row] += mass[row]
            evidence[task] += fit[row]
    return means, covariances, evidence, cavity_mean, cavity_variance, fit


@kernel
def _extents(covariance: Array) -> tuple[Array, Array]:
    """By score, how many weights come before the independent ones, and before the inert ones."""
    coupled, varying = np.zeros(len(covariance), np.int64), np.zeros(len(covariance), np.int64)
    for k in range(len(covariance)):
        for i in range(covariance.shape[1]):
            if covariance[k, i, i] > 100 * INERT:
                varying[k] = i + 1
                for j in range(i):
                    if covariance[k, i, j] != 0.0:
                        coupled[k] = i + 1
    return coupled, varying


@inline_kernel
def _last_term(features: Array, row: int, k: int, least: int, most: int) -> int:
    """How many terms come before a row's trailing zeros, within these bounds."""
    count = most
    while count > least and features[row, k, count - 1] == 0.0:
        count -= 1
    return count


@inline_kernel
def _project(
    features: Array, row: int, k: int, mean: Array, covariance: Array, reach: Array, used: int
) -> tuple[float, float]:
    """A score's mean and variance. `reach` receives its covariance with each weight."""
    m = v = 0.0
    for i in range(features.shape[2]):
        m += mean[k, i] * features[row, k, i]
    for i in range(used):
        total = 0.0
        for j in range(used):
            total += covariance[k, i, j] * features[row, k, j]
        reach[k, i] = total
        v += total * features[row, k, i]
    return m, max(v, 0.0)


@inline_kernel
def _absorb(
    mean: Array,
    covariance: Array,
    reach: Array,
    k: int,
    used: int,
    m: float,
    v: float,
    tau: float,
    nu: float,
) -> None:
    damping = 1.0 / (1.0 + tau * v)
    for i in range(used):
        mean[k, i] += (nu - tau * m) * damping * reach[k, i]
        shrink = tau * damping * reach[k, i]
        for j in range(used):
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
    if branch == NORMAL:
        scores = mean[row, 0], variance[row, 0], mean[row, 1], variance[row, 1]
        fit, gradient[0], curvature[0], gradient[1], curvature[1] = _tilt_normal(
            targets[row, 0], targets[row, 1], *scores, parameters
        )
        return fit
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
def _tilt_normal(
    low: float, high: float, m: float, v: float, log_noise: float, doubt: float, noises: Array
) -> tuple[float, float, float, float, float]:
    """A label between `low` and `high`, under a mixture of `noises`: variances, then shares.

    An exact label's density is in units of the first noise. The log noise gets its expected
    curvature, which unlike the observed one is never negative.
    """
    total = first = squared = second = by_noise = information = 0.0
    for point in range(len(_POINTS)):
        at = log_noise + math.sqrt(doubt) * _POINTS[point]
        scale = math.exp(2.0 * min(max(at, -NOISE_REACH), NOISE_REACH))
        for part in range(noises.shape[1]):
            noise = scale * noises[0, part]
            mass, slope, concavity = _cell(low - m, high - m, v + noise)
            mass *= _MASSES[point] * noises[1, part]
            total += mass
            first, squared = first + mass * slope, squared + mass * slope * slope
            second += mass * concavity
            by_noise += mass * noise * (slope * slope - concavity) * (abs(at) < NOISE_REACH)
            information += mass * 2.0 * (concavity * noise) ** 2
    if noises.shape[1] > 1:
        total += _WILDEST * math.sqrt(v + noises[0, 0])
    if total < 1e-280:
        return -700.0, 0.0, 0.0, 0.0, 0.0
    first, second, information = first / total, second / total, information / total
    curvature = max(second - squared / total + first * first, _LEAST_CURVATURE * second)
    steepest = 3.0 / math.sqrt(doubt + 1e-12)  # the points reach no further
    by_noise = min(max(by_noise / total, -steepest), steepest)
    fit = math.log(total * math.sqrt(noises[0, 0]) if low == high else total)
    return fit, first, curvature, by_noise, information / (1.0 + information * doubt)


@inline_kernel
def _cell(low: float, high: float, variance: float) -> tuple[float, float, float]:
    """A centred normal's mass in a cell, or density at a point, and its log's derivatives."""
    width = high - low
    if width * width < 0.25 * variance:  # a narrow cell is a point with a little more noise
        precision, middle = 1.0 / (variance + width * width / 12.0), 0.5 * (low + high)
        density = math.exp(-0.5 * middle * middle * precision) * math.sqrt(precision / math.tau)
        return density * (width if width > 0.0 else 1.0), middle * precision, precision
    sign, deviation = 1.0 if low + high < 0.0 else -1.0, math.sqrt(variance)
    far, near = min(sign * low, sign * high) / deviation, max(sign * low, sign * high) / deviation
    mass, inner, outer = 0.5 * math.erfc(-near / math.sqrt(2.0)), math.exp(-0.5 * near * near), 0.0
    if far > -40.0:
        mass, outer = mass - 0.5 * math.erfc(-far / math.sqrt(2.0)), math.exp(-0.5 * far * far)
    if mass < 1e-290:
        return 0.0, 0.0, 0.0
    slope = (outer - inner) / (math.sqrt(math.tau) * mass)
    concavity = slope * slope + (near * inner - far * outer) / (math.sqrt(math.tau) * mass)
    return mass, sign * slope / deviation, min(max(concavity, 0.0), 1.0) / variance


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
        for k in range(scores):
            varying = width
            while varying and covariance[k, varying - 1, varying - 1] <= 100 * INERT:
                varying -= 1
            for row in range(starts[task], starts[task + 1]):
                used = _last_term(features, row, k, 0, varying)
                centre[row, k], variance[row, k] = _project(
                    features, row, k, mean, covariance, reach, used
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
