import json
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from simulated import people
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import headstart as hs
from headstart.evaluation.findings.curves import labels_saved
from headstart.evaluation.kinds.classes import ClassKind
from headstart.evaluation.splitting import splits
from headstart.evaluation.statistics.significance import mean_interval

QUICK = {"task": "person", "methods": "learned-prior", "draws": 2, "folds": 2}


@pytest.fixture(scope="module")
def result():
    X, y = people(20, 24)
    small = X.person.isin(["p0", "p1"]) & (X.index % 24 > 4)
    return hs.evaluate(X[~small], y[~small], **QUICK)


def test_curves_are_trimmed_and_small_tasks_counted(result):
    assert result.facts["shots"] == [0, 2, 4, 8, 16]
    assert result.skipped.to_dict("list") == {"task": ["p0", "p1"], "rows": [5, 5]}
    assert result.by_task.task.nunique() == result.facts["scored_tasks"] == 18
    assert result.summary.method.tolist() == ["learned-prior", "target-only", "pooled", "majority"]
    means = result.by_task.groupby(["method", "shots"], sort=False).log_loss.mean()
    assert_allclose(result.curves.log_loss, means)
    assert_allclose(result.summary[["helped", "hurt", "undecided"]].dropna().sum(axis=1), 1)


def test_views(result):
    curves = json.loads(result.to_json())["curves"]
    assert {"method", "shots", "log_loss", "accuracy", "auc", "brier"} <= set(curves[0])
    assert repr(result).startswith(result.verdict)
    assert result.plot("accuracy").axes
    assert result._repr_html_().startswith("<iframe")


def test_results_do_not_depend_on_order_threads_or_library():
    X, y = people(8)
    order = np.random.default_rng(0).permutation(len(X))
    other = hs.evaluate(pl.from_pandas(X.iloc[order]), y.iloc[order], **QUICK, n_jobs=2)
    pd.testing.assert_frame_equal(hs.evaluate(X, y, **QUICK).curves, other.curves)


@pytest.mark.parametrize("settings", [{}, {"design": "nested"}, {"order": "distance"}])
def test_held_out_labels_cannot_reach_a_fit(settings):
    calls = []

    class Spy(hs.LearnedPriorLogistic):
        def fit(self, X, y):
            self.sources, self.labelled = set(X.index), set()
            return super().fit(X, y)

        def adapt(self, X, y):
            self.labelled = set(zip(X.person, X.index, strict=True))
            return super().adapt(X, y)

        def predict_proba(self, X):
            proba = super().predict_proba(X)
            if (X.person < 0).all():
                calls.append((self.sources, self.labelled, X, proba))
            return proba

    X, y = people(4)
    settings = {**QUICK, **settings, "methods": Spy(None), "draws": 1, "shots": [4], "test_rows": 8}
    hs.evaluate(X, y, **settings)
    for sources, labelled, asked, _ in calls:
        assert not set(X.person[list(sources)]) & set(X.person[asked.index])
        assert not labelled & set(zip(asked.person, asked.index, strict=True))
    _, labelled, asked, proba = calls[0]
    if "order" in settings:
        latest = X.distance[[row for _, row in labelled]].groupby(X.person).max()
        assert (latest < asked.distance.groupby(X.person).min()).all()
    calls.clear()
    hs.evaluate(X, y.mask(y.index.isin(asked.index), y.map({"no": "yes", "yes": "no"})), **settings)
    assert_array_equal(calls[0][3], proba)


def test_the_papers_design():
    """The paper's example: 228 rows give 100 to test, then 4 sets of 32 down to 64 sets of 2."""
    labels, tasks = np.arange(228) % 4 == 0, splits.Grouped(np.arange(228), np.array([228]))
    designs = list(
        splits.nested_episodes(tasks, labels, [2, 4, 8, 16, 32], 100, np.random.default_rng(0))
    )
    sets = [each.labelled.rows.reshape(-1, each.shots) for each in designs]
    assert [len(each) for each in sets] == [64, 32, 16, 8, 4]
    for design, rows in zip(designs, sets, strict=True):
        assert len({*rows.ravel(), *design.test.rows}) == 228
        assert np.ptp(labels[rows].sum(axis=1)) <= 1
    for smaller, larger in pairwise(sets):
        assert all(any(set(one) < set(other) for other in larger) for one in smaller)


