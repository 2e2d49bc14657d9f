import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import people, split

import headstart as hs
from headstart.methods.registry import METHODS, estimator_class

ROLES = "--task", "person", "--label", "buys"


@pytest.fixture
def tables(run):
    X, y = people(classes=(2, 10))
    X_new, y_new, X_query, _ = split(*people(3, classes=(2, 10), seed=1, prefix="new"), 8)
    X.assign(buys=y).to_csv("sources.csv", index=False)
    X_new.assign(buys=y_new).to_csv("labels.csv", index=False)
    X_query.to_csv("query.csv", index=False)
    run("fit", "sources.csv", *ROLES, "--method", "learned-prior", "-o", "model")
    return X, y, X_new, y_new, X_query


@pytest.mark.parametrize("method", METHODS)
def test_the_commands_match_the_library(run, tables, method):
    X, y, X_new, y_new, X_query = tables
    run("fit", "sources.csv", *ROLES, "--method", method, "-o", "model")
    assert "24 labels and 3 new tasks" in run("adapt", "model", "labels.csv").err
    output = pd.read_csv(io.StringIO(run("predict", "model", "query.csv").out))
    model = estimator_class(method)("person", random_state=0).fit(X, y).adapt(X_new, y_new)
    assert list(output) == [*X_query, "prediction", "p_2", "p_10"]
    assert_allclose(output[["p_2", "p_10"]], model.predict_proba(X_query), atol=1e-6)
    assert output.prediction.tolist() == model.predict(X_query).tolist()
    assert run("explain", "model", "new0").out.strip()


@pytest.mark.parametrize("command", ["predict", "suggest"])
@pytest.mark.parametrize("name", ["out.xlsx", "out.json", "out.parquet.gz"])
def test_an_output_format_that_we_do_not_write_is_refused(run, tables, command, name):
    assert ".csv" in run(command, "model", "query.csv", "-o", name, status=2).err
    assert not Path(name).exists()


@pytest.mark.parametrize(
    ("name", "read"),
    [("OUT.PARQUET", pd.read_parquet), ("out.TSV.GZ", pd.read_table), ("a.tsv.csv", pd.read_csv)],
)
def test_the_end_of_the_name_sets_the_output_format(run, tables, name, read):
    run("predict", "model", "query.csv", "-o", name)
    assert list(read(name)) == [*tables[-1], "prediction", "p_2", "p_10"]


def test_wrong_turns_get_directions(run, tables):
    assert "named the model file" in run("predict", "query.csv", "model", status=2).err
    assert "from adapt" in run("explain", "model", "new0", status=2).err


def test_a_row_id_as_the_task_gets_a_warning(run, tables):
    pd.read_csv("sources.csv").rename_axis("id").to_csv("ids.csv")
    fit = "fit", "ids.csv", "--label", "buys", "--method", "learned-prior", "-o", "model"
    assert "task column 'id' looks like a row id" in run(*fit, "--task", "id").err
    assert "task column" not in run(*fit, "--task", "person").err


def test_outputs_can_go_to_other_files(run, tables):
    before = Path("model").read_bytes()
    run("adapt", "model", "labels.csv", "-o", "adapted")
    run("predict", "adapted", "query.csv", "-o", "out.csv")
    assert Path("model").read_bytes() == before
    assert "--prefix" in run("predict", "adapted", "out.csv", status=2).err
    assert "again_p_10" in run("predict", "adapted", "out.csv", "--prefix", "again_").out


def test_rows_without_a_label_are_skipped(run, tables):
    with Path("labels.csv").open("a") as file:
        file.write("other,1,1,red,True,\n")
    assert "Skipped 1 row without a label" in run("adapt", "model", "labels.csv").err
    assert "other" not in hs.load("model").tasks_


def test_an_error_names_the_line(run, tables):
    with Path("query.csv").open("a") as file:
        file.write("new0,cheap,1,red,True\n")
    assert "'price' has 'cheap' at line 50" in run("predict", "model", "query.csv", status=2).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit sources.csv --task persn --label buys -o m", "Did you mean 'person'"),
        ("fit absent.csv --task person --label buys -o m", "absent.csv"),
        ("fit sources.csv --task person --label buys -o sources.csv", "also an input"),
        ("fit sources.csv --task person --label buys -o absent/m", "does not exist"),
        ("predict sources.csv query.csv", "not a headstart model"),
        ("predict model query.csv --on-unknown-task error", "'new0'"),
        ("adapt model query.csv", "no label column 'buys'"),
        ("explain model nobody", "'nobody'"),
    ],
)
def test_bad_input_gets_one_message(run, tables, command, message):
    result = run(*command.split(), status=2)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)


def test_version_needs_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "headstart", "--version"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == f"headstart {hs.__version__}\n"
    assert "numpy" not in result.stderr


def test_suggest_prints_rows_of_the_input(run, tables):
    lines = run("suggest", "model", "query.csv", "-n", 2).out.splitlines()
    assert len(lines) == 1 + 2 * 3
    assert set(lines) <= set(Path("query.csv").read_text().splitlines())


def test_suggest_skips_a_row_of_totals(run, tables):
    clean = run("suggest", "model", "query.csv").out
    lines = Path("query.csv").read_text().splitlines()
    Path("summed.csv").write_text("\n".join([*lines, "Total,99" + "," * (lines[0].count(",") - 1)]))
    summed = run("suggest", "model", "summed.csv")
    assert summed.out == clean
    assert f"totals at line {len(lines) + 1}" in summed.err


def test_suggest_notes_an_unknown_task(run, tables):
    pd.read_csv("query.csv")[:4].assign(person="mistyped").to_csv("typo.csv", index=False)
    assert "4 rows had an unknown task" in run("suggest", "model", "typo.csv").err


def test_the_default_method_reports_novelty(run, tables):
    run("fit", "sources.csv", *ROLES, "--effort", "linear", "-o", "model")
    assert hs.load("model").effort == "linear"
    assert "unlike all the sources" in run("explain", "model", "p0").err


def test_evaluate(run, tables):
    command = "evaluate", "sources.csv", *ROLES, "--method", "learned-prior", "pooled", "--folds", 2
    curves = pd.DataFrame(json.loads(run(*command, "--json", "--report", "r.html").out)["curves"])
    assert set(curves.method) == {"learned-prior", "target-only", "pooled", "majority"}
    assert "<svg" in Path("r.html").read_text()
    assert f"{curves.log_loss[1]:.3f}" in run(*command).out


def test_demo(run):
    assert "Simulated data" in run("demo").out
    assert "The data are simulated" in Path("headstart-demo.html").read_text(encoding="utf-8")
