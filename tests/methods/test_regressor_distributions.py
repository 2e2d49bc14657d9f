"""What `TransferRegressor` promises of its distributions, on simulated tasks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated_numbers import OUTCOMES, SOURCES, adapted, crps, fit, fitted, new_shops, shops

CURVES = "tasks' own curves"
LEVELS = np.array([1e-6, 0.01, 0.1, 0.5, 0.9, 0.99, 1 - 1e-6])
each_kind = pytest.mark.parametrize("kind", OUTCOMES)


def standard_error(values, X):
    """Of the mean of these rows' values, which are alike within a task."""
    return pd.Series(np.asarray(values, float)).groupby(X["shop"].to_numpy()).mean().sem()


@each_kind
def test_it_chooses_the_likelihood_that_made_the_labels(kind):
    assert fitted(kind).likelihood_ == kind


@each_kind
@pytest.mark.parametrize("shots", [0, 2, 16])
def test_80_percent_intervals_cover_80_percent(kind, shots):
    X, y, query, truth = new_shops(kind, shots, tasks=1000)
    low, high = adapted(fitted(kind), X, y).predict_interval(query, 0.8).T
    # A label that ties with an end may count as inside or outside.
    within, touching = (low < truth) & (truth < high), (low <= truth) & (truth <= high)
    # The sources are a sample too: of levels when there are no labels, and otherwise of rows.
    from_sources = np.sqrt(0.8 * 0.2 / (SOURCES * (8 if shots else 2.5)))
    allowed = 3 * np.hypot(standard_error(touching, query), from_sources)
    assert within.mean() - allowed < 0.8 < touching.mean() + allowed


@each_kind
def test_predict_is_the_mean_on_the_users_scale(kind):
    X, y, query, truth = new_shops(kind, shots=8, tasks=1000)
    model = adapted(fitted(kind), X, y)
    means, levels = model.predict(query), (np.arange(2000) + 0.5) / 2000
    averaged = model.predict_quantiles(query[:20], levels).mean(axis=1)
    assert_allclose(means[:20], averaged, rtol=0.02, atol=0.005)
    errors = (truth - means) / means.mean()
    from_sources = errors.std() / np.sqrt(20 * SOURCES)
    assert abs(errors.mean()) < 3 * np.hypot(standard_error(errors, query), from_sources)


@each_kind
@pytest.mark.filterwarnings("ignore:Most values of")
def test_quantiles_never_cross_or_leave_the_range(kind):
    X, y, query, _ = new_shops(kind, shots=3, tasks=50)
    y = y.mask(X["shop"] % 5 == 0, y.min()).mask(X["shop"] % 5 == 1, y.max())
    query = pd.concat([query, query.assign(price=1e6), query.assign(price=-40, shop=-1)])
    model = adapted(fitted(kind), X, y)
    quantiles, means = model.predict_quantiles(query, LEVELS), model.predict(query)
    assert np.isfinite(quantiles).all() and (np.diff(quantiles) >= 0).all()
    least, most = (1, 5) if kind == "rating" else (0, np.inf)
    for answers in (quantiles, means):
        assert least <= answers.min() and answers.max() <= most
    if kind in ("count", "rating"):
        assert (quantiles % 1 == 0).all()


@each_kind
def test_straight_tasks_keep_no_curves_of_their_own(kind):
    assert CURVES not in fitted(kind).stages_


@pytest.mark.parametrize("seed", range(2))
def test_pure_noise_keeps_no_curves_and_predicts_its_own_distribution(seed):
    X, _ = shops("normal", tasks=30, seed=seed)
    y = np.random.default_rng(100 + seed).normal(size=len(X))
    model = fit(X, y, effort="medium")
    assert CURVES not in model.stages_
    # One task's 20 labels alone would give means with a spread of 0.22.
    assert model.predict(X).std() < 0.15
    assert np.diff(model.predict_interval(X, 0.8)).mean() == pytest.approx(2.563, rel=0.15)


def test_tasks_that_bend_keep_curves_of_their_own_and_gain_by_them():
    sources = shops("normal", tasks=40, bend=1.5)
    X, y, query, truth = new_shops("normal", shots=16, tasks=100, bend=1.5)
    curved, straight = (fit(*sources, effort=each).adapt(X, y) for each in ("medium", "linear"))
    assert CURVES in curved.stages_
    assert crps(curved, query, truth) < 0.8 * crps(straight, query, truth)
