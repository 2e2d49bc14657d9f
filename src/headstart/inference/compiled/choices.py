"""The kernels for sets of rows of which one is chosen, with the softmax of their scores.

That softmax is the integral, over an intercept `u` of the set, of one factor for each row:

    exp(chosen * z - exp(z)),    z = score + u

So each row has an ordinary site on its `z`. While a set is visited, its `u` is one more weight.
"""

import math
from typing import Any

import numpy as np

from headstart.compute import Array, inner_kernel, kernel_calling
from headstart.inference.compiled import gaussians, lanes, tilts
from headstart.inference.compiled.lanes import LANES

_LONE_PRECISION, _LONE_MEAN = 6 / math.pi**2, -np.euler_gamma  # of the chosen row's z alone
_LEAST_PRECISION = 1e-6  # of a site, so that the other rows of a set always bound its intercept
_UNKNOWN = 1e6  # the variance of z in a set that says nothing
_NEGLIGIBLE = 1e-5  # a component's share
_FEWEST_DRAWS = 16


@kernel_calling(gaussians, lanes, tilts)
def propagate(
    gumbel: Array,
    features: Array,
    chosen: Array,
    weights: Array,
    order: Array,
    sets: Array,
    tasks: Array,
    prior_mean: Array,
    prior_covariance: Array,
    sites: Array,
    sweeps: int,
    tolerance: float,
    found: Any,
) -> None:
    """`sets` are places in `order`, which has chosen rows last, and `tasks` are places in `sets`.

    The priors and the posteriors have room for the intercept as their last weight.
    """
    means, covariances, cavity_mean, cavity_variance, fit = found
    width = prior_mean.shape[1]
    work, steps = np.empty((gaussians.size(width) + LANES, 1)), np.zeros((1, 4))
    terms, at, masses = np.empty((1, 1, width)), gaussians.aligned(work), np.zeros(len(order))
    cavity_mean[:], cavity_variance[:] = 0.0, _UNKNOWN
    for task in range(len(tasks) - 1):
        prior = task if len(prior_mean) > 1 else 0
        gaussians.unpack(prior_mean, prior_covariance, prior, width, work, at)
        resumed = False
        for place in range(sets[tasks[task]], sets[tasks[task + 1]]):
            resumed |= sites[order[place], 0] != 0.0
        for sweep in range(-int(resumed), sweeps):  # sweep -1 takes in the sites as they are
            moved, is_first = 0.0, sweep == -int(resumed)
            for number in range(tasks[task], tasks[task + 1]):
                rows = order[sets[number] : sets[number + 1]]
                last = rows[-1]
                if not chosen[last] or len(rows) < 2:
                    continue
                if not sites[last, 0]:
                    sites[last, 0] = weights[last] * _LONE_PRECISION
                    sites[last, 1] = sites[last, 0] * _LONE_MEAN
                if is_first:
                    tau, nu = sites[last, 0], sites[last, 1]
                    masses[last] = 0.5 * (nu * nu / tau + math.log(math.tau / tau))
                _enter(features, rows[-1:] if is_first else rows, sites, terms, work, at, steps)
                for row in rows:
                    for i in range(width - 1):
                        terms[0, 0, i] = features[row, 0, i]
                    terms[0, 0, width - 1] = 1.0
                    gaussians.advance(terms, 0, 0, work, at, width, steps, 0)
                    m, v, tau, nu = steps[0, 0], steps[0, 1], sites[row, 0], sites[row, 1]
                    if sweep >= 0:
                        mean, variance, fit[row], new_tau, new_nu = _revised(
                            gumbel, chosen[row], weights[row], m, v, tau, nu
                        )
                        cavity_mean[row, 0], cavity_variance[row, 0] = mean, variance
                        sites[row, 0], sites[row, 1] = new_tau, new_nu
                        tau, nu = new_tau - tau, new_nu - nu
                        moved = max(moved, (nu - tau * m) ** 2 * v, (tau * v) ** 2)
                    elif row == last:
                        continue
                    masses[row] += _log_mass(m, v, tau, nu)
                    steps[0, 2], steps[0, 3] = (nu - tau * m) / (1 + tau * v), tau / (1 + tau * v)
            if sweep >= 0 and moved < tolerance * tolerance:
                break
        terms[:] = 0.0
        gaussians.advance(terms, 0, 0, work, at, width, steps, 0)
        gaussians.pack(work, at, means, covariances, task, width)
    fit += masses


@inner_kernel
def _enter(
    features: Array, rows: Array, sites: Array, terms: Array, work: Array, at: int, steps: Array
) -> None:
    """Make the last weight the set's intercept, as the sites of these rows determine it."""
    width, precision, potential = terms.shape[2], 0.0, 0.0
    for row in rows:
        precision, potential = precision + sites[row, 0], potential + sites[row, 1]
    for i in range(width):
        terms[0, 0, i] = 0.0
    for row in rows:
        share = sites[row, 0] / precision
        for i in range(width - 1):
            terms[0, 0, i] += share * features[row, 0, i]
    gaussians.advance(terms, 0, 0, work, at, width, steps, 0)
    mean, variance = potential / precision - steps[0, 0], steps[0, 1] + 1 / precision
    gaussians.replace_last(work, at, width, mean, variance)


