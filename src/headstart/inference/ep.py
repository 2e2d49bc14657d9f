"""Expectation propagation for many small regressions with Gaussian priors.

`features` is shaped (rows, scores, terms). Each score has weights of its own, and the posterior is
Gaussian and independent between scores. Each row's likelihood is replaced by a Gaussian *site* on
each of its scores. Only rank-one updates are used, so a prior covariance may be singular.
Eight tasks advance in step, so that one pass through the likelihood serves a row of each.
"""

from typing import Any, NamedTuple

import numpy as np

from headstart.compute import Array, inner_kernel, kernel_calling
from headstart.data.batch import grouped_order
from headstart.inference.compiled import choices, counts, gaussians, lanes, tilts
from headstart.inference.compiled.lanes import LANES, Lanes, if_less, maximum

_CALM_SWEEPS = 5  # after these, outliers' sites may be cycling, and take half steps

_LONGEST_STEP = 1.0  # in a score, for a site that stands for many rows and could overshoot
_MANY_ROWS = 256  # with more, many small moves of single sites can add up to a large one
_CACHED = 1 << 15  # numbers in the covariances of the tasks that advance in step


class Observations(NamedTuple):
    """Tasks' labelled rows, and the branch of `tilts` that judges them, with its parameters."""

    features: Array
    targets: Array
    weights: Array
    starts: Array
    branch: int
    parameters: Array

    def taken(self, rows: Array, starts: Array) -> "Observations":
        features, targets, weights = (part.take(rows, axis=0) for part in self[:3])
        return Observations(features, targets, weights, starts, self.branch, self.parameters)

    def repeated(self, times: int) -> "Observations":
        """A lone task as that many equal tasks."""
        first, stop = self.starts.tolist()
        features, targets, weights = [np.concatenate([x[first:stop]] * times) for x in self[:3]]
        starts = np.arange(times + 1) * (stop - first)
        return Observations(features, targets, weights, starts, self.branch, self.parameters)

    def in_sets(self) -> tuple[Array, Array, Array]:
        """For choices: the rows in order of their sets, each set's place there, and each task's."""
        owners = np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        keys = (2 * self.targets[:, 1] + self.targets[:, 0]).astype(np.uint64)
        order = grouped_order(owners, self.starts, keys)
        return order, *set_starts(self.targets[order, 1], self.starts)

    def centred(self, columns: Array, weights: Array) -> Array:
        """Less what a set's own intercept takes up, which is their weighted mean in the set."""
        if self.branch != tilts.CHOICE:
            return columns
        order, sets, _ = self.in_sets()
        weights, centred = weights[order, None] + 1e-300, np.empty(columns.shape)
        sums, totals = (np.add.reduceat(x, sets[:-1]) for x in (columns[order] * weights, weights))
        centred[order] = columns[order] - (sums / totals).repeat(np.diff(sets), axis=0)
        return centred


def set_starts(codes: Array, starts: Array) -> tuple[Array, Array]:
    """Where each run of equal codes begins within the tasks, and each task's place among those."""
    begins = np.r_[True, codes[1:] != codes[:-1], True][: len(codes) + 1]
    begins[starts] = True
    return (sets := np.flatnonzero(begins)), np.searchsorted(sets, starts)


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
    """Refine `sites` in place, until no score moves by `tolerance` standard deviations.

    The tasks share the prior, unless `mean` and `covariance` have a first axis for the tasks.
    """
    features, targets, weights, starts, branch, parameters = observed
    if branch == tilts.CHOICE:
        return _propagate_sets(observed, mean, covariance, sites, sweeps, tolerance)
    tasks, (count, scores, width) = len(starts) - 1, features.shape
    mean_after, covariance_after = (
        np.empty((tasks, scores, width)),
        np.empty((tasks, scores, width, width)),
    )
    cavities, evidence, fit = np.empty((2, count, scores)), np.zeros(tasks), np.zeros((count, 1))
    rows = _plain(features), _plain(targets), _plain(weights[:, None]), _plain(starts)
    prior = _plain(mean).reshape(-1, width), _plain(covariance).reshape(-1, width, width)
    before = *prior, sites.reshape(count, 2 * scores)
    least_kept, calm_sweeps = (1e-10, _CALM_SWEEPS) if branch >= tilts.NORMAL else (1e-3, sweeps)
    limits = int(sweeps), float(tolerance), least_kept, calm_sweeps
    found = mean_after, covariance_after, evidence, cavities[0], cavities[1]
    arguments: tuple[Any, ...] = *rows, *before, *limits, *found, fit
    _propagate(tilts.BRANCHES[branch](_plain(parameters)), *arguments)
    return Propagated(*found, fit[:, 0])


