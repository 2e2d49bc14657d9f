import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import headstart as hs
from headstart.methods.knn.network import posteriors


def knn(**settings):
    return hs.VirtualInstanceKNN("task", **{"n_neighbors": 3, "random_state": 0, **settings})


def points(count, task, seed):
    return pd.DataFrame(np.random.default_rng(seed).random((count, 2)), columns=["a", "b"]).assign(
        task=task
    )


def concept(X):
    return (np.sin(7 * X.a) + 4 * X.b > 2).astype(int)


def stacked(X, **labels):
    return pd.concat(X.assign(task=name) for name in labels), np.concatenate(list(labels.values()))


def new_tasks(model, tasks=30):
    labelled, query = (
        points(32 * tasks, np.arange(32 * tasks) % tasks, 1),
        points(3000, np.arange(3000) % tasks, 2),
    )
    chances = model.adapt(labelled, concept(labelled)).predict_proba(query)
    return chances, (chances.argmax(axis=1) == concept(query)).mean()


def test_the_papers_conditional_tables():
    source = pd.DataFrame({"task": "T1", "a": [0, 1, 2, 10, 11, 12]})
    target = pd.DataFrame({"task": "T0", "a": [0.5, 1.5, 10, 10.5, 11, 11.5, 12]})
    model = knn(threshold=0.001, smoothing=0).fit(source, list("+++---"))
    table = model.adapt(target, list("--++++-")).explain("T0").set_index(["source_class", "class"])
    expected = {("+", "+"): 0, ("+", "-"): 1, ("-", "+"): 0.8, ("-", "-"): 0.2}
    assert table.probability.to_dict() == pytest.approx(expected, abs=1e-6)
    assert table.accepted.all()


@pytest.mark.parametrize("kind", ["rejected", "target-only", "pooled"])
def test_plain_forms_match_scikit_learn(kind):
    X, own, query = points(200, "source", 0), points(40, "new", 1), points(100, "new", 2)
    baseline = {"model": "knn", "n_neighbors": 3, "smoothing": 0}
    model = {
        "rejected": knn(threshold=9, smoothing=0),
        "target-only": hs.TargetOnly("task", **baseline),
        "pooled": hs.Pooled("task", **baseline),
    }[kind]
    scale = StandardScaler().set_output(transform="pandas").fit(X[["a", "b"]])
    known = pd.concat([X, own]) if kind == "pooled" else own
    theirs = KNeighborsClassifier(3).fit(scale.transform(known[["a", "b"]]), concept(known))
    expected = make_pipeline(scale, theirs).predict_proba(query[["a", "b"]])
    assert_allclose(
        model.fit(X, concept(X)).adapt(own, concept(own)).predict_proba(query), expected, atol=1e-9
    )


@given(st.integers(0, 10_000))
def test_the_network_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    parents, observed = rng.integers(-1, np.arange(5)), rng.integers(-1, 3, 5, dtype=np.int16)
    tables, rates = (
        rng.dirichlet(np.ones(3), (5, 3, 2)).transpose(0, 1, 3, 2).copy(),
        rng.dirichlet([1, 1]),
    )
    joint = np.zeros(2)
    for state in map(np.array, itertools.product(range(3), repeat=5)):
        if ((observed < 0) | (observed == state)).all():
            above = np.where(parents >= 0, state[parents], 0)
            joint += rates * tables[np.arange(5), above, state].prod(axis=0)
    ours = posteriors(
        rates[None], tables[None], parents, np.arange(5), np.array([0]), observed[None]
    )
    assert_allclose(ours[0], joint / joint.sum())


def test_a_copy_does_not_count_twice():
    X = points(600, "", 0)
    rough, other = (X.b > 0.5).astype(int), (np.sin(7 * X.a) > 0).astype(int)
    once = knn().fit(*stacked(X, one=rough, other=other))
    twice = knn().fit(*stacked(X, one=rough, other=other, twin=rough))
    assert_allclose(new_tasks(twice)[0], new_tasks(once)[0], atol=5e-3)
    assert {"one", "twin"} & set(twice.explain(0).parent)


