"""The state-space solver: a Kalman filter over one task's labels, in time order.

It carries the task's weights together with the state of its processes, for each component of the
prior. A label that is not normal gets one step of expectation propagation. Beside the `running`
filter, there is a `fresh` one. Each of its components starts from the prior again whenever it
falls behind, as in Page's test. If one gets clearly ahead, the task has changed, so it takes over.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from headstart.compute import Array, inner_kernel, kernel_calling
from headstart.inference import ep
from headstart.inference.compiled import counts, gaussians, lanes, tilts
from headstart.inference.compiled.lanes import LANES
from headstart.inference.processes.state_space import Steps

_CLEARLY = 5.0  # log odds of a change
_HOPELESS = 25.0  # a component that trails by this much in log probability is dropped
_LEAST_TIMES = 2  # one odd label is an outlier, so a change needs two
_LEAST_GAIN = 0.05  # in log probability at each time, or a lucky start would linger for ever
_NEVER = -1e300


class Belief(NamedTuple):
    """Gaussians by component and score, and the log probability of each component."""

    log_joint: Array
    means: Array
    covariances: Array


class Filters(NamedTuple):
    """The running filter's components, then the fresh one's, which have seen `ages` times."""

    belief: Belief
    ages: Array

    @classmethod
    def start(cls, prior: Belief) -> "Filters":
        both = Belief(*(np.concatenate([each, each]) for each in prior))
        both.log_joint[len(prior.log_joint) :] = _NEVER
        return cls(both, np.zeros(len(prior.log_joint), np.int64))

    def merged(self) -> Belief:
        """The two filters as one, by their moments."""
        joint, means, covariances = (x.reshape(2, -1, *x.shape[1:]) for x in self.belief)
        joint = np.array([joint[0], np.where(self.ages >= _LEAST_TIMES, joint[1], _NEVER)])
        shares = softmax(joint, axis=0)
        mean = np.einsum("fm,fmki->mki", shares, means)
        around = covariances + (means - mean)[..., None] * (means - mean)[..., None, :]
        return Belief(np.logaddexp(*joint), mean, np.einsum("fm,fmkij->mkij", shares, around))


class Dynamics(NamedTuple):
    """The state follows the weights. `scales` multiply its noise, by component, score and state."""

    prior: Belief
    partners: Array
    scales: Array
    hazard: float


def advance(
    filters: Filters, dynamics: Dynamics, observed: ep.Observations, steps: Steps, is_later: Array
) -> Filters:
    """After these rows. `steps` lead up to each, and `is_later` marks those at a new time."""
    belief, prior = Belief(*(each.copy() for each in filters.belief)), dynamics.prior
    free = np.einsum("mkii->mki", prior.covariances).max(axis=0) > 100 * gaussians.INERT
    free[:, free.shape[1] - len(dynamics.partners) :] |= (
        dynamics.scales.sum(axis=(0, 2))[:, None] > 0
    )
    widths = np.array([np.flatnonzero(each).max(initial=-1) + 1 for each in free])
    ages = filters.ages.copy()
    branch = tilts.BRANCHES[observed.branch](np.array(observed.parameters))
    rows = *map(np.array, observed[:3]), is_later, np.array(steps)
    fixed = *prior, dynamics.partners, dynamics.scales, widths, math.log(dynamics.hazard)
    arguments: tuple[Any, ...] = branch, *rows, *fixed, *belief, ages
    _advance(*arguments)
    return Filters(belief, ages)


@kernel_calling(counts, lanes, tilts)
def _advance(
    branch: Any,
    features: Array,
    targets: Array,
    weights: Array,
    is_later: Array,
    steps: Array,
    prior_joint: Array,
    prior_means: Array,
    prior_covariances: Array,
    partners: Array,
    scales: Array,
    widths: Array,
    log_hazard: float,
    joint: Array,
    means: Array,
    covariances: Array,
    ages: Array,
) -> None:
    count, (both, scores, width) = len(prior_joint), means.shape
    centre, variance = np.empty((both, scores)), np.empty((both, scores))
    gradient, curvature, fit = (
        np.empty((both, scores)),
        np.empty((both, scores)),
        np.empty((both, 1)),
    )
    target, gains = np.empty((both, targets.shape[1])), np.empty((both, scores, width))
    alive, group = np.empty(both, np.int64), np.empty(LANES, np.int64)
    for row in range(len(features)):
        if is_later[row]:
            running, fresh = _log_sum(joint, 0, count), _NEVER
            for m in range(count):
                fresh = max(fresh, joint[count + m] if ages[m] >= _LEAST_TIMES else _NEVER)
            if fresh - running > _CLEARLY:
                for m in range(count):
                    _copy(means, covariances, count + m, means, covariances, m)
                    joint[m], joint[count + m] = joint[count + m], _NEVER
                running = _log_sum(joint, 0, count)
            for m in range(count):
                joint[m] = joint[m] if joint[m] > running - _HOPELESS else _NEVER
                ages[m], start = ages[m] + 1, running + log_hazard + prior_joint[m]
                if joint[count + m] < start + _LEAST_GAIN * (ages[m] - 1):
                    _copy(prior_means, prior_covariances, m, means, covariances, count + m)
                    joint[count + m], ages[m] = start, 1
        living = 0
        for m in range(both):
            if joint[m] > _NEVER:
                alive[living], living = m, living + 1
                for j in range(targets.shape[1]):
                    target[m, j] = targets[row, j]
                for k in range(scores):
                    mean, covariance = means[m, k], covariances[m, k]
                    if is_later[row] and widths[k] == width and (m < count or ages[m - count] > 1):
                        _move(mean, covariance, steps, row, partners, scales[m % count, k])
                    centre[m, k], variance[m, k] = _project(
                        mean, covariance, features[row, k], widths[k], gains[m, k]
                    )
        for first in range(0, living, LANES):
            for lane in range(LANES):
                group[lane] = alive[first + lane if first + lane < living else first]
            present = min(living - first, LANES)
            tilts.tilt(branch, group, present, target, centre, variance, fit, gradient, curvature)
        for m in alive[:living]:
            joint[m] += weights[row] * fit[m, 0]
            for k in range(scores):
                # The row's site, which counts as often as the row's weight says.
                kept = max(1.0 - curvature[m, k] * variance[m, k], 1e-10)
                share = weights[row] / (kept + weights[row] * curvature[m, k] * variance[m, k])
                for i in range(widths[k]):
                    means[m, k, i] += gains[m, k, i] * share * gradient[m, k]
                    narrowing = gains[m, k, i] * share * curvature[m, k]
                    for j in range(widths[k]):
                        covariances[m, k, i, j] -= narrowing * gains[m, k, j]


@inner_kernel
def _log_sum(logs: Array, first: int, stop: int) -> float:
    top, total = _NEVER, 0.0
    for at in range(first, stop):
        top = max(top, logs[at])
    for at in range(first, stop):
        total += math.exp(logs[at] - top)
    return top + math.log(total)


@inner_kernel
def _copy(
    means: Array, covariances: Array, at: int, to_means: Array, to_covariances: Array, to: int
) -> None:
    for k in range(means.shape[1]):
        for i in range(means.shape[2]):
            to_means[to, k, i] = means[at, k, i]
            for j in range(means.shape[2]):
                to_covariances[to, k, i, j] = covariances[at, k, i, j]


@inner_kernel
def _project(
    mean: Array, covariance: Array, features: Array, width: int, gains: Array
) -> tuple[float, float]:
    """A score's mean and variance. `gains` gets its covariance with each weight."""
    centre = variance = 0.0
    for i in range(len(mean)):
        centre += mean[i] * features[i]
    for i in range(width):
        total = 0.0
        for j in range(width):
            total += covariance[i, j] * features[j]
        gains[i] = total
        variance += total * features[i]
    return centre, max(variance, 0.0)


@inner_kernel
def _move(
    mean: Array, covariance: Array, steps: Array, row: int, partners: Array, scales: Array
) -> None:
    """One of the `Steps`, a state and its partner at a time."""
    first = len(mean) - len(partners)
    for state in range(len(partners)):
        other = partners[state]
        if other < state:
            continue
        i, j = first + state, first + other
        a, b = steps[0, row, state], steps[1, row, state]
        c, d = steps[1, row, other], steps[0, row, other]
        mean[i], mean[j] = a * mean[i] + b * mean[j], c * mean[i] + d * mean[j]
        for n in range(len(mean)):
            x, y = covariance[i, n], covariance[j, n]
            covariance[i, n], covariance[j, n] = a * x + b * y, c * x + d * y
        for n in range(len(mean)):
            x, y = covariance[n, i], covariance[n, j]
            covariance[n, i], covariance[n, j] = a * x + b * y, c * x + d * y
        covariance[i, i] += scales[state] * steps[2, row, state]
        if other > state:
            covariance[j, j] += scales[state] * steps[2, row, other]
            covariance[i, j] += scales[state] * steps[3, row, state]
            covariance[j, i] += scales[state] * steps[3, row, state]
