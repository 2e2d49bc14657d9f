"""The commands, when the label is a number."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import spenders

import headstart as hs

FIT = "fit", "rows.csv", "--task", "person", "--label", "spend", "-o", "model"
QUICK = *FIT, "--method", "target-only"
ANSWERS = ["prediction", "low_90", "high_90"]


def table(*args, **kwargs):
    X, y = spenders(*args, **kwargs)
    return X.assign(spend=y).round(2)


def write(rows, path="rows.csv", **options):
    rows.to_csv(path, index=False, **options)
    return rows


def spoiled(rows, cell):
    """The cell is on line 9 of the file."""
    return rows.assign(spend=rows.spend.astype(object).mask(rows.index == 7, cell))


def held_labels():
    return np.sort(hs.load("model").labels().spend)


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("transfer", hs.TransferRegressor),
        ("target-only", hs.TargetOnlyRegressor),
        ("pooled", hs.PooledRegressor),
    ],
)
def test_fit_adapt_and_predict_give_the_librarys_numbers(run, method, kind):
    rows, new = write(table(likelihood="amount")), write(table(2, 4, "amount", 1, "n"), "new.csv")
    said = run(*FIT, "--method", method).err
    assert "regressor. Likelihood: amount" in said
    run("adapt", "model", "new.csv")
    out = pd.read_csv(StringIO(run("predict", "model", "new.csv", "--quantiles", 0.5, 0.975).out))
    model = kind("person", random_state=0).fit(rows.drop(columns="spend"), rows.spend)
    model.adapt(new, new.spend)
    expected = np.c_[model.predict(new), model.predict_quantiles(new, [0.05, 0.95, 0.5, 0.975])]
    assert list(out) == [*new, *ANSWERS, "q_0.5", "q_0.975"]
    assert_allclose(out.iloc[:, -5:], expected, rtol=1e-5)


def test_the_other_commands(run):
    write(table().assign(n=2))
    run(*FIT, "--effort", "linear", "--weight", "n")
    explained = run("explain", "model", "p0")
    assert "price" in explained.out
    assert "Most related sources" in explained.err
    assert "unlike all the sources" in explained.err
    assert "price" in run("explain", "model").out
    assert len(run("suggest", "model", "rows.csv", "-n", 2).out.splitlines()) == 1 + 8 * 2
    assert "Forgot 1 task" in run("forget", "model", "p0").err
    assert "140 rows of 7 tasks" in run("refresh", "model").err
    run("predict", "model", "rows.csv", "-o", "out.csv")
    assert "--prefix" in run("predict", "model", "out.csv", status=2).err
    assert "new_low_90" in run("predict", "model", "out.csv", "--prefix", "new_").out


@pytest.mark.parametrize("likelihood", ["count", "rating"])
def test_whole_numbers_stay_classes_unless_told(run, likelihood):
    write(table(likelihood=likelihood))
    assert "use --outcome number" in run(*QUICK).err
    assert isinstance(hs.load("model"), hs.TargetOnly)
    assert "no quantiles" in run("predict", "model", "rows.csv", "--quantiles", 0.5, status=2).err
    assert f"Likelihood: {likelihood}" in run(*QUICK, "--outcome", "number").err
    assert "Likelihood: normal" in run(*QUICK, "--likelihood", "normal").err


@pytest.mark.parametrize(
    ("labels", "options", "kind"),
    [
        (["0.5", "1.0", "1.5"], [], hs.TargetOnly),
        (np.arange(30) / 4, [], hs.TargetOnlyRegressor),
        (np.arange(30) / 4, ["--outcome", "classes"], hs.TargetOnly),
        (np.arange(1001) * 7, [], hs.TargetOnlyRegressor),
        (["other", *np.arange(1039) % 25 * 7], [], hs.TargetOnly),
    ],
)
def test_which_labels_are_numbers(run, labels, options, kind):
    write(table(4, 260).assign(spend=np.resize(labels, 1040)))
    run(*QUICK, *options)
    assert type(hs.load("model")) is kind


def test_options_that_cannot_go_together(run):
    write(table())
    assert "classes only" in run(*FIT, "--method", "knn", "--outcome", "number", status=2).err
    both = "--outcome", "classes", "--likelihood", "count"
    assert "--likelihood is for numbers" in run(*FIT, *both, status=2).err


@pytest.mark.parametrize(
    ("spelt", "divisor"),
    [
        (lambda n: f"{n:.2f}".replace(".", ","), 1),
        ("${:,.2f}".format, 1),
        ("{} kg".format, 1),
        ("{}%".format, 100),
    ],
    ids=["comma", "currency", "unit", "percent"],
)
def test_labels_are_read_with_the_files_spelling(run, spelt, divisor):
    rows = table()[["person", "colour"]].assign(spend=(30 * table(8, 20, "amount").spend).round(2))
    write(rows.assign(spend=rows.spend.map(spelt)), sep=";")
    run(*QUICK)
    assert_allclose(held_labels(), np.sort(rows.spend) / divisor)


def test_later_labels_are_read_as_at_fit(run):
    write(table()[["person", "colour", "spend"]], sep=";", decimal=",")
    run(*QUICK)
    run("refresh", "model")
    Path("new.csv").write_text("person;colour;spend\nann;red;4.500\nann;red;N/A\n")
    assert "Skipped 1 row without a label" in run("adapt", "model", "new.csv").err
    model = hs.load("model").adapt(pd.DataFrame({"person": ["ann"], "colour": "red"}), ["1,250"])
    assert sorted(model.labels("ann").spend) == [1.25, 4500]


@pytest.mark.parametrize(
    ("likelihood", "cell"),
    [("normal", "inf"), ("normal", "-1e999"), ("normal", "lots"), ("count", "-3")],
)
def test_a_bad_label_is_named_with_its_line(run, likelihood, cell):
    rows = write(table(likelihood=likelihood))
    fit = *QUICK, *(["--likelihood", "count"] if likelihood == "count" else [])
    run(*fit)
    before = Path("model").read_bytes()
    write(spoiled(rows, cell))
    for command in (fit, ("adapt", "model", "rows.csv")):
        error = run(*command, status=2).err
        assert "'spend'" in error
        assert "line 9" in error
        assert "categor" not in error
    assert Path("model").read_bytes() == before


def test_a_wide_table_of_numbers(run):
    rows = table(1, 40)
    write(rows[["price"]].assign(y_a=rows.spend, y_b=rows.spend.round().astype(int)))
    run("fit", "rows.csv", "--labels", "y_*", "--method", "pooled", "-o", "model")
    assert hs.load("model").labels("y_a").label.sum() == pytest.approx(rows.spend.sum())
    out = pd.read_csv(StringIO(run("predict", "model", "rows.csv", "--for", "y_b").out))
    assert out.prediction.corr(rows.price) > 0.9
