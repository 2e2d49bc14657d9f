"""Each row's reasons, on simulated tables.

`base` is what the columns leave of the score, so their sum alone would prove little. These tests
also require that `base` stays put as the columns change.
"""

from dataclasses import replace
from itertools import combinations
from math import comb

import lightgbm
import numpy as np
import pandas as pd
import pytest
from interface import HERE
from numpy.testing import assert_allclose
from recipes import shoppers
from scipy.special import logit
from simulated import people, spenders
from simulated_columns import films
from simulated_numbers import shops
from simulated_open import sources, table

import headstart as hs
from headstart.methods.transfer.mean.trees.forest import from_lightgbm
from headstart.methods.transfer.mean.trees.shapley import paths_of, shapley_values


def regressor(task, X, y, **settings):
    settings = {"effort": "linear", "likelihood": "normal", "random_state": 0} | settings
    return hs.TransferRegressor(task, **settings).fit(X, y)


def classifier(task, X, y, **settings):
    return hs.TransferClassifier(task, effort="linear", random_state=0, **settings).fit(X, y)


def score(model, X):
    if isinstance(model, hs.TransferRegressor):
        return model.predict(X)
    logs = np.log(model.predict_proba(X))
    return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs.max(axis=1) - logs.mean(axis=1)


def explained(model, X, left=1e-6):
    """For rows of one task. `left` is how much `base` may vary, relative to the score."""
    parts, whole = model.contributions(X), score(model, X)
    assert_allclose(parts.sum(axis=1), whole, atol=1e-9)
    assert parts.base.std() <= left * whole.std()
    return parts


def assert_stages_split_their_scores(model, X):
    prior, values = model._state.prior, model._query(X)[0].values
    matrix = prior.inputs(values).matrix
    for term in prior.mean:
        split = term.parts(values, matrix, prior.design.slot)
        rest = term.score(values, matrix) - split[1].sum(axis=1)
        assert_allclose(np.ptp(rest, axis=0), 0, atol=1e-8, err_msg=term.tag)


@pytest.fixture(scope="module")
def linear():
    return classifier("person", *people())


def test_a_linear_model_gives_its_effect_times_the_distance_from_average():
    X, y = spenders()
    model, rows = regressor("person", X, y - 100), X[X.person == "p3"]
    parts, own = explained(model, rows), model.explain("p3").set_index("feature").own
    assert list(parts) == ["price", "distance", "colour", "weekend", "base"]
    assert parts.index.equals(rows.index)
    assert_allclose(parts.price, own["price"] * (rows.price - X.price.mean()), atol=1e-3)
    assert_allclose(parts.base, own["(intercept)"], atol=1e-3)


@pytest.mark.parametrize("likelihood", ["amount", "count", "rating"])
def test_reasons_for_a_number_are_in_its_units(likelihood):
    X, y = spenders(likelihood=likelihood)
    rows = X[X.person == "p3"]
    parts = explained(regressor("person", X, y, likelihood=likelihood), rows, left=0.1)
    assert np.corrcoef(parts.price, rows.price)[0, 1] > 0.9


def test_reasons_for_two_classes_are_log_odds(linear):
    X = people()[0]
    for task in ("p0", "stranger"):
        parts = explained(linear, X.assign(person=task), left=0.25)
    assert_allclose(linear.contributions(X.assign(person=task), positive="no"), -parts)
    with pytest.raises(hs.InputError, match="maybe"):
        linear.contributions(X, positive="maybe")


def test_the_later_class_is_the_default_whatever_the_declared_order():
    X, y = people(6)
    model = classifier("person", X, y, classes=["yes", "no"])
    assert_allclose(model.contributions(X).sum(axis=1), logit(model.predict_proba(X)[:, 1]))


