"""Tags, text and vectors through estimators, files and commands."""

import pickle
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from damage import survive
from numpy.testing import assert_allclose, assert_array_equal
from simulated_columns import films

import headstart as hs
from headstart.storage.archive import read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("ignore:.*leaves out the")
KINDS = ["task", "category", "tags", "text", "vector", "vector"]


def quick():
    return hs.TransferClassifier("person", effort="linear", random_state=0)


def test_every_estimator_takes_them(estimator, tmp_path):
    X, y = films(120, 4)
    model = estimator.fit(X, y).adapt(X[:3].assign(person="new"), y[:3])
    model.save(tmp_path / "model")
    assert model.columns_.read_as.tolist() == KINDS
    assert_array_equal(hs.load(tmp_path / "model").predict(X[:20]), model.predict(X[:20]))
    assert not len(model.predict(X[:0]))


def test_other_methods_say_what_they_leave_out():
    with pytest.warns(hs.DataWarning, match="rarer tags of 'genres', the words of 'plot'"):
        model = hs.LearnedPriorLogistic("person").fit(*films())
    effects = model.explain().set_index("feature").shared
    assert effects.idxmax() == "genres (Horror)"


@pytest.mark.filterwarnings("error")
def test_cells_come_back_and_can_be_erased(tmp_path):
    X, y = films()
    secret = X[:2].assign(person="ann", genres="zebra|aardvark", plot=["Xyzzy  one!", "xyzzy two"])
    model = quick().fit(X, y).adapt(secret, y[:2])
    for held in (model.labels("ann"), model.refresh().labels("ann")):
        assert sorted(held["plot"]) == sorted(secret["plot"])
        assert set(held.genres) == {"zebra|aardvark"}
        assert sorted(map(tuple, held.place)) == sorted(map(tuple, secret.place))
    model.save(path := tmp_path / "model")
    assert b'"xyzzy"' in path.read_bytes()  # refresh has made it a word
    hs.load(path).forget("ann").refresh().save(path)
    for content in (path.read_bytes(), pickle.dumps(model.forget("ann").refresh())):
        assert not any(word in content.lower() for word in (b"xyzzy", b"zebra"))


def test_unseen_counts_rows_with_new_tags():
    model = quick().fit(*(data := films()))
    assert model.unseen(data[0]).empty
    later = data[0][:5].assign(genres=["Horror", "horror|x", "Horror/tag01", "horror|x", None])
    assert model.unseen(later).to_dict() == {"genres": 3}
    model.set_params(open_columns=True).fit(*data)
    assert model.unseen(later.drop(columns="genres")).empty


@pytest.mark.filterwarnings("ignore:The label can be read")
def test_a_key_with_a_type_is_a_feature_too(tmp_path):
    X = films(480, 24)[0][["person", "movieId"]]
    y, catalogue = X.movieId < 15, pd.DataFrame({"movieId": range(30)})
    plain = quick().set_params(key="movieId").fit(X, y)
    assert plain.rank("new", catalogue, 30).score.nunique() == 1
    model = quick().set_params(key="movieId", column_types={"movieId": "category"}).fit(X, y)
    assert model.columns_.iloc[1].tolist() == ["movieId", "key", "also category: 30 levels"]
    labelled = catalogue[10:20].assign(person="new")
    for _ in range(2):
        model.adapt(labelled, labelled.movieId < 15).refresh().save(tmp_path / "model")
        model = hs.load(tmp_path / "model")
    assert sorted(map(int, model.labels("new").movieId)) == list(range(10, 20))
    assert sorted(model.rank("new", catalogue, 10).movieId) == list(range(10))
    with dask.config.set(scheduler="synchronous"):
        frame = dd.from_pandas(X.assign(y=y), npartitions=2)
        answers = hs.cluster.predict(model, frame, frame).compute().sort_index()
        with pytest.raises(hs.InputError, match="query table has no feature column 'movieId'"):
            hs.cluster.predict(model, None, frame[["person"]])
    assert_allclose(answers.p_True, model.adapt(X, y).predict_proba(X)[:, 1], atol=1e-6)


