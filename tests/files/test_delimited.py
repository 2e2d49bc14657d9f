"""Text files with unusual headers and cells."""

from pathlib import Path

import pytest

import headstart as hs

FIT = "--task", "t", "--label", "y", "--method", "learned-prior", "-o", "model"
CLEAN = "t,x,y\na,0.5,1\na,1.5,0\nb c,2.5,1\nb c,0.25,0\n"
WRITE_TABLE = '"t"|"x"|"y"\n"1"|"a"|0.5|1\n"2"|"a"|1.5|0\n"3"|"b c"|2.5|1\n"4"|"b c"|0.25|0\n'


def save(text, name="table"):
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize("separator", " ,;\t")
def test_write_table_gives_the_clean_result(run, separator):
    run("fit", save(CLEAN, "clean"), *FIT)
    expected = run("predict", "model", "clean").out.splitlines()
    run("fit", save(WRITE_TABLE.replace("|", separator)), *FIT)
    echoed = [line.split(",", 1) for line in run("predict", "model", "table").out.splitlines()]
    assert echoed == [list(pair) for pair in zip(["rownames", *"1234"], expected, strict=True)]
    assert hs.read_table("table").x.tolist() == [0.5, 1.5, 2.5, 0.25]


def test_write_table_with_other_settings(run):
    assert hs.read_table(save('"t" "x"\n"5\\" nail" 0,5\n"" NA\n')).t.iloc[0] == '5" nail'
    assert hs.read_table(save("t y\na 1\nb 0\n"), task="t", label="y").y.tolist() == [1, 0]
    with pytest.warns(hs.DataWarning, match="first as a row name"):
        table = hs.read_table(save("t\tx\nFiat 128\ta\t1\nVolvo\ta\t2\n"))
    assert (table.rownames.tolist(), table.x.tolist()) == (["Fiat 128", "Volvo"], [1, 2])


def test_spaces_and_decimal_commas_are_not_taken_for_write_table(run):
    assert hs.read_table(save("full name\nAnn Lee\nBo Li\n")).columns.tolist() == ["full name"]
    assert "4 cells at line 2" in run("fit", save("t,x,y\na,0,5,1\nb,1,5,0\n"), *FIT, status=2).err


@pytest.mark.parametrize("text", [CLEAN[6:], "a,1,1\nb,2,0\n", "a,red,no\na,red,yes\nb,red,no\n"])
def test_a_header_is_needed(run, text):
    assert "seems to have no header: line 1" in run("fit", save(text), *FIT, status=2).err


@pytest.mark.parametrize("text", ["c €cbac ", "ввтПвр"])
def test_utf8_wins_over_windows_1252(run, text):
    assert hs.read_table(save(f"t,p\n{text},0.5\n"), task="t").t.tolist() == [text.strip()]


def test_predict_keeps_a_row_of_totals_and_says_so(run):
    run("fit", save(CLEAN), *FIT)
    result = run("predict", "model", save(CLEAN + "Total,4.75,\n"))
    assert "Kept line 6, which looks like a row of totals" in result.err
    assert result.out.splitlines()[-1].startswith("Total,4.75,")


def test_years_can_be_names(run):
    assert hs.read_table(save("t,2024,2025\na,1,2\n"), task="t")["2025"].tolist() == [2]


@pytest.mark.parametrize("length", [200_000, 5_000_000])
def test_a_long_cell(run, length):
    long = "word " * (length // 5 - 1) + "words"
    table = hs.read_table(save(f't,note,y\na,"{long}",1\nb,short,0\n'), task="t", label="y")
    assert (len(table.note.iloc[0]), table.y.tolist()) == (length, [1, 0])


def test_a_header_alone_adds_nothing(run):
    run("fit", save(CLEAN), *FIT)
    before = hs.load("model").labels()
    assert "Added 0 labels" in run("adapt", "model", save("t,x,y\n")).err
    assert hs.load("model").labels().equals(before)
    assert "'y'" in run("adapt", "model", save("t,x,z\n"), status=2).err
    assert "Added 4 labels" in run("adapt", "model", save("t,x,y"), save(CLEAN, "more")).err


def test_a_wide_header_alone_adds_nothing(run):
    run("fit", save("x,a,b\n1,1,0\n2,0,1\n"), "--labels", "a", "b", *FIT[4:])
    assert "Added 0 labels" in run("adapt", "model", save("x,a,b\n"), "--labels", "a", "b").err
