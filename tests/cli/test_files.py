"""Each way of saving a table gives the clean file's result, or a message that names the cause."""

import gzip
import io
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from simulated import people

import headstart as hs
from headstart.reading.tables import Reader

FIT = "--task", "person", "--label", "buys", "--method", "learned-prior", "-o", "model"
X, y = people(4, 15)
TABLE = X.assign(
    price=(X.price * 30).round(2),
    distance=X.distance.round(2).mask(X.index % 9 == 4),
    colour=X.colour.replace({"green": "café", "blue": "NA"}),
    day=pd.date_range("2026-11-01", periods=len(X))[np.arange(len(X)) * 7 % 50],
    buys=y,
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines()


def csv(sep=",", decimal=".", **columns):
    return TABLE.assign(**columns).to_csv(index=False, sep=sep, decimal=decimal)


def lines(*parts):
    return "\n".join(parts) + "\n"


def sometimes(column, change):
    return TABLE[column].mask(TABLE.index % 7 == 3, TABLE[column].map(change))


def workbook(**sheets):
    with pd.ExcelWriter(data := io.BytesIO()) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2)
    return data.getvalue()


FORMS = {
    "semicolons and decimal commas": csv(";", ","),
    "quoted decimal commas": csv(",", ","),
    "tabs": csv("\t"),
    "sep line": "sep=;\n" + csv(";"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows": lines(HEADER, *(row + "," for row in ROWS)),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": csv(
        colour=sometimes("colour", lambda c: unicodedata.normalize("NFD", c))
    ),
    "titles": lines("Survey; wave 2", "person,all", "", CLEAN),
    "blank rows": lines(HEADER, "", *ROWS[:9], ",,,,,,", ",,", *ROWS[9:], ""),
    "units and totals": lines(HEADER, ",EUR,km,,,,", *ROWS, "Total,9999,99,,,,60"),
    "repeated header": lines(HEADER, *ROWS[:9], HEADER, *ROWS[9:]),
    "header in capitals": lines(
        HEADER.replace("person", " PERSON").replace("buys", "Buys "), *ROWS
    ),
    "cases and spaces": csv(
        buys=sometimes("buys", str.upper),
        colour=sometimes("colour", "{} ".format),
        person=sometimes("person", " {}".format),
    ),
    "thousands": csv(price=TABLE.price.map("{:,.2f}".format)),
    "currency": csv(price=TABLE.price.map("${:,.2f}".format)),
    "percentages": csv(distance=TABLE.distance.map(lambda d: f"{d:.0%}", na_action="ignore")),
    "exponents": csv(price=TABLE.price.map("{:.6e}".format)),
    "n/a": csv(distance=TABLE.distance.astype(object).fillna("N/A")),
    "dashes": csv(distance=TABLE.distance.astype(object).fillna("-")),
    "day first": csv(day=TABLE.day.dt.strftime("%d/%m/%Y")),
    "month first": csv(day=TABLE.day.dt.strftime("%m/%d/%y")),
    "month in words": csv(day=TABLE.day.dt.strftime("%d %b %Y")),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": TABLE.to_parquet(),
    "excel": workbook(notes=pd.DataFrame({"about": ["a survey"]}), data=TABLE),
}


def save(content, name="table"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.fixture(scope="module")
def reference():
    return hs.LearnedPriorLogistic("person").fit(TABLE.drop(columns="buys"), TABLE.buys)


def predicted(run, *words):
    return pd.read_csv(io.StringIO(run("predict", "model", *words).out)).p_yes


@pytest.mark.parametrize("form", FORMS)
def test_each_form_fits_and_predicts_like_the_clean_file(run, reference, form):
    expected = reference.predict_proba(TABLE)[:, 1]
    run("fit", save(FORMS[form]), *FIT)
    later = "table" if form == "percentages" else save(CLEAN, "clean")  # 5 is then not 500%
    assert_allclose(predicted(run, later), expected, atol=1e-5)
    if form != "units and totals":
        reference.save("model")
        assert_allclose(predicted(run, "table"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(HEADER, *ROWS[:4], "p0,1,2", *ROWS[4:]), "3 cells at line 6"),
        (lines(HEADER, *ROWS[:4], ROWS[4] + ",extra", *ROWS[5:]), "8 cells at line 6"),
        (CLEAN.replace("distance", "price"), "line 1 of table names more than one column 'price'"),
        ("", "empty: line 1"),
        (HEADER, "has a header, but no rows"),
        (lines(HEADER, *ROWS[:4], ROWS[4].rpartition(",")[0] + ',"no', *ROWS[5:]), "line 6"),
        (csv(day=["01/02/2026", "03/04/2026"] * 30), "--date-format"),
        (lines("person,buys,n", *['a,yes,"1,234"', 'b,no,"5,678"'] * 3), "--decimal"),
        (csv(price=[*TABLE.price[:-1], "soon"]), "'soon' at line 61"),
        (workbook(one=TABLE, two=TABLE), "--sheet"),
        (gzip.compress(CLEAN.encode())[:99], "damaged gzip"),
        (CLEAN.replace("person", "persons"), "Did you mean 'persons'"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "",
)
def test_the_cause_is_named(run, content, message):
    assert message in run("fit", save(content), *FIT, status=2).err


def test_options_settle_what_is_ambiguous(run):
    text = lines("person;buys;n;day;size", "é;hid;1,234;01/02/2026;S", "007;hId;5,678;03/04/2026;l")
    options = (
        "--decimal",
        "point",
        "--date-format",
        "%d/%m/%Y",
        "--keep-case",
        "--encoding",
        "cp850",
    )
    summary = run("fit", save(text.encode("cp850")), *FIT, *options, "--ordered", "size=S,l").err
    assert "2 classes" in summary
    assert "ordered" in summary
    assert hs.load("model").tasks_.tolist() == ["007", "é"]
    table = hs.read_table("table", encoding="cp850", decimal="point", date_format="%d/%m/%Y")
    assert (table.n.tolist(), table.day.dt.month.tolist()) == ([1234, 5678], [2, 4])


def test_late_surprises_decide_the_whole_column(run):
    table = hs.read_table(save(lines("a,b", *["1,7"] * 50_000, "1.5,007")))
    assert (table.a.iloc[-1], table.b.iloc[-1], table.b.iloc[0]) == (1.5, "007", "7")


def test_a_folder_standard_input_and_spreadsheet_dates(run, reference, monkeypatch):
    Path("tasks").mkdir()
    for name, rows in TABLE.groupby("person"):
        rows.drop(columns="person").to_csv(f"tasks/{name}.csv", index=False)
    run("fit", "tasks", *FIT)
    serials = csv(day=(TABLE.day - pd.Timestamp("1899-12-30")).dt.days)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(serials.encode())))
    assert_allclose(predicted(run, "-"), reference.predict_proba(TABLE)[:, 1], atol=1e-5)
    assert "also an input" in run("predict", "model", "tasks", "-o", "tasks/p0.csv", status=2).err


def test_predict_counts_strangers_and_keeps_text_as_text(run, reference):
    reference.save("model")
    remarks = ["=1+1", "@sum", "-5", "+1-2", *["fine"] * 56]
    save(csv(person=["new", *TABLE.person[1:]], colour=["pink"] * 2 + ["red"] * 58, remark=remarks))
    result = run("predict", "model", "table")
    assert "1 row had an unknown task" in result.err
    assert "2 rows had an unknown category in column 'colour'" in result.err
    assert pd.read_csv(io.StringIO(result.out)).remark[:4].tolist() == [
        "'=1+1",
        "'@sum",
        "-5",
        "'+1-2",
    ]
    run("predict", "model", "table", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet").remark.tolist() == remarks


@given(
    st.lists(st.text("0123456789.,-+e%$/: NAaé(", max_size=11) | st.dates().map(str), min_size=1)
)
def test_any_column_is_typed_or_refused(cells):
    for kinds in ({}, {"x": "number"}, {"x": "date"}):
        try:
            typed = Reader(column_types=kinds).typed(pd.DataFrame({"x": cells}))
        except hs.InputError:
            continue
        assert len(typed) == len(cells)


def test_endings_in_capitals_mean_the_same(run):
    Path("tasks").mkdir()
    for name, rows in TABLE.groupby("person"):
        rows.drop(columns="person").to_csv(f"tasks/{name}.CSV.GZ", index=False, compression="gzip")
    run("fit", "tasks", *FIT)
    assert set(hs.load("model").tasks_) == set(TABLE.person)
    Path("torn.PARQUET").write_bytes(TABLE.to_parquet()[10:99])
    assert "damaged Parquet" in run("predict", "model", "torn.PARQUET", status=2).err
