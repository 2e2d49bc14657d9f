"""The Matern kernel of tasks' own curves, against scikit-learn's Gaussian processes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from headstart.inference.processes.basis import CURVES, Basis, Located, matern
from headstart.methods.transfer.effects.process.evidence import Evidence, Residuals

GAPS = np.array([0.7])


def located(sizes, seed=0, columns=2):
    rng, count = np.random.default_rng(seed), sum(sizes)
    codes = rng.integers(3, size=(count, 1)).astype(np.float32)
    return Located(rng.normal(size=(count, columns)), codes, np.cumsum([0, *sizes]))


def coordinates(rows, task, relevances=(1, 1, *GAPS)):
    """Points whose plain distances are the kernel's: two levels differ in two indicators."""
    own, roots = slice(*rows.starts[task : task + 2]), np.sqrt(relevances)
    indicators = (rows.codes[own] == np.arange(3)) * roots[-1] / 2**0.5
    return np.column_stack([rows.points[own] * roots[:-1], indicators])


def test_the_plain_kernel_and_its_derivative():
    squared, reference = np.linspace(0.01, 20, 50), Matern(nu=1.5)

    def expected(squared):
        return reference(np.sqrt(squared)[:, None], [[0.0]])[:, 0]

    value, slope = matern(squared)
    assert_allclose(value, expected(squared))
    assert_allclose(slope, (expected(squared + 1e-6) - expected(squared - 1e-6)) / 2e-6, rtol=1e-5)


def test_a_full_basis_gives_the_kernel_between_known_and_asked_rows():
    known, asked = located([9, 0, 1, 14]), located([3, 2, 4, 5], seed=1)
    known.points[1], known.codes[1] = known.points[0], known.codes[0]  # a singular kernel matrix
    found = Basis(CURVES, GAPS, known, 15)
    factor, basis = found.factor, found.at(asked)
    assert_allclose((basis**2).sum(axis=1), 1)
    factors, bases = np.split(factor, known.starts[1:-1]), np.split(basis, asked.starts[1:-1])
    assert (bases[1][:, 0] == 1).all()  # a task without labels explains nothing
    for task in (0, 2, 3):
        here, there, own = coordinates(known, task), coordinates(asked, task), factors[task]
        assert_allclose(own @ own.T, Matern(nu=1.5)(here), atol=1e-5)
        assert_allclose(bases[task][:, 1:] @ own.T, Matern(nu=1.5)(there, here), atol=1e-5)


def test_a_narrow_basis_is_the_nystrom_approximation_at_its_anchors():
    known = located([40])
    found = Basis(CURVES, GAPS, known, 11)
    factor, (anchors,) = found.factor, found.anchors
    full = Matern(nu=1.5)(coordinates(known, 0))
    expected = full[:, anchors] @ np.linalg.solve(full[np.ix_(anchors, anchors)], full[anchors])
    assert_allclose(factor @ factor.T, expected, atol=1e-8)


@pytest.mark.parametrize("parameters", [4, 7], ids=["white noise", "curves"])
def test_the_evidence_matches_scipy_and_its_gradient_matches_differences(parameters):
    rng, rows = np.random.default_rng(0), located([8, 5, 8, 2, 8])
    residuals = Residuals(rng.normal(size=31), np.full(31, 0.5), rng.normal(size=(31, 3)))
    logs = rng.normal(0, 0.5, parameters)

    def plain_losses(logs):
        intercept, slopes, noise, height, *relevances = np.exp(logs)
        for task in range(5):
            values, noises, own = (each[slice(*rows.starts[task : task + 2])] for each in residuals)
            covariance = own * [intercept, slopes, slopes] @ own.T + np.diag(noise * noises)
            closeness = np.eye(len(values))
            if relevances:
                closeness = Matern(nu=1.5)(coordinates(rows, task, relevances))
            covariance += 0.5 * height * closeness
            constant = len(values) * np.log(2 * np.pi) / 2
            yield -multivariate_normal(cov=covariance).logpdf(values) - constant

    losses, gradient = Evidence(rows, residuals).losses(logs)
    assert_allclose(losses, list(plain_losses(logs)), atol=1e-5)
    steps = 1e-5 * np.eye(parameters)
    differences = [sum(plain_losses(logs + h)) - sum(plain_losses(logs - h)) for h in steps]
    assert_allclose(gradient, np.array(differences) / 2e-5, atol=1e-4)


def test_the_fit_finds_which_column_the_curves_follow():
    rng, rows = np.random.default_rng(0), located([24] * 60)
    kernels = [Matern(nu=1.5)(coordinates(rows, task, (1, 0, 0))) for task in range(60)]
    values = [rng.multivariate_normal(np.zeros(24), each + 0.1 * np.eye(24)) for each in kernels]
    residuals = Residuals(np.ravel(values), np.full(1440, 0.4), np.full((1440, 1), 0.1))
    found = Evidence(rows, residuals).maximise()
    # Sixty curves give each figure to about a tenth.
    assert_allclose(
        [found.variance, found.relevances[0], found.noise_share], [1, 1, 0.25], rtol=0.4
    )
    assert (found.relevances[1:] < 0.05).all()
