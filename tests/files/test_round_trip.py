"""What we write we read back unchanged, and the format of a file changes no result."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
import rdata
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import headstart as hs
from headstart.cli.outputs import write_table
from headstart.files.sources import read_cells

FIT = "--task", "t", "--label", "y", "--method", "learned-prior", "-o", "model"
IDS = [2**60 + 1, 2**60 + 2, 2**60 + 3]
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
awkward = st.text("'=+-@\t\r\n\", ;|\\1.aé東", min_size=1, max_size=6)


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "parquet"])
@in_one_folder
@given(st.lists(st.tuples(awkward | st.none(), awkward), min_size=1, max_size=5))
@example([("@new", "a\rb"), ("'@new", "'tis"), ("-5", "'-5")])
def test_text_comes_back_unchanged(tmp_path, ending, rows):
    frame = pd.DataFrame(rows, columns=["t", "=note"]).assign(p=0.5)
    write_table(frame, path := tmp_path / f"out.{ending}")
    cells = read_cells(path, ["t", "=note"], None, None, None)[["t", "=note"]]
    assert list(map(tuple, cells.to_numpy(object, na_value=None))) == rows


@in_one_folder
@given(st.lists(awkward, min_size=1))
def test_no_text_reaches_a_spreadsheet_as_a_formula(tmp_path, texts):
    write_table(pd.DataFrame({"t": [f"{text}f()" for text in texts]}), path := tmp_path / "out.csv")
    with path.open(newline="", encoding="utf-8") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert len(cells) == len(texts) + 1
    assert not [cell for cell in cells if cell.lstrip()[0] in "=+-@" or cell[0] in "\t\r"]


@pytest.mark.parametrize("ending", ["csv", "tsv"])
@in_one_folder
@given(
    st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1) | st.none(),
            st.floats(-1e12, 1e12) | st.sampled_from([0.0, -0.0, None]),
        ),
        min_size=1,
    )
)
def test_ids_and_numbers_come_back_unchanged(tmp_path, ending, rows):
    ids, numbers = zip(*rows, strict=True)
    frame = pd.DataFrame({"t": pd.array(ids, "Int64"), "x": np.array(numbers, float), "p": 0.5})
    write_table(frame, path := tmp_path / f"out.{ending}")
    table = hs.read_table(path, task="t", column_types={"x": "number"})
    assert [None if pd.isna(text) else int(text) for text in table.t] == list(ids)
    np.testing.assert_array_equal(table.x, frame.x)


def test_labels_added_to_suggested_rows_go_to_their_task(run):
    Path("old").write_text("t,x,y\na,1,1\na,2,0\nb,3,1\nb,1,0\n")
    Path("pool").write_text("t,x\n@new,1\n@new,2\n")
    run("fit", "old", *FIT)
    chosen = pd.read_csv(io.StringIO(run("suggest", "model", "pool", "-n", 2).out))
    assert chosen.t.tolist() == ["'@new"] * 2
    chosen.assign(y=1).to_csv("new.csv", index=False)
    chosen.assign(y=0).to_excel("new.xlsx", index=False)
    run("adapt", "model", "new.csv", "new.xlsx")
    assert sorted(hs.load("model").tasks_) == ["@new", "a", "b"]


def test_long_ids_never_pass_through_a_float(run):
    table = {"t": [*IDS * 2, None], "x": [1, 2, 3, 5, 3, 1, 2], "y": [0, 1, 0, 1, 0, 1, None]}
    pyarrow.parquet.write_table(pa.table(table), "old.parquet")
    run("fit", "old.parquet", *FIT)
    assert hs.load("model").tasks_.tolist() == list(map(str, IDS))
    pool = pa.table({"t": IDS, "x": [1, 2, 3], "code": [IDS[0], None, IDS[2]]})
    pool = pool.append_column("codes", pa.array([[IDS[0], None], [], None]))
    pyarrow.parquet.write_table(pool, "pool.parquet")
    run("predict", "model", "pool.parquet", "-o", "out.parquet")
    assert (
        pyarrow.parquet.read_table("out.parquet").select(range(4)).to_pylist() == pool.to_pylist()
    )
    Path("out.csv").write_text(run("predict", "model", "pool.parquet").out)
    again = run("predict", "model", "out.csv", "--prefix", "new_").out
    assert [row[2] for row in csv.reader(io.StringIO(again))][1:] == [str(IDS[0]), "", str(IDS[2])]


def test_files_that_type_an_id_differently_keep_it_whole(run):
    pd.DataFrame({"t": IDS}).to_parquet("a.parquet")
    pd.DataFrame({"t": np.array([2**63 + 1], np.uint64)}).to_parquet("b.parquet")
    ids = hs.read_table(["a.parquet", "b.parquet"], task="t").t
    assert list(map(int, ids)) == [*IDS, 2**63 + 1]


def _portable(frame):
    """Formats without 64-bit integers or zones hold them as text, as their users' files do."""
    times = frame.when.map(pd.Timestamp.isoformat, na_action="ignore")
    return frame.assign(t=frame.t.astype(str), when=times.astype(object).fillna(""))


