"""The likelihoods of numbers, against scipy's distributions and numerical integration."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from scipy.stats import multivariate_normal, norm
from sklearn.linear_model import Ridge

from headstart.data.batch import Batch, Rows
from headstart.inference import ep
from headstart.inference.compiled import gaussians
from headstart.inference.likelihoods.noisy import WIDENINGS
from headstart.inference.likelihoods.warped_mixture import Support
from headstart.inference.likelihoods.warped_normal import WarpedNormal
from headstart.inference.likelihoods.warps import Amount, Count, Identity, Rating, Share
from headstart.inference.mixture import Scores

CENTRE, SPREAD, NOISE = 1.0, 0.8, 0.7
EXTENT = -1.0, 1e9  # of the sources' labels, which then bound no prediction
TAILS = np.array([0.95, 0.045, 0.0049, 0.0001])
CUTS = np.array([-np.inf, 0.0, 0.9, 1.3, 2.0, np.inf])


def counted(forward):
    return lambda y: (forward(y) if y else -np.inf, forward(y + 1))


def share_cell(y):
    point = logit(0.1 + 0.8 * y)
    return point if y > 0 else -np.inf, point if y < 1 else np.inf


# A warp, the label that a warped value is seen as, and the warped values that a label stands for.
CASES = {
    "exact": (Identity(), lambda z: z, lambda y: (y, y)),
    "rounded": (Identity(1.0), np.rint, lambda y: (y - 0.5, y + 0.5)),
    "finely rounded": (Identity(0.2), lambda z: np.rint(5 * z) / 5, lambda y: (y - 0.1, y + 0.1)),
    "log amount": (Amount(0.0, 1e-9, False), np.exp, lambda y: (np.log(y),) * 2),
    "root amount with zeros": (
        Amount(0.5, 0.25, True),
        lambda z: z**2 * (z >= 0.5),
        lambda y: (y**0.5,) * 2 if y else (-np.inf, 0.5),
    ),
    "log count": (Count(0.0, 1.0), lambda z: np.floor(np.exp(z)), counted(np.log)),
    "root count": (Count(0.5, 1.0), lambda z: np.floor(z.clip(0) ** 2), counted(np.sqrt)),
    "plain count": (Count(1.0, 1.0), lambda z: np.floor(z.clip(0)), counted(float)),
    "share": (Share(1.0, 0.1, 0.0), lambda z: ((expit(z) - 0.1) / 0.8).clip(0, 1), share_cell),
    "arcsine share": (
        Share(1.0, 0.0, 0.0),
        lambda z: np.sin(z.clip(0, np.pi / 2)) ** 2,
        lambda y: (np.arcsin(y**0.5) if y else -np.inf, np.arcsin(y**0.5) if y < 1 else np.inf),
    ),
    "rating": (
        Rating(np.arange(1.0, 6), CUTS[1:-1]),
        lambda z: 1.0 * np.digitize(z, CUTS),
        lambda y: CUTS[int(y) - 1 : int(y) + 1],
    ),
}
each_case = pytest.mark.parametrize("case", CASES)


def label_probability(cell, location, log_noise, tails=TAILS):
    """The density of an exact label is in units of the usual noise, as the kernel's is."""
    deviations = SPREAD * NOISE * np.exp(log_noise)[..., None] * WIDENINGS[: len(tails)]
    (low, high), warped = cell, norm(CENTRE + SPREAD * location[..., None], deviations)
    if low == high:
        return SPREAD * NOISE * warped.pdf(low) @ tails
    return (warped.cdf(high) - warped.cdf(low)) @ tails


def condition(likelihood, terms, labels, means, variances):
    """The location has a weight for each term, and the log noise for the first alone."""
    rows = Rows.unlabelled(np.zeros((len(labels), 0), np.float32))._replace(labels=labels)
    task = Batch(np.array(["task"], object), np.array([0, len(labels)]), rows)
    features = np.repeat(terms[:, None], 2, axis=1)
    mean, variance = np.zeros((2, terms.shape[1])), np.full((2, terms.shape[1]), gaussians.INERT)
    mean.flat[: len(means)], variance.flat[: len(means)] = means, variances
    covariance = variance[..., None] * np.eye(terms.shape[1])
    observed = likelihood.observe(features, task)
    return ep.propagate(observed, mean, covariance, ep.blank_sites(features))


def test_plain_normal_noise_gives_ridge_regression():
    rng = np.random.default_rng(0)
    terms, labels = rng.normal(size=(12, 4)), rng.normal(size=12)
    likelihood = WarpedNormal(Identity(), 0.0, 1.0, NOISE, np.ones(1), *EXTENT)
    fit = condition(likelihood, terms, labels, np.zeros(4), np.full(4, 2.0))
    ridge = Ridge(alpha=NOISE**2 / 2, fit_intercept=False).fit(terms, labels)
    assert_allclose(fit.mean[0, 0], ridge.coef_, atol=1e-5)
    precision = np.eye(4) / 2 + terms.T @ terms / NOISE**2
    assert_allclose(fit.covariance[0, 0], np.linalg.inv(precision), atol=1e-5)
    marginal = multivariate_normal(cov=2 * terms @ terms.T + NOISE**2 * np.eye(12))
    evidence = fit.log_evidence[0] + likelihood.log_jacobian(labels).sum()
    assert evidence == pytest.approx(marginal.logpdf(labels), abs=1e-4)


