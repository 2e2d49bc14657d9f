"""One set of tests for memory, SQLite and PostgreSQL. A plain model in memory is the reference."""

import copy
import functools
import inspect
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from discovery import estimators, regressors, title
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from simulated import people, spenders
from simulated_columns import films, hashed_words

import headstart as hs
from headstart.core.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::headstart.DataWarning")

X, Y = people(8, 12)
NEW, NEW_Y = people(3, 4, seed=1, prefix="new")


@functools.cache
def _model(kind=hs.LearnedPriorLogistic):
    return kind("person", random_state=0).fit(X, Y)


def model(*kind):
    return copy.deepcopy(_model(*kind))


def rows_of(model):
    table = model.labels()
    return table.round(3).sort_values(list(table), ignore_index=True)


def during_refresh(monkeypatch, model, act):
    """Do something after the model's next refresh has read its rows."""
    learn, acts = type(model)._learn, [act]

    def learn_and_act(self, sources):
        while acts:
            acts.pop()()
        return learn(self, sources)

    monkeypatch.setattr(type(model), "_learn", learn_and_act)


def everything(model, rows):
    """The answer of each public method and attribute that reads."""
    given = {"X": rows, "task": "new0", "catalogue": rows, "levels": [0.2, 0.9]}
    given |= {"y": model.predict(rows)[::-1], "random_state": 0, "values": [1, 50]}
    writers = {"fit", "adapt", "refresh", "forget", "save", "changes"}
    ours = [base for base in type(model).__mro__ if base.__module__.startswith("headstart")]
    for name in sorted({name for base in ours for name in vars(base)} - writers):
        if not name.startswith(("_", "set_")):
            value = getattr(model, name)
            if inspect.ismethod(value):
                wanted = inspect.signature(value).parameters
                value = value(**{key: given[key] for key in wanted if key in given})
            yield name, value


def test_every_method_answers_as_in_memory(housed):
    for estimator in estimators("person") + regressors("person"):
        table = spenders if hasattr(estimator, "likelihood") else people
        quick = {"effort": "linear", "draws": 50, "likelihood": "normal"}
        estimator.set_params(**{k: v for k, v in quick.items() if k in estimator.get_params()})
        with warnings.catch_warnings(action="ignore"):
            plain = estimator.fit(*table(5, 12))
        writer, reader = housed(plain)
        rows, labels = table(2, 5, seed=1, prefix="new")
        rows.loc[:2, "colour"] = "pink"
        for each in plain, writer:
            assert each.adapt(rows, labels, np.arange(10) % 2 + 1).forget("p1") is each
        asked = pd.concat([rows, X[::20], rows.assign(person="stranger")], ignore_index=True)
        expected = dict(everything(plain, asked))
        assert {"predict", "labels", "explain", "tasks_"} <= expected.keys()
        for name, found in everything(reader, asked):
            if isinstance(found, pd.DataFrame):
                assert_frame_equal(found, expected[name], obj=f"{title(estimator)}.{name}")
            else:
                assert_array_equal(found, expected[name], f"{title(estimator)}.{name}")


def test_text_tags_vectors_and_own_columns_last_through_a_refresh(housed):
    rows, liked = films(80)
    settings = {"effort": "linear", "open_columns": True, "random_state": 0}
    plain = hs.TransferClassifier("person", text_encoder=hashed_words, **settings).fit(rows, liked)
    writer, reader = housed(plain, text_encoder=hashed_words)
    late, late_liked = films(6, 2, seed=1)
    late = late.assign(mood=["calm", "é\0'; DROP TABLE x; --"] * 3, age=np.arange(6) / 7)
    for step in (lambda each: each.adapt(late, late_liked), lambda each: each.refresh()):
        step(plain), step(writer)
        assert_frame_equal(reader.labels(), plain.labels())
        assert_allclose(reader.predict_proba(late), plain.predict_proba(late), atol=1e-6)


