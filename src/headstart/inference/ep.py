"""Expectation propagation for many small regressions with Gaussian priors.

`features` is shaped (rows, scores, terms). Each score has weights of its own, and the posterior is
Gaussian and independent between scores. Each row's likelihood is replaced by a Gaussian *site* on
each of its scores. Only rank-one updates are used, so a prior covariance may be singular.
Eight tasks advance in step, so that one pass through the likelihood serves a row of each.

Numba's cache misses edits to a callee in another file, so each likelihood's compiled part is here,
as a branch of `_tilt`. The rest of it is in `likelihoods`.
"""

import math
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from headstart.compute import INNER_OPTIONS, Array, inner_kernel
from headstart.inference import lanes
from headstart.inference.lanes import LANES, Lanes, if_less, lanes_kernel, maximum, minimum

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
_BRANCHES = _Logistic, _Softmax, _Loaded, _Normal
_PEAK = 1 / math.sqrt(math.tau)  # of a standard normal's density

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
_CACHED = 1 << 15  # numbers in the covariances of the tasks that advance in step
# A score's Gaussian stands in `work` as rows padded to whole lanes: the mean, the weights'
# covariances with the score last projected, a copy of those, and then the covariance matrix.
_HEADER = 3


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
    features, targets, weights, starts, branch, parameters = observed
    tasks, (count, scores, width) = len(starts) - 1, features.shape
    posteriors = np.empty((tasks, scores, width)), np.empty((tasks, scores, width, width))
    cavities, evidence, fit = np.empty((2, count, scores)), np.zeros(tasks), np.zeros((count, 1))
    found = *posteriors, evidence, cavities[0], cavities[1], fit
    inputs = map(_plain, (features, targets, weights.reshape(-1, 1), starts, mean, covariance))
    pairs = sites.reshape(count, 2 * scores)
    limits = sweeps, tolerance, *((1e-10, _CALM_SWEEPS) if branch == NORMAL else (1e-3, sweeps))
    _propagate(_BRANCHES[branch](_plain(parameters)), *inputs, pairs, *limits, *found)
    return Propagated(*found[:-1], fit[:, 0])


def score_moments(
    features: Array, starts: Array, means: Array, covariances: Array
) -> tuple[Array, Array]:
    """The mean and variance of each row's scores, under its own task's weights."""
    moments = np.empty(features.shape[:2]), np.empty(features.shape[:2])
    _score_moments(*map(_plain, (features, starts, means, covariances)), *moments)
    return moments


def tilted(
    branch: int, parameters: Array, targets: Array, mean: Array, variance: Array
) -> tuple[Array, Array, Array]:
    """`_tilt` for each row. The derivatives are in the means of its scores."""
    fit, gradient, curvature = np.empty((len(mean), 1)), np.empty(mean.shape), np.empty(mean.shape)
    inputs, rows = map(_plain, (targets, mean, variance)), np.empty(LANES, np.int64)
    _tilted(_BRANCHES[branch](_plain(parameters)), rows, *inputs, fit, gradient, curvature)
    return fit[:, 0], gradient, curvature


def _plain(array: Array) -> Array:
    """Lanes need contiguous arrays, and a read-only one would be compiled for afresh."""
    return array if array.flags.carray else array.copy()


