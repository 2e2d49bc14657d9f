"""The files of Stata, SPSS, SAS, R and Weka."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import headstart as hs

CODED = pd.DataFrame({"t": [1.0, 1, 2, 2], "size": [1, 2, np.nan, 3], "y": [0.0, 1, 1, 0]})
ARFF = """% A comment
@relation shop
@attribute 'first name' string
@attribute kind {plain,'très chic'}
@attribute x numeric
@attribute day date "yyyy-MM-dd"
@attribute y {0,1}
@data
Ann,plain,1.125,2026-12-25,1
'Bo, Jr','très chic',?,?,0
"""


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels_are_categories(run, ending):
    labels = {"size": {1: "small", 3: "large", 9: "unused"}, "y": {0: "no", 1: "yes"}}
    getattr(pyreadstat, f"write_{ending}")(
        CODED, name := f"a.{ending}", variable_value_labels=labels
    )
    table = hs.read_table(name, task="t", label="y")
    assert table["size"].astype(object).fillna("").tolist() == ["small", "2", "", "large"]
    run("fit", name, "--task", "t", "--label", "y", "--method", "learned-prior", "-o", "model")
    model = hs.load("model")
    assert (model.classes_.tolist(), model.tasks_.tolist()) == (["no", "yes"], ["1", "2"])


def test_a_measurement_with_a_labelled_code_stays_a_number(run):
    ages = pd.DataFrame({"age": np.arange(70.0, 90)})
    pyreadstat.write_sav(ages, "a.sav", variable_value_labels={"age": {89: "89 or older"}})
    with pytest.warns(hs.DataWarning, match="89 = 89 or older"):
        assert hs.read_table("a.sav").age.tolist() == list(range(70, 90))


def test_spss_missing_codes_are_blank(run):
    pyreadstat.write_sav(CODED, "a.sav", missing_ranges={"size": [3]})
    assert hs.read_table("a.sav")["size"].isna().tolist() == [False, False, True, True]


def test_arff(run):
    Path("a.ARFF").write_text(ARFF, "utf-8")
    table = hs.read_table("a.ARFF", label="y")
    assert table.iloc[0].tolist() == ["Ann", "plain", 1.125, pd.Timestamp("2026-12-25"), 1]
    assert table.iloc[1].dropna().tolist() == ["Bo, Jr", "très chic", 0]


def test_an_r_workspace_gives_the_data_frame_with_the_columns(run):
    rdata.write_rda("a.RData", {"n": 3, "study": CODED, "other": pd.DataFrame({"z": [1.5]})})
    assert hs.read_table("a.RData", task="t").t.tolist() == [1, 1, 2, 2]
    assert hs.read_table("a.RData", sheet="other").z.tolist() == [1.5]
    with pytest.raises(hs.InputError, match="data frames 'study', 'other'"):
        hs.read_table("a.RData")
    rdata.write_rds("b.rds", np.arange(3.0))
    with pytest.raises(hs.InputError, match="holds no data frame"):
        hs.read_table("b.rds")


@pytest.mark.parametrize("ending", ["dta", "sav", "por", "sas7bdat", "xpt", "arff", "rds", "rda"])
def test_a_damaged_file_names_its_format(run, ending):
    Path(f"a.{ending}").write_text("t,y\na,1\n")
    with pytest.raises(hs.InputError, match=r"cannot be read as an? (Stata|SPSS|SAS|ARFF|R) "):
        hs.read_table(f"a.{ending}")


def test_a_folder(run):
    Path("tasks").mkdir()
    for name in "ab":
        CODED[["y"]].to_stata(f"tasks/{name}.dta", write_index=False)
    assert hs.read_table("tasks", task="t").t.tolist() == list("aaaabbbb")
    Path("tasks/a.csv").write_text("y\n1\n")
    with pytest.warns(hs.DataWarning, match="Skipped"):
        assert hs.read_table("tasks", task="t").t.tolist() == ["a"]


@pytest.mark.parametrize(
    ("ending", "display", "number", "expected"),
    [
        ("dta", "%tdDD/NN/CCYY", 21915, "2020-01-01"),
        ("dta", "%tcDDmonCCYY_HH:MM", 86_460_000, "1960-01-02 00:01"),
        ("dta", "%tw", 3121, "2020-01-08"),
        ("dta", "%tm", 722, "2020-03-01"),
        ("dta", "%tq", -1, "1959-10-01"),
        ("dta", "%th", 121, "2020-07-01"),
        ("xpt", "MONYY7.", 21915, "2020-01-01"),
        ("xpt", "YYQ6.", 21915, "2020-01-01"),
        ("xpt", "DTMONYY7.", 86400, "1960-01-02"),
        ("sav", "MOYR8", 13_797_216_000, "2020-01-01"),
    ],
)
def test_any_date_format_gives_dates(run, ending, display, number, expected):
    write = getattr(pyreadstat, "write_xport" if ending == "xpt" else f"write_{ending}")
    frame = pd.DataFrame({"day": [number, np.nan], "n": [number, 1.0]})
    write(frame, name := f"a.{ending}", variable_format={"day": display})
    table = hs.read_table(name)
    assert (table.day.tolist(), table.n.tolist()) == ([pd.Timestamp(expected), pd.NaT], [number, 1])


def test_ordinal_labels_keep_their_order(run):
    pyreadstat.write_sav(
        pd.DataFrame({"pain": [3.0, 1, 9]}),
        "a.sav",
        variable_value_labels={"pain": {1: "none", 2: "mild", 3: "bad", 9: "refused"}},
        variable_measure={"pain": "ordinal"},
        missing_ranges={"pain": [9]},
    )
    pain = hs.read_table("a.sav").pain.cat
    assert (pain.ordered, pain.categories.tolist()) == (True, ["none", "mild", "bad"])
    assert pain.codes.tolist() == [2, 0, -1]


ARFF_HEAD = "@relation r\n@attribute n integer\n@attribute c {no, 'it\\'s', '?'}\n@data\n"


def test_arff_fractions_escapes_and_sparse_rows(run):
    Path("a.arff").write_text(ARFF_HEAD + "2.7, 'it\\'s' % a remark\n{1 '?'}\n{0 4}\n")
    assert hs.read_table("a.arff").to_dict("list") == {"n": [2.7, 0, 4], "c": ["it's", "?", "no"]}


@pytest.mark.parametrize(
    ("row", "cause"),
    [("1", "line 5 has 1"), ("1,yes", "'yes'"), ("1,no,{3}", "weight"), ("{2 1}", "position")],
)
def test_a_bad_arff_row_is_named(run, row, cause):
    Path("a.arff").write_text(ARFF_HEAD + row)
    with pytest.raises(hs.InputError, match=cause):
        hs.read_table("a.arff")
