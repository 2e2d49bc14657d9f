"""What every regressor must do, as the classifiers do."""

import copy
import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from damage import survive
from discovery import regressors, run_check, title
from numpy.testing import assert_allclose, assert_array_equal
from simulated import spenders
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import headstart as hs
from headstart.storage.archive import read_archive

REGRESSORS = {title(each): each for each in regressors("person")}
LIKELIHOODS = ["normal", "amount", "count", "rating"]
QUERY = spenders(9, 3, seed=1)[0]
# Older scikit-learn gives pytest a generator, which pytest deprecates.
NAMES, CHECKS = (MARK := parametrize_with_checks(regressors(None))).args
transfer_only = pytest.mark.parametrize("estimator", ["TransferRegressor"], indirect=True)


@pytest.fixture(params=REGRESSORS)
def estimator(request):
    return clone(REGRESSORS[request.param])


@functools.cache
def _fitted(name, likelihood="normal"):
    model = clone(REGRESSORS[name]).set_params(likelihood=likelihood)
    return model.fit(*spenders(likelihood=likelihood))


@pytest.fixture
def fitted(estimator):
    return copy.deepcopy(_fitted(title(estimator)))


def answers(model, X=QUERY):
    return np.c_[model.predict(X), model.predict_interval(X)]


def saved(model, folder):
    model.save(folder / "model")
    return (folder / "model").read_bytes()


def repeated(X, y, weights):
    rows = np.repeat(np.arange(len(X)), weights)
    return X.iloc[rows], y.iloc[rows]


