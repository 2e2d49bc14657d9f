"""`--open-columns`, on simulated tasks with a file each."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated_open import sources, table

import headstart as hs

ROLES = "--task", "task", "--label", "y", "--effort", "linear"


def write_sites(kind):
    Path("sites").mkdir()
    (X, y), (own, labels) = sources(kind), table(kind, 1, 40, seed=1, slope=3, prefix="odd")
    X.assign(y=y).to_csv("sites/usual.csv", index=False)
    own.drop(columns="b").assign(y=labels).to_csv("sites/odd.csv", index=False)


@pytest.mark.parametrize(
    ("kind", "column"), [(hs.TransferClassifier, "p_1"), (hs.TransferRegressor, "prediction")]
)
def test_a_model_lives_with_files_whose_columns_differ(run, kind, column):
    write_sites(kind)
    assert "Only one of" in run("fit", "sites", *ROLES, "-o", "model", status=2).err
    assert "few tasks have it" in run("fit", "sites", *ROLES, "--open-columns", "-o", "model").err
    X, y = table(kind, 1, 32, seed=2, slope=3)
    X = X.drop(columns="a").rename(columns={"extra": "dose"})
    X.assign(y=y).to_csv("new.csv", index=False)
    model = hs.load("model").adapt(X, y)
    notes = run("adapt", "model", "new.csv").err
    assert "count as blank: 'a'" in notes and "tasks that fill them: 'dose'" in notes
    found = pd.read_csv(StringIO(run("predict", "model", "new.csv").out))[column]
    expected = model.predict(X) if column == "prediction" else model.predict_proba(X)[:, 1]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    run("refresh", "model")
    assert "dose" in run("explain", "model", "new0").out
    run("forget", "model", "new0")
    assert "dose" not in hs.load("model").labels()


def test_evaluate(run):
    write_sites(hs.TransferClassifier)
    quick = "--folds", 2, "--draws", 1, "--shots", 0, 8, "--method", "transfer", "--json"
    result = json.loads(run("evaluate", "sites", *ROLES, "--open-columns", *quick).out)
    assert result["facts"]["tasks"] == 21


@pytest.mark.parametrize("command", [("fit", "-o", "model"), ("evaluate",)])
def test_other_methods_refuse_it(run, command):
    write_sites(hs.TransferClassifier)
    options = *ROLES[:4], "--method", "learned-prior", "--open-columns"
    assert "transfer only" in run(command[0], "sites", *command[1:], *options, status=2).err
