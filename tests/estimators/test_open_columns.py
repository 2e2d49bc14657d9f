"""Tasks that lack columns or bring their own. All data is simulated."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from simulated_open import sources, table

import headstart as hs
from headstart.core.saving import pack, unpack

KINDS = hs.TransferClassifier, hs.TransferRegressor
each_kind = pytest.mark.parametrize("kind", KINDS)


def unfitted(kind, **settings):
    return kind("task", **{"effort": "linear", "open_columns": True, "random_state": 0} | settings)


@cache
def _fitted(kind):
    return unfitted(kind).fit(*sources(kind))


def fitted(kind):
    return copy.deepcopy(_fitted(kind))


def answers(model, X):
    return model.predict_proba(X)[:, -1] if hasattr(model, "classes_") else model.predict(X)


def losses(kind, X, y, labels=32):
    """Each new task's log loss or squared error, after its first labels."""
    known = X.groupby("task").cumcount() < labels
    found, truth = answers(fitted(kind).adapt(X[known], y[known]), X[~known]), y[~known]
    if kind is hs.TransferRegressor:
        loss = (found - truth) ** 2
    else:
        loss = -np.log(np.where(truth, found, 1 - found))
    return pd.Series(loss, truth.index).groupby(X.task).mean()


def bounds(values):
    return values.mean() + np.array([-4, 4]) * values.sem()


