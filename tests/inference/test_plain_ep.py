"""The kernels advance tasks in step. Here each task goes alone, in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space

from headstart.data.batch import starts_of
from headstart.inference import ep
from headstart.inference.compiled import tilts
from headstart.inference.mixture import Mixture

NOISES = np.array([[0.3, 2.0, 30.0], [0.9, 0.09, 0.01]])
BRANCHES = {
    "bernoulli": (tilts.BERNOULLI, np.zeros((0, 0)), 1),
    "softmax": (tilts.SOFTMAX, np.zeros((0, 0)), 3),
    "loaded": (tilts.LOADED_SOFTMAX, null_space(np.ones((1, 3))), 2),
    "normal": (tilts.NORMAL, NOISES, 2),
}


def problem(name, width, sizes):
    branch, parameters, scores = BRANCHES[name]
    rng, rows = np.random.default_rng(width), sum(sizes)
    features = rng.normal(0, width**-0.5, (rows, scores, width))
    targets = rng.integers(2 + (scores > 1), size=(rows, 1)).astype(float)
    if name == "normal":
        features[:, 1] /= 3
        targets = targets + rng.choice([0, 0.1, 2], (rows, 1)) * [-1, 1]
    weights = rng.choice([1, 1, 1, 0.3, 40], rows) if max(sizes) < 100 else np.ones(rows)
    roots = rng.normal(0, width**-0.5, (scores, width, width))
    observed = ep.Observations(features, targets, weights, starts_of(sizes), branch, parameters)
    return observed, rng.normal(size=(scores, width)), roots @ roots.mT


def task_of(observed, task):
    rows = slice(*observed.starts[task : task + 2])
    starts = np.array([0, rows.stop - rows.start])
    return ep.Observations(*(part[rows] for part in observed[:3]), starts, *observed[4:]), rows


def log_mass(m, v, tau, nu):
    return ((nu**2 * v + 2 * nu * m - tau * m**2) / (1 + tau * v) - np.log1p(tau * v)).sum() / 2


def plain(task, mean, covariance, sites, sweeps):
    features, targets, weights, _, branch, parameters = task
    mean, covariance = mean.copy(), covariance.copy()
    mass, fit, cavities = 0.0, np.zeros(len(features)), np.zeros((2, *features.shape[:2]))

    def project(x):
        return (mean * x).sum(axis=1), np.einsum("ki,kij,kj->k", x, covariance, x)

    def absorb(x, tau, nu):
        (m, v), reach = project(x), np.einsum("kij,kj->ki", covariance, x)
        mean[:] += ((nu - tau * m) / (1 + tau * v))[:, None] * reach
        covariance[:] -= np.einsum("k,ki,kj->kij", tau / (1 + tau * v), reach, reach)
        return log_mass(m, v, tau, nu)

    mass += sum(absorb(x, *site.T) for x, site in zip(features, sites, strict=True))
    for sweep in range(sweeps):
        moved, before = 0.0, mean.copy()
        for row, (x, weight, site) in enumerate(zip(features, weights, sites, strict=True)):
            (m, v), own = project(x), site.T / max(weight, 1)
            cavities[:, row] = cavity = np.array([m - own[1] * v, v]) / (1 - own[0] * v).clip(1e-9)
            found = ep.tilted(branch, parameters, targets[row, None], *cavity[:, None])
            log_probability, gradient, curvature = (part[0] for part in found)
            kept = (1 - curvature * cavity[1]).clip(1e-10 if branch == tilts.NORMAL else 1e-3)
            new = np.array([curvature, gradient + cavity[0] * curvature]) / kept
            tau, nu = step = weight * new - site.T
            moved = max(moved, *(nu - tau * m) ** 2 * v, *(tau * v) ** 2)
            step /= (abs(nu - tau * m) * v - tau * v).clip(1) if weight > 1 else 1
            step /= 2 if branch == tilts.NORMAL and sweep >= 5 else 1
            site += step.T
            fit[row] = weight * (log_probability - log_mass(*cavity, *site.T / weight))
            mass += absorb(x, *step)
        if len(features) > 256:
            moved = max(moved, ((mean - before) ** 2 / np.einsum("kii->ki", covariance)).max())
        if moved < 0.05**2 or (len(features) == 1 and weights[0] <= 1):
            break
    return mean, covariance, mass + fit.sum(), *cavities


def assert_plain(observed, mean, covariance, sites, sweeps):
    expected_sites = sites.copy()
    fit = ep.propagate(observed, mean, covariance, sites, sweeps)
    for at in range(len(fit.mean)):
        task, rows = task_of(observed, at)
        found = *(part[at] for part in fit[:3]), fit.cavity_mean[rows], fit.cavity_variance[rows]
        expected = plain(task, mean, covariance, expected_sites[rows], sweeps)
        for ours, theirs in zip(found, expected, strict=True):
            assert_allclose(ours, theirs, rtol=1e-6, atol=1e-8)
    assert_allclose(sites, expected_sites, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", BRANCHES)
@pytest.mark.parametrize("width", [1, 8, 13, 70])
def test_uneven_tasks_match_the_plain_version_from_blank_sites_and_when_resumed(name, width):
    observed, *prior = problem(name, width, [3, 0, 1, 9, 2, 1, 1, 5, 0, 4, 1])
    sites = ep.blank_sites(observed.features)
    for sweeps in (1, 20):
        assert_plain(observed, *prior, sites, sweeps)


@pytest.mark.parametrize("first_sweeps", [1, 20])
def test_long_tasks_match_the_plain_version(first_sweeps):
    observed, *prior = problem("bernoulli", 3, [300, 2, 260])
    sites = ep.blank_sites(observed.features)
    for sweeps in (first_sweeps, 20):
        assert_plain(observed, *prior, sites, sweeps)


@pytest.mark.parametrize("name", BRANCHES)
def test_a_task_gets_the_very_same_numbers_alone(name):
    observed, *prior = problem(name, 11, [4, 7, 0, 1, 6, 3, 8, 2, 5, 3])
    together = ep.propagate(observed, *prior, ep.blank_sites(observed.features))
    for at in range(len(together.mean)):
        task, _ = task_of(observed, at)
        alone = ep.propagate(task, *prior, ep.blank_sites(task.features))
        for ours, theirs in zip(alone[:3], together[:3], strict=True):
            assert_array_equal(ours[0], theirs[at])


@pytest.mark.parametrize("name", BRANCHES)
@pytest.mark.parametrize("components", [1, 3, 11])
def test_a_mixture_gives_a_task_the_very_same_posterior_alone(name, components):
    observed, mean, covariance = problem(name, 11, [4, 0, 1, 300, 8])
    steps = np.arange(1.0, components + 1)
    means, covariances = np.multiply.outer(1 / steps, mean), np.multiply.outer(steps, covariance)
    covariances[::2] *= np.eye(11)  # components differ in which weights are coupled
    observed.features[..., 8:] = 0
    mixture = Mixture(steps / steps.sum(), means, covariances, np.ones(components))
    together = mixture.condition(observed)
    for at in range(len(observed.starts) - 1):
        alone = mixture.condition(observed._replace(starts=observed.starts[at : at + 2]))
        assert_array_equal(alone.log_joint, together.log_joint[:, [at]])
        assert_array_equal(alone.means, np.array(together.means)[:, [at]])
        assert_array_equal(alone.covariances, np.array(together.covariances)[:, [at]])


@pytest.mark.parametrize("width", [1, 8, 13])
def test_score_moments_match_numpy(width):
    observed, *prior = problem("softmax", width, sizes := [3, 0, 1, 9])
    features, owners = observed.features, np.repeat(range(4), sizes)
    fit = ep.propagate(observed, *prior, ep.blank_sites(features))
    features[::2, :, width // 2 :] = 0
    mean, variance = ep.score_moments(features, observed.starts, fit.mean, fit.covariance)
    assert_allclose(mean, (features * fit.mean[owners]).sum(axis=2))
    assert_allclose(
        variance, np.einsum("nki,nkij,nkj->nk", features, fit.covariance[owners], features)
    )
