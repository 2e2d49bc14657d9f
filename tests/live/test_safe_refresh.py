"""`refresh` keeps a good prior, and `forget` takes back what it is told. All data are simulated."""

import inspect
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from discovery import estimators, title
from numpy.testing import assert_allclose, assert_array_equal
from simulated import people

import headstart as hs

KINDS = [hs.TransferClassifier, hs.TransferRegressor, hs.LearnedPriorLogistic]


def diners(kind, tasks, each, seed=0, slope=1.0):
    rng, owners = np.random.default_rng(seed), np.arange(tasks).repeat(each)
    X = pd.DataFrame({"diner": [f"{seed}-{n}" for n in owners], "dish": range(len(owners))})
    X["price"] = rng.normal(size=len(X))
    score = 2 * slope * X.price + rng.normal(size=tasks)[owners] + rng.logistic(size=len(X))
    return X, score if kind is hs.TransferRegressor else score > 0


def fitted(kind, tasks=30):
    effort = {} if kind is hs.LearnedPriorLogistic else {"effort": "linear"}
    return kind("diner", key="dish", random_state=0, **effort).fit(*diners(kind, tasks, 12))


def answers(model):
    return getattr(model, "predict_proba", model.predict)({"diner": ["?"] * 2, "price": [-1, 1]})


@pytest.mark.parametrize("kind", KINDS)
def test_a_prior_is_not_replaced_by_one_from_three_rows(kind):
    model = (model := fitted(kind)).forget(model.tasks_).adapt(*diners(kind, 3, 1, seed=1))
    before = answers(model)
    with pytest.raises(hs.InputError, match="holds 3 rows, but its prior was learned from 360"):
        model.refresh()
    assert_array_equal(answers(model), before)
    assert not np.allclose(answers(model.refresh(force=True)), before, atol=0.05)


def test_an_old_file_without_rows_is_protected_too(request):
    model = hs.load(request.path.parents[1] / "released/format2/learned-prior-2.headstart")
    with pytest.raises(hs.InputError, match="learned from more"):
        model.forget(np.setdiff1d(model.tasks_, "early0")).refresh()


@pytest.mark.parametrize("kind", KINDS)
def test_a_prior_that_is_clearly_worse_is_refused(kind, monkeypatch):
    model = fitted(kind).adapt(*diners(kind, 40, 6, seed=1))
    before, learn = answers(model), type(model)._learn

    def backwards(self, sources):
        rows = sources.batch.rows
        batch = replace(sources.batch, rows=rows._replace(values=-rows.values))
        return learn(self, replace(sources, batch=batch))

    monkeypatch.setattr(type(model), "_learn", backwards)
    with pytest.raises(hs.InputError, match=r"the new prior's loss is .* force=True"):
        model.refresh()
    assert_array_equal(answers(model), before)


def test_a_prior_that_only_memorises_is_refused_on_rows_that_it_never_saw():
    rng = np.random.default_rng(0)

    def table(tasks, prefix):
        X = pd.DataFrame(rng.normal(size=(tasks * 5, 150))).add_prefix("x")
        y = X.x0 + X.x1 + 0.5 * rng.logistic(size=len(X)) > 0
        return X.assign(task=[f"{prefix}{n // 5}" for n in range(len(X))]), y

    model = hs.Pooled("task").fit(*table(230, "old"))
    with pytest.raises(hs.InputError, match="recent labels of 30 tasks"):
        model.forget(model.tasks_).adapt(*table(60, "new")).refresh()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("slope", [1, -1], ids=["ordinary rows", "a world that has changed"])
def test_new_rows_are_learned_from(kind, slope):
    # A learned prior averages a fit to each task, so tasks of a few rows do make it worse.
    for seed, each in enumerate([12, 16] if kind is hs.LearnedPriorLogistic else [1, 5, 8], 1):
        model = fitted(kind).adapt(*diners(kind, 40, each, seed, slope))
        before = answers(model)
        assert not np.array_equal(answers(model.refresh()), before)


