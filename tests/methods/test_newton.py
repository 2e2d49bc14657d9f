import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from headstart.methods.logistic.newton import solve_map


def objective(weights, X, y, mean, precision):
    """The plain negative log posterior, and its gradient."""
    scores = X @ weights.reshape(mean.shape).T
    logs = log_softmax(np.c_[np.zeros(len(X)), scores] if len(mean) == 1 else scores, axis=1)
    residual = (np.exp(logs) - np.eye(logs.shape[1])[y])[:, -len(mean) :]
    pull = precision @ (weights - mean.ravel())
    value = -logs[np.arange(len(y)), y].sum() + pull @ (weights - mean.ravel()) / 2
    return value, (residual.T @ X).ravel() + pull


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("dense", [False, True])
def test_matches_a_plain_optimiser(classes, dense):
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, 0, 1, 3, 6, 40])
    X, y = rng.normal(size=(starts[-1], 6)), rng.integers(classes, size=starts[-1], dtype=np.int32)
    mean = rng.normal(size=(1 if classes == 2 else classes, 6))
    spread = rng.uniform(0.2, 3, mean.shape)
    factor = np.diag(spread.ravel()) + dense * np.triu(rng.normal(0, 0.2, (mean.size,) * 2), 1)
    weights, converged = solve_map(
        X, y, np.ones(len(y)), starts, mean, factor[None] if dense else spread
    )
    assert converged.all()
    for found, rows in zip(weights, map(slice, starts, starts[1:]), strict=True):
        problem = X[rows], y[rows], mean, np.linalg.inv(factor @ factor.T)
        plain = minimize(objective, mean.ravel(), problem, jac=True, tol=1e-10)
        assert_allclose(found.ravel(), plain.x, atol=1e-5)


@pytest.mark.parametrize(("rows", "classes"), [(6, 2), (200, 2), (6, 3), (200, 3)])
@pytest.mark.parametrize("decades", [0, 3])
def test_matches_scikit_learn(rows, classes, decades):
    X, y = (
        np.random.default_rng(1).normal(size=(rows, 10)),
        np.arange(rows, dtype=np.int32) % classes,
    )
    counts = np.logspace(-decades, decades, rows)
    plain = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-12)
    theirs = plain.fit(X, y, sample_weight=counts).coef_
    ours, _ = solve_map(X, y, counts, np.array([0, rows]), 0 * theirs, np.ones_like(theirs))
    assert_allclose(ours[0], theirs, atol=1e-6 if decades else 1e-7)


@given(st.integers(0, 10_000), st.integers(1, 30), st.integers(1, 12), st.integers(2, 4))
def test_converges_from_far_starts_on_separable_data(seed, rows, width, classes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    y = (X @ rng.normal(size=(width, classes))).argmax(axis=1).astype(np.int32)
    mean = rng.normal(0, 10, (1 if classes == 2 else classes, width))
    spread = 10 ** rng.uniform(-3, 1.5, mean.shape)
    weights, converged = solve_map(X, y, np.ones(rows), np.array([0, rows]), mean, spread)
    gradient = objective(weights.ravel(), X, y, mean, np.diag(spread.ravel() ** -2))[1]
    assert converged.all()
    assert_allclose(gradient * spread.ravel(), 0, atol=1e-5)
