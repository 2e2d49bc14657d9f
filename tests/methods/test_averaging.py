"""Stages are averaged where the choice between them is close. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import headstart as hs
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.mean.trees import boosting
from headstart.methods.transfer.mean.trees.forest import mean_forest
from headstart.methods.transfer.model.parts import inputs_of
from headstart.methods.transfer.pipeline import averaging
from headstart.methods.transfer.pipeline.averaging import averaged, richer_share


def simulate(score, tasks, seed):
    """Rows, labels and true probabilities."""
    rng, owner = np.random.default_rng(seed), np.repeat(np.arange(tasks), 40)
    X = pd.DataFrame(rng.normal(size=(len(owner), 3)), columns=list("abc"))
    truth = expit(score(X).to_numpy() + rng.normal(0, 0.3, tasks)[owner])
    return X.assign(person=owner + 1000 * seed), rng.random(len(X)) < truth, truth


def fit(X, y, **settings):
    return hs.TransferClassifier("person", random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize(("errors", "share"), [(-3, 0), (-1, 0.5), (0, 0.6), (2, 0.8), (9, 1)])
def test_the_richer_fits_share_rises_with_its_gain(errors, share):
    assert richer_share(errors + np.array([-1.0, 1.0])) == pytest.approx(share)


@pytest.mark.parametrize(
    ("kind", "settings", "averages"),
    [
        (hs.TransferClassifier, {}, True),
        (hs.TransferClassifier, {"order": "c"}, False),
        (hs.TransferRegressor, {}, False),
    ],
)
def test_only_classes_out_of_time_are_averaged(kind, settings, averages, monkeypatch):
    shares = []
    monkeypatch.setattr(averaging, "richer_share", lambda gains: shares.append(gains) or 0.0)
    X, y, _ = simulate(lambda X: X.a + 0.5 * X.a * X.b, 20, 0)
    kind("person", effort="medium", random_state=0, **settings).fit(X, 1 * y)
    assert bool(shares) == averages


def test_averaged_stages_give_the_average_of_the_two_fits_scores(monkeypatch):
    seen = {}

    def spy(plain, richer, share):
        seen.update(plain=plain, richer=richer, share=share)
        return averaged(plain, richer, share)

    monkeypatch.setattr(averaging, "averaged", spy)
    X, y, _ = simulate(lambda X: X.a + 0.5 * X.a * X.b, 20, 0)
    model = fit(X.assign(shop=[f"s{n % 61}" for n in range(len(X))]), y, effort="medium")
    assert {"level effects", "smooth effects"} <= set(model.stages_) and 0 < seen["share"] < 1
    prior, values = model._state.prior, model._store.scan().values
    plain, richer = (inputs_of(prior.design, seen[n].mean, values)[1] for n in ("plain", "richer"))
    assert_allclose(
        prior.inputs(values).shared, plain + seen["share"] * (richer - plain), atol=1e-9
    )


def test_the_folds_forests_are_averaged_and_explained(monkeypatch):
    forests = []
    monkeypatch.setattr(boosting, "mean_forest", lambda f: forests.extend(f) or mean_forest(f))
    X, y, _ = simulate(lambda X: X.a + 2.5 * (abs(X.c) < 0.15), 30, 0)
    model = fit(X, y)
    prior, matrix = model._state.prior, np.random.default_rng(0).normal(size=(200, 4))
    (trees,) = (stage for stage in prior.mean if stage.title == "trees")
    assert len(forests) == 5
    assert_allclose(trees.score(None, matrix), np.mean([f.predict(matrix) for f in forests], 0))
    rest = trees.score(None, matrix) - trees.parts(None, matrix, prior.design.slot)[1].sum(axis=1)
    assert np.ptp(rest) < 1e-9


def test_averaging_costs_little_where_the_truth_is_linear(monkeypatch):
    """One table's ratio has a mean of 1.0004 and a deviation of 0.0011."""

    def loss(seed):
        X, _, truth = simulate(lambda X: X.a - X.b - 2, 100, 99)
        proba = fit(*simulate(lambda X: X.a - X.b - 2, 30, seed)[:2]).predict_proba(X)
        return -(np.column_stack([1 - truth, truth]) * np.log(proba)).sum()

    averaging = np.array([loss(seed) for seed in range(2)])
    monkeypatch.setattr(Training, "may_average", lambda *_: False)
    assert np.mean(averaging / [loss(seed) for seed in range(2)]) < 1.004
