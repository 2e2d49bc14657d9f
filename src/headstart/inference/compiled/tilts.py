"""The compiled part of each likelihood, for eight rows at once. The rest is in `likelihoods`."""

import math
from collections import namedtuple
from typing import Any

import numpy as np
from numba.extending import overload

from headstart.compute import INNER_OPTIONS, Array, inner_kernel
from headstart.inference.compiled import counts, lanes
from headstart.inference.compiled.lanes import Lanes, if_less, maximum, minimum

# The logistic function as a mixture of probits (Monahan and Stefanski), within 5e-5.
_SHARES = (0.25220157809828, 0.58522505923574, 0.16257336266598)
_SLOPES = (0.90793083744969, 0.57778727614014, 0.36403772947798)

# Gauss-Hermite points and their masses, over the log noise. A count's costs more, so it has fewer.
_FIVE, _THREE = (
    np.array(np.polynomial.hermite_e.hermegauss(n)) / [[1], [math.sqrt(math.tau)]] for n in (5, 3)
)

# The logarithm of an exponential variable as eight normals: their shares, means and variances.
# Its density is within 2% from -8 to 2.5.
GUMBEL = np.array(
    [
        [0.0001453, 0.0027594, 0.0226973, 0.0998502, 0.2546775, 0.3576674, 0.2244698, 0.0377331],
        [-5.7425003, -5.120153, -3.719384, -2.361668, -1.211299, -0.26638, 0.5194657, 1.1968652],
        [10.6396098, 4.6168601, 2.2461906, 1.159033, 0.6247499, 0.3510248, 0.205653, 0.1249554],
    ]
)

BERNOULLI, SOFTMAX, LOADED_SOFTMAX, NORMAL, POISSON, BINOMIAL, CHOICE = range(7)
_Logistic = namedtuple("_Logistic", "parameters")
_Softmax = namedtuple("_Softmax", "parameters")
_Loaded = namedtuple("_Loaded", "parameters")
_Normal = namedtuple("_Normal", "parameters")
_Poisson = namedtuple("_Poisson", "parameters")
_Binomial = namedtuple("_Binomial", "parameters")
_Choice = namedtuple("_Choice", "parameters")
BRANCHES = _Logistic, _Softmax, _Loaded, _Normal, _Poisson, _Binomial, _Choice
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


def _with_noise(cell: Any, nodes: Array, has_densities: bool) -> Any:
    """The tilt of a label whose first score has a mixture of noises: their variances, then shares.

    `cell` judges the label under one normal. A count's centre comes third.
    An exact label's density is in units of the first
    noise. The log noise gets its expected curvature, which unlike the observed is never negative.
    """

    def tilt_noisy(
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
        noises, m, v = (
            branch.parameters,
            lanes.gather(mean, rows, 0),
            lanes.gather(variance, rows, 0),
        )
        low, high = lanes.gather(targets, rows, 0), lanes.gather(targets, rows, 1)
        constant = lanes.gather(targets, rows, targets.shape[1] - 1)
        if not has_densities:
            m += noises[2, 0]
        log_noise, score_variance = lanes.gather(mean, rows, 1), lanes.gather(variance, rows, 1)
        total = first = squared = second = by_noise = information = lanes.filled(0.0)
        for point in range(nodes.shape[1]):
            at = log_noise + lanes.sqrt(score_variance) * nodes[0, point]
            scale = lanes.exp(2.0 * minimum(maximum(at, _LOWEST), _HIGHEST))
            free = if_less(_LOWEST, at, if_less(at, _HIGHEST, 1.0, 0.0), 0.0)
            for part in range(noises.shape[1]):
                noise = scale * noises[0, part]
                mass, slope, concavity = cell(low, high, constant, m, v + noise)
                mass *= nodes[1, point] * noises[1, part]
                total += mass
                first, squared = first + mass * slope, squared + mass * slope * slope
                second += mass * concavity
                by_noise += mass * noise * (slope * slope - concavity) * free
                information += mass * 2.0 * (concavity * noise) * (concavity * noise)
        total += _WILDEST * lanes.sqrt(v + noises[0, 0]) / (1.0 if has_densities else 1.0 + low)
        inverse = if_less(total, 1e-280, 0.0, 1.0 / total)
        first, second, information = first * inverse, second * inverse, information * inverse
        of_location = maximum(second - squared * inverse + first * first, _LEAST_CURVATURE * second)
        steepest = 3.0 / lanes.sqrt(score_variance + 1e-12)  # the points reach no further
        unit = math.sqrt(noises[0, 0]) if has_densities else 1.0
        found = lanes.log(if_less(low, high, total, total * unit))
        lanes.scatter(fit, rows, 0, if_less(total, 1e-280, -700.0, found))
        lanes.scatter(gradient, rows, 0, first)
        lanes.scatter(
            gradient, rows, 1, minimum(maximum(by_noise * inverse, -1.0 * steepest), steepest)
        )
        lanes.scatter(curvature, rows, 0, of_location)
        lanes.scatter(curvature, rows, 1, information / (1.0 + information * score_variance))

    return tilt_noisy


@inner_kernel
def _measured(low: Lanes, high: Lanes, _: Lanes, mean: Lanes, variance: Lanes) -> Any:
    return _cell(low - mean, high - mean, variance)


@inner_kernel
def _poisson(count: Lanes, size: Lanes, constant: Lanes, mean: Lanes, variance: Lanes) -> Any:
    fit, slope, concavity = counts.averaged(count, size, mean, variance, False)
    return lanes.exp(minimum(fit + constant, 0.0)), slope, concavity


@inner_kernel
def _binomial(count: Lanes, size: Lanes, constant: Lanes, mean: Lanes, variance: Lanes) -> Any:
    fit, slope, concavity = counts.averaged(count, size, mean, variance, True)
    return lanes.exp(minimum(fit + constant, 0.0)), slope, concavity


def _tilt_choice(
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
        found = row_choice(branch.parameters, targets[row, 0] > 0, mean[row, 0], variance[row, 0])
        fit[row, 0], gradient[row, 0], curvature[row, 0] = found


@inner_kernel
def row_choice(
    gumbel: Array, chosen: bool, mean: float, variance: float
) -> tuple[float, float, float]:
    """A score `z` that includes its set's intercept gives `exp(chosen * z - exp(z))`."""
    shares, centres = lanes.load(gumbel, 0), lanes.load(gumbel, lanes.LANES)
    scale = 1.0 / lanes.sqrt(lanes.load(gumbel, 2 * lanes.LANES) + variance)
    z = minimum(maximum((centres - mean) * scale, -30.0), 30.0)
    below, height = lanes.normal(z)
    density = shares * _PEAK * scale * height
    if chosen:
        total, first = lanes.total(density), lanes.total(density * z * scale)
        second = lanes.total(density * (z * z - 1.0) * scale * scale)
    else:
        total, first = lanes.total(shares * below), -lanes.total(density)
        second = -lanes.total(density * z * scale)
    first /= total
    return math.log(total), first, max(first * first - second / total, 0.0)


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


_TILTS = {
    _Logistic: _tilt_logistic,
    _Softmax: _tilt_softmax,
    _Loaded: _tilt_loaded,
    _Normal: _with_noise(_measured, _FIVE, True),
    _Poisson: _with_noise(_poisson, _THREE, False),
    _Binomial: _with_noise(_binomial, _THREE, False),
    _Choice: _tilt_choice,
}
