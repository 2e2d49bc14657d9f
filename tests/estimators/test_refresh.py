"""Giving the rows back, learning from them again, and calls that fail."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from recipes import shoppers
from simulated import people

import headstart as hs

pytestmark = pytest.mark.filterwarnings("ignore::headstart.DataWarning")


def saved(model, folder):
    model.save(folder / "model")
    return (folder / "model").read_bytes()


def test_labels_gives_back_every_kind_of_column(tmp_path):
    X, y = shoppers(4, 20, 3, 0, "p")
    X = X.drop(columns="country").astype({"item": object})
    X.loc[70:72, "item"] = ["brand new", None, "newer"]
    table = X.assign(buys=y, share=np.linspace(0.5, 20, len(X)))
    model = hs.TargetOnly("person").fit(X[:60], y[:60], sample_weight=table.share[:60])
    model.adapt(X[60:], y[60:], sample_weight=table.share[60:]).save(tmp_path / "model")
    held = hs.load(tmp_path / "model").labels().sort_values("share", ignore_index=True)
    assert (held.when - table.when).abs().max() <= pd.Timedelta(seconds=1)
    plain = [
        each.drop(columns="when").astype({"size": str}).fillna({"item": ""})
        for each in (held, table)
    ]
    assert_frame_equal(*plain, check_dtype=False, atol=1e-4)
    assert model.labels(["p3", "p1"]).person.value_counts().to_dict() == {"p1": 20, "p3": 20}
    with pytest.raises(hs.InputError, match="'p9'"):
        model.labels("p9")


def test_a_tasks_labels_make_another_task_like_it(fitted):
    X, y = people(1, 12, seed=1, prefix="new")
    X.loc[:3, "colour"] = "pink"
    held = fitted.adapt(X, y).labels("new0")
    fitted.adapt(held.drop(columns="buys").assign(person="twin"), held.buys)
    twin = fitted.predict_proba(X.assign(person="twin"))
    assert twin == pytest.approx(fitted.predict_proba(X), abs=0.005)


def test_after_forget_and_refresh_nothing_of_the_task_is_left(estimator, tmp_path):
    """Two models that differ only in the forgotten tasks end as the same bytes."""
    files = []
    for seed in (1, 2):
        X, y = people(5, 12)
        own = X.person == "p4"
        # The same numbers in another order, since rows are rounded on their column's scale.
        y[own] = np.random.default_rng(seed).permutation(["secret label", "no", "yes"] * 4)
        X.loc[own, ["person", "colour"]] = f"secret source {seed}", f"secret colour {seed}"
        late = X[own].assign(person="secret newcomer", colour="secret level", price=1e3 * seed)
        estimator.fit(X, y).adapt(late, y[own])
        assert b"secret level" in saved(estimator, tmp_path)
        estimator.forget([f"secret source {seed}", "secret newcomer"]).refresh()
        files.append(saved(estimator, tmp_path))
        assert b"secret" not in files[-1] + pickle.dumps(estimator)
    assert files[0] == files[1]


def test_an_ordered_level_goes_with_the_only_task_that_used_it(tmp_path):
    X, y = people(4)
    X.loc[X.person == "p3", "colour"] = "secret"
    X["colour"] = pd.Categorical(X.colour, ["red", "secret", "green", "blue"], ordered=True)
    model = hs.LearnedPriorLogistic("person").fit(X, y).forget("p3").refresh()
    assert b"secret" not in saved(model, tmp_path)
    assert model.labels().colour.nunique() == 3


def test_forget_alone_drops_a_level_that_adapt_brought(fitted, tmp_path):
    X, y = people(1, 4, prefix="new")
    fitted.adapt(X.assign(colour="secret"), y).forget("new0")
    assert b"secret" not in saved(fitted, tmp_path) + pickle.dumps(fitted)


def test_a_key_still_replaces_its_row_after_refresh():
    X, y = people(3)
    X["visit"] = X.groupby("person").cumcount()
    model = hs.LearnedPriorLogistic("person", key="visit").fit(X, y).refresh()
    assert model.adapt(X, ["no"] * len(X)).labels().buys.tolist() == ["no"] * len(X)


def test_refresh_needs_rows(fitted):
    with pytest.raises(hs.InputError, match="no labelled rows"):
        fitted.forget(fitted.tasks_).refresh()


def test_a_failed_call_leaves_the_model_as_it_was(fitted, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y = people(2, 4, prefix="new")
    X["colour"] = "pink"
    fitted.adapt(X[:2].assign(colour="teal"), y[:2])
    before, file = copy.deepcopy(fitted), saved(fitted, tmp_path)
    for call in (
        lambda: fitted.adapt(X.assign(price=[1] * 7 + ["dear"]), y),
        lambda: fitted.adapt(X, [*y[:7], None]),
        lambda: fitted.adapt(X, y, sample_weight=[1] * 7 + [-1]),
        lambda: fitted.fit(X, y, sample_weight=0),
        lambda: fitted.forget("p0", keys=[0]),
    ):
        with pytest.raises(hs.InputError):
            call()
    monkeypatch.setattr(type(fitted), "_learn", interrupt)
    for call in (fitted.refresh, lambda: fitted.fit(*people(2))):
        with pytest.raises(KeyboardInterrupt):
            call()
    assert saved(fitted, tmp_path) == file
    assert_array_equal(fitted.predict_proba(X), before.predict_proba(X))