@pytest.mark.parametrize("classes", [2, 3])
def test_measures_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    proba, labels = rng.dirichlet(np.ones(classes), 60), rng.integers(classes, size=60)
    ours = ClassKind(np.arange(classes)).episode_measures(proba, labels, np.arange(60) // 30).loc[1]
    proba, labels = proba[30:], labels[30:]
    scores = proba[:, 1] if classes == 2 else proba
    assert ours.log_loss == pytest.approx(metrics.log_loss(labels, proba))
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(labels, proba.argmax(axis=1)))
    assert ours.auc == pytest.approx(metrics.roc_auc_score(labels, scores, multi_class="ovr"))
    by_class = [metrics.brier_score_loss(labels == k, proba[:, k]) for k in range(classes)]
    assert ours.brier == pytest.approx(by_class[1] if classes == 2 else sum(by_class))


@pytest.mark.parametrize("tasks", [4, 30])
def test_intervals_cover(tasks):
    rng = np.random.default_rng(0)
    bounds = mean_interval("x", pd.DataFrame(rng.normal(size=(tasks, 600))))
    covered = ((bounds["x_low"] < 0) & (bounds["x_high"] > 0)).sum()
    assert stats.binomtest(int(covered), 600, 0.95).pvalue > 0.001


def test_labels_saved():
    alone = pd.Series([0.7, 0.6, 0.5], [0, 4, 8])
    assert labels_saved(alone - 0.1, alone) == pytest.approx((4, False))
    assert labels_saved(alone - 0.3, alone) == (8, True)
    assert labels_saved(alone + 0.05, alone) == pytest.approx((-2, False))


@pytest.mark.parametrize(
    ("tasks", "spread", "method", "conclusion", "words"),
    [
        (40, 0, "learned-prior", "pool", "Pooling is as good"),
        (40, 0.8, "learned-prior", "transfer", "transfer helps"),
        (3, 0.8, "learned-prior", "too-few-tasks", "too few tasks"),
        (20, 3, hs.LearnedPriorLogistic(None, spread=0.01), "hurts", "Transfer hurts"),
        (20, 9, hs.TargetOnly(None, spread=1.01), "no-gain", "does not clearly help"),
    ],
)
def test_verdicts(tasks, spread, method, conclusion, words):
    result = hs.evaluate(*people(tasks, 60, spread=spread), **{**QUICK, "methods": {"m": method}})
    assert result.conclusion == conclusion
    assert words in result.verdict


def test_any_classifier_or_pipeline_can_be_compared():
    raw = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["person", "colour"]))
    methods = {
        "plain": LogisticRegression(),
        "raw": make_pipeline(raw, LogisticRegression()),
        "piped": make_pipeline(FunctionTransformer(), hs.LearnedPriorLogistic("person")),
        "named": "learned-prior",
    }
    result = hs.evaluate(
        *people(10, 30, spread=1.5), **{**QUICK, "methods": methods}, shots=[0, 16]
    )
    losses = result.curves.pivot(index="shots", columns="method", values="log_loss")
    assert (losses.loc[16, list(methods)] < losses.loc[0, list(methods)]).all()
    assert_allclose(losses["piped"], losses["named"])


@pytest.mark.parametrize(
    ("tasks", "rows", "settings", "message"),
    [
        (1, 30, {}, "one task"),
        (30, 2, {}, "too small"),
        (4, 9, {"folds": 1}, "folds"),
        (4, 9, {"methods": "magic"}, "must be one of"),
        (4, 9, {"methods": LogisticRegression}, "classifier object"),
        (4, 9, {"order": "colour"}, "not a number"),
        (4, 9, {"design": "nested", "shots": [2, 3]}, "divide"),
    ],
)
def test_bad_input(tasks, rows, settings, message):
    with pytest.raises(hs.InputError, match=message):
        hs.evaluate(*people(tasks, rows), **{**QUICK, **settings})
