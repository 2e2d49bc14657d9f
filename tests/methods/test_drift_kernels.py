"""The mathematics of drift and of sudden changes, against plain versions."""

from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from headstart.inference import ep
from headstart.inference.likelihoods.likelihood import Bernoulli
from headstart.inference.mixture import Mixture
from headstart.methods.transfer.effects.process.drift_evidence import DriftEvidence
from headstart.methods.transfer.effects.process.evidence import Residuals
from headstart.methods.transfer.effects.process.kernels import DRIFT, Basis, Located
from headstart.methods.transfer.effects.process.shocks import shared_shocks
from headstart.methods.transfer.model.changes import AGES, Segments


def plain_kernel(parameters, times, terms, other_times, other_terms):
    rough, rough_rate, smooth, smooth_rate, slope_rate = parameters
    pairs = times[:, None], other_times[:, None]
    level = rough * Matern(1 / rough_rate, nu=0.5)(*pairs)
    level += smooth * Matern(3**0.5 / smooth_rate, nu=1.5)(*pairs)
    return level + terms @ other_terms.T * Matern(1 / slope_rate, nu=0.5)(*pairs)


def test_the_drift_basis_gives_scikit_learns_kernels():
    rng, parameters = np.random.default_rng(0), np.array([0.5, 0.3, 1.2, 0.1, 0.2])
    known, asked = ((rng.uniform(0, end, 12), rng.normal(size=(12, 2))) for end in (20, 40))

    def located(times, terms):
        points = np.column_stack([times, np.ones(12), terms])
        return Located(points, np.zeros((12, 0), np.float32), np.array([0, 12]))

    basis = Basis(DRIFT, parameters, located(*known), 13)
    here, there = basis.at_known, basis.at(located(*asked))
    assert_allclose(here @ here.T, plain_kernel(parameters, *known, *known), atol=1e-4)
    assert_allclose(there @ here.T, plain_kernel(parameters, *asked, *known), atol=1e-4)
    assert_allclose((there**2).sum(axis=1), plain_kernel(parameters, *asked, *asked).diagonal())


@pytest.mark.parametrize("parameters", [5, 13], ids=["still", "drifting"])
def test_the_drift_evidence_matches_scipy_and_its_gradient_matches_differences(parameters):
    rng, starts = np.random.default_rng(0), np.cumsum([0, 8, 5, 8, 2, 8])
    residuals = Residuals(rng.normal(size=31), np.full(31, 0.5), rng.normal(size=(31, 3)))
    times, terms = rng.uniform(0, 5, 31), rng.normal(size=(31, 2))
    logs = rng.normal(0, 0.5, parameters)

    def plain_losses(logs):
        intercept, slopes, noise, white, white_slopes, *drift = np.exp(logs)
        for rows in (slice(*ends) for ends in pairwise(starts)):
            values, noises, own = (each[rows] for each in residuals)
            noises = noise * noises + white + white_slopes * (terms[rows] ** 2).mean(axis=1)
            covariance = own * [intercept, slopes, slopes] @ own.T + np.diag(noises)
            if drift:
                at = times[rows], terms[rows] * np.sqrt(drift[5] * np.array(drift[6:]) / 2)
                covariance += plain_kernel(drift[:5], *at, *at)
            constant = len(values) * np.log(2 * np.pi) / 2
            yield -multivariate_normal(cov=covariance).logpdf(values) - constant

    losses, gradient = DriftEvidence(starts, residuals, times, terms).losses(logs)
    assert_allclose(losses, list(plain_losses(logs)), atol=1e-8)
    steps = 1e-5 * np.eye(parameters)
    differences = [sum(plain_losses(logs + h)) - sum(plain_losses(logs - h)) for h in steps]
    assert_allclose(gradient, np.array(differences) / 2e-5, atol=1e-5)


@pytest.mark.parametrize("step", [0, 0.5])
def test_shared_shocks_are_told_from_levels_and_a_walk_from_passing_shocks(step):
    rng, (owners, periods) = np.random.default_rng(0), np.divmod(np.arange(20 * 2000), 2000)
    series = step * rng.normal(size=2000).cumsum() + rng.normal(0, 0.5, 2000)
    values = series[periods] + 5 * rng.normal(size=20)[owners] + rng.normal(0, 0.1, len(owners))
    kept = rng.random(len(owners)) < 0.8
    residuals = Residuals(values[kept], np.ones(kept.sum()), None)
    found = shared_shocks(residuals, owners[kept], periods[kept], 2.0 * periods[kept])
    assert np.std(found.values - series[periods[kept]]) < 2 * 0.1 / 16**0.5
    assert found.diffusion == pytest.approx(step**2 / 2, abs=0.04)  # its error is about 0.01


def test_the_last_change_matches_a_sum_over_every_way_to_cut_a_task():
    """The reference integrates each segment's one weight on a grid."""
    rng, count, hazard = np.random.default_rng(0), 16, 0.05
    slopes, times = rng.normal(size=count), rng.permutation(count).astype(float)
    labels = ((slopes > 0) == (times >= 10)) * 1.0
    rows = slopes[:, None, None], labels[:, None], np.ones(count), np.array([0, count])
    observed = ep.Observations(*rows, *Bernoulli().compiled)
    prior = Mixture.gaussian(np.zeros((1, 1)), np.ones((1, 1)))
    segments = Segments(prior, observed, times)
    last = segments.last_change(hazard)

    grid, ages = np.linspace(-8, 8, 1601), count - 1 - times
    fits = -np.logaddexp(0, -np.outer((2 * labels - 1) * slopes, grid))
    density = -(grid**2) / 2 - logsumexp(-(grid**2) / 2)
    places = AGES[1:][AGES[1:] < count]
    middles = ((AGES[:-1] + AGES[1:]) / 2)[: len(places) + 1]
    chances = 1 - np.exp(-hazard * np.diff(middles))
    joint, means = np.zeros((2, len(places) + 2))
    for cuts in map(np.array, product([False, True], repeat=len(places))):
        edges = [0, *places[cuts], count]
        each = [density + fits[(ages >= a) & (ages < b)].sum(axis=0) for a, b in pairwise(edges)]
        mass = np.exp(logsumexp(each, axis=1).sum()) * np.where(cuts, chances, 1 - chances).prod()
        joint[1 + np.argmax([*cuts, True])] += mass
        means[1 + np.argmax([*cuts, True])] += mass * np.exp(each[0] - logsumexp(each[0])) @ grid

    # Expectation propagation is within about a hundredth on so few labels.
    assert_allclose(last.probabilities[:, 0], joint / joint.sum(), atol=0.01)
    assert_allclose(last.log_evidence, np.log(joint.sum()), atol=0.03)
    assert_allclose(segments.posteriors(last).means[0], means.sum() / joint.sum(), atol=0.02)
    assert last.probabilities[-1, 0] < 0.5