def _write_arff(frame, path):
    kinds = {
        "t": "string",
        "x": "numeric",
        "kind": "{red,'sky blue'}",
        "when": "date",
        "y": "{0,1}",
    }
    head = "".join(f"@attribute {name} {kinds[name]}\n" for name in frame)
    cells = _portable(frame).replace("", None).replace("sky blue", "'sky blue'")
    Path(path).write_text(
        f"@relation r\n{head}@data\n" + cells.to_csv(index=False, header=False, na_rep="?")
    )


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "txt": lambda frame, path: frame.to_csv(path, index=False, sep=" ", na_rep=""),
    "xlsx": lambda frame, path: _portable(frame).to_excel(path, index=False),
    "dta": lambda frame, path: pyreadstat.write_dta(_portable(frame), path),
    "sav": lambda frame, path: pyreadstat.write_sav(_portable(frame), path),
    "xpt": lambda frame, path: pyreadstat.write_xport(_portable(frame), path),
    "rds": lambda frame, path: rdata.write_rds(
        path, _portable(frame).astype(dict.fromkeys(["t", "kind", "when"], "string[python]"))
    ),
    "arff": _write_arff,
}
ROW = st.tuples(
    st.sampled_from(IDS),
    st.sampled_from([0.0, -0.0, 1.125, np.nan]) | st.integers(-9999, 9999).map(lambda n: n / 8),
    st.sampled_from(["red", "sky blue", None]),
    st.integers(0, 2000) | st.none(),
    st.integers(0, 1),
)


@pytest.mark.filterwarnings("ignore::headstart.DataWarning")
@settings(in_one_folder, max_examples=10)
@given(st.lists(ROW, min_size=6, max_size=20), st.sampled_from(["UTC", "Asia/Tokyo", "-03:30"]))
def test_the_format_changes_no_result(run, rows, zone):
    rows = [(IDS[0], 0.5, "red", 1, 0), (IDS[1], 2.0, "sky blue", 40, 1), *rows]
    frame = pd.DataFrame(rows, columns=["t", "x", "kind", "when", "y"])
    frame["when"] = pd.Timestamp("2026-01-01", tz=zone) + pd.to_timedelta(frame.when, "h")

    def fitted(path):
        table = hs.read_table(path, task="t", label="y")
        return hs.LearnedPriorLogistic("t").fit(table.drop(columns="y"), table.y)

    frame.to_parquet("a.parquet")
    reference = fitted("a.parquet")
    expected = reference.predict_proba(frame)
    for ending, write in WRITERS.items():
        write(frame, path := f"a.{ending}")
        later = hs.read_table(path, model=reference)
        assert_allclose(reference.predict_proba(later), expected, atol=1e-6, err_msg=ending)
        assert_allclose(fitted(path).predict_proba(frame), expected, atol=1e-6, err_msg=ending)