@pytest.mark.parametrize("outcome", ["classes", "number"])
@pytest.mark.filterwarnings("ignore:Left out .place")
def test_evaluate_learns_from_tags(outcome):
    X, y = films(320, 8)
    X = X.assign(genres=X.genres.str.split("|"), place=X.place.where(X.person == "p0"))
    kind = hs.TransferClassifier if outcome == "classes" else hs.TransferRegressor
    method = kind(None, effort="linear")
    result = hs.evaluate(X, y, "person", methods=method, folds=2, shots=[0, 2], draws=1)
    assert result.columns.read_as.tolist() == KINDS
    losses = result.curves.query("shots == 0").set_index("method")
    losses = losses["log_loss" if outcome == "classes" else "crps"]
    assert losses["transfer"] < losses["majority" if outcome == "classes" else "overall"]


def test_refresh_and_row_order_change_nothing():
    X, y = films()
    X = X.drop(columns="poster")  # which comes back rounded
    expected = quick().fit(X, y).predict_proba(X)
    assert_array_equal(quick().fit(X[::-1], y[::-1]).predict_proba(X), expected)
    assert_allclose(quick().fit(X, y).refresh().predict_proba(X), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_damaged_files(tmp_path):
    X, y = films(60, 3)
    hs.LearnedPriorLogistic("person").fit(X, y).save(path := tmp_path / "model")
    content = read_archive(path)

    def answers(model, X):
        model.labels()
        return model.predict_proba(X)

    survive(content, path, range(100), X[:4], answers)


@pytest.mark.parametrize(
    ("kind", "value"), [("tokens", 1e6), ("tokens", -1), ("tokens", 0.5), ("verbatim", 3)]
)
def test_blocks_are_vetted_at_load(kind, value, tmp_path):
    (model := hs.TargetOnly("person").fit(*films(60, 3))).save(path := tmp_path / "model")
    slots = next(slots for block, slots in model._state.schema.blocks if block.kind == kind)
    (content := read_archive(path))["tasks"]["values"][0, slots.stop - 1] = value
    write_archive(path, content, "test")
    with pytest.raises(hs.InputError, match="damaged"):
        hs.load(path)


def test_commands_read_parquet_and_their_own_csv(run):
    X, y = films()
    X.assign(genres=X.genres.str.split("|"), liked=y).to_parquet("films.parquet")
    roles = "--task", "person", "--label", "liked", "--effort", "linear"
    shown = run("fit", "films.parquet", *roles, "-o", "model").err
    assert all(part in shown for part in ("71 tags", "words and pairs", "20 numbers"))
    run("predict", "model", "films.parquet", "-o", "first.csv")
    run("predict", "model", "first.csv", "--prefix", "new_", "-o", "second.csv")
    answers = pd.read_csv("second.csv")
    assert_array_equal(answers.new_p_1, answers.p_1)
    run("fit", "first.csv", *roles, "--ignore", "prediction", "p_0", "p_1", "-o", "again")
    assert hs.load("again").columns_.read_as[:6].tolist() == KINDS


def test_flags_override_the_types(run):
    Path("t.csv").write_text('t,y,a,b,c\nx,0,"u, v",hi,1 2\nx,1,v,ho,3 4\n')
    flags = "--tags", "a", "--text", "b", "--vector", "c", "--method", "target-only"
    run("fit", "t.csv", "--task", "t", "--label", "y", *flags, "-o", "model")
    held = hs.load("model").labels().sort_values("y")
    assert (held.a.tolist(), held.b.tolist()) == (["u, v", "v"], ["hi", "ho"])
    assert held.c.tolist() == ["1 2", "3 4"]


@pytest.mark.parametrize("as_text", [False, True], ids=["lists", "as Dask converts them"])
def test_a_cluster_agrees_with_one_machine(as_text):
    X, y = films()
    X = X.assign(genres=X.genres.str.split("|"), poster=X.poster.map(np.ndarray.tolist))
    with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": as_text}):
        frame = dd.from_pandas(X.assign(y=y), npartitions=3)
        model = hs.cluster.fit(quick(), frame)
        answers = hs.cluster.predict(model, frame, frame).compute().sort_index()
    assert model.columns_.read_as.tolist() == KINDS
    local = quick().fit(X, y)
    expected = local.forget(local.tasks_).adapt(X, y).predict_proba(X)[:, 1]
    assert_allclose(answers["p_1"], expected, atol=1e-6)