@each_case
@pytest.mark.parametrize("doubt", [gaussians.INERT, 0.05], ids=["known noise", "unknown noise"])
def test_one_labels_probability_and_gradient_match_integration(case, doubt):
    warp, seen_as, cell = CASES[case]
    likelihood = WarpedNormal(warp, CENTRE, SPREAD, NOISE, TAILS, *EXTENT)
    labels = seen_as(np.array([-0.9, 0.6, 1.1, 1.7, 3.2]))
    mean, variance = np.array([0.2, -0.1]), np.array([0.3, doubt])
    normals = np.stack(np.meshgrid(*[np.linspace(-7, 7, 71)] * 2)).reshape(2, -1)
    masses = norm.pdf(normals).prod(axis=0) / norm.pdf(normals).prod(axis=0).sum()

    def log_probabilities(mean):
        scores = mean[:, None] + np.sqrt(variance)[:, None] * normals
        return np.log([label_probability(cell(y), *scores) @ masses for y in labels])

    slopes = [log_probabilities(mean + h) - log_probabilities(mean - h) for h in 1e-4 * np.eye(2)]
    fit, gradient, _ = ep.tilted(
        *likelihood.compiled,
        likelihood.targets(SimpleNamespace(labels=labels)),
        *np.tile([[mean], [variance]], (5, 1)),
    )
    assert_allclose(fit, log_probabilities(mean), atol=0.02)
    assert_allclose(gradient, np.transpose(slopes) / 2e-4, atol=0.02, rtol=0.03)


@each_case
@pytest.mark.parametrize("rows", [2, 10])
def test_a_tasks_posterior_matches_integration(case, rows):
    """EP treats the location and the noise as independent, so it is close and not exact."""
    warp, seen_as, cell = CASES[case]
    rng = np.random.default_rng(rows)
    terms = np.column_stack([np.ones(rows), rng.normal(size=rows)])
    labels = seen_as(CENTRE + SPREAD * (terms @ [0.4, -0.5] + NOISE * rng.normal(size=rows)))
    means, variances = np.array([0.1, -0.2, 0.0]), np.array([0.5, 0.25, 0.05])
    normals = np.stack(np.meshgrid(*[np.linspace(-4.5, 4.5, n) for n in (35, 35, 13)]))
    normals = normals.reshape(3, -1).T
    grid, joint = means + np.sqrt(variances) * normals, norm.pdf(normals).prod(axis=1)
    joint /= joint.sum()
    for row, label in zip(terms, labels, strict=True):
        joint *= label_probability(cell(label), grid[:, :2] @ row, grid[:, 2])
    centre = np.average(grid, axis=0, weights=joint)
    deviations = np.sqrt(np.average((grid - centre) ** 2, axis=0, weights=joint))

    fit = condition(
        WarpedNormal(warp, CENTRE, SPREAD, NOISE, TAILS, *EXTENT), terms, labels, means, variances
    )
    assert (abs(fit.mean.ravel()[:3] - centre) < 0.15 * deviations).all()
    found = np.sqrt(np.einsum("kii->ki", fit.covariance[0]).ravel()[:3])
    assert_allclose(found, deviations, rtol=0.1)
    assert fit.log_evidence[0] == pytest.approx(np.log(joint.sum()), abs=0.15)


@each_case
@pytest.mark.parametrize("location", [-1.5, 0.5, 3.0])
def test_a_predictions_mean_and_quantiles_match_simulated_labels(case, location):
    warp, seen_as, _ = CASES[case]
    rng, draws, tails = np.random.default_rng(0), 200_000, np.array([0.97, 0.03, 1e-12, 1e-12])
    shares, means = np.array([0.7, 0.3]), np.array([[location, -0.2], [location + 0.5, -0.5]])
    variances = np.array([[0.1, 0.02], [0.3, 0.04]])
    component = rng.choice(2, draws, p=shares)
    scores = rng.normal(means[component], np.sqrt(variances[component]))
    errors = NOISE * np.exp(scores[:, 1]) * rng.normal(0, rng.choice(WIDENINGS, draws, p=tails))
    labels = seen_as(CENTRE + SPREAD * (scores[:, 0] + errors))

    likelihood = WarpedNormal(warp, CENTRE, SPREAD, NOISE, tails, *EXTENT)
    prediction = likelihood.predict(Scores(shares[:, None], means[:, None], variances[:, None]))
    support = Support(np.array([-np.inf]), np.array([np.inf]), np.array([1e9]), np.array([False]))
    predicted = likelihood._distribution(prediction, support)
    # Means of amounts and counts come from quadrature, with the top thousandth capped.
    allowed = (
        4 * labels.std() / draws**0.5 + 0.02 * isinstance(warp, Amount | Count) * labels.mean()
    )
    allowed += 0.001 * isinstance(warp, Share)
    assert predicted.mean()[0] == pytest.approx(labels.mean(), abs=allowed)
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    found, error = predicted.quantiles(levels)[0], 4 * np.sqrt(0.25 / draws)
    if isinstance(warp, Identity):  # a measurement's rounding is predicted as more noise
        noise = rng.normal(0, warp.step / 12**0.5, draws)
        labels = CENTRE + SPREAD * (scores[:, 0] + errors) + noise
    assert (np.mean(labels[:, None] < found, axis=0) < levels + error).all()
    assert (np.mean(labels[:, None] <= found, axis=0) > levels - error).all()
