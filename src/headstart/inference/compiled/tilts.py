"""The compiled part of each likelihood, for eight rows at once. The rest is in `likelihoods`."""

import math
from collections import namedtuple
from typing import Any

from numba.extending import overload

from headstart.compute import INNER_OPTIONS, Array, inner_kernel
from headstart.inference.compiled import lanes
from headstart.inference.compiled.lanes import Lanes, if_less, maximum, minimum

# The logistic function as a mixture of probits (Monahan and Stefanski), within 5e-5.
_SHARES = (0.25220157809828, 0.58522505923574, 0.16257336266598)
_SLOPES = (0.90793083744969, 0.57778727614014, 0.36403772947798)

# Five Gauss-Hermite points, over the log noise.
_POINTS = (-2.85697001387281, -1.35562617997427, 0.0, 1.35562617997427, 2.85697001387281)
_MASSES = (0.01125741132772, 0.22207592200561, 0.53333333333333, 0.22207592200561, 0.01125741132772)

BERNOULLI, SOFTMAX, LOADED_SOFTMAX, NORMAL = range(4)
_Logistic = namedtuple("_Logistic", "parameters")
_Softmax = namedtuple("_Softmax", "parameters")
_Loaded = namedtuple("_Loaded", "parameters")
_Normal = namedtuple("_Normal", "parameters")
BRANCHES = _Logistic, _Softmax, _Loaded, _Normal
_PEAK = 1 / math.sqrt(math.tau)  # of a standard normal's density

LOG_NOISE_BOUNDS = -6.0, 30.0
"""Equal labels would drive a log noise score down for ever."""
_LOWEST, _HIGHEST = LOG_NOISE_BOUNDS

_LEAST_CURVATURE = 0.3  # of what an outlier's site would have if its widening were known
# A floor on a label's probability, so that one wild slip cannot decide between priors. It grows
# with the spread, as a Cauchy's tail does, so a task whose labels are all wild is still novel.
_WILDEST = 1e-11


def tilt(*arguments: Any) -> None:
    """Write labels' log probabilities under Gaussian scores, with gradients and minus curvatures.

    Of the eight `rows`, any after the first `count` are repeats.
    """
    raise NotImplementedError  # only kernels call this, and numba gives them the overload below


@overload(tilt, strict=False, jit_options=INNER_OPTIONS)
def _only_the_branch_in_use(
    branch: Any,
    rows: Any,
    count: Any,
    targets: Any,
    mean: Any,
    variance: Any,
    fit: Any,
    gradient: Any,
    curvature: Any,
) -> Any:
    """A branch is chosen by its type, so the others are never compiled."""
    return _TILTS[branch.instance_class]


def _tilt_logistic(
    branch: Any,
    rows: Array,
    count: int,
    targets: Array,
    mean: Array,
    variance: Array,
    fit: Array,
    gradient: Array,
    curvature: Array,
) -> None:
    sign, v = 2.0 * lanes.gather(targets, rows, 0) - 1.0, lanes.gather(variance, rows, 0)
    m = sign * lanes.gather(mean, rows, 0)
    # Probit tails are too thin, so reflect unlikely labels: sigmoid(f) = exp(f) sigmoid(-f).
    lead = m + 0.5 * v
    at = if_less(lead, 0.0, -1.0 * m - v, m)
    probability = first = second = lanes.filled(0.0)
    for part in range(3):
        scale = _SLOPES[part] / lanes.sqrt(1.0 + _SLOPES[part] * _SLOPES[part] * v)
        z = maximum(scale * at, -30.0)
        below, height = lanes.normal(z)
        density = _SHARES[part] * _PEAK * scale * height
        probability += _SHARES[part] * below
        first += density
        second += density * z * scale
    inverse = 1.0 / probability
    first *= inverse
    lanes.scatter(fit, rows, 0, lanes.log(probability) + minimum(lead, 0.0))
    lanes.scatter(gradient, rows, 0, sign * if_less(lead, 0.0, 1.0 - first, first))
    lanes.scatter(curvature, rows, 0, maximum(second * inverse + first * first, 0.0))


def _tilt_softmax(
    branch: Any,
    rows: Array,
    count: int,
    targets: Array,
    mean: Array,
    variance: Array,
    fit: Array,
    gradient: Array,
    curvature: Array,
) -> None:
    for row in rows[:count]:
        label = int(targets[row, 0])
        fit[row, 0] = _row_softmax(mean[row], variance[row], label, gradient[row], curvature[row])


def _tilt_loaded(
    branch: Any,
    rows: Array,
    count: int,
    targets: Array,
    mean: Array,
    variance: Array,
    fit: Array,
    gradient: Array,
    curvature: Array,
) -> None:
    for row in rows[:count]:
        label, derivatives = int(targets[row, 0]), (gradient[row], curvature[row])
        fit[row, 0] = _row_loaded(mean, variance, row, label, *derivatives, branch.parameters)


