"""A dict is a row and a list of dicts is a table, wherever a table is taken."""

import copy
import functools
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from discovery import regressors, title
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from simulated import people, spenders
from sklearn.base import clone

import headstart as hs

_ON_TABLES = ["predict", "predict_proba", "predict_interval", "suggest", "contributions", "unseen"]


@functools.cache
def linear():
    return hs.TransferClassifier("person", effort="linear", random_state=0).fit(*people())


def assert_same(found, expected):
    if isinstance(expected, pd.DataFrame):
        assert_frame_equal(found, expected, check_names=False)
    elif isinstance(expected, pd.Series):
        assert_series_equal(found, expected)
    elif expected.dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-9, strict=True)
    else:
        assert_array_equal(found, expected, strict=True)


def check_every_method(model, X, y):
    rows, labels = X[::29].to_dict("records"), y[::29].tolist()
    rows[1]["person"] = "stranger"
    for given, listed in ((rows, rows), (rows[0], rows[:1]), (rows[1], rows[1:2])):
        frame = pd.DataFrame(listed)
        for name in filter(functools.partial(hasattr, model), _ON_TABLES):
            assert_same(getattr(model, name)(given), getattr(model, name)(frame))
        assert_same(model.rank("p1", given), model.rank("p1", frame))
    assert model.score(rows, labels) == model.score(pd.DataFrame(rows), labels)
    expected = copy.deepcopy(model).adapt(pd.DataFrame(rows), labels)
    model.adapt(rows[0], labels[0]).adapt(rows[1], labels[1:2]).adapt(rows[2:], labels[2:])
    assert_frame_equal(model.labels(), expected.labels())
    assert_same(model.predict(X), expected.predict(X))


def test_every_classifier_takes_dicts(fitted):
    X, y = people()
    check_every_method(fitted, X, y)
    assert fitted.score(X.iloc[0].to_dict(), fitted.predict(X[:1])[0]) == 1


@pytest.mark.parametrize("regressor", regressors("person"), ids=title)
def test_every_regressor_takes_dicts(regressor):
    X, y = spenders()
    model = clone(regressor).fit(X.to_dict("records"), y.tolist())
    check_every_method(model, X, y)
    levels = [0.1, 0.9]
    found = model.predict_quantiles(X.iloc[0].to_dict(), levels)
    assert_same(found, model.predict_quantiles(X[:1], levels))


@pytest.mark.parametrize("shape", ["records", "list", "series"])
def test_fit_takes_rows_or_columns(shape):
    X, y = people()
    model = clone(linear()).fit(X.to_dict(shape), y)
    assert model.feature_names_in_.tolist() == X.columns.tolist()
    assert_same(model.predict_proba(X.to_dict(shape)), linear().predict_proba(X))


def test_any_mapping_is_a_row_and_an_empty_list_has_none():
    row = people()[0].iloc[0].to_dict()
    assert_same(linear().predict_proba((MappingProxyType(row),)), linear().predict_proba(row))
    assert linear().predict_proba([]).shape == (0, 2)
    assert linear().rank("p1", []).empty
    assert len(copy.deepcopy(linear()).adapt([], []).tasks_) == len(linear().tasks_)


def test_a_dict_whose_only_cell_is_a_vector_is_one_row():
    vectors = np.random.default_rng(0).normal(size=(40, 3))
    model = hs.TransferClassifier(None, effort="linear").fit({"v": vectors}, vectors[:, 0] > 0)
    assert_same(model.predict_proba({"v": vectors[0]}), model.predict_proba({"v": vectors[:1]}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda row: [row, 3], "row 1 has the type int"),
        (lambda row: {"person": ["a", "b"], "price": [1]}, "'price' has a length of 1"),
        (lambda row: row | {"price": [1, 2]}, "'price' holds lists"),
        (lambda row: row | {"price": 10**400}, "finite|cannot"),
        (lambda row: [row, row | {"price": "dear"}], "'price' has 'dear' at row 1"),
        (lambda row: {"person": "ann"}, "no feature column"),
        (lambda row: {}, "no task column"),
    ],
)
def test_bad_dicts_are_refused(spoil, message):
    with pytest.raises(hs.InputError, match=message):
        linear().predict(spoil(people()[0].iloc[0].to_dict()))


def test_one_label_is_not_spread_over_many_rows():
    with pytest.raises(hs.InputError, match="1d array"):
        copy.deepcopy(linear()).adapt(people()[0][:2].to_dict("records"), "yes")
