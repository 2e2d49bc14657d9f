import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit
from simulated import people
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import headstart as hs

RAW = {"task": "task", "fit_intercept": False, "standardize": False}


def table(tasks, rows, seed=0, classes=2):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(0.5, [1, 2, 0.5], (tasks * rows, 3)), columns=["c", "a", "b"])
    y = (X.to_numpy() @ rng.normal(size=(3, classes)) + rng.gumbel(size=(len(X), classes))).argmax(
        1
    )
    return X.assign(task=np.repeat(np.arange(tasks), rows)), y


def reference(X, y):
    model = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-12)
    return model.fit(X.drop(columns="task"), y).coef_.ravel()


@pytest.mark.parametrize("classes", [2, 3])
def test_a_unit_prior_is_scikit_learns_l2(classes):
    X, y = table(1, 80, classes=classes)
    own_prior = hs.LearnedPriorLogistic("task", fit_intercept=False, prior_mean=0, prior_spread=1)
    for model in (own_prior, hs.TargetOnly(**RAW)):
        assert_allclose(model.fit(X, y).explain(0).own, reference(X, y), atol=1e-5)


def test_the_prior_is_equation_3():
    X, y = table(6, 30)
    fits = np.array([reference(X[X.task == task], y[X.task == task]) for task in range(6)])
    prior = hs.LearnedPriorLogistic(**RAW, min_spread=0).fit(X, y).explain()
    assert_allclose(prior.shared, fits.mean(axis=0), atol=1e-5)
    assert_allclose(prior.spread, fits.std(axis=0, ddof=1), atol=1e-5)


@pytest.mark.parametrize(("rows", "own", "tolerance"), [(20, 30, 1e-5), (400, 8, 1e-3)])
@pytest.mark.parametrize("classes", [2, 3])
def test_pooled_is_one_fit_on_the_merged_rows(rows, own, tolerance, classes):
    X, y = table(5, rows, classes=classes)
    X_new, y_new = table(1, own, seed=1, classes=classes)
    model = hs.Pooled(**RAW).fit(X, y).adapt(X_new.assign(task="new"), y_new)
    merged = reference(pd.concat([X, X_new]), np.r_[y, y_new])
    assert_allclose(model.explain("new").own, merged, atol=tolerance, rtol=10 * tolerance)
    assert_allclose(model.explain(0).own, reference(X, y), atol=1e-5)


def test_spreads_where_the_formula_gives_none():
    X, y = people(1, 40)
    levels = {"colour": ["red", "green", "blue", "pink"]}
    model = hs.LearnedPriorLogistic("person", categories=levels)
    assert (model.fit(X, y).explain().query("feature == 'colour'").spread == 1).all()
    model.fit(pd.concat([X, X.assign(person="twin")]), pd.concat([y, y]))
    spreads = model.explain().set_index("level").spread
    assert (spreads["pink"], spreads["red"]) == (1, model.min_spread)
    model.adapt(X.assign(person="new", colour="pink"), ["yes"] * len(X))
    assert model.explain("new").set_index("level").own["pink"] > 1


def test_own_prior():
    X = pd.DataFrame({"first": [1.0, -1, 2, 0, 1, -2], "second": [2.0, -1, 1, -2, 1, -1]})
    settings = {"task": None, "fit_intercept": False, "prior_spread": [0.001, 10]}
    model = hs.LearnedPriorLogistic(**settings, prior_mean=[2, -1]).fit(X, X.second > 0)
    first, second = model.explain().own
    assert first == pytest.approx(2, abs=1e-3)
    assert second > 1
    by_name = hs.LearnedPriorLogistic(**settings, prior_mean={"second": -1, "first": 2})
    assert_allclose(by_name.fit(X, X.second > 0).explain().own, model.explain().own)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"prior_mean": [1, 2]}, "length 2, but there are 6 weights"),
        ({"prior_mean": {"prize": 1}}, "Did you mean 'price'"),
        ({"prior_spread": 0}, "must be positive"),
        ({"prior_spread": np.nan}, "must be finite"),
        ({"spread": "wide"}, "'sources', 'tuned'"),
        ({"base_spread": -1}, "positive"),
        ({"on_unknown_task": "ignore"}, "'prior', 'warn', 'error'"),
    ],
)
def test_bad_settings(setting, message):
    with pytest.raises(hs.InputError, match=message):
        hs.LearnedPriorLogistic("person", **setting).fit(*people(2))


def test_one_spread_fixed_or_tuned_and_a_wide_intercept():
    def spreads(between, **settings):
        model = hs.LearnedPriorLogistic("person", random_state=0, **settings)
        prior = model.fit(*people(30, 60, spread=between)).explain().set_index("feature").spread
        return prior["(intercept)"], prior["weekend"], prior["colour"].iloc[0]

    assert spreads(1, spread=0.3, intercept_spread=10)[::2] == (10, 0.3)
    assert spreads(0, spread="tuned")[0] < 0.4 < spreads(2, spread="tuned")[0]


def test_spreads_of_correlated_columns_match_integration():
    rng = np.random.default_rng(0)
    small = rng.normal(size=200)
    X = pd.DataFrame({"small": small, "large": 100 * (small + 0.2 * rng.normal(size=200))})
    y = rng.random(200) < expit(small)
    table = hs.LearnedPriorLogistic(None, fit_intercept=False).fit(X, y).explain()
    axes = [row.own + row.own_sd * np.linspace(-6, 6, 121) for row in table.itertuples()]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    logs = log_expit((grid @ X.to_numpy().T) * np.where(y, 1, -1)).sum(axis=1)
    logs -= (((grid - table.shared.to_numpy()) / table.spread.to_numpy()) ** 2).sum(axis=1) / 2
    exact = np.sqrt(np.diag(np.cov(grid.T, aweights=np.exp(logs - logs.max()), ddof=0)))
    assert_allclose(table.own_sd, exact, rtol=0.02)


def test_a_fit_that_does_not_converge_counts_the_tasks():
    with pytest.warns(ConvergenceWarning, match="2 tasks"):
        hs.LearnedPriorLogistic("person", max_steps=1).fit(*people(2))