@pytest.mark.parametrize("place", ["model", "sqlite:///model.db"])
def test_erasure_goes_on_by_force_where_a_refresh_is_refused(place, run):
    X, y = diners(hs.TransferClassifier, 8, 12)
    X["table"] = np.where(X.diner == "0-0", "by the window", np.where(X.dish % 2, "odd", "even"))
    hs.TransferClassifier("diner", effort="linear").fit(X, y).save(place)
    run("forget", place, *X.diner.unique()[:7])
    assert "use --force" in run("refresh", place, status=2).err
    assert "by the window" in hs.load(place).explain().level.tolist()
    run("refresh", place, "--force")
    assert "by the window" not in hs.load(place).explain().level.tolist()


@pytest.mark.parametrize("place", ["model", "sqlite:///model.db"])
def test_single_labels_are_taken_back(place, run):
    kind = hs.TransferClassifier
    (X, y), never = diners(kind, 2, 5, seed=1), fitted(kind)
    fitted(kind).adapt(X, y).save(place)
    assert "Forgot 2 labels" in run("forget", place, "1-0", "--keys", 1, 3, 7).err
    assert "Forgot 0 labels" in run("forget", place, "1-0", "--keys", 1).err
    never.adapt(X.drop([1, 3]), y.drop([1, 3]))
    assert_allclose((model := hs.load(place)).predict_proba(X), never.predict_proba(X))
    assert "1-0" not in model.forget("1-0", keys=[0, 2]).forget("1-0", keys=4).tasks_


def test_keys_need_a_model_that_has_them():
    model = hs.TargetOnly("person").fit(*people(2, 4))
    with pytest.raises(hs.InputError, match="without a key"):
        model.forget("p0", keys=[0])
    assert model.forget("p0").forget("p0").tasks_.tolist() == ["p1"]


def test_a_class_that_is_declared_later_can_be_adapted_after_a_refresh():
    X, y = people(6, 10)
    model = hs.TransferClassifier("person", effort="linear").fit(X, y)
    model.set_params(classes=["yes", "no", "maybe"]).refresh()
    assert model.classes_.tolist() == ["maybe", "no", "yes"]
    assert model.adapt(X[:10].assign(person="new"), ["maybe"] * 10).predict(
        X[:1].assign(person="new")
    ) == ["maybe"]


def test_a_label_held_before_a_likelihood_was_declared_does_not_block_a_refresh():
    X, y = diners(hs.TransferRegressor, 20, 10)
    model = hs.TransferRegressor("diner", key="dish", effort="linear").fit(X, np.exp(y / 3))
    model.adapt(X[:1].assign(dish=-1), [-5]).set_params(likelihood="amount").refresh()
    assert model.likelihood_ == "amount" and 0 < model.predict(X[:10]).max() < 30


@pytest.mark.parametrize("model", estimators("person"), ids=title)
def test_no_message_names_a_task_other_than_the_one_asked_about(model):
    X, y = people(4, 12, prefix="annabel")
    model.set_params(on_unknown_task="warn").fit(X, y == "yes")
    rows, said = X[:3].assign(person="annabel"), []
    given = {"task": "annabel", "tasks": "annabel", "X": rows, "catalogue": rows, "y": [1, 0, 1]}
    given |= {"levels": [0.5]}
    for name, method in inspect.getmembers(type(model), inspect.isfunction):
        names = inspect.signature(method).parameters.keys() & given.keys()
        if name.startswith(("_", "set_")) or name in ("fit", "adapt") or not names:
            continue
        for bad in ({}, {"X": rows.assign(price="dear")} if "X" in names else {}):
            with warnings.catch_warnings(record=True, action="always") as caught:
                try:
                    method(model, **{each: given[each] for each in names} | bad)
                except ValueError as error:
                    said.append(str(error))
            said += [str(each.message) for each in caught]
    assert sum("'annabel'" in message for message in said) >= 3
    assert not [message for message in said for task in model.tasks_ if task in message]
