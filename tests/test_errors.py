"""Errors carry fields, and Python and the command line each use their own words."""

import ast
import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import headstart as hs
from headstart.cli.arguments import build_parser
from headstart.cli.arguments.wording import _flags, worded
from headstart.errors import mention, setting_error

SOURCE = Path(hs.__file__).parent
FIT = "fit", "t.csv", "--task", "shop", "--label", "y", "--method", "learned-prior", "-o", "m"


def fields(error):
    return error.column, error.row, error.value, error.setting


def raised(call, *args, **settings):
    """The error as another process would get it."""
    with pytest.raises(hs.InputError) as caught:
        call(*args, **settings)
    return pickle.loads(pickle.dumps(caught.value))


def write(x, y=(0, 1, 0, 1)):
    pd.DataFrame({"shop": list("aabb"), "x": x, "y": y}).to_csv("t.csv", sep=";", index=False)


def phrases(node):
    """The library's text, except docstrings and the words that `mention` gives to Python."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if not is_docstring and getattr(getattr(node, "func", None), "id", "") != "mention":
        for child in ast.iter_child_nodes(node):
            yield from phrases(child)


def test_the_library_spells_out_no_flag_and_no_argument_that_has_one():
    flags = {flag for flag in _flags(build_parser()) if flag.startswith("--")}
    flags.remove("--draws")  # evaluate's. Naive Bayes has other draws, which no flag sets.
    names = "|".join(flag[2:].replace("-", "_") for flag in flags)
    spelt = re.compile(rf"({'|'.join(flags)})\b|\b({names})=")
    # The report's text is HTML and CSS.
    files = [file for file in SOURCE.rglob("*.py") if file.parent.name != "report"]
    found = [
        (file.name, text)
        for file in files
        if "cli" not in file.relative_to(SOURCE).parts
        for text in phrases(ast.parse(file.read_text("utf-8")))
        if " " in text and spelt.search(text)
    ]
    assert {"--decimal", "--force"} < flags and not found


@pytest.mark.parametrize(
    ("x", "settings", "python", "command", "expected"),
    [
        (
            ["1", "1,250", "2", "3"],
            {},
            'with read_table(decimal="point") or "comma".',
            "with --decimal point or --decimal comma.",
            ("x", 3, "1,250", "decimal"),
        ),
        (
            ["2026-01-01", "01/02/2026", "03/04/2026", "03/04/2026"],
            {},
            "with read_table(date_format=...), for",
            "with --date-format, for",
            ("x", 3, "01/02/2026", "date_format"),
        ),
        (
            [1, 2, 3, 4],
            {"encoding": "morse"},
            "cannot be read as morse",
            "cannot be read as morse",
            (None, None, "morse", "encoding"),
        ),
    ],
)
def test_each_side_words_a_file_error(run, x, settings, python, command, expected):
    write(x)
    error = raised(hs.read_table, "t.csv", task="shop", label="y", **settings)
    assert python in str(error) and "--" not in str(error)
    assert fields(error) == expected
    printed = run(*FIT, *(f"--{name}={value}" for name, value in settings.items()), status=2).err
    assert command in printed and "read_table" not in printed
    assert printed == f"error: {worded(error)}\n"


def test_each_side_words_a_warning(run):
    write(["red", "Red", "red", "blue"])
    with pytest.warns(hs.DataWarning, match="Use keep_case=True to"):
        hs.read_table("t.csv", task="shop", label="y")
    assert "Use --keep-case to" in run(*FIT).err


def test_a_cell_that_looks_like_advice_is_quoted_as_it_is(run):
    write([1, 2, 3, 4], y=[1.5, 2.5, "use force=True. --sheet", 4.5])
    error = raised(hs.read_table, "t.csv", task="shop", label="y", outcome="number")
    assert "'use force=True. --sheet' at line 4, but a label must be a number." in str(error)
    printed = run(*FIT[:6], "--outcome", "number", "-o", "m", status=2).err
    assert "'use force=True. --sheet'" in printed and "with --outcome classes." in printed


def test_only_a_setting_with_a_flag_is_worded_as_one():
    assert worded(setting_error("n_jobs", "is bad.")) == "--jobs is bad."
    assert worded(setting_error("smoothing", "is bad.")) == "smoothing is bad."
    assert worded("Use " + mention("force", True) + ".") == "Use --force."


@pytest.mark.parametrize(
    ("cell", "settings", "expected"),
    [
        (np.inf, {}, ("x", 12, np.inf, None)),
        ({"a": 1}, {}, ("x", 12, {"a": 1}, None)),
        ("\ud800", {}, ("x", 12, "\ud800", None)),
        (3, {"key": "z"}, ("z", None, None, "key")),
        (3, {"max_steps": 0}, (None, None, 0, "max_steps")),
        (3, {"n_jobs": 0}, (None, None, 0, "n_jobs")),
        (3, {"column_types": {"x": "odd"}}, (None, None, "odd", "column_types")),
        (3, {"categories": {"z": [1]}}, ("z", None, None, "categories")),
        (
            3,
            {"column_types": {"x": "ordered"}, "categories": {"x": [1, 2, 4]}},
            ("x", 12, 3, None),
        ),
    ],
)
def test_fit_fills_the_fields(cell, settings, expected):
    X = pd.DataFrame({"shop": list("aabb")}, [10, 11, 12, 13])
    X["x"] = pd.Series([1, 2, cell, 4], X.index, object)
    model = hs.LearnedPriorLogistic("shop", **settings)
    assert fields(raised(model.fit, X, [0, 1, 0, 1])) == expected


def test_a_blank_has_no_value():
    X = pd.DataFrame({"shop": ["a", "a", None, "b"], "x": [1, 2, 3, 4]})
    error = raised(hs.LearnedPriorLogistic("shop").fit, X, [0, 1, 0, 1])
    assert fields(error) == ("shop", 2, None, None)


def test_an_error_about_an_owner_holds_nobody_else(tmp_path):
    hs.datasets.write_calendars(tmp_path, people=3, weeks=2, random_state=0)
    person = hs.meetings.read_calendars(tmp_path)["person"].iloc[0]
    error = raised(hs.meetings.read_calendars, tmp_path, owner="x" + person[1:])
    assert error.setting == "owner" and person not in repr((error.args, vars(error)))


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_huge_cell_in_a_file_is_refused_before_it_costs_much_memory(run, column):
    cells = {"x": ["a", "b", "c", "d"], "y": ["no", "yes", "no", "yes"]}
    cells[column][1] = "one two " * 1_250_000
    write(**cells)
    raised(hs.read_table, "t.csv", label="absent")  # imports are not measured
    tracemalloc.start()
    try:
        error = raised(hs.read_table, "t.csv", task="shop", label="y")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (error.column, error.row) == (column, 3) and peak < 6 * len(error.value)


def test_a_huge_cell_may_be_ignored(run):
    write(["a", "b" * 1_000_001, "c", "d"])
    assert len(hs.read_table("t.csv", label="y", column_types={"x": "ignore"})) == 4
