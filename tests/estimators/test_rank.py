"""`rank`: the best rows of a catalogue for one task."""

import copy
import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import ks_2samp
from simulated import people, spenders

import headstart as hs
from headstart.core.classifier import BayesianClassifier


def catalogue(rows=60):
    return people(1, rows, seed=5)[0].drop(columns="person").set_axis(np.arange(rows)[::-1] * 2)


@functools.cache
def keyed():
    X, y = people()
    model = hs.TransferClassifier("person", key="offer", effort="linear", random_state=0)
    return model.fit(X.assign(offer=X.groupby("person").cumcount()), y)


@functools.cache
def regressor(likelihood):
    model = hs.TransferRegressor("person", likelihood=likelihood, random_state=0)
    return model.fit(*spenders(likelihood=likelihood))


@pytest.mark.parametrize("task", ["p1", "stranger"])
def test_every_classifier_ranks_by_its_predictions(fitted, task):
    rows = catalogue()
    expected = pd.Series(fitted.predict_proba(rows.assign(person=task))[:, 1], rows.index)
    best = fitted.rank(task, rows, 7)
    assert_frame_equal(best.drop(columns="score"), rows.loc[best.index])
    assert_allclose(best["score"], expected.nlargest(7))
    assert_allclose(best["score"], expected[best.index])
    assert_frame_equal(fitted.rank(task, rows[::-1], 7), best)
    if isinstance(fitted, BayesianClassifier):
        drawn = [fitted.rank(task, rows, explore=True, random_state=seed) for seed in (0, 0, 1)]
        assert drawn[0].equals(drawn[1]) and not drawn[0].equals(drawn[2])


@pytest.mark.parametrize("likelihood", ["normal", "amount", "count", "rating"])
def test_a_regressor_ranks_by_its_mean(likelihood):
    model, rows = regressor(likelihood), catalogue(5000)
    expected = pd.Series(model.predict(rows.assign(person="p1")), rows.index).nlargest(10)
    best = model.rank("p1", rows)
    assert best.index.tolist() == expected.index.tolist()
    assert_allclose(best["score"], expected)
    assert_frame_equal(copy.copy(model).set_params(n_jobs=2).rank("p1", rows), best)


def test_labelled_rows_are_left_out_for_their_task_alone():
    model, rows = keyed(), catalogue(30).assign(offer=np.arange(30.0))
    assert sorted(model.rank("p1", rows, 99)["offer"]) == [24, 25, 26, 27, 28, 29]
    assert len(model.rank("stranger", rows, 99)) == 30
    for nothing_left in (rows[:24], rows[:0]):
        assert model.rank("p1", nothing_left).shape == (0, rows.shape[1] + 1)
    with pytest.warns(hs.DataWarning, match="no key column 'offer'"):
        assert len(model.rank("p1", rows.drop(columns="offer"), 99)) == 30


def test_ties_do_not_depend_on_the_order_of_the_catalogue():
    rows = catalogue(1).iloc[[0] * 20].assign(offer=np.arange(100, 120))
    first, second = (keyed().rank("p1", each, 5)["offer"].tolist() for each in (rows, rows[::-1]))
    assert first == second


def test_the_catalogue_keeps_its_own_columns_and_may_be_an_array():
    model, rows = regressor("normal"), catalogue()
    expected = model.rank("p1", rows)["score"]
    best = model.rank("p1", rows.assign(score="high", person="p2"))
    assert set(best["score"]) == {"high"} and set(best["person"]) == {"p2"}
    assert_allclose(best["score_"], expected)
    assert_allclose(model.rank("p1", rows.to_numpy())["score"], expected)


def test_more_than_two_classes_need_one_named():
    model = hs.LearnedPriorLogistic("person").fit(*people(classes=(3, 1, 2)))
    rows = catalogue()
    expected = model.predict_proba(rows.assign(person="p1"))[:, 2].max()
    assert model.rank("p1", rows, positive=3)["score"].iloc[0] == pytest.approx(expected)
    with pytest.raises(hs.InputError, match="Name the class"):
        model.rank("p1", rows)
    with pytest.raises(hs.InputError, match="4 is not one of the classes"):
        model.rank("p1", rows, positive=4)


@pytest.mark.parametrize(
    ("task", "n", "message"), [("p1", 0, "n must"), (None, 1, "one task"), (["p1"], 1, "one task")]
)
def test_bad_arguments_are_refused(task, n, message):
    with pytest.raises(hs.InputError, match=message):
        regressor("normal").rank(task, catalogue(), n)


def test_a_method_without_a_posterior_cannot_explore():
    model = hs.VirtualInstanceKNN("person").fit(*people())
    with pytest.raises(hs.InputError, match="cannot explore"):
        model.rank("p1", catalogue(), explore=True)


def test_exploring_draws_from_the_posterior():
    model, row = keyed(), catalogue(1).assign(offer=99)
    drawn = [
        model.rank("p1", row, explore=True, random_state=s)["score"].item() for s in range(300)
    ]
    query = model._query(row.assign(person="p1"))[0]
    posterior = model._state.prior.condition(model._store.get(query.names))
    assert ks_2samp(drawn, posterior.draws(query, 4096)[0, :, 1]).pvalue > 1e-4


def test_one_draw_serves_the_whole_catalogue():
    rows = pd.concat([catalogue(3)] * 3000)
    drawn = regressor("normal").rank("p1", rows, len(rows), explore=True, random_state=0)
    assert_allclose(drawn.groupby(level=0)["score"].std(), 0, atol=1e-9)
