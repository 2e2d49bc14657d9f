"""Adapting, replacing, forgetting and saving."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from discovery import is_knn, title
from numpy.testing import assert_allclose, assert_array_equal
from simulated import people

import headstart as hs


def test_task_ids_are_text(fitted):
    X, y = people(1, 8)
    prior = fitted.predict_proba(X.assign(person="nobody"))
    adapted = fitted.adapt(X.assign(person=7), y).predict_proba(X.assign(person=7))
    assert not np.allclose(adapted, prior)
    for same in (7.0, "7", "7.0", np.int8(7)):
        assert_array_equal(fitted.predict_proba(X.assign(person=same)), adapted)
    assert_array_equal(fitted.predict_proba(X.assign(person="007")), prior)
    assert "7" in fitted.tasks_


def test_adapting_in_steps_or_at_once(fitted):
    (X, y), others = people(1, 8, prefix="new"), people()[0]
    untouched = fitted.predict_proba(others)
    at_once = copy.deepcopy(fitted).adapt(X, y)
    fitted.adapt(X[4:], y[4:]).adapt(X[:4], y[:4])
    assert_allclose(fitted.predict_proba(X), at_once.predict_proba(X), atol=1e-9)
    assert_array_equal(fitted.predict_proba(others), untouched)


def test_a_key_makes_adapt_repeatable_and_correctable(estimator):
    X, y = people(4)
    X["visit"] = X.groupby("person").cumcount()
    estimator.set_params(key="visit").fit(X, y)
    new = X[:6].assign(person="new")
    corrected = copy.deepcopy(estimator).adapt(new, ["no"] * 6).predict_proba(new)
    sources = estimator.predict_proba(X)
    once = estimator.adapt(new, ["yes"] * 6).predict_proba(new)
    assert_array_equal(estimator.adapt(new, ["yes"] * 6).predict_proba(new), once)
    assert_array_equal(estimator.adapt(new, ["no"] * 6).predict_proba(new), corrected)
    assert_array_equal(estimator.adapt(X, y).predict_proba(X.drop(columns="visit")), sources)


def test_forget(fitted):
    X, y = people(1, prefix="new")
    prior = fitted.predict_proba(X)
    fitted.adapt(X, y).forget(["new0", "p3"]).forget("p4")
    assert not {"new0", "p3", "p4"} & set(fitted.tasks_)
    assert_array_equal(fitted.predict_proba(X), prior)
    assert "p1" not in fitted.forget(["p1", "p99"]).tasks_


def test_unknown_tasks(fitted):
    X = people(1, prefix="stranger")[0]
    with pytest.warns(hs.UnknownTaskWarning, match="stranger0"):
        fitted.set_params(on_unknown_task="warn").predict(X)
    with pytest.raises(hs.InputError, match="stranger0"):
        fitted.set_params(on_unknown_task="error").predict(X)
    assert len(fitted.predict(people(1)[0])) == 24


def test_saved_and_loaded_in_a_new_process(fitted, tmp_path):
    X, y = people(3, 8, prefix="new")
    fitted.adapt(X[:8], y[:8]).save(tmp_path / "model")
    X.assign(buys=y).to_pickle(tmp_path / "rows")
    script = (
        "import headstart as hs, numpy as np, pandas as pd; X = pd.read_pickle('rows');"
        "np.save('out', hs.load('model').adapt(X[8:16], X.buys[8:16]).predict_proba(X))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = fitted.adapt(X[8:16], y[8:16]).predict_proba(X)
    assert_array_equal(np.load(tmp_path / "out.npy"), expected)


def test_nothing_of_forgotten_tasks_is_saved(estimator, tmp_path):
    X, y = people(4, prefix="secret")
    estimator.fit(X, y).adapt(X[:3].assign(person="secret-new"), y[:3])
    row = estimator._store.scan().values[5].tobytes()
    estimator.save(tmp_path / "model")
    assert row in (tmp_path / "model").read_bytes()
    estimator.forget(estimator.tasks_).save(tmp_path / "model")
    keep_rows = "Pooled-logistic", "Pooled-knn", "VirtualInstanceKNN"
    for saved in ((tmp_path / "model").read_bytes(), pickle.dumps(estimator)):
        assert b"secret" not in saved
        assert (row in saved) == (title(estimator) in keep_rows)
    assert hs.load(tmp_path / "model").adapt(X, y).tasks_.tolist() == sorted(set(X.person))


def test_explain_names_the_features(fitted):
    assert len(fitted.explain())
    assert is_knn(fitted) or {"price", "colour"} <= set(fitted.explain("p0")["feature"])
    with pytest.raises(hs.InputError, match="no labels for task 'P0'"):
        fitted.explain("P0")
