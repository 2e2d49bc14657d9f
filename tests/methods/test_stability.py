"""No iteration diverges, and no fit is much worse than the class rates. All data is simulated."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import people

import headstart as hs
from headstart.methods.logistic import laplace
from headstart.methods.transfer.fit.damping import Damping
from headstart.methods.transfer.mean import linear

SWEEP = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "sweep.py"))


def fit(X, y, **settings):
    return hs.TransferClassifier("person", effort="linear", random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize("seed", range(8))
def test_a_slice_of_the_sweep(seed):
    """The worst has 232 rows of seven classes, heavy-tailed columns and no signal."""
    effort = "medium" if seed % 2 else "linear"
    assert SWEEP["trial"](seed, most_rows=2000, effort=effort)["ratio"] < 1.05


@pytest.mark.parametrize("most_rows", [60_000, 10_000])
def test_one_common_level_among_many_with_rare_classes(most_rows, monkeypatch):
    monkeypatch.setattr("headstart.methods.transfer.fit.sample._MAX_ROWS", most_rows)
    rng, rates = np.random.default_rng(0), np.array([0.5, 0.42, 0.03, 0.025, 0.02, 0.004, 0.001])
    kind = np.where(rng.random(20_000) < 0.8, "common", rng.integers(70, size=20_000).astype(str))
    X = pd.DataFrame({"person": np.arange(20_000) // 5000, "kind": kind})
    proba = fit(X, rng.choice(7, len(X), p=rates)).predict_proba(X.assign(person="new"))
    assert_allclose(proba.mean(axis=0), rates, atol=0.02)
    assert abs(proba - rates).max() < 0.1


def test_damping_settles_an_iteration_that_would_diverge():
    curvature, position, damping = np.array([0.5, 1, 6]), np.ones(3), Damping(1.0)
    for _ in range(30):
        position = position - damping.size(-curvature * position) * curvature * position
    assert abs(position).max() < 0.01


def test_damping_leaves_an_iteration_alone_that_does_not_overshoot():
    damping = Damping(0.7)
    assert [damping.size(np.full(3, 0.5**done)) for done in range(5)] == [0.7] * 5


def test_linear_effects_that_lose_to_an_intercept_are_dropped(monkeypatch):
    def spoilt(sample, proposals, real=linear.fit_mixed_model):
        found = real(sample, proposals)
        if proposals[0].matrix.shape[1] == 1:
            return found
        return found._replace(scores=found.scores + 5 * sample.matrix[:, 1:2] + 9)

    X, y = people(20)
    assert np.ptp(fit(X, y).explain().shared[1:]) > 0.1
    monkeypatch.setattr(linear, "fit_mixed_model", spoilt)
    assert fit(X, y)._state.prior.mean[0].weights[:, 1:].any() == np.False_


def rare_sources(columns, classes):
    """Every class but the first has a rate of 0.12%."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(10_000, columns))).add_prefix("c")
    places = np.arange(len(X)) % 834
    return X.assign(person=np.arange(len(X)) // 500), np.where(places < classes, places, 0)


@pytest.mark.parametrize(("columns", "classes"), [(3, 2), (30, 2), (8, 3)])
def test_the_guard_starts_at_the_base_rate(columns, classes, tmp_path):
    X, y = rare_sources(columns, classes)
    fit(X, y).save(tmp_path / "model")
    guarded, bare = (
        model.predict_proba(X.assign(person="new"))[:, 1:].mean(axis=0)
        for model in (hs.load(tmp_path / "model"), fit(X, y, guard=0))
    )
    assert_allclose(guarded, bare, rtol=0.15)
    assert_allclose(guarded, 0.0012, rtol=0.6)  # twice the error of a count of 12


def test_the_guard_of_a_rare_outcome_still_follows_a_task_where_it_is_common():
    X, y = rare_sources(8, 2)
    model, new = fit(X, y), X[:500].assign(person=99)
    model.adapt(new[:64], (new.c0[:64] > 0) * 1)
    assert model.novelty(99).novelty[0] > 0.5
    assert model.score(new[64:], (new.c0[64:] > 0) * 1) > 0.8


def test_a_table_with_more_columns_than_rows_learns_what_they_share():
    rng = np.random.default_rng(0)
    cause, columns = rng.normal(size=400), rng.normal(size=(400, 700))
    columns[:, :100] += cause[:, None]
    X = pd.DataFrame(columns).add_prefix("c").assign(person=np.arange(400) // 20)
    model = fit(X[:200], cause[:200] > 0)
    assert model.score(X[200:], cause[200:] > 0) > 0.85
    effects = model.explain().shared[1:].to_numpy()
    assert effects[:100].mean() > 5 * abs(effects[100:].mean())


def test_one_term_that_separates_small_tasks_does_not_inflate_the_others():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2400, 60))).add_prefix("c")
    y = rng.logistic(size=2400) < np.repeat(rng.normal(0, 2, 80), 30) * X.c0
    spread = fit(X.assign(person=np.arange(2400) // 30), y).explain().set_index("feature").spread
    assert spread.c0 < 7 and spread.drop("c0").median() < 0.6


@pytest.mark.parametrize("scores", [1, 3])
@pytest.mark.parametrize("rows", [0, 3, 9])
def test_variances_in_the_space_of_the_rows_equal_the_plain_ones(scores, rows):
    rng = np.random.default_rng(0)
    matrix, counts = rng.normal(size=(rows, 6)), rng.random(rows)
    weights, spread = rng.normal(size=(scores, 6)), rng.uniform(0.2, 2, (scores, 6))
    precision = laplace.curvature(matrix, counts, weights) + np.diag(spread.ravel() ** -2)
    found = laplace.variances(matrix, counts, weights, spread)
    assert_allclose(found.ravel(), np.diag(np.linalg.inv(precision)))
