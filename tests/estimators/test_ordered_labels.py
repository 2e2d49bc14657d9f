"""An ordered categorical as the label keeps its order. The table is simulated."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import rdata
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer

import headstart as hs

pytestmark = pytest.mark.filterwarnings("ignore:scikit-learn's log loss")

LEVELS = ["none", "slight", "moderate"]
RNG = np.random.default_rng(0)
X = pd.DataFrame({"ward": np.arange(360) % 12, "dose": RNG.normal(size=360)})
CODES = np.digitize(X.dose + RNG.normal(0, 0.4, 360), [-0.5, 0.5])
ENDS = {"ward": ["new"] * 3, "dose": [-2, 0, 2]}


def ordered(levels=LEVELS, codes=CODES):
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=True), name="pain")


def classifier():
    return hs.LearnedPriorLogistic(task="ward", random_state=0)


def regressor():
    return hs.TransferRegressor(task="ward", effort="linear", random_state=0)


@pytest.mark.parametrize(
    "method", [hs.LearnedPriorLogistic, hs.HierarchicalNaiveBayes, hs.VirtualInstanceKNN]
)
def test_classes_keep_their_order(method, tmp_path):
    model = method(task="ward", random_state=0).fit(X, ordered())
    model.adapt({"ward": "a", "dose": 0}, "slight").save(tmp_path / "model")
    for each in hs.load(tmp_path / "model"), model.refresh():
        assert each.classes_.tolist() == each.predict(ENDS).tolist() == LEVELS
        assert each.predict_proba(ENDS).argmax(axis=1).tolist() == [0, 1, 2]
        assert each.labels().pain.dtype == ordered().dtype


def test_intervals_and_the_positive_class_follow_the_order():
    model = classifier().fit(X, ordered(["low", "high"], CODES // 2))
    assert model.rank("new", {"dose": [-2, 2]}, n=1).dose.tolist() == [2]
    assert model.predict_interval(ENDS)[2, 1, 0] > 0.5


def test_levels_without_rows_and_intervals_are_classes():
    assert classifier().fit(X, ordered([*LEVELS, "dire"])).classes_[-1] == "dire"
    bands = pd.cut(CODES * 5 + 1, [0, 5, 10, 15])
    assert classifier().fit(X, bands).classes_.tolist() == ["(0, 5]", "(5, 10]", "(10, 15]"]


def test_fit_warns_where_scikit_learn_would_be_misled():
    y = ordered(["low", "high"], CODES // 2)
    with pytest.warns(hs.DataWarning, match="y.cat.codes"):
        classifier().fit(X, y)
    assert get_scorer("roc_auc")(classifier().fit(X, y.cat.codes), X, y.cat.codes) > 0.9


@pytest.mark.parametrize(
    ("levels", "scale"),
    [
        (LEVELS, [0, 1, 2]),
        ([1, 5, 10], [1, 5, 10]),
        (["-1", "0.5", "2"], [-1, 0.5, 2]),
        ([3, 2, 1], [0, 1, 2]),
    ],
)
def test_a_regressor_takes_levels_as_numbers(levels, scale, tmp_path):
    model = regressor().fit(X, y := ordered(levels))
    assert model._state.outcome.scale.tolist() == scale
    assert_allclose(model.predict(ENDS), scale, atol=0.1 * np.ptp(scale))
    assert model.score(X, y) == model.score(X, y.tolist()) > 0.6
    model.adapt({"ward": "a", "dose": 0}, levels[2]).adapt(X[:1].assign(ward="a"), y[:1])
    with pytest.raises(hs.InputError, match=r"dire.*but the levels are"):
        model.adapt({"ward": "a", "dose": 0}, "dire")
    model.refresh().save(tmp_path / "model")
    held = hs.load(tmp_path / "model").labels("a").pain
    assert held.dtype == y.dtype and sorted(held) == sorted([levels[2], y[0]])


@pytest.mark.parametrize(
    ("ours", "outside"), [(classifier, LogisticRegression), (regressor, Ridge)]
)
def test_evaluation_is_that_of_the_codes(ours, outside):
    methods = {"ours": ours(), "outside": outside()}
    settings = {"task": "ward", "methods": methods, "shots": [0, 4], "random_state": 0}
    found, expected = (hs.evaluate(X, y, **settings) for y in (ordered(), CODES))
    pd.testing.assert_frame_equal(found.curves, expected.curves)
    scorer, old = hs.FewShotScorer("ward"), X.ward < 8
    scores = [scorer(ours().fit(X[old], y[old]), X[~old], y[~old]) for y in (ordered(), CODES)]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("make", [classifier, regressor])
def test_a_cluster_keeps_the_order(make):
    frame = dd.from_pandas(X.assign(pain=ordered()), npartitions=3)
    model = hs.cluster.fit(make(), frame, "pain")
    found = hs.cluster.predict(model, frame, frame[["ward", "dose"]], "pain").compute()
    expected = make().fit(X, ordered()).predict(X)
    assert found.sort_index().prediction.tolist() == pytest.approx(expected.tolist())


def write_rds(path, table):
    """The library writes the last column as a plain factor, so its class is set here."""
    content = rdata.conversion.convert_python_to_r_data(table)
    kind = content.object.value[-1].attributes.value[1].value[0]
    both = rdata.conversion.convert_python_to_r_object(np.array(["ordered", "factor"]))
    kind.value = both.value
    rdata.unparser.unparse_file(path, content)


@pytest.mark.parametrize("outcome", ["classes", "number"])
@pytest.mark.parametrize("levels", [LEVELS, ["3", "2", "1"]])
@pytest.mark.parametrize(
    "source", [["t.parquet"], ["t.rds"], ["t.parquet", "--scheduler", "local", "--jobs", "1"]]
)
def test_commands_keep_the_order(run, source, levels, outcome):
    table = X.assign(pain=ordered(levels))
    table.to_parquet("t.parquet")
    write_rds("t.rds", table)
    options = "--task", "ward", "--label", "pain", "--effort", "linear", "--outcome", outcome
    run("fit", *source, *options, "-o", "model")
    table[:1].assign(ward="a", pain=levels[0]).to_csv("new.csv", index=False)
    run("adapt", "model", "new.csv")
    held = hs.load("model").labels("a").pain
    assert held.tolist() == levels[:1] and held.cat.categories.tolist() == levels
