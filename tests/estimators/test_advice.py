"""`related`, `suggest` and `predict_interval`, for each estimator that has them."""

import numpy as np
import pandas as pd
import pytest
from discovery import estimators, title
from numpy.testing import assert_array_equal
from scipy.special import expit
from simulated import people
from sklearn.metrics import roc_auc_score

import headstart as hs

BAYESIAN = ["HierarchicalNaiveBayes", "LearnedPriorLogistic", "TransferClassifier"]
ADVISING = [*BAYESIAN, "VirtualInstanceKNN"]
OFFERED_BY = {"related": ADVISING, "suggest": ADVISING, "predict_interval": BAYESIAN}


def only(names):
    return pytest.mark.parametrize("estimator", names, indirect=True)


@pytest.mark.parametrize("method", OFFERED_BY)
def test_which_estimators_offer_which_methods(method):
    offering = [title(each) for each in estimators("person") if hasattr(each, method)]
    assert sorted(offering) == OFFERED_BY[method]


def two_groups(tasks, rows, seed, prefix):
    rng, owner = np.random.default_rng(seed), np.repeat(np.arange(tasks), rows)
    X = pd.DataFrame(rng.normal(size=(len(owner), 3)), columns=list("abc"))
    weights = np.array([[2, -2, 0], [-2, 0, 2]])[np.arange(tasks) % 2] + rng.normal(
        0, 0.3, (tasks, 3)
    )
    y = rng.random(len(X)) < expit((X.to_numpy() * weights[owner]).sum(axis=1))
    return X.assign(person=[f"{prefix}{n}" for n in owner]), y


@only(BAYESIAN)  # to kNN, a source with opposite labels is just as related
def test_related_ranks_the_own_group_first(estimator):
    estimator.fit(*two_groups(20, 60, 0, "")).adapt(*two_groups(40, 8, 1, "new"))
    areas = []
    for task in range(40):
        table = estimator.related(f"new{task}")
        assert len(table) == 20
        assert table.relatedness.is_monotonic_decreasing
        areas.append(roc_auc_score(table.source.astype(int) % 2 == task % 2, table.relatedness))
    with_weights = isinstance(estimator, hs.TransferClassifier | hs.LearnedPriorLogistic)
    assert np.mean(areas) >= (0.95 if with_weights else 0.8)


@only(OFFERED_BY["related"])
def test_related_leaves_out_the_task_itself_and_the_forgotten(fitted):
    sources = set(fitted.forget("p1").related("p0").source)
    assert sources == set(fitted.tasks_) - {"p0"}
    assert fitted.forget(list(sources)).related("p0").empty


@only(OFFERED_BY["suggest"])
def test_suggest_gives_each_task_its_rows_in_any_order(fitted):
    X = pd.concat([people(2, 30, prefix="new")[0], people(1, 2)[0]], ignore_index=True)
    chosen = fitted.suggest(X, n=4)
    assert X.person[chosen].tolist() == ["new0"] * 4 + ["new1"] * 4 + ["p0"] * 2
    assert len(set(chosen)) == 10
    shuffled = X.sample(frac=1, random_state=0)
    assert set(shuffled.index[fitted.suggest(shuffled, n=4)]) == set(chosen)
    assert len(fitted.suggest(X[:0])) == 0
    with pytest.raises(hs.InputError, match="n must be"):
        fitted.suggest(X, n=0)


@only(OFFERED_BY["predict_interval"])
def test_intervals_hold_the_prediction_and_narrow_with_labels(fitted):
    X, y = people(1, 200, prefix="new")
    before, proba = fitted.predict_interval(X), fitted.predict_proba(X)
    assert before.shape == (200, 2, 2)
    assert_array_equal(proba.clip(before[..., 0], before[..., 1]), proba)
    assert np.diff(fitted.predict_interval(X, 0.5)).mean() < np.diff(before).mean()
    assert np.diff(fitted.adapt(X, y).predict_interval(X)).mean() < 0.7 * np.diff(before).mean()
    assert fitted.predict_interval(X[:0]).shape == (0, 2, 2)
    with pytest.raises(hs.InputError, match="between 0 and 1"):
        fitted.predict_interval(X, 90)