def test_rows_do_not_depend_on_their_batch_or_its_layout(linear):
    X = people()[0].sample(30, random_state=0)
    parts = linear.contributions(X)
    assert_allclose(linear.contributions(X.iloc[::-1, ::-1]).loc[X.index], parts, atol=1e-12)
    assert_allclose(linear.contributions(X[7:8]), parts[7:8], atol=1e-12)
    assert linear.contributions(X[:0]).shape == (0, 5)


def test_a_column_may_be_named_base():
    X, y = spenders(4)
    X = X.rename(columns={"price": "base"})
    assert list(regressor("person", X, y).contributions(X))[::4] == ["base", "base_"]


@pytest.mark.filterwarnings("ignore::headstart.DataWarning")
@pytest.mark.parametrize("name", ["transfer-2", "transfer-3", "transfer-camps-2"])
def test_models_of_the_first_format_with_trees_groups_and_a_correction(name):
    model = hs.load(HERE / "format1" / f"{name}.headstart")
    X = shoppers(1, 200, len(model.classes_), 2, "p")[0]
    assert_stages_split_their_scores(model, X)
    assert_allclose(model.contributions(X).sum(axis=1), score(model, X), atol=1e-9)
    parts = model.contributions(X, positive="yes")
    assert parts.base.var() < 0.25 * parts.sum(axis=1).var()
    assert_allclose(model.contributions(X[:3], positive="yes"), parts[:3], atol=1e-9)
    if len(model.classes_) > 2:
        assert_allclose(
            sum(model.contributions(X, positive=c) for c in model.classes_), 0, atol=1e-9
        )


def test_an_effect_that_only_trees_find_goes_to_its_column():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (1200, 2)), columns=["step", "idle"])
    truth, X["task"] = 4.0 * (np.sin(15 * X.step) > 0), np.arange(1200) % 12
    model = regressor("task", X, truth - 10 + rng.normal(0, 0.5, 1200), effort="full")
    assert "trees" in model.stages_
    assert_stages_split_their_scores(model, X)
    parts = explained(model, X.assign(task=0), left=0.01)
    assert np.corrcoef(parts.step, truth)[0, 1] > 0.95
    assert parts.idle.std() < 0.1 * parts.step.std()


def test_tags_text_and_vectors():
    X, y = films()
    X["plot"] += np.where(y, " good", " dull")
    model = regressor("person", X, y - 5.0 + np.random.default_rng(0).normal(0, 0.3, len(y)))
    assert "(score of words)" in set(model.explain().level)
    assert_stages_split_their_scores(model, X)
    assert explained(model, X.assign(person="p1")).std().idxmax() == "plot"


def test_items():
    rng = np.random.default_rng(0)
    person, item = np.divmod(rng.permutation(30 * 60)[:1500], 60)
    taste = rng.normal(size=30)[person] * rng.normal(size=60)[item]
    X = pd.DataFrame({"person": person, "item": [f"i{n}" for n in item], "idle": rng.random(1500)})
    model = regressor("person", X, taste + rng.normal(0, 0.3, 1500), effort="medium")
    assert "item factors" in model.stages_
    assert_stages_split_their_scores(model, X)
    own = person == person[abs(taste).argmax()]
    assert np.corrcoef(explained(model, X[own], left=0.01).item, taste[own])[0, 1] > 0.9


def test_a_tasks_own_curve():
    X, y = shops("normal", 16, 40, bend=1.5)
    model = regressor("shop", X, y, effort="medium")
    assert "tasks' own curves" in model.stages_
    straight = regressor("shop", X, y, effort="linear")
    spreads = [explained(each, X[X.shop == 0]).season.std() for each in (model, straight)]
    assert spreads[0] > 1.5 * spreads[1]


def test_a_shape_that_only_one_task_shows():
    model = regressor("task", *sources(hs.TransferRegressor), effort="medium")
    X, y = table(hs.TransferRegressor, 1, 300)
    X, bend = X.drop(columns="extra"), 3 * abs(X.b)
    parts = explained(model.adapt(X, y + bend), X, left=0.01)
    assert np.corrcoef(parts.b, bend - 0.5 * X.b)[0, 1] > 0.9