@inner_kernel
def _row_softmax(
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


@inner_kernel
def _row_loaded(
    mean: Array,
    variance: Array,
    row: int,
    label: int,
    gradient: Array,
    curvature: Array,
    loadings: Array,
) -> float:
    """`_row_softmax` for logits that are combinations of the scores."""
    total = 0.0
    for k in range(len(gradient)):
        gradient[k] = curvature[k] = 0.0
    for rival in range(len(loadings)):
        lead = score_variance = 0.0
        for k in range(len(gradient)):
            contrast = loadings[rival, k] - loadings[label, k]
            lead += contrast * mean[row, k]
            score_variance += contrast * contrast * variance[row, k]
        shrink = 1.0 / math.sqrt(1.0 + math.pi / 8.0 * score_variance)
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


def _tilt_normal(
    branch: Any,
    rows: Array,
    count: int,
    targets: Array,
    mean: Array,
    variance: Array,
    fit: Array,
    gradient: Array,
    curvature: Array,
) -> None:
    """A label between two ends, under a mixture of noises: their variances, then their shares.

    An exact label's density is in units of the first noise. The log noise gets its expected
    curvature, which unlike the observed one is never negative.
    """
    noises, m, v = branch.parameters, lanes.gather(mean, rows, 0), lanes.gather(variance, rows, 0)
    low, high = lanes.gather(targets, rows, 0), lanes.gather(targets, rows, 1)
    log_noise, score_variance = lanes.gather(mean, rows, 1), lanes.gather(variance, rows, 1)
    total = first = squared = second = by_noise = information = lanes.filled(0.0)
    for point in range(len(_POINTS)):
        at = log_noise + lanes.sqrt(score_variance) * _POINTS[point]
        scale = lanes.exp(2.0 * minimum(maximum(at, _LOWEST), _HIGHEST))
        free = if_less(_LOWEST, at, if_less(at, _HIGHEST, 1.0, 0.0), 0.0)
        for part in range(noises.shape[1]):
            noise = scale * noises[0, part]
            mass, slope, concavity = _cell(low - m, high - m, v + noise)
            mass *= _MASSES[point] * noises[1, part]
            total += mass
            first, squared = first + mass * slope, squared + mass * slope * slope
            second += mass * concavity
            by_noise += mass * noise * (slope * slope - concavity) * free
            information += mass * 2.0 * (concavity * noise) * (concavity * noise)
    total += _WILDEST * lanes.sqrt(v + noises[0, 0])
    inverse = if_less(total, 1e-280, 0.0, 1.0 / total)
    first, second, information = first * inverse, second * inverse, information * inverse
    of_location = maximum(second - squared * inverse + first * first, _LEAST_CURVATURE * second)
    steepest = 3.0 / lanes.sqrt(score_variance + 1e-12)  # the points reach no further
    found = lanes.log(if_less(low, high, total, total * math.sqrt(noises[0, 0])))
    lanes.scatter(fit, rows, 0, if_less(total, 1e-280, -700.0, found))
    lanes.scatter(gradient, rows, 0, first)
    lanes.scatter(
        gradient, rows, 1, minimum(maximum(by_noise * inverse, -1.0 * steepest), steepest)
    )
    lanes.scatter(curvature, rows, 0, of_location)
    lanes.scatter(curvature, rows, 1, information / (1.0 + information * score_variance))


@inner_kernel
def _cell(low: Lanes, high: Lanes, variance: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """A centred normal's mass in a cell, or density at a point, and its log's derivatives."""
    width, middle = high - low, 0.5 * (low + high)
    excess = width * width - 0.25 * variance
    mass = slope = concavity = lanes.filled(0.0)
    if lanes.smallest(excess) < 0.0:  # a narrow cell is a point with a little more noise
        concavity = 1.0 / (variance + width * width * (1 / 12))
        slope = middle * concavity
        mass = lanes.exp(-0.5 * middle * slope) * lanes.sqrt(concavity) * _PEAK
        mass *= if_less(0.0, width, width, 1.0)
    if lanes.largest(excess) < 0.0:
        return mass, slope, concavity
    scale = if_less(middle, 0.0, 1.0, -1.0) / lanes.sqrt(variance)
    far, near = minimum(scale * low, scale * high), maximum(scale * low, scale * high)
    (upper, inner), (lower, outer) = lanes.normal(near), lanes.normal(far)
    between = if_less(upper - lower, 1e-290, 0.0, upper - lower)
    inverse = if_less(0.0, between, _PEAK / between, 0.0)
    rise = (outer - inner) * inverse
    standardised = minimum(maximum(rise * rise + (near * inner - far * outer) * inverse, 0.0), 1.0)
    return (
        if_less(excess, 0.0, mass, between),
        if_less(excess, 0.0, slope, rise * scale),
        if_less(excess, 0.0, concavity, standardised * scale * scale),
    )


_TILTS = dict(
    zip(BRANCHES, (_tilt_logistic, _tilt_softmax, _tilt_loaded, _tilt_normal), strict=True)
)
