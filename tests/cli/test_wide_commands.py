import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import headstart as hs
from headstart.cli import main

METHOD = "--method", "learned-prior"


@pytest.fixture
def wide(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    table.to_csv("query.csv", index=False)
    for number in range(6):
        table[f"label_{number}"] = (table["a"] + rng.normal(size=60) > 0).astype("Int64")
    table.loc[:2, "label_0"] = None
    table.to_csv("wide.csv", index=False)
    fitted = run("fit", "wide.csv", "--labels", "label_*", *METHOD, "-o", "model")
    assert "3 blank labels" in fitted.err
    return table


def test_the_commands_match_the_library(run, wide):
    query = wide[["a", "b"]]
    new = query[:8].assign(fresh=[0, 1] * 4)
    new.to_csv("new.csv", index=False)
    assert "8 labels and 1 new task" in run("adapt", "model", "new.csv", "--labels", "fresh").err
    output = pd.read_csv(io.StringIO(run("predict", "model", "query.csv", "--for", "fresh").out))
    model = hs.LearnedPriorLogistic("task", random_state=0).fit(*hs.stack_labels(wide, "label_*"))
    model.adapt(*hs.stack_labels(new, "fresh"))
    assert list(output) == ["a", "b", "prediction", "p_0", "p_1"]
    expected = model.predict_proba(query.assign(task="fresh"))
    assert_allclose(output[["p_0", "p_1"]], expected, atol=1e-6)


def test_suggest_for_one_task(run, wide):
    output = run("suggest", "model", "query.csv", "--for", "label_1", "-n", "2").out
    assert pd.read_csv(io.StringIO(output)).shape == (2, 2)


def test_evaluate(run, wide):
    small = "--shots", "2", "4", "--folds", "2", "--draws", "1", "--json"
    assert json.loads(run("evaluate", "wide.csv", "--labels", "label_*", *METHOD, *small).out)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit wide.csv -o other", "Give both --task and --label"),
        ("evaluate wide.csv --label a --labels label_1", "--labels replaces"),
        ("adapt model wide.csv --label a --labels label_1", "--labels replaces"),
        ("fit wide.csv --labels lable_1 -o other", "label_1"),
        ("fit tasks.csv --labels label_1 -o other", "Rename that column"),
        ("predict model tasks.csv --for label_1", "leave out --for"),
    ],
)
def test_bad_options_are_explained(wide, capsys, command, message):
    wide.assign(task="one").to_csv("tasks.csv", index=False)
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("labels", [["aB3x", "Ab3X"], ["??3?"]])
def test_headers_that_differ_in_case_are_two_tasks(run, labels):
    pd.DataFrame({"size": [1, 2, 3, 4], "aB3x": [0, 0, 1, 1]}).to_csv("a.csv", index=False)
    pd.DataFrame({"Size": [1, 2, 3], "Ab3X": [1, 1, 0]}).to_csv("b.csv", index=False)
    run("fit", "a.csv", "b.csv", "--labels", *labels, *METHOD, "-o", "model")
    model = hs.load("model")
    assert {task: len(model.labels(task)) for task in model.tasks_} == {"aB3x": 4, "Ab3X": 3}
    assert "no label column" in run("adapt", "model", "b.csv", "--labels", "aB3x", status=2).err