@each_kind
@pytest.mark.parametrize("form", ["number", "level", "date"])
def test_a_column_that_no_source_has_is_learned_from_32_labels(kind, form):
    X, y = table(kind, 60, 132, seed=1, slope=3)
    if form == "level":
        X["extra"] = np.where(X.extra > 50, "high", "low")
    elif form == "date":
        X["extra"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(X.extra, "D")
    assert bounds(losses(kind, X, y) / losses(kind, X.drop(columns="extra"), y))[1] < 0.85


@each_kind
def test_a_brought_column_of_noise_costs_little(kind):
    X, y = table(kind, 200, 132, seed=2)
    # An unshrunk weight would cost about 1/32 of the loss.
    assert bounds(losses(kind, X, y) / losses(kind, X.drop(columns="extra"), y))[1] < 1 + 1 / 32


@each_kind
def test_a_column_counts_only_for_the_task_that_brought_it(kind):
    X, y = table(kind, 2, 32, slope=3)
    model, others = fitted(kind), X[X.task == "new1"]
    before = answers(model.adapt(others.drop(columns="extra"), y[others.index]), others)
    model.adapt(X.drop(others.index), y.drop(others.index))
    np.testing.assert_allclose(answers(model, X)[others.index], before, atol=1e-6)


@each_kind
def test_a_lacking_column_is_a_blank_one(kind):
    X, y = table(kind, 2, 16, slope=3)
    lacking, blank = X.drop(columns="b"), X.assign(b=np.nan)
    np.testing.assert_array_equal(
        answers(fitted(kind).adapt(lacking, y), lacking),
        answers(fitted(kind).adapt(blank, y), blank),
    )


def test_a_closed_model_needs_its_columns_and_ignores_others():
    kind = hs.TransferClassifier
    X, y = table(kind, 1, 16, slope=3)
    model = unfitted(kind, open_columns=False).fit(*sources(kind)).adapt(X, y)
    assert "extra" not in model.labels()
    with pytest.raises(hs.InputError, match="'b'"):
        model.predict(X.drop(columns="b"))


@each_kind
def test_units_order_and_batching_do_not_matter(kind):
    X, y = table(kind, 3, 20, slope=3)
    X["colour"] = np.random.default_rng(0).choice(["red", "green", "blue"], len(X))
    expected, model = answers(fitted(kind).adapt(X, y), X), fitted(kind)
    moved = X.assign(extra=1e9 - 1e3 * X.extra).iloc[:, ::-1]
    for rows in np.array_split(np.random.default_rng(0).permutation(len(X)), 7):
        model.adapt(moved.iloc[rows], y.iloc[rows])
    np.testing.assert_allclose(answers(model, moved), expected, atol=1e-5)
    np.testing.assert_allclose(answers(model, moved.tail(1)), expected[-1:], atol=1e-5)


@each_kind
def test_a_weight_of_two_is_the_row_twice(kind):
    X, y = table(kind, 1, 12, slope=3)
    weights = 1 + np.arange(12) % 2
    twice = np.repeat(np.arange(12), weights)
    np.testing.assert_allclose(
        answers(fitted(kind).adapt(X, y, weights), X),
        answers(fitted(kind).adapt(X.iloc[twice], y.iloc[twice]), X),
        atol=1e-5,
    )


@each_kind
def test_explain_gives_the_effect_per_unit(kind):
    model = fitted(kind).adapt(*table(kind, 1, 200, slope=2))
    row = model.explain("new0").set_index("feature").loc["extra"]
    assert row.shared == 0
    assert abs(row.own - 0.2) < 4 * row.own_sd < 0.2
    assert "extra" not in {*model.explain().feature, *model.explain("source0").feature}


@each_kind
def test_rank_uses_a_brought_column(kind):
    model = fitted(kind).adapt(*table(kind, 2, 32, slope=3))
    catalogue = pd.DataFrame({"extra": [50, 30, 70]})
    assert model.rank("new0", catalogue).extra.tolist() == [70, 50, 30]
    assert model.rank("new1", catalogue).extra.tolist() == [30, 50, 70]
    assert len(model.rank("new0", catalogue, explore=True, random_state=0)) == 3


@each_kind
def test_labels_and_a_saved_model_keep_brought_cells(kind, tmp_path):
    X, y = table(kind, 1, 12, slope=3)
    X["colour"] = ["red", "007", None] * 4
    X["day"] = pd.date_range("2024-01-01", periods=12, unit="us")
    model = fitted(kind).adapt(X, y)
    model.save(tmp_path / "model")
    loaded = hs.load(tmp_path / "model")
    np.testing.assert_array_equal(answers(loaded, X), answers(model, X))
    held, given = (each.sort_values("day") for each in (loaded.labels("new0"), X))
    for name in "extra", "colour", "day":
        assert held[name].fillna("").tolist() == given[name].fillna("").tolist()


def test_forget_leaves_nothing_of_a_brought_column_in_the_file(tmp_path):
    kind = hs.TransferClassifier
    X, y = table(kind, 1, 12)
    fitted(kind).adapt(X.assign(colour="red"), y).forget("new0").save(tmp_path / "after")
    assert not hs.load(tmp_path / "after")._store.vocabulary.codes.get("(own columns)")


@each_kind
@pytest.mark.parametrize(("tasks", "shared"), [(2, False), (3, True)])
def test_refresh_shares_a_column_once_three_tasks_have_it(kind, tasks, shared):
    X, y = table(kind, tasks, 32, slope=3)
    model = fitted(kind).adapt(X, y).refresh()
    assert ("extra" in set(model.explain().feature)) == shared
    assert model.labels().extra.notna().sum() == len(X)
    low, high = answers(model, pd.DataFrame({"task": "new0", "extra": [40, 60]}))
    assert high > low


@pytest.mark.parametrize("effort", ["linear", "full"])
def test_fit_leaves_a_rare_column_to_its_task(effort):
    kind = hs.TransferClassifier
    parts = zip(sources(kind), table(kind, 1, 40, slope=3), strict=True)
    X, y = (pd.concat(each, ignore_index=True) for each in parts)
    model = unfitted(kind, effort=effort).fit(X, y)
    assert model.columns_.set_index("column").read_as["extra"] == "own"
    low, high = answers(model, pd.DataFrame({"task": "new0", "extra": [40, 60]}))
    assert high > 0.5 > low


def test_a_task_may_lack_tags_text_and_vectors():
    kind = hs.TransferClassifier
    X, y = sources(kind)
    rng, words = np.random.default_rng(0), list("abcdefghijkl")
    X["tags"] = [list(rng.choice(words, 2)) for _ in y]
    X["text"] = [" ".join(rng.choice(words, 8)) for _ in y]
    X["vector"] = list(rng.normal(size=(len(X), 20)))
    new, labels = table(kind, 1, 16, slope=3)
    model, blank = unfitted(kind).fit(X, y).adapt(new, labels), dict.fromkeys(X.columns[3:])
    np.testing.assert_array_equal(answers(model, new), answers(model, new.assign(**blank)))
    assert model.refresh().labels("new0")[list(blank)].isna().all(axis=None)


def test_a_date_is_the_same_as_text_or_an_object():
    kind = hs.TransferClassifier
    X, y = table(kind, 1, 16, slope=3)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(X.extra.round(), "D")
    model = fitted(kind).adapt(X.assign(extra=days.dt.date), y)
    expected = answers(fitted(kind).adapt(X.assign(extra=days), y), X.assign(extra=days))
    np.testing.assert_array_equal(answers(model, X.assign(extra=days.astype(str))), expected)


def test_three_classes():
    X, y = table(hs.TransferRegressor, 1, 164, slope=4)
    known, scores = sources(hs.TransferRegressor)
    model = unfitted(hs.TransferClassifier).fit(known, np.digitize(scores, [-1, 1]))
    classes = np.digitize(y, [-1, 1])
    model.adapt(X[:64], classes[:64])
    assert model.score(X[64:], classes[64:]) > model.score(X[64:].assign(extra=None), classes[64:])
    assert (model.explain("new0").feature == "extra").sum() == 3


def test_the_label_is_never_a_brought_column():
    kind = hs.TransferClassifier
    X, y = table(kind, 1, 12)
    for X_with_label, label in (X.assign(y=y), y.to_numpy()), (X.assign(z=y), y.rename("z")):
        held = fitted(kind).adapt(X_with_label, label).labels("new0")
        assert held.columns.tolist() == [*X, "y"]


@pytest.mark.parametrize("at_fit", [{}, {"ward": np.nan}], ids=["absent", "blank"])
def test_column_types_may_name_a_later_column(at_fit):
    kind = hs.TransferClassifier
    (X, y), (known, labels) = table(kind, 1, 12), sources(kind)
    model = unfitted(kind, column_types={"extra": "ignore", "ward": "category"})
    model.fit(known.assign(**at_fit), labels)
    effects = model.adapt(X.assign(ward=[1, 2] * 6), y).explain("new0")
    assert effects.level[effects.feature == "ward"].tolist() == ["1", "2"]
    assert "extra" not in model.labels()


@pytest.mark.parametrize(
    ("cells", "message"),
    [({"extra": np.inf}, "'extra'"), ({f"c{at}": 1.0 for at in range(16)}, "may fill 16 columns")],
)
def test_bad_cells_are_refused_and_nothing_is_kept(cells, message):
    kind = hs.TransferClassifier
    (X, y), model = table(kind, 1, 4), fitted(kind)
    with pytest.raises(hs.InputError, match=message):
        model.adapt(X.assign(**cells), y)
    pd.testing.assert_frame_equal(model.labels(), fitted(kind).labels())


def test_bad_settings_are_refused():
    kind = hs.TransferClassifier
    with pytest.raises(hs.InputError, match="True or False"):
        unfitted(kind, open_columns="yes").fit(*sources(kind))
    with pytest.raises(hs.InputError, match="'later', which the table lacks"):
        unfitted(kind, column_types={"later": "text"}).fit(*sources(kind))


@each_kind
def test_evaluate_finds_that_each_task_has_a_column_of_its_own(kind):
    X, y = table(kind, 8, 80, slope=3)
    X = X.join(X.pivot(columns="task", values="extra")).drop(columns="extra")
    methods = {"open": unfitted(kind)}
    result = hs.evaluate(X, y, "task", methods=methods, shots=[0, 32], folds=2, draws=1)
    loss = "log_loss" if kind is hs.TransferClassifier else "crps"
    found = result.by_task.query("shots == 32").pivot(index="task", columns="method", values=loss)
    assert bounds(found["open"] / found["overall" if loss == "crps" else "pooled"])[1] < 0.9


def test_a_damaged_cell_is_refused_at_load():
    kind = hs.TransferClassifier
    model = fitted(kind).adapt(*table(kind, 1, 4))
    content = pack(model.get_params(), model._state, model._store)
    content["tasks"]["new_levels"] = {}
    with pytest.raises(ValueError, match="own columns"):
        unpack(content)