@inner_kernel
def _revised(
    gumbel: Array, chosen: bool, weight: float, m: float, v: float, tau: float, nu: float
) -> tuple[float, float, float, float, float]:
    """The cavity's moments, the row's part in the evidence, and its new site."""
    own = v / max(weight, 1.0)  # a heavy row's cavity lacks just one of its copies
    widened = 1.0 / max(1.0 - own * tau, 1e-9)
    mean, variance = (m - own * nu) * widened, v * widened
    fit, gradient, curvature = tilts.row_choice(gumbel, chosen, mean, variance)
    widened = 1.0 / max(1.0 - curvature * variance, 1e-10)
    new_tau = max(curvature * widened, _LEAST_PRECISION)
    new_nu = gradient * (1.0 + new_tau * variance) + mean * new_tau
    if weight > 1.0:  # it could overshoot
        share = 1.0 / max(
            abs(weight * (new_nu - new_tau * m) - nu + tau * m) * v - (weight * new_tau - tau) * v,
            1.0,
        )
        new_tau += (1 - share) * (tau / weight - new_tau)
        new_nu += (1 - share) * (nu / weight - new_nu)
    fit -= _log_mass(mean, variance, new_tau, new_nu)
    return mean, variance, weight * fit, weight * new_tau, weight * new_nu


@inner_kernel
def _log_mass(m: float, v: float, tau: float, nu: float) -> float:
    widening = 1.0 + tau * v
    return 0.5 * ((nu * nu * v + 2.0 * nu * m - tau * m * m) / widening - math.log(widening))


@kernel_calling(lanes)
def add_shares(
    shares: Array,
    features: Array,
    sets: Array,
    tasks: Array,
    membership: Array,
    means: Array,
    covariances: Array,
    normals: Array,
) -> None:
    """Add one component's part in each row's mean softmax, from the first of the `normals`."""
    width, most = features.shape[2], normals.shape[1]
    largest = max([1] + [sets[at + 1] - sets[at] for at in range(len(sets) - 1)])
    root, loadings = np.zeros((width, width)), np.empty((largest, width))
    centres, odds, sums = np.empty(largest), np.empty((largest, LANES)), np.empty((largest, LANES))
    for task in range(len(tasks) - 1):
        if membership[task] < _NEGLIGIBLE or tasks[task] == tasks[task + 1]:
            continue
        draws = _FEWEST_DRAWS
        while draws < min(most * membership[task], most):
            draws *= 2
        _cholesky(covariances[task, 0], root)
        for number in range(tasks[task], tasks[task + 1]):
            first, size = sets[number], sets[number + 1] - sets[number]
            for j in range(size):
                centres[j] = 0.0
                lanes.store(sums, j * LANES, lanes.filled(0.0))
                for i in range(width):
                    centres[j] += features[first + j, 0, i] * means[task, 0, i]
                for i in range(0, width, LANES):
                    row = _combined(root, i, features, first + j)
                    lanes.store_head(loadings, j * width + i, row, width - i)
            for draw in range(0, draws, LANES):
                top, total = lanes.filled(-np.inf), lanes.filled(0.0)
                for j in range(size):
                    error = lanes.weighted_rows(
                        normals, draw, most, width, loadings, j * width, None
                    )
                    lanes.store(odds, j * LANES, error + centres[j])
                    top = lanes.maximum(top, error + centres[j])
                for j in range(size):
                    each = lanes.exp(lanes.load(odds, j * LANES) - top)
                    lanes.store(odds, j * LANES, each)
                    total += each
                total = 1.0 / total
                for j in range(0, size * LANES, LANES):
                    lanes.store(sums, j, lanes.load(sums, j) + lanes.load(odds, j) * total)
            for j in range(size):
                shares[first + j] += (
                    lanes.total(lanes.load(sums, j * LANES)) * membership[task] / draws
                )


@inner_kernel
def _combined(root: Array, column: int, features: Array, row: int) -> Any:
    """Eight entries of a row's features times the lower triangle."""
    width, found = len(root), lanes.filled(0.0)
    for i in range(column, width):
        found += features[row, 0, i] * lanes.load_head(root, i * width + column, width - column)
    return found


@inner_kernel
def _cholesky(covariance: Array, root: Array) -> None:
    """A weight that the earlier ones determine gets a column of zeros."""
    for j in range(len(root)):
        inverse = 0.0
        for i in range(j, len(root)):
            rest = covariance[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if i == j and rest > 1e-10 * covariance[j, j]:
                inverse = 1.0 / math.sqrt(rest)
            root[i, j] = rest * inverse