@pytest.mark.filterwarnings("ignore::headstart.NewLevelWarning")
def test_a_new_level_and_a_column_that_a_task_brings():
    X, y = sources(hs.TransferRegressor)
    model = regressor("task", X.assign(kind=np.resize(["x", "y"], len(X))), y, open_columns=True)
    X, y = table(hs.TransferRegressor, 1, 60, slope=2)
    X["kind"] = np.resize(["x", "novel"], 60)
    parts = explained(model.adapt(X, y + 3 * (X.kind == "novel")), X)
    assert np.polyfit(X.extra, parts.extra, 1)[0] == pytest.approx(0.2, abs=0.05)
    assert parts.kind[1] - parts.kind[0] > 1


def test_drift_and_changes_give_the_effects_that_hold_now():
    """Slopes wander, and shop 0 reverses its own near the end."""
    rng = np.random.default_rng(0)
    shop, day = np.divmod(np.arange(720), 60)
    slope = 2 + rng.normal(0, 0.25, (12, 60)).cumsum(axis=1)
    slope[0] = np.where(np.arange(60) < 45, 3, -3)
    X = pd.DataFrame({"shop": shop, "day": day, "price": rng.normal(size=720)})
    y = slope.ravel() * X.price + rng.normal(0, 0.3, 720)
    model = regressor("shop", X, y, order="day")
    assert {"drift", "sudden changes"} <= set(model.stages_)
    effects = []
    for task in range(12):
        now = pd.DataFrame({"shop": task, "price": [-1.0, 0.0, 1.0]})
        effects.append(model.explain(task).set_index("feature").own["price"])
        assert_allclose(np.diff(explained(model, now).price), effects[-1], atol=1e-3)
        assert model.contrasts(task).set_index("feature").own["price"] == pytest.approx(effects[-1])
    assert effects[0] == pytest.approx(-3, abs=0.7)
    assert (
        abs(effects - slope[:, -1])[1:].mean()
        < 0.5 * abs(slope.mean(axis=1) - slope[:, -1])[1:].mean()
    )


@pytest.fixture(scope="module")
def boosted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)).round(1)
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=300), [-0.5, 0.5])
    settings = {"objective": "multiclass", "num_class": 3, "max_depth": 4, "verbose": -1}
    return X, lightgbm.train({**settings, "num_threads": 1}, lightgbm.Dataset(X, y), 3)


def test_tree_parts_are_lightgbms(boosted):
    X, booster = boosted
    ours = shapley_values(paths_of(from_lightgbm(booster.dump_model(), 4)), X, 3)
    theirs = booster.predict(X, pred_contrib=True, num_threads=1).reshape(300, 3, 5)
    assert_allclose(ours, theirs[..., :4].mT, atol=1e-9)


def test_tree_parts_with_even_counts_match_the_definition(boosted):
    X, booster = boosted
    forest = from_lightgbm(booster.dump_model(), 4)
    forest = replace(forest, counts=np.ones_like(forest.counts))

    def value(row, known, tree, node=0):
        if node >= 15:
            return forest.leaves[tree, node - 15]
        if (column := forest.columns[tree, node]) in known:
            return value(
                row, known, tree, 2 * node + 1 + (row[column] > forest.thresholds[tree, node])
            )
        return (value(row, known, tree, 2 * node + 1) + value(row, known, tree, 2 * node + 2)) / 2

    plain = np.zeros((3, 4, 3))
    for at, column, size, tree in np.ndindex(3, 4, 4, 9):
        for known in combinations(set(range(4)) - {column}, size):
            gain = value(X[at], {*known, column}, tree) - value(X[at], known, tree)
            plain[at, column, tree % 3] += gain / (4 * comb(3, size))
    assert_allclose(shapley_values(paths_of(forest), X[:3], 3), plain, atol=1e-12)