def test_levels_whose_codes_collide_stay_apart(housed, monkeypatch):
    monkeypatch.setattr(pd.util, "hash_array", lambda levels, **_: np.zeros(len(levels), np.uint64))
    first, second = housed(model())
    first.adapt(NEW[:1].assign(person="a", colour="pink"), ["yes"])
    second.adapt(NEW[:1].assign(person="b", colour="teal"), ["yes"])
    first.adapt(NEW[:1].assign(person="a", colour="teal"), ["no"])
    held = second.labels(["a", "b"])
    found = sorted(zip(held.person, held.colour, held.buys, strict=True))
    assert found == [("a", "pink", "yes"), ("a", "teal", "no"), ("b", "teal", "yes")]


def test_a_new_category_is_announced_once_and_the_warning_can_refuse_it(housed):
    first, second = housed(model())
    pink = NEW[:1].assign(colour="pink")
    with warnings.catch_warnings(action="error"), pytest.raises(hs.NewLevelWarning):
        first.adapt(pink, ["yes"])
    assert "new0" not in second.tasks_
    with pytest.warns(hs.NewLevelWarning, match="pink") as caught:
        first.adapt(pink, ["yes"])
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        second.adapt(pink.assign(person="another"), ["yes"])


def test_awkward_ids_are_only_ids(housed):
    ids = ["'; DROP TABLE headstart_tasks; --", "n\0b", "%s", ":name", "Z", "a", "é", "😀", "a "]
    writer, reader = housed(model())
    writer.adapt(NEW[: len(ids)].assign(person=ids), NEW_Y[: len(ids)])
    assert reader.tasks_.tolist() == sorted([*ids, *X.person.unique()])
    assert reader.forget(ids).tasks_.tolist() == sorted(X.person.unique())


def test_long_ids_in_dicts_keep_every_digit(housed):
    (writer, reader), long = housed(model()), 2**60 + 1
    rows = NEW[:2].assign(
        person=np.array([long, 2.0], object), colour=np.array([long, None], object)
    )
    for table in rows.to_dict("records"), rows.to_dict("list"):
        writer.adapt(table, ["yes", "no"])
    assert reader.labels(long).colour.tolist() == [long] * 2


def test_half_a_surrogate_pair_is_refused(housed):
    live, broken = housed(model())[0], "a\ud800"
    for call in (
        lambda: live.forget(broken),
        lambda: live.labels([1, broken]),
        lambda: live.adapt(X[:1], [broken]),
        lambda: live.predict(X[:1].assign(person=pd.Series([broken], dtype=object))),
    ):
        with pytest.raises(hs.InputError, match="not valid Unicode"):
            call()


def test_a_failed_call_changes_nothing(housed):
    writer, reader = housed(model())
    with pytest.raises(hs.InputError, match="maybe"):
        writer.adapt(NEW[:2], ["yes", "maybe"])
    with pytest.raises(hs.InputError, match="task id"):
        writer.adapt(NEW[:2].assign(person=["p0", None]), NEW_Y[:2])
    assert_frame_equal(reader.labels(), model().labels())


def test_a_class_added_by_one_is_known_to_all(housed):
    plain = model(hs.VirtualInstanceKNN)
    writer, reader = housed(plain)
    reader.predict_proba(NEW)
    for each in plain, writer:
        each.adapt(NEW[:2], ["later", "yes"])
    assert reader.classes_.tolist() == ["later", "no", "yes"]
    assert_array_equal(reader.predict_proba(NEW), plain.predict_proba(NEW))


@pytest.mark.parametrize("kind", [hs.LearnedPriorLogistic, hs.Pooled])
def test_refresh_gives_what_it_gives_in_memory(housed, kind):
    plain = model(kind)
    writer, reader = housed(plain)
    before = reader.predict_proba(NEW)
    for each in plain, writer:
        each.adapt(NEW.assign(colour="pink"), NEW_Y).forget("p0").refresh()
    assert_array_equal(reader.predict_proba(NEW), plain.predict_proba(NEW))
    assert not np.allclose(reader.predict_proba(NEW), before)
    assert_frame_equal(reader.labels(), plain.labels())


