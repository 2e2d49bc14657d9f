"""`explain`'s options, and `predict --interval` and `--reasons`."""

import functools
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from interface import HERE
from numpy.testing import assert_allclose
from simulated import people, spenders

import headstart as hs

SETTINGS = {"task": "person", "effort": "linear", "random_state": 0}


@functools.cache
def fitted():
    X, y = people(6)
    return {
        "two": hs.TransferClassifier(**SETTINGS).fit(X, y),
        "three": hs.TransferClassifier(**SETTINGS).fit(*people(6, classes=("a", "b", "c"))),
        "number": hs.TransferRegressor(**SETTINGS, likelihood="normal").fit(*spenders(6)),
        "pooled": hs.Pooled("person").fit(X, y),
    }


@pytest.fixture
def rows(run):
    for name, model in fitted().items():
        model.save(name)
    rows = people(6)[0][::20].reset_index(drop=True)
    rows.to_csv("rows.csv", index=False)
    return rows


def read(output):
    return pd.read_csv(io.StringIO(output.out))


def strict(output):
    return json.loads(output.out, parse_constant=pytest.fail)


def test_intervals(run, rows):
    found = read(run("predict", "three", "rows.csv", "--interval"))
    assert list(found)[-6:] == [f"{end}_90_{each}" for each in "abc" for end in ("low", "high")]
    assert_allclose(found.iloc[:, -6:], fitted()["three"].predict_interval(rows).reshape(-1, 6))
    found = read(run("predict", "number", "rows.csv", "--interval", "0.995", "--prefix", "_"))
    assert list(found)[-3:] == ["_prediction", "_low_99.5", "_high_99.5"]
    assert_allclose(found.iloc[:, -2:], fitted()["number"].predict_interval(rows, 0.995))


@pytest.mark.parametrize("name", ["two", "three", "number"])
def test_reasons_are_the_largest_contributions(run, rows, name):
    parts = fitted()[name].contributions(rows).drop(columns="base")
    assert list(read(run("predict", name, "rows.csv", "--reasons")))[-1] == "contribution_3"
    found = read(run("predict", name, "rows.csv", "--reasons", "5"))
    for row, own in parts.iterrows():
        own = own.sort_values(key=abs, ascending=False)
        assert found.filter(like="reason_").iloc[row, :4].tolist() == list(own.index)
        assert_allclose(found.filter(like="contribution_").iloc[row], [*own, np.nan])
    assert found.reason_5.isna().all()


def test_a_reason_never_runs_in_a_spreadsheet(run):
    X, y = spenders(4)
    X = X[["person", "price"]].rename(columns={"price": "=1+1"})
    hs.TransferRegressor(**SETTINGS, likelihood="normal").fit(X, y).save("odd")
    X.to_csv("odd.csv", index=False)
    assert set(read(run("predict", "odd", "odd.csv", "--reasons", "1")).reason_1) == {"'=1+1"}


def test_a_cluster_gives_the_same_columns(run, rows):
    frames = pytest.importorskip("dask.dataframe")
    expected = read(run("predict", "two", "rows.csv", "--interval", "0.5", "--reasons", "1"))
    query = frames.from_pandas(rows, 2)
    found = hs.cluster.predict(fitted()["two"], None, query, interval=0.5, reasons=1).compute()
    pd.testing.assert_frame_equal(found.iloc[:, 5:], expected.iloc[:, 5:], check_dtype=False)


@pytest.mark.parametrize("name", ["two", "three", "number", "pooled"])
def test_json_holds_the_table_in_full(run, rows, name):
    found, table = strict(run("explain", name, "p1", "--json")), fitted()[name].explain("p1")
    assert found["task"] == "p1"
    pd.testing.assert_frame_equal(pd.DataFrame(found["effects"]), table, check_dtype=False)
    if name != "pooled":
        assert found["related"] == fitted()[name].related("p1").source[:3].tolist()
        assert found["novelty"] == fitted()[name].novelty("p1").novelty[0]
    assert "own" not in strict(run("explain", name, "--json"))["effects"][0]


def test_json_of_a_first_format_model_has_nulls(run):
    first = strict(run("explain", HERE / "format1" / "transfer-2.headstart", "--json"))["effects"][
        0
    ]
    assert first["spread"] > 0
    assert first["shared_sd"] is first["spread_low"] is first["spread_high"] is None


def test_contrasts_and_tasks(run, rows):
    found = strict(
        run("explain", "two", "p1", "--contrasts", "--reference", "colour=red", "--json")
    )
    table = fitted()["two"].contrasts("p1", reference={"colour": "red"})
    pd.testing.assert_frame_equal(pd.DataFrame(found["contrasts"]), table, check_dtype=False)
    printed = run("explain", "three", "--tasks", "--positive", "b", "--plot", "tasks.svg").out
    names = fitted()["three"].compare_tasks(positive="b").task.tolist()
    assert [line.split()[0] for line in printed.splitlines()[2:]] == names
    assert "Rate of buys = b" in Path("tasks.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict pooled rows.csv --reasons", "transfer"),
        ("predict pooled rows.csv --interval", "transfer"),
        ("predict two rows.csv --reasons 0", "reasons"),
        ("predict two rows.csv --reasons 1000000000", "at most 100"),
        ("explain pooled --tasks", "--method transfer"),
        ("explain pooled --contrasts", "--method transfer"),
        ("explain three --tasks", "--positive"),
        ("explain number --tasks --positive a", "--positive"),
        ("explain two p1 --tasks", "TASK"),
        ("explain two --plot tasks.png", "--tasks"),
        ("explain two --tasks --plot tasks.csv", ".png"),
        ("explain two --contrasts --reference red", "COL=LEVEL"),
        ("explain two --contrasts --reference colour=pink", "'green'"),
    ],
)
def test_wrong_options_are_explained(run, rows, command, message):
    assert message in run(*command.split(), status=2).err