@pytest.mark.filterwarnings("ignore::headstart.DataWarning")
@pytest.mark.parametrize(NAMES, list(CHECKS), **MARK.kwargs)
def test_scikit_learn_checks(estimator, check):
    run_check(check, estimator)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_a_saved_model_predicts_and_adapts_the_same(estimator, likelihood, tmp_path):
    model, (X, y) = _fitted(title(estimator), likelihood), spenders(2, 4, likelihood, 1, "new")
    model = copy.deepcopy(model).adapt(X[:4], y[:4])
    model.save(tmp_path / "model")
    copies = hs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    expected = answers(model.adapt(X[4:], y[4:]), X)
    for each in copies:
        assert (type(each), each.likelihood_) == (type(model), likelihood)
        assert_array_equal(answers(each.adapt(X[4:], y[4:]), X), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_a_damaged_file_gives_a_result_or_a_clear_error(estimator, likelihood, tmp_path):
    _fitted(title(estimator), likelihood).save(path := tmp_path / "model")
    first = 1000 * (LIKELIHOODS.index(likelihood) + 4 * [*REGRESSORS].index(title(estimator)))
    survive(read_archive(path), path, range(first, first + 15), QUERY[-6:], answers)


def test_in_fit_a_weight_is_that_many_rows(estimator):
    X, y = spenders(likelihood="amount")
    weights = np.random.default_rng(0).integers(3, size=len(X)) * (X.person != "p7").to_numpy()
    X.loc[weights == 0, ["colour", "price"]], y[weights == 0] = ("absent", 1e6), -1e9
    copies = clone(estimator).fit(*repeated(X, y, weights))
    assert_allclose(answers(estimator.fit(X, y, weights)), answers(copies), rtol=1e-5)
    assert "p7" not in estimator.tasks_


def test_in_adapt_a_weight_is_that_many_rows(fitted):
    X, y = spenders(3, 8, seed=1, prefix="new")
    weights = np.resize([2, 0, 1, 16], len(X)) * (X.person != "new2").to_numpy()
    copies = copy.deepcopy(fitted).adapt(*repeated(X, y, weights))
    unweighted = copy.deepcopy(fitted).adapt(X[weights > 0], y[weights > 0])
    assert_allclose(answers(fitted.adapt(X, y, weights), X), answers(copies, X), atol=1e-7)
    assert not np.allclose(answers(fitted, X), answers(unweighted, X), atol=1e-2)
    assert "new2" not in fitted.tasks_


def test_order_threads_and_batching_change_nothing(fitted):
    X, y = spenders()
    mixed = X.sample(frac=1, random_state=0).iloc[:, ::-1]
    other = clone(fitted).set_params(n_jobs=2).fit(mixed, y[mixed.index])
    expected = answers(fitted)
    assert_allclose(answers(other, QUERY[::-1])[::-1], expected, atol=1e-9)
    assert_allclose(answers(fitted, QUERY[4:5]), expected[4:5], atol=1e-9)
    assert answers(fitted, QUERY[:0]).shape == (0, 3)


def test_adapting_in_steps_or_at_once(fitted):
    (X, y), untouched = spenders(1, 8, seed=1, prefix="new"), answers(fitted)
    prior, at_once = answers(fitted, X), copy.deepcopy(fitted).adapt(X, y)
    fitted.adapt(X[4:], y[4:]).adapt(X[:4], y[:4])
    assert_allclose(answers(fitted, X), answers(at_once, X), atol=1e-9)
    assert_array_equal(answers(fitted), untouched)
    assert_array_equal(answers(fitted.forget("new0"), X), prior)


def test_a_key_corrects_a_label(estimator):
    X, y = spenders(3, 8)
    X["visit"] = X.groupby("person").cumcount()
    estimator.set_params(key="visit").fit(X, y).adapt(X[:8], y[:8] + 1)
    assert sorted(estimator.labels("p0").spend) == sorted(y[:8] + 1)


def test_refresh_is_a_fit_on_the_labels_held(fitted):
    fitted.adapt(*spenders(2, 8, seed=1, prefix="new")).forget("p0")
    held, before = fitted.labels(), answers(fitted)
    assert sorted(held.spend[held.person == "p1"]) == sorted(spenders()[1][20:40])
    anew = clone(fitted).fit(held.drop(columns="spend"), held.spend)
    assert_allclose(answers(fitted.refresh()), answers(anew), atol=1e-4)
    assert not np.allclose(answers(fitted), before, atol=1e-2)


def test_after_forget_and_refresh_nothing_of_the_task_is_left(estimator, tmp_path):
    """Two models that differ only in the forgotten task end as the same bytes."""
    files = []
    for seed in (1, 2):
        X, y = spenders(5, 10, "amount")
        own = X.person == "p4"
        X.loc[own, "person"], y[own] = f"secret {seed}", y[own] * (-9) ** seed
        files.append(saved(estimator.fit(X, y).forget(f"secret {seed}").refresh(), tmp_path))
    assert b"secret" not in files[0]
    assert files[0] == files[1]


@pytest.mark.parametrize("bad", [np.inf, np.nan, None, "lots", -1])
def test_a_bad_label_is_named_and_changes_nothing(estimator, bad, tmp_path):
    model = copy.deepcopy(_fitted(title(estimator), "count"))
    before, y = saved(model, tmp_path), pd.Series([*range(7), bad], name="visits")
    for call in (model.fit, model.adapt):
        with pytest.raises(hs.InputError, match=r"(?s)(?=.*'visits')(?=.*row 7)"):
            call(spenders(2, 4)[0], y)
    assert saved(model, tmp_path) == before


@pytest.mark.parametrize("levels", [0.5, [], [0], [0.5, 1], [np.nan], ["median"]])
def test_bad_quantile_levels(levels):
    with pytest.raises(hs.InputError, match="level"):
        _fitted("PooledRegressor").predict_quantiles(QUERY, levels)


def test_explain_gives_effects_in_the_labels_units(fitted):
    X = spenders(1, 200, seed=1, prefix="new")[0]
    y = 0.5 * (X.price - 50) + np.random.default_rng(0).normal(0, 3, len(X))
    price = fitted.adapt(X, y).explain("new0").set_index("feature").loc["price"]
    assert abs(price.own - 0.5) < 4 * price.own_sd < 0.15
    assert "price" in set(fitted.explain().feature)


@transfer_only
def test_novelty_marks_only_a_task_unlike_the_sources(fitted):
    X, y = spenders(10, 20, seed=1, prefix="new")
    y[:20] = -2 * (X.price[:20] - 50) + 15 * X.distance[:20]
    novelty = fitted.adapt(X, y).novelty(X.person.unique()).set_index("task").novelty
    assert novelty["new0"] > 0.9
    assert novelty.drop("new0").median() < 0.05


@transfer_only
def test_related_ranks_the_own_group_first(estimator):
    X, y = spenders(12, 20)
    odd = X.person.str[1:].astype(int) % 2 == 1
    estimator.fit(X, y / 4 + np.where(odd, 1, -1) * (X.price - 50))
    assert set(estimator.related("p1").source[:5]) == {"p3", "p5", "p7", "p9", "p11"}


@transfer_only
def test_suggest_prefers_the_rows_that_say_most(fitted):
    X = pd.DataFrame({"person": "new", "price": [50, 51, 49, 75], "distance": 3.0})
    X = X.assign(colour="blue", weekend=False)
    assert 3 in fitted.suggest(X, n=2)
    chosen = fitted.suggest(QUERY, n=2)
    assert QUERY.person[chosen].tolist() == [f"p{n // 2}" for n in range(18)]
    shuffled = QUERY.sample(frac=1, random_state=0)
    assert set(shuffled.index[fitted.suggest(shuffled, n=2)]) == set(chosen)


def test_a_declared_share_refuses_a_label_above_one():
    X = {"shop": list("aabb"), "price": [1, 2, 3, 4]}
    with pytest.raises(hs.InputError, match=r"1\.5.*from 0 to 1"):
        hs.TransferRegressor("shop", likelihood="share").fit(X, [0.1, 0.2, 1.5, 0.4])