@pytest.mark.parametrize(
    ("likelihood", "late"), [(name, np.geomspace(1, 5, 2 * len(X))) for name in ("count", "rating")]
)
def test_labels_that_adapt_took_never_block_a_refresh(likelihood, late):
    live = hs.TransferRegressor("person", likelihood=likelihood, effort="linear")
    live.fit(X, np.arange(len(X)) % 5 + 1).adapt(pd.concat([X, X])[: len(late)], late)
    with pytest.warns(hs.DataWarning, match=f"no longer {likelihood}s"):
        live.refresh()
    assert np.isin(late, live.labels().y).all() and 2 < live.predict(X).mean() < 4


def test_changes_made_during_a_refresh_are_kept(housed, monkeypatch):
    """`Pooled` would count a row twice, or never, if it were wrong about what it learned from."""
    late, labels = pd.concat([NEW.assign(colour="pink"), X[:1]]), [*NEW_Y, Y[0]]
    expected = model(hs.Pooled).refresh().adapt(late, labels).forget("p1")
    refresher, other = housed(model(hs.Pooled))
    during_refresh(monkeypatch, refresher, lambda: other.adapt(late, labels).forget("p1"))
    refresher.refresh()
    assert_frame_equal(rows_of(other), rows_of(expected))
    assert_allclose(other.predict_proba(late), expected.predict_proba(late), atol=1e-6)


def test_a_late_label_of_a_dropped_class_makes_refresh_learn_again(housed, monkeypatch):
    labels = Y.mask(X.person == "p0", "later")
    refresher, other = housed(hs.LearnedPriorLogistic("person").fit(X, labels).forget("p0"))
    during_refresh(monkeypatch, refresher, lambda: other.adapt(NEW[:1], ["later"]))
    refresher.refresh()
    assert other.labels("new0").buys.tolist() == ["later"]


def test_labels_encoded_just_before_a_refresh_are_encoded_again(housed, monkeypatch):
    adapter, refresher = housed(model().adapt(NEW.assign(price=500.0), NEW_Y))
    add, acts = Model.add, [refresher.refresh]

    def refresh_first(*arguments):
        while acts:
            acts.pop()()
        return add(*arguments)

    monkeypatch.setattr(Model, "add", refresh_first)
    adapter.adapt(NEW[:1].assign(person="late", price=61.0), ["yes"])
    assert not acts
    assert adapter._state.source_rows == len(X) + len(NEW)
    refresher.adapt(NEW[:1].assign(person="later", price=61.0), ["yes"])
    assert_allclose(*(refresher.predict_proba(X.assign(person=each)) for each in ("late", "later")))


def test_threads_predict_while_others_adapt_and_refresh(housed):
    live, done = housed(model())[0], threading.Event()
    steps = [NEW.assign(person="shared", colour=f"shade {n}")[n : n + 2] for n in range(10)]
    plain, asked = model(), pd.concat(steps)
    stages = [plain.predict_proba(asked)]
    stages += [plain.adapt(rows, ["yes", "no"]).predict_proba(asked) for rows in steps]

    def watch():
        seen = [live.predict_proba(asked)]
        while not done.is_set():
            seen.append(live.predict_proba(asked))
        return seen

    with ThreadPoolExecutor(2) as pool:
        watchers = [pool.submit(watch) for _ in range(2)]
        for rows in steps:
            live.adapt(rows, ["yes", "no"])
        done.set()
    for seen in (answer for watcher in watchers for answer in watcher.result()):
        assert any(np.allclose(seen, stage, atol=1e-9) for stage in stages)
    with ThreadPoolExecutor(4) as pool:
        work = [pool.submit(live.refresh) for _ in range(2)]
        work += [pool.submit(live.adapt, rows, ["no", "no"]) for rows in steps]
    assert all(each.result() is live for each in work)
    assert len(live.labels("shared")) == 40