@lanes_kernel
def _propagate(
    branch: Any,
    features: Array,
    targets: Array,
    weights: Array,
    starts: Array,
    prior_mean: Array,
    prior_covariance: Array,
    sites: Array,
    sweeps: int,
    tolerance: float,
    least_kept: float,
    calm_sweeps: int,
    means: Array,
    covariances: Array,
    evidence: Array,
    cavity_mean: Array,
    cavity_variance: Array,
    fit: Array,
) -> None:
    tasks, (count, scores, width) = len(starts) - 1, features.shape
    size = (width + _HEADER) * _padded(width)
    together = max(min(min(_CACHED // (scores * size) + 1, LANES), tasks), 1)
    work, before = (
        np.empty((together * scores * size + LANES, 1)),
        np.empty((LANES * scores, width)),
    )
    origin = _aligned(work)
    gradient, curvature = np.empty((count, scores)), np.empty((count, scores))
    # Each row's sums of `_mass`'s exponents and products of its widenings, which saves logarithms.
    masses = np.empty((count, 2 * scores))
    # By task and score: the last projection's mean and variance, and the step that waits.
    steps, moved = np.empty((LANES, 4 * scores)), np.empty((LANES, 1))
    whole = np.empty((LANES + 3, max(scores, LANES)), np.int64)
    used, rows, members, sizes = whole[:LANES], whole[LANES], whole[LANES + 1], whole[LANES + 2]
    for first in range(0, tasks, together):
        present, resumed = min(together, tasks - first), False
        for k in range(scores):
            coupled, varying = _extents(prior_covariance, k)
            for member in range(present):
                at, terms = origin + (member * scores + k) * size, coupled
                _unpack(prior_mean, prior_covariance, k, width, work, at)
                for row in range(starts[first + member], starts[first + member + 1]):
                    terms = _last_term(features, row, k, terms, varying)
                    masses[row, 2 * k], masses[row, 2 * k + 1] = 0.0, 1.0
                    resumed |= (sites[row, 2 * k] != 0.0) | (sites[row, 2 * k + 1] != 0.0)
                used[member, k], steps[member, 4 * k + 2], steps[member, 4 * k + 3] = terms, 0, 0
                sizes[member] = starts[first + member + 1] - starts[first + member]
        for sweep in range(-1 if resumed else 0, sweeps):  # sweep -1 takes in the sites as they are
            longest = 0
            for member in range(present):
                moved[member, 0], longest = 0.0, max(longest, sizes[member])
            if not longest:
                break
            for rank in range(longest + 1):
                active = 0
                for member in range(present):
                    row, own = starts[first + member] + rank, sizes[member]
                    if rank < own:
                        rows[active], members[active], active = row, member, active + 1
                    elif rank > own or not own:
                        continue
                    else:
                        exact = own == 1 and weights[row - 1, 0] <= 1.0
                        settled = sweep >= 0 and (exact or moved[member, 0] < tolerance * tolerance)
                        if not (settled or sweep == sweeps - 1 or own > _MANY_ROWS):
                            continue
                        row -= 1  # any row will do, to make the last step
                        sizes[member] = 0 if settled else own
                    for k in range(scores):
                        at = origin + (member * scores + k) * size
                        _advance(features, row, k, work, at, used[member, k], steps, member)
                    if rank == own > _MANY_ROWS:
                        drift = _drift(
                            work, origin, member, prior_mean, before, sweep > -int(resumed)
                        )
                        if drift >= tolerance * tolerance:
                            sizes[member] = own
                if not active:
                    break
                for spare in range(active, LANES):
                    rows[spare], members[spare] = rows[0], members[0]
                weight = lanes.gather(weights, rows, 0)
                if sweep >= 0:
                    _find_cavities(
                        rows, members, weight, steps, sites, cavity_mean, cavity_variance
                    )
                    _tilt(
                        branch,
                        rows,
                        active,
                        targets,
                        cavity_mean,
                        cavity_variance,
                        fit,
                        gradient,
                        curvature,
                    )
                for k in range(scores):
                    m, v = (
                        lanes.gather(steps, members, 4 * k),
                        lanes.gather(steps, members, 4 * k + 1),
                    )
                    tau, nu = lanes.gather(sites, rows, 2 * k), lanes.gather(sites, rows, 2 * k + 1)
                    if sweep >= 0:
                        new = _site(
                            rows, k, cavity_mean, cavity_variance, gradient, curvature, least_kept
                        )
                        narrower, higher = weight * new[2] - tau, weight * new[3] - nu
                        pull, narrowing = higher - narrower * m, narrower * v
                        move = maximum(pull * pull * v, narrowing * narrowing)
                        lanes.scatter(
                            moved, members, 0, maximum(lanes.gather(moved, members, 0), move)
                        )
                        room = maximum(lanes.magnitude(pull) * v / _LONGEST_STEP - narrowing, 1.0)
                        share = (1.0 if sweep < calm_sweeps else 0.5) / if_less(
                            1.0, weight, room, 1.0
                        )
                        lanes.scatter(sites, rows, 2 * k, tau + share * narrower)
                        lanes.scatter(sites, rows, 2 * k + 1, nu + share * higher)
                        tau, nu = share * narrower, share * higher
                    exponent, widening = _mass(m, v, tau, nu)
                    lanes.scatter(steps, members, 4 * k + 2, (nu - tau * m) * (1.0 / widening))
                    lanes.scatter(steps, members, 4 * k + 3, tau * (1.0 / widening))
                    lanes.scatter(masses, rows, 2 * k, lanes.gather(masses, rows, 2 * k) + exponent)
                    widening *= lanes.gather(masses, rows, 2 * k + 1)
                    lanes.scatter(masses, rows, 2 * k + 1, widening)
        for slot in range(present * scores):
            _pack(work, origin + slot * size, means, covariances, first * scores + slot, width)
    for first in range(starts[0], starts[tasks], LANES):
        _consecutive(rows, first, starts[tasks])
        weight = lanes.gather(weights, rows, 0)
        found = weight * lanes.gather(fit, rows, 0)
        for k in range(scores):
            widening = lanes.gather(masses, rows, 2 * k + 1)
            found += 0.5 * (lanes.gather(masses, rows, 2 * k) - lanes.log(widening))
            if sweeps:
                new = _site(rows, k, cavity_mean, cavity_variance, gradient, curvature, least_kept)
                exponent, widening = _mass(*new)
                found -= 0.5 * weight * (exponent - lanes.log(widening))
        lanes.scatter(fit, rows, 0, found)
    for task in range(tasks):
        for row in range(starts[task], starts[task + 1]):
            evidence[task] += fit[row, 0]


@lanes_kernel
def _score_moments(
    features: Array, starts: Array, means: Array, covariances: Array, centre: Array, variance: Array
) -> None:
    _, scores, width = features.shape
    work = np.empty(((width + _HEADER) * _padded(width) + LANES, 1))
    at = _aligned(work)
    for task in range(len(starts) - 1):
        for k in range(scores if starts[task] < starts[task + 1] else 0):
            varying = width
            while varying and covariances[task, k, varying - 1, varying - 1] <= 100 * INERT:
                varying -= 1
            _unpack(means[task], covariances[task], k, width, work, at)
            for row in range(starts[task], starts[task + 1]):
                used = _last_term(features, row, k, 0, varying)
                centre[row, k], variance[row, k] = _project(features, row, k, work, at, used)


@lanes_kernel
def _tilted(
    branch: Any,
    rows: Array,
    targets: Array,
    mean: Array,
    variance: Array,
    fit: Array,
    gradient: Array,
    curvature: Array,
) -> None:
    for first in range(0, len(mean), LANES):
        count = _consecutive(rows, first, len(mean))
        _tilt(branch, rows, count, targets, mean, variance, fit, gradient, curvature)


@inner_kernel
def _consecutive(rows: Array, first: int, stop: int) -> int:
    for lane in range(LANES):
        rows[lane] = first + lane if first + lane < stop else first
    return min(stop - first, LANES)


@inner_kernel
def _padded(width: int) -> int:
    return (width + LANES - 1) & -LANES


@inner_kernel
def _aligned(work: Array) -> int:
    """The first place at which lanes do not straddle two lines of the processor's cache."""
    return -np.int64(work.ctypes.data >> 3) & (LANES - 1)  # type: ignore[return-value]


@inner_kernel
def _unpack(mean: Array, covariance: Array, k: int, width: int, work: Array, at: int) -> None:
    stride = _padded(width)
    for i in range(0, width, LANES):
        lanes.store(work, at + i, lanes.load_head(mean, k * width + i, width - i))
        lanes.store(work, at + stride + i, lanes.filled(0.0))
        for j in range(width):
            part = lanes.load_head(covariance, (k * width + j) * width + i, width - i)
            lanes.store(work, at + (j + _HEADER) * stride + i, part)


@inner_kernel
def _pack(work: Array, at: int, means: Array, covariances: Array, slot: int, width: int) -> None:
    stride = _padded(width)
    for i in range(0, width, LANES):
        lanes.store_head(means, slot * width + i, lanes.load(work, at + i), width - i)
        for j in range(width):
            part = lanes.load(work, at + (j + _HEADER) * stride + i)
            lanes.store_head(covariances, (slot * width + j) * width + i, part, width - i)


@inner_kernel
def _extents(covariance: Array, k: int) -> tuple[int, int]:
    """How many of a score's weights come before the independent ones, and before the inert ones."""
    coupled = varying = 0
    for i in range(covariance.shape[1]):
        if covariance[k, i, i] > 100 * INERT:
            varying = i + 1
            for j in range(i):
                if covariance[k, i, j] != 0.0:
                    coupled = i + 1
                    break
    return coupled, varying


@inner_kernel
def _last_term(features: Array, row: int, k: int, least: int, most: int) -> int:
    """How many terms come before a row's trailing zeros, within these bounds."""
    count = most
    while count > least and features[row, k, count - 1] == 0.0:
        count -= 1
    return count


@inner_kernel
def _project(
    features: Array, row: int, k: int, work: Array, at: int, used: int
) -> tuple[float, float]:
    """A score's mean and variance."""
    _, scores, width = features.shape
    first, stride = (row * scores + k) * width, _padded(width)
    m = v = lanes.filled(0.0)
    for i in range(0, width, LANES):
        terms, matrix = lanes.load_head(features, first + i, width - i), at + _HEADER * stride + i
        m += terms * lanes.load(work, at + i)
        if i < used:
            reach = lanes.weighted_rows(work, matrix, stride, used, features, first, None)
            v += terms * lanes.head(reach, used - i)
    return lanes.total(m), max(lanes.total(v), 0.0)


@inner_kernel
def _advance(
    features: Array, row: int, k: int, work: Array, at: int, used: int, steps: Array, member: int
) -> None:
    """Make the step that waits and `_project` the next row, in one pass over the covariance."""
    _, scores, width = features.shape
    first, stride = (row * scores + k) * width, _padded(width)
    pull, shrink = steps[member, 4 * k + 2], -steps[member, 4 * k + 3]
    for i in range(0, width, LANES):
        lanes.store(work, at + 2 * stride + i, lanes.load(work, at + stride + i))
    m = v = lanes.filled(0.0)
    for i in range(0, width, LANES):
        terms, matrix = lanes.load_head(features, first + i, width - i), at + _HEADER * stride + i
        reach = lanes.load(work, at + stride + i)
        mean = lanes.load(work, at + i) + pull * reach
        lanes.store(work, at + i, mean)
        m += terms * mean
        if i < used:
            change = at + 2 * stride, shrink * reach
            reach = lanes.weighted_rows(work, matrix, stride, used, features, first, change)
            reach = lanes.head(reach, used - i)
            lanes.store(work, at + stride + i, reach)
            v += terms * reach
    steps[member, 4 * k], steps[member, 4 * k + 1] = lanes.total(m), max(lanes.total(v), 0.0)
    steps[member, 4 * k + 2] = steps[member, 4 * k + 3] = 0.0


@inner_kernel
def _drift(
    work: Array, origin: int, member: int, prior: Array, before: Array, again: bool
) -> float:
    """The furthest that a weight has moved since the last call, squared and over its variance."""
    (scores, width), furthest = prior.shape, 0.0
    stride = _padded(width)
    for k in range(scores):
        slot = member * scores + k
        for i in range(width):
            at = origin + slot * (width + _HEADER) * stride + i
            move = work[at, 0] - (before[slot, i] if again else prior[k, i])
            furthest = max(furthest, move * move / (work[at + (i + _HEADER) * stride, 0] + 1e-300))
            before[slot, i] = work[at, 0]
    return furthest


@inner_kernel
def _find_cavities(
    rows: Array,
    members: Array,
    weight: Lanes,
    steps: Array,
    sites: Array,
    mean: Array,
    variance: Array,
) -> None:
    """A heavy row's site is that of several equal rows, and the cavity lacks just one."""
    for k in range(mean.shape[1]):
        m, v = lanes.gather(steps, members, 4 * k), lanes.gather(steps, members, 4 * k + 1)
        own = v / maximum(weight, 1.0)
        widened = 1.0 / maximum(1.0 - own * lanes.gather(sites, rows, 2 * k), 1e-9)
        lanes.scatter(mean, rows, k, (m - own * lanes.gather(sites, rows, 2 * k + 1)) * widened)
        lanes.scatter(variance, rows, k, v * widened)


@inner_kernel
def _site(
    rows: Array,
    k: int,
    mean: Array,
    variance: Array,
    gradient: Array,
    curvature: Array,
    least_kept: float,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The cavity's mean and variance, and the site that gives it the tilted moments."""
    m, v = lanes.gather(mean, rows, k), lanes.gather(variance, rows, k)
    bend = lanes.gather(curvature, rows, k)
    widened = 1.0 / maximum(1.0 - bend * v, least_kept)
    return m, v, bend * widened, (lanes.gather(gradient, rows, k) + m * bend) * widened


@inner_kernel
def _mass(m: Lanes, v: Lanes, tau: Lanes, nu: Lanes) -> tuple[Lanes, Lanes]:
    """A site's mean over a Gaussian score is the root of `exp(exponent) / widening`."""
    widening = 1.0 + tau * v
    return (nu * nu * v + 2.0 * nu * m - tau * m * m) * (1.0 / widening), widening


def _tilt(*arguments: Any) -> None:
    """Write labels' log probabilities under Gaussian scores, with gradients and minus curvatures.

    Of the eight `rows`, any after the first `count` are repeats.
    """
    raise NotImplementedError


@overload(_tilt, strict=False, jit_options=INNER_OPTIONS)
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
    log_noise, doubt = lanes.gather(mean, rows, 1), lanes.gather(variance, rows, 1)
    total = first = squared = second = by_noise = information = lanes.filled(0.0)
    for point in range(len(_POINTS)):
        at = log_noise + lanes.sqrt(doubt) * _POINTS[point]
        scale = lanes.exp(2.0 * minimum(maximum(at, -NOISE_REACH), NOISE_REACH))
        free = if_less(lanes.magnitude(at), NOISE_REACH, 1.0, 0.0)
        for part in range(noises.shape[1]):
            noise = scale * noises[0, part]
            mass, slope, concavity = _cell(low - m, high - m, v + noise)
            mass *= _MASSES[point] * noises[1, part]
            total += mass
            first, squared = first + mass * slope, squared + mass * slope * slope
            second += mass * concavity
            by_noise += mass * noise * (slope * slope - concavity) * free
            information += mass * 2.0 * (concavity * noise) * (concavity * noise)
    if noises.shape[1] > 1:
        total += _WILDEST * lanes.sqrt(v + noises[0, 0])
    inverse = if_less(total, 1e-280, 0.0, 1.0 / total)
    first, second, information = first * inverse, second * inverse, information * inverse
    bend = maximum(second - squared * inverse + first * first, _LEAST_CURVATURE * second)
    steepest = 3.0 / lanes.sqrt(doubt + 1e-12)  # the points reach no further
    found = lanes.log(if_less(low, high, total, total * math.sqrt(noises[0, 0])))
    lanes.scatter(fit, rows, 0, if_less(total, 1e-280, -700.0, found))
    lanes.scatter(gradient, rows, 0, first)
    lanes.scatter(
        gradient, rows, 1, minimum(maximum(by_noise * inverse, -1.0 * steepest), steepest)
    )
    lanes.scatter(curvature, rows, 0, bend)
    lanes.scatter(curvature, rows, 1, information / (1.0 + information * doubt))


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
    bend = minimum(maximum(rise * rise + (near * inner - far * outer) * inverse, 0.0), 1.0)
    return (
        if_less(excess, 0.0, mass, between),
        if_less(excess, 0.0, slope, rise * scale),
        if_less(excess, 0.0, concavity, bend * scale * scale),
    )


_TILTS = dict(
    zip(_BRANCHES, (_tilt_logistic, _tilt_softmax, _tilt_loaded, _tilt_normal), strict=True)
)