def _propagate_sets(
    observed: Observations,
    mean: Array,
    covariance: Array,
    sites: Array,
    sweeps: int,
    tolerance: float,
) -> Propagated:
    """The cavities and the sites are of each row's score plus its set's intercept."""
    features, targets, weights, starts, _, gumbel = observed
    tasks, (count, _, width) = len(starts) - 1, features.shape
    means, covariances = np.empty((tasks, 1, width + 1)), np.empty((tasks, 1, width + 1, width + 1))
    found = means, covariances, np.empty((count, 1)), np.empty((count, 1)), np.zeros(count)
    prior = (
        np.pad(mean.reshape(-1, width), ((0, 0), (0, 1))),
        np.pad(covariance.reshape(-1, width, width), ((0, 0), (0, 1), (0, 1))),
    )
    rows = _plain(features), targets[:, 0] > 0, _plain(weights), *observed.in_sets()
    arguments: tuple[Any, ...] = (
        *rows,
        *prior,
        sites.reshape(count, 2),
        int(sweeps),
        float(tolerance),
    )
    choices.propagate(gumbel, *arguments, found)  # type: ignore[call-arg]
    evidence = np.bincount(np.arange(tasks).repeat(np.diff(starts)), found[-1], tasks)
    return Propagated(means, covariances, evidence, *found[2:]).first(width)


def score_moments(
    features: Array, starts: Array, means: Array, covariances: Array
) -> tuple[Array, Array]:
    """The mean and variance of each row's scores, under its own task's weights."""
    moments = np.empty(features.shape[:2]), np.empty(features.shape[:2])
    _score_moments(_plain(features), _plain(starts), _plain(means), _plain(covariances), *moments)
    return moments


def tilted(
    branch: int, parameters: Array, targets: Array, mean: Array, variance: Array
) -> tuple[Array, Array, Array]:
    """`tilts.tilt` for each row. The derivatives are in the means of its scores."""
    fit, gradient, curvature = np.empty((len(mean), 1)), np.empty(mean.shape), np.empty(mean.shape)
    inputs, rows = (_plain(targets), _plain(mean), _plain(variance)), np.empty(LANES, np.int64)
    _tilted(tilts.BRANCHES[branch](_plain(parameters)), rows, *inputs, fit, gradient, curvature)
    return fit[:, 0], gradient, curvature


def _plain(array: Array) -> Array:
    """Lanes need contiguous arrays, and a read-only one would be compiled for afresh."""
    return array if array.flags.carray else array.copy()


