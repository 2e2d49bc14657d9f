"""A task with many labels outgrows linear sources. All data is simulated."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from simulated import people
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

import headstart as hs
from headstart.methods.transfer.effects.shapes import ENOUGH_LABELS, OwnShapes

COLUMNS = ["x0", "x1", "x2", "x3"]
BOOSTING = {"max_depth": 4, "learning_rate": 0.1, "max_iter": 60, "random_state": 0}
RULES = {
    "product": lambda X: 2 * X.x0 * X.x1,
    "corner": lambda X: 4 * ((X.x0 > 0.3) & (X.x3 < 0)) - 1,
    "ring": lambda X: 1.5 * (X.x0**2 + X.x1**2 - 2),
}


def linear(X):
    return X.x0 - X.x1 + 0.5 * X.x2


def draw(rule, kind, tasks, seed):
    """`kind` is the number of classes, or 0 for a numeric label."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(len(tasks), 4)), columns=COLUMNS).assign(task=tasks)
    score = rule(X).to_numpy()
    if not kind:
        return X, score + rng.normal(size=len(X))
    truth = softmax(np.outer(score, np.linspace(0, 1, kind)), axis=1)
    return X, (rng.random((len(X), 1)) > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)


@pytest.fixture(scope="module")
def models():
    def fit(kind):
        estimator = hs.TransferClassifier if kind else hs.TransferRegressor
        sources = draw(linear, kind, np.arange(600) // 30, 0)
        return estimator("task", random_state=0).fit(*sources)

    return {kind: fit(kind) for kind in (0, 2, 3)}


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def shapes_found(model, tasks):
    """Whether the stage changes each task's posterior."""
    prior, rows = model._state.prior, model._model.held(list(tasks))
    (stage,) = (each for each in prior.effects if isinstance(each, OwnShapes))
    if (basis := stage.basis(rows, inputs := prior.inputs(rows.values))) is None:
        return np.zeros(len(tasks), bool)
    return np.bincount(rows.owners, basis.at(rows, inputs).any(axis=(1, 2))) > 0


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", [0, 2, 3])
def test_many_labels_do_as_well_as_boosting_on_them_alone(models, kind, rule):
    X, y = draw(RULES[rule], kind, [100] * 4000, 1)
    alone = HistGradientBoostingClassifier if kind else HistGradientBoostingRegressor
    theirs = alone(**BOOSTING).fit(X[COLUMNS][:1000], y[:1000])
    ours = deepcopy(models[kind]).adapt(X[:1000], y[:1000])
    loss = log_loss if kind else root_mean_squared_error
    boosting = loss(y[1000:], answers(theirs, X[COLUMNS][1000:]))
    assert loss(y[1000:], answers(ours, X[1000:])) < 1.05 * boosting


@pytest.mark.parametrize("kind", [0, 2, 3])
def test_tasks_with_nothing_to_find_seldom_get_shapes(models, kind):
    """Under 2% do. At that rate, more than 5 of 60 has a chance of one in a thousand."""
    model = deepcopy(models[kind]).adapt(*draw(linear, kind, 100 + np.arange(12_000) // 200, 2))
    assert shapes_found(model, range(100, 160)).sum() <= 5


def test_a_task_with_few_labels_is_untouched_even_beside_one_with_many(models):
    tasks = [100] * (ENOUGH_LABELS - 1) + [101] * 500
    X, y = draw(RULES["product"], 2, tasks, 3)
    model = deepcopy(models[2]).adapt(X, y)
    assert_array_equal(shapes_found(model, [100, 101]), [False, True])
    prior, rows = model._state.prior, model._model.held([100])
    bare = replace(prior, effects=[s for s in prior.effects if not isinstance(s, OwnShapes)])
    assert_array_equal(prior.condition(rows).predict(rows), bare.condition(rows).predict(rows))
    few = X.task == 100
    assert_allclose(model.predict_proba(X)[few], model.predict_proba(X[few]), atol=1e-9)


@pytest.mark.parametrize("kind", [0, 3])
def test_shapes_survive_saving_and_ignore_the_order_of_labels(models, kind, tmp_path):
    X, y = draw(RULES["corner"], kind, [100] * 2500, 4)  # more than are searched
    model = deepcopy(models[kind]).adapt(X, y)
    backwards = deepcopy(models[kind]).adapt(X[:999:-1], y[:999:-1]).adapt(X[:1000], y[:1000])
    backwards.save(tmp_path / "model")
    assert shapes_found(model, [100]).all()
    assert_allclose(answers(hs.load(tmp_path / "model"), X), answers(model, X), atol=1e-9)


def test_intervals_follow_the_shapes_and_wild_rows_stay_finite(models):
    X, y = draw(RULES["product"], 2, [100] * 1000, 5)
    model = deepcopy(models[2]).adapt(X, y)
    query = X[:2].assign(x0=1.0, x1=[1.0, -1.0], x2=0.0, x3=0.0)
    low, high = model.predict_interval(query, level=0.999)[:, 1].T
    assert (low < expit([2, -2])).all() and (expit([2, -2]) < high).all() and high[1] < low[0]
    assert np.isfinite(model.predict_proba(query.assign(x0=[np.nan, 5.0]))).all()


def test_a_product_is_credited_to_its_two_columns(models):
    X, y = draw(RULES["product"], 0, [100] * 1000, 6)
    model = deepcopy(models[0]).adapt(X, y)
    parts = model.contributions(X)
    assert_allclose(parts.sum(axis=1), model.predict(X), atol=1e-9)
    assert_allclose(parts[COLUMNS].std(), [1, 1, 0, 0], atol=0.2)
    assert parts.base.std() < 0.2


@pytest.mark.parametrize(("column", "marked"), [("weekend", 1), ("colour", "red"), ("floor", 1)])
def test_shapes_use_flags_categories_and_numbers_with_few_values(column, marked):
    def table(tasks, rows, **settings):
        X, y = people(tasks, rows, **settings)
        floor = np.arange(len(X)) % 3
        return X.assign(floor=floor, distance=X.distance.mask(floor == 2)), y

    model = hs.TransferClassifier("person", effort="medium", random_state=0).fit(*table(8, 20))
    X = table(1, 1500, seed=1, prefix="new")[0]
    y = np.where((X[column] == marked) == (X.price > 50), "yes", "no")
    assert model.adapt(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9


def test_a_rare_outcome_is_not_ruled_out_beside_its_shape():
    def table(rule, tasks, seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(len(tasks), 4)), columns=COLUMNS).assign(task=tasks)
        rate = expit(rule(X)).to_numpy()
        return X, rng.random(len(X)) < rate, rate

    def bump(X):
        return -4.5 + 3 * np.exp(-2 * (X.x1 - 0.5) ** 2)

    sources = table(lambda X: 0.5 * X.x0 - 3.3, np.arange(6000) // 300, 0)
    model = hs.TransferClassifier("task", effort="medium", random_state=0).fit(*sources[:2])
    model.adapt(*table(bump, 100 + np.arange(12_000) // 1000, 1)[:2])
    X, _, rate = table(bump, 100 + np.arange(2400) // 200, 2)
    predicted, (low, high) = model.predict_proba(X)[:, 1], model.predict_interval(X)[:, 1].T
    outside = predicted < np.median(predicted)
    assert predicted[outside].mean() == pytest.approx(rate[outside].mean(), rel=0.3)
    assert np.mean((low < rate) & (rate < high)) > 0.75
