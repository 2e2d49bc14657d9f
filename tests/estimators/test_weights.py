"""Sample weights, in `fit` and in `adapt`."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulated import people
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import headstart as hs


def repeated(X, y, weights):
    rows = np.repeat(np.arange(len(X)), weights)
    return X.iloc[rows], y.iloc[rows]


def test_in_fit_a_weight_is_that_many_rows(estimator):
    X, y = people(8, 30)
    weights = np.random.default_rng(0).integers(3, size=len(X))
    X.loc[weights == 0, ["colour", "price"]] = "absent", 1e6
    weights[X.person == "p7"] = 0
    copies = clone(estimator).fit(*repeated(X, y, weights))
    estimator.fit(X, y, sample_weight=weights)
    query = people(9, 4, seed=1)[0]
    assert_allclose(estimator.predict_proba(query), copies.predict_proba(query), atol=1e-6)
    assert "p7" not in estimator.tasks_


@pytest.mark.filterwarnings("ignore::headstart.NewLevelWarning")
def test_in_adapt_a_weight_is_that_many_rows(fitted):
    X, y = people(3, 12, seed=1, prefix="new")
    X.loc[:5, "colour"] = "pink"
    weights = np.resize([2, 0, 1, 16], len(X)) * (X.person != "new2").to_numpy()
    copies = copy.deepcopy(fitted).adapt(*repeated(X, y, weights))
    unweighted = copy.deepcopy(fitted).adapt(X[weights > 0], y[weights > 0])
    predicted = fitted.adapt(X, y, sample_weight=weights).predict_proba(X)
    assert_allclose(predicted, copies.predict_proba(X), atol=1e-9)
    assert not np.allclose(predicted, unweighted.predict_proba(X), atol=1e-3)
    assert "new2" not in fitted.tasks_


@pytest.mark.parametrize("kind", [hs.TargetOnly, hs.Pooled])
@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_fractional_and_large_weights_match_scikit_learn(kind, classes):
    X, y = people(1, 60, classes=tuple(classes))
    X, weights = X[["price", "distance"]] / 10, np.logspace(-2, 3, len(X))
    model = kind(None, classes=list(classes), fit_intercept=False, standardize=False)
    model.fit(X[:30], y[:30], weights[:30]).adapt(X[30:], y[30:], weights[30:])
    plain = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-12)
    assert_allclose(model.predict_proba(X), plain.fit(X, y, weights).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("kind", [hs.TransferClassifier, hs.LearnedPriorLogistic, hs.Pooled])
def test_weights_undo_the_thinning_of_negatives(kind):
    rng = np.random.default_rng(0)
    X = people(60, 400)[0]
    taste = np.repeat(rng.normal(0, 0.5, 60), 400)
    rate = expit(-3 + taste + 0.08 * (X.price - 50) + 0.5 * X.weekend)
    y = rng.random(len(X)) < rate
    kept, new = y | (rng.random(len(X)) < 1 / 8), X.index >= 40 * 400
    model, weights = kind("person", random_state=0), np.where(y, 1, 8)
    model.fit(X[kept & ~new], y[kept & ~new], weights[kept & ~new])
    model.adapt(X[kept & new], y[kept & new], weights[kept & new])
    for query in (X, X.assign(person="stranger")):
        assert model.predict_proba(query)[:, 1].mean() == pytest.approx(rate.mean(), rel=0.2)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, 1e12, "heavy", None])
def test_a_bad_weight_is_named_with_its_row(bad):
    X, y = people(2, 4)
    weights = pd.Series([1] * 7 + [bad], name="share")
    model = hs.TargetOnly("person").fit(X, y)
    for call in (model.fit, model.adapt):
        with pytest.raises(hs.InputError, match=r"(?s)(?=.*'share')(?=.*row 7)"):
            call(X, y, sample_weight=weights)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 2], "8 rows.*2 weights"), (np.ones((8, 2)), "1d array"), (0, "Every weight is zero")],
)
def test_weights_that_do_not_suit_the_table(weights, message):
    with pytest.raises(hs.InputError, match=message):
        hs.TargetOnly("person").fit(*people(2, 4), sample_weight=weights)


@pytest.mark.parametrize("weight", [0.5, 17])
@pytest.mark.parametrize(
    "model",
    [
        hs.HierarchicalNaiveBayes("person"),
        hs.VirtualInstanceKNN("person"),
        hs.Pooled("person", model="knn"),
    ],
)
def test_methods_that_count_rows_refuse_other_weights(model, weight):
    with pytest.raises(hs.InputError, match="only whole weights up to 16"):
        model.fit(*people(2), sample_weight=weight)


@pytest.mark.parametrize("kind", [hs.TransferClassifier, hs.LearnedPriorLogistic])
@pytest.mark.parametrize("weight", [1e-9, 1e3, 1e9])
def test_extreme_weights_in_adapt(kind, weight):
    """Next to nothing changes nothing, and a great deal gives the labels' own rate."""
    model, X = kind("person", random_state=0).fit(*people(4)), people(1, 1, prefix="new")[0]
    expected = model.predict_proba(X)[0, 1] if weight < 1 else 0.25
    model.adapt(X.iloc[[0] * 4], ["yes", "no", "no", "no"], sample_weight=weight)
    assert model.predict_proba(X)[0, 1] == pytest.approx(expected, abs=0.02)