def test_inverted_sources_help_and_random_ones_cost_little():
    X = points(1000, "source", 0)
    alone = new_tasks(hs.TargetOnly("task", model="knn", n_neighbors=3).fit(X, concept(X)), 100)[1]
    same, inverted, random = (
        new_tasks(knn().fit(X, y), 100)[1]
        for y in (concept(X), 1 - concept(X), np.random.default_rng(5).integers(2, size=len(X)))
    )
    assert inverted == pytest.approx(same)
    assert same > alone + 0.05
    assert random > alone - 0.01


def test_ties_share_the_vote_in_any_order():
    own = pd.DataFrame({"task": "new", "a": [1, -1, 0, 0], "b": [0, 0, 1, -1], "y": [0, 0, 1, 1]})
    model = knn(smoothing=0).fit(own[["task", "a", "b"]], own.y)
    for order in itertools.permutations(range(4)):
        rows = own.iloc[list(order)].assign(task=str(order))
        assert_allclose(model.adapt(rows, rows.y).predict_proba(rows[:1].assign(a=0, b=0)), 0.5)


def test_an_unseen_combination_backs_off_to_what_was_seen():
    X, own = points(800, "", 0), points(200, "new", 1)
    own = own[~((own.a > 0.4) & (own.b > 0.4))][:60]
    model = knn().fit(*stacked(X, right=X.a > 0.5, top=X.b > 0.5))
    model.adapt(own, (own.a > 0.5) | (own.b > 0.5))
    assert model.predict_proba(own[:1].assign(a=0.85, b=0.85))[0, 1] > 0.8


def test_forty_sources_on_the_same_inputs():
    X, rng = points(150, "", 0), np.random.default_rng(3)
    noisy = {f"s{n}": concept(X) ^ (rng.random(len(X)) < 0.1) for n in range(40)}
    assert new_tasks(knn().fit(*stacked(X, **noisy)), 5)[1] > 0.88


def test_each_task_has_its_own_labels(tmp_path):
    X, own = points(300, "", 0), points(30, "new", 1)
    bands = np.array(["low", "mid", "high"])[(3 * X.b).astype(int)]
    model = knn().fit(*stacked(X, band=bands, side=np.where(X.a > 0.5, "right", "left")))
    model.adapt(own, np.where(own.b > 2 / 3, "alarm", "quiet")).save(tmp_path / "model")
    model, query = hs.load(tmp_path / "model"), points(200, "new", 2)
    chances = pd.DataFrame(model.predict_proba(query), columns=model.classes_)
    assert list(chances) == ["alarm", "high", "left", "low", "mid", "quiet", "right"]
    assert_allclose(chances.alarm + chances.quiet, 1)
    assert ((model.predict(query) == "alarm") == (query.b > 2 / 3)).mean() > 0.9
    assert model.related("new").source[0] == "band"


@pytest.mark.parametrize(
    "setting",
    [{"max_weight": 5}, {"even_density": True}, {"structural": 0.5}, {"merge": "average"}],
)
def test_each_option_changes_the_result_and_still_helps(setting):
    X = points(600, "", 0)
    sources = stacked(X, one=concept(X), other=(X.a > 0.5).astype(int))
    (usual, _), (chances, accuracy) = (new_tasks(knn(**s).fit(*sources)) for s in ({}, setting))
    assert not np.allclose(chances, usual)
    assert accuracy > 0.9


@pytest.mark.parametrize("k", [None, 1, 15])
@pytest.mark.parametrize("rates", [(0.1, 0.1), (0.1, 0.6)])
def test_a_task_without_labels_gets_the_rate_among_tied_rows(rates, k):
    rows = np.arange(2000)
    X = pd.DataFrame({"task": rows // 200, "kind": np.array(["a", "b"])[rows % 2]})
    y = rows // 2 % 10 < 10 * np.array(rates)[rows % 2]
    model = hs.VirtualInstanceKNN(task="task", n_neighbors=k, random_state=0).fit(X, y)
    found = model.predict_proba({"task": ["new", "new"], "kind": ["a", "b"]})[:, 1]
    assert found == pytest.approx(rates, abs=0.002)
