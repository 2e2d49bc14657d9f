"""Users' text is printed harmlessly, and the options are those that the docs name."""

import io
import json
import sys
from pathlib import Path

import pytest
from simulated import people

import headstart as hs

RED, SHOWN = "\x1b[31mred\x9b", r"\x1b[31mred\x9b"
ROLES = "--task", "person", "--label", "buys"
QUICK = "--folds", 2, "--draws", 1, "--shots", 0, 2, "--jobs", 1


@pytest.fixture
def table(run):
    X, y = people(6, classes=("no", f"yes{RED}"))
    X = X.replace({"colour": {"red": RED, "green": "東京", "blue": "café"}})
    X = X.rename(columns={"price": f"price{RED}"}).assign(buys=y)
    X.to_csv("rows.csv", index=False)
    run("fit", "rows.csv", *ROLES, "--method", "learned-prior", "-o", "model")
    return X


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (("fit", "rows.csv", *ROLES, "--method", "learned-prior", "-o", "other"), 0),
        (("explain", "model"), 0),
        (("predict", "model", "rows.csv"), 0),
        (("suggest", "model", "rows.csv"), 0),
        (("predict", "model", "rows.csv", "-o", f"{RED}/out.csv"), 2),
        (("refresh", "model", "-o", RED), 0),
    ],
)
def test_escape_codes_never_reach_a_terminal(table, run, monkeypatch, words, status):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    printed = "".join(run(*words, status=status))
    assert SHOWN in printed
    assert "\x1b[31m" not in printed
    assert "\x9b" not in printed


def test_piped_rows_keep_their_text(table, run):
    assert f",{RED}," in run("predict", "model", "rows.csv").out


def test_a_stream_that_lacks_a_character(table, run, monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    run("explain", "model", "p0")
    run("explain", "model", "東京", status=2)
    out, err = (stream.buffer.getvalue().decode("cp1252") for stream in (sys.stdout, sys.stderr))
    assert "café" in out
    assert r"\u6771\u4eac" in out
    assert r"\u6771\u4eac" in err


def test_adapt_takes_jobs_and_offers_label(table, run, monkeypatch):
    table[:5].assign(person="new").rename(columns={"buys": "answer"}).to_csv("new.csv", index=False)
    assert "--label" in run("adapt", "model", "new.csv", status=2).err
    assert "--label" not in run("adapt", "model", "new.csv", "--label", "y", status=2).err
    assert "--jobs must be" in run("adapt", "model", "new.csv", "--jobs", 0, status=2).err
    monkeypatch.setattr("headstart.compute.ThreadPoolExecutor", None)
    run("adapt", "model", "new.csv", "--label", "answer", "--jobs", 1)
    assert len(hs.load("model").labels("new")) == 5
    assert hs.load("model").n_jobs == -1


def test_evaluate_takes_effort(table, run, monkeypatch):
    def fit(model, *rows, real=hs.TransferClassifier.fit):
        efforts.add(model.effort)
        return real(model, *rows)

    efforts, command = set(), ("evaluate", Path("rows.csv"), *ROLES, *QUICK, "--effort", "linear")
    monkeypatch.setattr(hs.TransferClassifier, "fit", fit)
    printed = run(*command, "--json").out
    assert efforts == {"linear"}
    assert {"transfer", "learned-prior"} < {row["method"] for row in json.loads(printed)["summary"]}
    assert printed.isascii()
    assert "--method transfer only" in run(*command, "--method", "knn", status=2).err
