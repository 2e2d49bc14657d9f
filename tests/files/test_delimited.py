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
    path = save(f't,note,y\na,"{long}",1\nb,short,0\n')
    types = {"note": "ignore"} if length > 1_000_000 else None  # or else it is refused
    table = hs.read_table(path, task="t", label="y", column_types=types)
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


@pytest.mark.parametrize("at", [0, 1, 120])
@pytest.mark.parametrize("extra", ["", "\tw{0}\tv{0}\tu{0}\tt{0}\ts{0}"])
def test_data_that_holds_the_names_is_no_header(run, at, extra):
    rows = [f"{10 + n % 9}\t{100 + n}\t{4 + n % 2}\t{8800 + n}" for n in range(240)]
    rows[at] = "1\t50\t3\t8700"
    text = "\n".join(row + extra.format(n if at else n % 3) for n, row in enumerate(rows))
    assert "no header" in run("fit", save(text), "--task", 1, "--label", 3, *FIT[4:], status=2).err


def test_numbered_columns_have_a_header(run):
    assert len(hs.read_table(save("0,1,2\n5,1,2\n6,1,0\n"), task="1", label="2")) == 2


def test_data_above_a_true_header_is_not_skipped(run):
    assert "before line 2" in run("fit", save("a,3.5,1\n" + CLEAN), *FIT, status=2).err


def test_decimal_commas_do_not_hide_the_header(run):
    table = hs.read_table(save("x;z\n1,5;2,5\n3,5;4,25\n"))
    assert table.to_dict("list") == {"x": [1.5, 3.5], "z": [2.5, 4.25]}


def test_double_colons(run):
    text = 'user::title::stars\n1::Alien: Covenant, The::4.5\n2::"a::b"::3\n'
    for named in ({}, {"task": "user"}):
        table = hs.read_table(save(text), **named)
        assert table.title.tolist() == ["Alien: Covenant, The", "a::b"]
        assert table.stars.tolist() == [4.5, 3]
    assert hs.read_table(save("name,n\na::b::c,1\nd::e::f,2\n")).n.tolist() == [1, 2]


def test_a_column_that_shows_its_decimal_mark_overrides_the_fit(run):
    run("fit", save("t,x,y\n0,1.764,1\n1,0.4,1\n0,0.9,0\n1,2.2,0\n"), *FIT)
    later = hs.read_table(save("t;x;y\n0;1,764;1\n1;0,4;1\n"), model=hs.load("model"))
    assert later.x.tolist() == [1.764, 0.4]


def test_advice_on_letter_case_names_the_argument_or_the_flag(run):
    save("t,x,y\na,red,1\na,RED,0\nb,blue,1\nb,red,0\n")
    with pytest.warns(hs.DataWarning, match="Use keep_case=True"):
        hs.read_table("table")
    assert "Use --keep-case" in run("fit", "table", *FIT).err


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        ("t;x\na;1,234\nb;5,678\n", {}, "decimal="),
        ("t,x\na,01/02/2026\n", {}, "date_format="),
        ("t,x\na,01/02/2026\n", {"date_format": "%Q"}, "date_format="),
        ("t,x\na,soon\n", {"column_types": {"x": "date"}}, "date_format="),
        ("t,x\na,soon\n", {"column_types": {"x": "number"}}, "as a category"),
        ("t,x\na,soon\n", {"label": "x", "outcome": "number"}, "outcome="),
    ],
)
def test_errors_in_python_name_no_flag(run, text, options, advice):
    with pytest.raises(hs.InputError, match=advice) as caught:
        hs.read_table(save(text), **options)
    assert "--" not in str(caught.value)
