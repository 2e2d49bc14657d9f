"""Blanks, strangers, other libraries' tables, and what results must not depend on."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import people
from sklearn.base import clone

import headstart as hs


def test_a_category_without_labels_counts_as_no_information(fitted):
    X, y = people(1, 6, prefix="new")
    fitted.adapt(X, y)
    chances = fitted.predict_proba(X.assign(colour="pink"))
    assert np.isfinite(chances).all()
    assert_array_equal(chances, fitted.predict_proba(X.assign(colour="teal")))


def test_blank_cells_rows_and_columns(estimator):
    X, y = people(4)
    X = X.astype({"weekend": "boolean"}).assign(empty=np.nan)
    X.loc[::5, "price"] = X.loc[::7, "colour"] = None
    X.loc[3, X.columns[1:]] = None
    with pytest.warns(hs.DataWarning, match=r"'empty' \(all blank\)"):
        estimator.fit(X, y)
    for table in (X, X.assign(price=None, colour=np.nan, weekend=None, distance=pd.NA)):
        assert np.isfinite(estimator.predict_proba(table)).all()


def test_columns_go_by_name(fitted):
    X = people(3)[0]
    expected = fitted.predict_proba(X)
    assert_array_equal(fitted.predict_proba(X[X.columns[::-1]].assign(extra=1)), expected)
    with pytest.raises(hs.InputError, match="no feature column 'price'"):
        fitted.predict_proba(X.drop(columns="price"))


@pytest.mark.parametrize("value", [np.inf, "cheap"])
def test_a_bad_number_is_located(fitted, value):
    X, y = people(2)
    expected = fitted.predict_proba(X)
    bad = X.assign(price=[*X.price[:7], value, *X.price[8:]])
    for call in (fitted.fit, fitted.adapt, lambda X, _: fitted.predict(X)):
        with pytest.raises(hs.InputError, match=f"'price' has '{value}' at row 7"):
            call(bad, y)
    assert_array_equal(fitted.predict_proba(X), expected)


def test_ids_and_constants_are_left_out(estimator, fitted):
    X, y = people()
    rows = np.arange(len(X))
    cluttered = X.assign(
        serial=rows + 1000,
        code=[f"r{n}" for n in rows],
        one=1,
        receipt=[f"receipt number {n}" for n in rows],
    )
    with pytest.warns(hs.DataWarning, match="'code'.*'one'.*'receipt'.*'serial'"):
        estimator.fit(cluttered, y)
    assert_array_equal(estimator.predict_proba(X), fitted.predict_proba(X))


def test_no_features_at_all(estimator):
    X, y = people(4)
    assert np.isfinite(estimator.fit(X[["person"]], y).predict_proba(X)).all()


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes])
def test_other_frames(estimator, fitted, convert):
    X, y = people()
    estimator.fit(convert(X), pl.from_pandas(y))
    assert_array_equal(estimator.predict_proba(X), fitted.predict_proba(convert(X)))


def test_an_array_with_the_task_by_position(estimator):
    X, y = people()
    X = X[sorted(X)]
    named = clone(estimator).fit(X, y)
    estimator.set_params(task=2).fit(X.to_numpy(), y.to_numpy())
    assert_array_equal(estimator.predict_proba(X.to_numpy()), named.predict_proba(X))


def test_order_units_origin_and_threads_do_not_matter(estimator, fitted):
    X, y = people()
    other = X.assign(price=X.price * 1000 - 7, distance=X.distance / 1.609 + 100)[X.columns[::-1]]
    order = np.random.default_rng(0).permutation(len(X))
    estimator.set_params(n_jobs=2).fit(other.iloc[order], y.iloc[order])
    assert_allclose(estimator.predict_proba(other), fitted.predict_proba(X), atol=1e-6)


def test_chunks_do_not_matter(fitted, monkeypatch):
    X = people()[0].sample(frac=1, random_state=0)
    expected = fitted.predict_proba(X)
    monkeypatch.setattr("headstart.data.batch.CHUNK_COST", 100)
    monkeypatch.setattr("headstart.core.serving.chunked.CHUNK_COST", 100)
    assert_allclose(fitted.set_params(n_jobs=2).predict_proba(X), expected, atol=1e-9)
    assert_allclose(fitted.predict_proba(X[:1]), expected[:1], atol=1e-9)


def test_a_declared_level_with_no_rows_answers_as_a_blank_does(estimator):
    X = people(6, 60)[0]
    y = np.random.default_rng(0).random(len(X)) < np.where(X.colour == "red", 0.15, 0.05)
    estimator.set_params(categories={"colour": ["pink"]}).fit(X, y)
    for rows in (X[::9], X[::9].assign(person="new")):
        blank = estimator.predict_proba(rows.assign(colour=None))
        assert_allclose(estimator.predict_proba(rows.assign(colour="pink")), blank, atol=0.05)