@kernel_calling(counts, gaussians, lanes, tilts)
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
    size = gaussians.size(width)
    prior_stride = scores if len(prior_mean) > scores else 0
    together = max(min(min(_CACHED // (scores * size) + 1, LANES), tasks), 1)
    work, before = (
        np.empty((together * scores * size + LANES, 1)),
        np.empty((LANES * scores, width)),
    )
    origin = gaussians.aligned(work)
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
            coupled = varying = 0
            for member in range(present):
                prior = (first + member) * prior_stride + k
                if prior_stride or not member:
                    coupled, varying = gaussians.extents(prior_covariance, prior)
                at, terms = origin + (member * scores + k) * size, coupled
                gaussians.unpack(prior_mean, prior_covariance, prior, width, work, at)
                for row in range(starts[first + member], starts[first + member + 1]):
                    terms = gaussians.last_term(features, row, k, terms, varying)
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
                        gaussians.advance(
                            features, row, k, work, at, used[member, k], steps, member
                        )
                    if rank == own > _MANY_ROWS:
                        prior = (first + member) * prior_stride  # a slice here slows every sweep
                        drift = gaussians.drift(
                            work, origin, member, prior_mean, prior, before, sweep > -int(resumed)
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
                    tilts.tilt(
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
                        slope, narrowing = higher - narrower * m, narrower * v
                        move = maximum(slope * slope * v, narrowing * narrowing)
                        lanes.scatter(
                            moved, members, 0, maximum(lanes.gather(moved, members, 0), move)
                        )
                        room = maximum(lanes.magnitude(slope) * v / _LONGEST_STEP - narrowing, 1.0)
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
            gaussians.pack(
                work, origin + slot * size, means, covariances, first * scores + slot, width
            )
    for first in range(starts[0], starts[tasks], LANES):
        _consecutive(rows, first, starts[tasks])
        weight = lanes.gather(weights, rows, 0)
        found = weight * lanes.gather(fit, rows, 0)
        for k in range(scores):
            widening = lanes.gather(masses, rows, 2 * k + 1)
            found += 0.5 * (lanes.gather(masses, rows, 2 * k) - lanes.log(widening))
            if sweeps:
                # The sites as they stand, or a damped step would count at the score's full size.
                m, v = lanes.gather(cavity_mean, rows, k), lanes.gather(cavity_variance, rows, k)
                tau, nu = lanes.gather(sites, rows, 2 * k), lanes.gather(sites, rows, 2 * k + 1)
                each = 1.0 / maximum(weight, 1e-300)
                exponent, widening = _mass(m, v, tau * each, nu * each)
                found -= 0.5 * weight * (exponent - lanes.log(widening))
        lanes.scatter(fit, rows, 0, found)
    for task in range(tasks):
        for row in range(starts[task], starts[task + 1]):
            evidence[task] += fit[row, 0]


@kernel_calling(counts, gaussians, lanes, tilts)
def _score_moments(
    features: Array, starts: Array, means: Array, covariances: Array, centre: Array, variance: Array
) -> None:
    _, scores, width = features.shape
    work = np.empty((gaussians.size(width) + LANES, 1))
    at = gaussians.aligned(work)
    for task in range(len(starts) - 1):
        for k in range(scores if starts[task] < starts[task + 1] else 0):
            varying = width
            while (
                varying and covariances[task, k, varying - 1, varying - 1] <= 100 * gaussians.INERT
            ):
                varying -= 1
            gaussians.unpack(means[task], covariances[task], k, width, work, at)
            for row in range(starts[task], starts[task + 1]):
                used = gaussians.last_term(features, row, k, 0, varying)
                centre[row, k], variance[row, k] = gaussians.project(
                    features, row, k, work, at, used
                )


@kernel_calling(counts, gaussians, lanes, tilts)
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
        tilts.tilt(branch, rows, count, targets, mean, variance, fit, gradient, curvature)


@inner_kernel
def _consecutive(rows: Array, first: int, stop: int) -> int:
    for lane in range(LANES):
        rows[lane] = first + lane if first + lane < stop else first
    return min(stop - first, LANES)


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
    curved = lanes.gather(curvature, rows, k)
    widened = 1.0 / maximum(1.0 - curved * v, least_kept)
    return m, v, curved * widened, (lanes.gather(gradient, rows, k) + m * curved) * widened


@inner_kernel
def _mass(m: Lanes, v: Lanes, tau: Lanes, nu: Lanes) -> tuple[Lanes, Lanes]:
    """A site's mean over a Gaussian score is the root of `exp(exponent) / widening`."""
    widening = 1.0 + tau * v
    return (nu * nu * v + 2.0 * nu * m - tau * m * m) * (1.0 / widening), widening
