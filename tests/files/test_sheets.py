"""Spreadsheets, whose cells have types, formulas and layout."""

import datetime
import zipfile

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import headstart as hs

FIT = "--task", "t", "--label", "y", "--method", "learned-prior", "-o", "model"


@pytest.fixture
def book(tmp_path):
    def book(rows, change=lambda sheet: None):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        change(workbook.active)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


@pytest.mark.parametrize("decimal", [None, "comma"])
def test_a_numeric_cell_is_never_parsed_again(book, decimal):
    path = book([["x", "z"], [1.125, 1.125], ["1,5", 2.25], [-2, None], ["N/A", 4.5]])
    table = hs.read_table(path, decimal=decimal)
    assert_array_equal(table.x, [1.125, 1.5, -2, float("nan")])
    assert_array_equal(table.z, [1.125, 2.25, float("nan"), 4.5])


def test_numeric_cells_ignore_the_spelling_that_the_model_remembers(book, run, tmp_path):
    (tmp_path / "old").write_text("t;x;y\na;1,5%;1\na;2,25%;0\nb;3,5%;1\nb;0,5%;0\n")
    run("fit", "old", *FIT)
    path = book([["t", "x"], ["a", 1.125], ["a", "1,5%"], ["b", 1]])
    assert hs.read_table(path, model=hs.load("model")).x.tolist() == [1.125, 0.015, 1]


def test_numbers_among_words_are_categories(book):
    table = hs.read_table(book([["x"], [1.5], ["big"], [2], ["small"]]))
    assert table.x.tolist() == ["1.5", "big", "2", "small"]


def test_predict_echoes_a_mixed_column(book, run):
    path = book([["t", "x", "y"], ["a", 1.125, 1], ["a", "1,5", 0], ["b", -2.5, 1], ["b", 3, 0]])
    run("fit", path, *FIT)
    run("predict", "model", path, "-o", "out.parquet")
    assert pd.read_parquet("out.parquet").x.tolist() == ["1.125", "1,5", "-2.5", "3"]


def test_a_day_count_in_a_date_column(book):
    table = hs.read_table(book([["day"], [46381]]), column_types={"day": "date"})
    assert table.day.tolist() == [pd.Timestamp("2026-12-25")]


@pytest.mark.parametrize(
    ("cell", "note"),
    [("#DIV/0!", "2 error cells .* B3"), ("=1+1", "2 formulas without a saved value.* B3")],
)
def test_cells_without_a_value_are_counted(book, cell, note):
    with pytest.warns(hs.DataWarning, match=note):
        table = hs.read_table(book([["t", "x"], ["a", 1.5], ["a", cell], ["b", cell]]))
    assert_array_equal(table.x, [1.5, float("nan"), float("nan")])


@pytest.mark.filterwarnings("error")
def test_a_formula_gives_its_saved_value(book, tmp_path):
    path = book([["x"], ["=1+1"]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).replace(b"<v />", b"<v/>").replace(b"<v></v>", b"<v/>")
            new.writestr(name, xml.replace(b"<v/>", b"<v>2</v>"))
    assert hs.read_table(tmp_path / "saved.xlsx").x.tolist() == [2]


def test_a_merged_cell_counts_for_each_of_its_rows(book):
    rows = [["A title"], ["t", "x"], ["a", 1], [None, 2], ["b", 3]]
    path = book(rows, lambda sheet: [sheet.merge_cells(cells) for cells in ("A1:B1", "A3:A4")])
    with pytest.warns(hs.DataWarning, match="1 merged cell, from line 3"):
        assert hs.read_table(path, task="t").t.tolist() == ["a", "a", "b"]


@pytest.mark.parametrize("number", [-1e20, 1e20, 1e9, -5])
def test_a_wild_number_in_a_date_cell_is_refused(book, number):
    def spoil(sheet):
        sheet["A3"].value = number
        sheet["A3"].number_format = "yyyy-mm-dd"

    path = book([["day"], *([datetime.date(2026, 1, day)] for day in range(1, 6))], spoil)
    with pytest.raises(hs.InputError, match=r"out of range|at line 3"):
        hs.read_table(path)


def test_a_hidden_sheet_is_read_only_by_name(book):
    def hide_a_copy(sheet):
        copy = sheet.parent.copy_worksheet(sheet)
        copy.title, copy.sheet_state, copy["A2"] = "old", "hidden", 9

    path = book([["x"], [1]], hide_a_copy)
    assert hs.read_table(path).x.tolist() == [1]
    assert hs.read_table(path, sheet="old").x.tolist() == [9]


def test_opendocument_is_read(tmp_path):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string" office:string-value="{value}"/>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = "".join(
        f"<table:table-row>{''.join(map(cell, row))}</table:table-row>"
        for row in [["t", "x"], ["a", 1.5], ["b", 2]]
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "manifest")
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="one">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    table = hs.read_table(tmp_path / "book.ods")
    assert table.to_dict("list") == {"t": ["a", "b"], "x": [1.5, 2.0]}
