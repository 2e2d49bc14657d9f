"""Few, lopsided and missing labels."""

import numpy as np
import pandas as pd
import pytest
from discovery import is_knn
from numpy.testing import assert_allclose, assert_array_equal
from simulated import people, split

import headstart as hs


def assert_probabilities(chances, classes=2):
    assert chances.shape[1] == classes
    assert ((chances > 0) & (chances < 1)).all()
    assert_allclose(chances.sum(axis=1), 1)


def test_tasks_without_labels_share_the_prior(fitted):
    X, y = people(1, prefix="new")
    before = fitted.predict_proba(X)
    fitted.adapt(X[:0], y[:0])
    assert "new0" not in fitted.tasks_
    assert_array_equal(fitted.predict_proba(X.assign(person="another")), before)
    assert fitted.predict_proba(X[:0]).shape == (0, 2)


def test_two_labels_of_one_class(fitted):
    X = people(1, 2, prefix="new")[0]
    before = fitted.predict_proba(X)
    after = fitted.adapt(X, ["yes", "yes"]).predict_proba(X)
    assert_probabilities(after)
    assert after[:, 1].mean() > before[:, 1].mean()


def test_a_source_of_one_class(estimator):
    X, y = people(4)
    assert_probabilities(estimator.fit(X, y.mask(X.person == "p0", "no")).predict_proba(X))


def test_declared_classes(estimator):
    X, y = people(2)
    estimator.set_params(classes=["yes", "no"]).fit(X, ["no"] * len(y))
    assert estimator.classes_.tolist() == ["no", "yes"]
    assert_probabilities(estimator.predict_proba(X))


def test_four_rows_with_one_class_once(estimator, fitted):
    X, y = people(1, 4, prefix="new")[0], ["no", "no", "yes", "no"]
    assert_probabilities(fitted.adapt(X, y).predict_proba(X))
    assert_probabilities(estimator.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("copies", [1, 2])
def test_one_source_or_two_identical_ones(estimator, copies):
    X, y = people(1, 40)
    estimator.fit(pd.concat(X.assign(person=n) for n in range(copies)), pd.concat([y] * copies))
    before = estimator.predict_proba(X)
    after = estimator.adapt(X, ["yes"] * len(X)).predict_proba(X)
    assert_probabilities(after)
    assert after[:, 1].mean() > before[:, 1].mean() + 0.05


def test_three_classes_with_one_missing_from_a_source(estimator):
    X, y = people(6, 40, classes=("c", "a", "b"))
    kept = (X.person != "p0") | (y != "a")
    estimator.fit(X[kept], y[kept])
    chances = estimator.predict_proba(X)
    assert estimator.classes_.tolist() == ["a", "b", "c"]
    assert_probabilities(chances, 3)
    for column, label in enumerate("abc"):
        assert chances[y == label, column].mean() > chances[y != label, column].mean()


def test_a_new_label_is_refused_and_changes_nothing(fitted):
    if is_knn(fitted):
        pytest.skip("kNN accepts new labels.")
    X = people(1, 3, prefix="new")[0]
    with pytest.raises(hs.InputError, match=r"'maybe' at row 2.*'no', 'yes'"):
        fitted.adapt(X, ["no", "yes", "maybe"])
    assert "new0" not in fitted.tasks_


@pytest.mark.parametrize("blank", [None, np.nan, "", " "])
def test_blank_task_or_label(fitted, blank):
    X = people(1, 3)[0]
    for call in (fitted.adapt, fitted.fit):
        with pytest.raises(hs.InputError, match="blank at row 1"):
            call(X, ["no", blank, "yes"])
        with pytest.raises(hs.InputError, match="'person' has a blank at row 2"):
            call(X.assign(person=["a", "a", blank]), ["no", "no", "yes"])
    assert len(fitted.tasks_) == 12


@pytest.mark.parametrize("classes", [(3, 10), (False, True), (0.0, 1.0)])
def test_labels_keep_their_type(estimator, classes):
    X, y = people(3, classes=classes)
    predicted = estimator.fit(X, y).adapt(X, y.astype(str)).predict(X)
    assert predicted.dtype == y.dtype
    assert estimator.classes_.tolist() == list(classes)


def test_perfect_separation(estimator):
    X, _ = people(5, 60)
    chances = estimator.fit(X, X.weekend).predict_proba(X)
    assert_probabilities(chances)
    assert ((chances[:, 1] > 0.5) == X.weekend).mean() > 0.9


def test_a_large_source_does_not_swamp_the_prior(estimator):
    if isinstance(estimator, hs.Pooled | hs.TargetOnly):
        pytest.skip("The baselines learn no prior over tasks.")
    X = people(1, 2070)[0].assign(person=np.repeat(["a", "b", "large"], [20, 50, 2000]))
    y = np.random.default_rng(0).random(len(X)) < np.where(X.person == "large", 0.95, 0.1)
    assert estimator.fit(X, y).predict_proba(X.assign(person="new"))[:, 1].mean() < 0.65


def test_labels_lower_the_loss(fitted):
    X_new, y_new, X_query, y_query = split(*people(20, 50, seed=1, prefix="new"), 24)
    truth = (y_query == "yes").to_numpy(int)

    def loss():
        return -np.log(fitted.predict_proba(X_query)[np.arange(len(truth)), truth]).mean()

    before = loss()
    fitted.adapt(X_new, y_new)
    assert loss() < before
