import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.linalg import null_space
from scipy.special import expit, log_expit, log_softmax, logsumexp
from scipy.stats import norm

from headstart.data.batch import Batch, Rows
from headstart.inference import ep
from headstart.inference.likelihoods.likelihood import Bernoulli, Softmax
from headstart.inference.mixture import Scores


def integrate(features, labels, mean, covariance, loadings=None, points=24, counts=1):
    """Exact posterior moments and evidence, on a Gauss-Hermite grid over all the weights."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    grid = np.indices([points] * mean.size).reshape(mean.size, -1).T
    normals = nodes[grid].reshape(-1, *mean.shape)
    draws = mean + np.einsum("kij,gkj->gki", np.linalg.cholesky(covariance), normals)
    scores = np.einsum("nkd,gkd->gnk", features, draws)
    if len(mean) == 1:
        likelihood = log_expit(scores[..., 0] * (2 * labels - 1))
    else:
        logits = scores if loadings is None else scores @ loadings.T
        likelihood = log_softmax(logits, axis=2)[:, np.arange(len(labels)), labels]
    joint = (counts * likelihood).sum(axis=1) + np.log(weights / weights.sum())[grid].sum(axis=1)
    posterior = np.exp(joint - logsumexp(joint))
    centre = np.tensordot(posterior, draws, 1)
    return centre, np.einsum("g,gki,gkj->kij", posterior, *[draws - centre] * 2), logsumexp(joint)


def propagate(features, labels, mean, covariance, loadings=None, counts=1, sites=None):
    classes = len(mean) if loadings is None else len(loadings)
    likelihood = Bernoulli() if classes == 1 else Softmax(classes, loadings)
    rows = Rows.unlabelled(np.zeros((len(labels), 0), np.float32))
    rows = rows._replace(labels=labels.astype(float), weights=counts * rows.weights)
    task = Batch(np.array(["task"], object), np.array([0, len(labels)]), rows)
    sites = ep.blank_sites(features) if sites is None else sites
    return ep.propagate(likelihood.observe(features, task), mean, covariance, sites)


@pytest.mark.parametrize("rows", [1, 4, 16])
def test_two_classes_match_integration(rows):
    rng = np.random.default_rng(rows)
    problem = (
        rng.normal(size=(rows, 1, 2)),
        rng.integers(2, size=rows, dtype=np.int32),
        np.array([[0.5, -1.0]]),
        np.array([[[2.0, 0.6], [0.6, 0.8]]]),
    )
    fit, (mean, covariance, evidence) = propagate(*problem), integrate(*problem, points=100)
    assert_allclose(fit.mean[0], mean, atol=0.01)
    assert_allclose(fit.covariance[0], covariance, atol=0.02)
    assert fit.log_evidence[0] == pytest.approx(evidence, abs=0.02)


@pytest.mark.parametrize("scores", [1, 3])
@pytest.mark.parametrize("count", [3, 40, 1000])
def test_a_heavy_row_counts_as_its_copies(scores, count):
    rng = np.random.default_rng(count)
    features = np.repeat(rng.normal(size=(12, 1, 2)), scores, axis=1)
    labels, prior = (
        np.arange(12) % max(scores, 2),
        (np.ones((scores, 2)), np.tile(np.eye(2), (scores, 1, 1))),
    )
    heavy = propagate(features, labels, *prior, counts=count)
    copies = propagate(features.repeat(count, axis=0), labels.repeat(count), *prior)
    # Only differences between classes' scores matter.
    gap = heavy.mean[0] - copies.mean[0]
    gap -= gap.mean(axis=0) * (scores > 1)
    deviations = np.sqrt(np.einsum("kii->ki", copies.covariance[0]))
    assert (abs(gap) < 0.5 * deviations).all()
    assert_allclose(np.sqrt(np.einsum("kii->ki", heavy.covariance[0])), deviations, rtol=0.1)


@pytest.mark.parametrize("count", [0.01, 0.3, 2.5])
def test_fractional_weights_come_close_to_integration(count):
    rng = np.random.default_rng(0)
    problem = (
        rng.normal(size=(16, 1, 2)),
        rng.integers(2, size=16),
        np.array([[0.5, -1.0]]),
        np.eye(2)[None],
    )
    fit, exact = propagate(*problem, counts=count), integrate(*problem, points=100, counts=count)
    assert_allclose(fit.mean[0], exact[0], atol=0.05)
    assert_allclose(fit.covariance[0], exact[1], atol=0.05)


@pytest.mark.parametrize("loaded", [False, True])
def test_three_classes_come_close_to_integration(loaded):
    rng, scores = np.random.default_rng(0), 3 - loaded
    loadings = {"loadings": null_space(np.ones((1, 3)))} if loaded else {}
    problem = (
        np.repeat(rng.normal(1, 0.5, (6, 1, 1)), scores, axis=1),
        np.array([0, 0, 1, 0, 2, 0], np.int32),
        rng.normal(0, 0.5, (scores, 1)),
        np.full((scores, 1, 1), 0.5),
    )
    fit, exact = propagate(*problem, **loadings), integrate(*problem, **loadings)
    assert_allclose(fit.mean[0], exact[0], atol=0.06)
    assert_allclose(fit.covariance[0], exact[1], atol=0.06)
    assert fit.log_evidence[0] == pytest.approx(exact[2], abs=0.25)


@given(st.floats(-25, 25), st.floats(0.01, 30))
def test_averaged_probabilities_match_quadrature_into_the_tails(mean, variance):
    def integrand(z):
        return expit(-abs(mean) + z * variance**0.5) * norm.pdf(z)

    ours = Bernoulli().predict(
        Scores(np.ones((1, 1)), np.array([[[mean]]]), np.array([[[variance]]]))
    )
    assert ours.min() == pytest.approx(quad(integrand, -12, 12, epsabs=0)[0], rel=0.01)


@given(st.integers(0, 10_000), st.integers(0, 40), st.sampled_from([1, 3]))
def test_the_posterior_is_the_prior_times_the_sites(seed, rows, scores):
    rng = np.random.default_rng(seed)
    features, mean = rng.normal(0, 2, (rows, scores, 4)), rng.normal(0, 3, (scores, 4))
    labels = rng.integers(max(scores, 2), size=rows, dtype=np.int32)
    sites, covariance = ep.blank_sites(features), np.tile(np.eye(4), (scores, 1, 1))
    fit = propagate(features, labels, mean, covariance, sites=sites)
    precision = np.eye(4) + np.einsum("nk,nki,nkj->kij", sites[..., 0], features, features)
    pull = mean + np.einsum("nk,nki->ki", sites[..., 1], features)
    assert_allclose(fit.covariance[0], np.linalg.inv(precision), atol=1e-8)
    assert_allclose(fit.mean[0], np.linalg.solve(precision, pull[..., None])[..., 0], atol=1e-7)
    assert np.isfinite(fit.log_evidence).all()
