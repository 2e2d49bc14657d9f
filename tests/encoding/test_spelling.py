"""Later input is read as the file at fit was, or refused."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import headstart as hs

COMMAS, POINTS = ["1,5", "4.268,25", "7"], ["1.5", "4268.25", "7"]
GRAMS, PERCENTAGES = ["4268 g", "3900 g", "5100 g"], ["42.68%", "7%", "90%"]
DAY_FIRST, MONTH_FIRST = ["25/12/2025", "03/01/2026"], ["12/25/25", "01/03/26"]
FEBRUARY = pd.Timestamp("2026-02-01")


@pytest.fixture
def read(tmp_path):
    def read(cells, others=None, **options):
        columns = {"t": "a", "x": cells} | ({"z": others} if others else {})
        pd.DataFrame(columns).to_csv(path := tmp_path / "table.csv", sep=";", index=False)
        return hs.read_table(path, task="t", **options)

    return read


@pytest.fixture
def fit(read, tmp_path):
    """The model has been refreshed, saved and loaded, none of which may lose a spelling."""

    def fit(cells, others=None, **options):
        table = read(cells, others, **options).iloc[::-1].copy()
        model = hs.TargetOnly("t").fit(table, np.arange(len(table)) % 2)
        model.refresh().save(tmp_path / "model")
        return hs.load(tmp_path / "model")

    return fit


def held(model, value):
    return model.adapt(pd.DataFrame({"t": ["new"], "x": [value]}), [1]).labels("new").x[0]


@pytest.mark.filterwarnings("ignore:Most values")
@pytest.mark.parametrize(
    ("first", "options", "later", "expected"),
    [
        (["4.268", "3.900"], {"decimal": "comma"}, "4.500", 4500),
        (COMMAS, {}, "4.500", 4500),
        (COMMAS, {}, "4,500", 4.5),
        (COMMAS, {}, "4.25", 4.25),
        (POINTS, {}, "4,500", 4500),
        (POINTS, {}, "4.500", 4.5),
        (POINTS, {}, "$5", 5),
        (GRAMS, {}, "4500 g", 4500),
        (GRAMS, {}, "4500g", 4500),
        (GRAMS, {}, "4500", 4500),
        (["$5", "$70"], {}, "USD 12", 12),
        (PERCENTAGES, {}, "5%", 0.05),
        (PERCENTAGES, {}, "0.05", 0.05),
        (["03/01/2026", "04/01/2026"], {"date_format": "%d/%m/%Y"}, "01/02/2026", FEBRUARY),
        (["20260103", "20260104"], {"date_format": "%Y%m%d"}, "20260201", FEBRUARY),
        (["2026-03-01", "2026-04-01"], {"date_format": "%Y-%d-%m"}, "2026-01-02", FEBRUARY),
        (["25-01-13", "25-01-14"], {"date_format": "%y-%m-%d"}, "26-02-01", FEBRUARY),
        (DAY_FIRST, {}, "01/02/2026", FEBRUARY),
        (DAY_FIRST, {}, "1.2.2026 00:00", FEBRUARY),
        (DAY_FIRST, {}, "2026-02-01", FEBRUARY),
        (DAY_FIRST, {}, "1 Feb 2026", FEBRUARY),
        (MONTH_FIRST, {}, "02/01/2026", FEBRUARY),
    ],
)
def test_one_later_cell_is_read_as_at_fit(read, fit, first, options, later, expected):
    model = fit(first, **options)
    assert read([later], model=model).x.tolist() == [expected]
    assert held(model, later) == expected


@pytest.mark.parametrize(
    ("first", "later", "cause"),
    [
        (GRAMS, ["4.5 kg"], "fit saw numbers in g"),
        (GRAMS, ["4.5 kg", "5 kg"], "fit saw numbers in g"),
        (["$5", "$70"], ["€5"], r"fit saw numbers in \$"),
        (PERCENTAGES, ["5"], "fit saw percentages"),
        (PERCENTAGES, ["1"], "fit saw percentages"),
        (POINTS, ["5%"], "without a unit"),
        (COMMAS, ["4.500", "4.25", "4,25"], "fit saw a decimal comma"),
        (DAY_FIRST, ["12/25/2026"], "format '%d/%m/%Y'"),
        (DAY_FIRST, ["2024"], "not a date"),
    ],
)
def test_another_spelling_is_refused(read, fit, first, later, cause):
    model = fit(first)
    with pytest.raises(hs.InputError, match=f"'x' has .* at line 2.*{cause}"):
        read(later, model=model)
    with pytest.raises(hs.InputError, match=f"'x' has .* at row 0.*{cause}"):
        model.predict(pd.DataFrame({"t": "a", "x": later}))


def test_one_column_settles_and_unsettles_another(read, fit):
    model = fit(["1", "2", "3"], COMMAS)
    assert read(["4.500"], ["2"], model=model).x.tolist() == [4500]
    with pytest.raises(hs.InputError, match="fit saw a decimal comma"):
        read(["4.500"], ["0.25"], model=model)


def test_an_option_overrides_the_model_and_a_number_is_never_parsed(read, fit):
    assert read(["4.500"], model=fit(COMMAS), decimal="point").x.tolist() == [4.5]
    mixed = pd.DataFrame({"t": "new", "x": [1.125, "1.125", None]})
    assert_allclose(
        fit(COMMAS).adapt(mixed, [1] * 3).labels("new").x.dropna().sort_values(), [1.125, 1125]
    )
    later = read(["02/01/2026"], model=fit(DAY_FIRST), date_format="%m/%d/%Y")
    assert later.x.tolist() == [FEBRUARY]


def test_the_command_line_remembers_its_options(run, tmp_path):
    (tmp_path / "a.csv").write_text("t;x;d;y\na;4.268;03/01/2026;1\na;3.900;04/01/2026;0\n")
    (tmp_path / "b.csv").write_text("t;x;d;y\nb;4.500;01/02/2026;1\n")
    options = "--decimal", "comma", "--date-format", "%d/%m/%Y", "--method", "target-only"
    run("fit", "a.csv", "--task", "t", "--label", "y", "-o", "model", *options)
    run("adapt", "model", "b.csv")
    assert hs.load("model").labels("b").iloc[0].tolist() == ["b", 4500, FEBRUARY, 1]


def test_a_wide_table_keeps_its_spellings(read):
    X, y = hs.stack_labels(read(COMMAS, ["yes", "no", "no"]), "z")
    model = hs.TargetOnly("task").fit(X.drop(columns="t"), y)
    assert read(["4.500"], model=model).x.tolist() == [4500]


def test_one_row_with_a_unit_works_as_two_do(read):
    model = hs.TargetOnly("t").fit(pd.DataFrame({"t": "a", "x": [4268, 3900]}), [0, 1])
    assert read(["4500 g"], model=model).x.tolist() == [4500]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["25/12/2026", "31/12/9999"], dt.datetime(9999, 12, 31)),
        (["2026-12-25", "9999-12-31"], dt.datetime(9999, 12, 31)),
        (["1.2.10", "1.13.10", "2.0.11"], "2.0.11"),
        (["1.2.10", "3.4.11"], "3.4.11"),
        (["2025-01-01 07:00:00 UTC"], pd.Timestamp("2025-01-01 07:00Z")),
        (["20260624T120000Z"], pd.Timestamp("2026-06-24 12:00Z")),
        (["25/12/2026 14:05 +0900"], pd.Timestamp("2026-12-25 05:05Z")),
        ([str(2**63 + 1), "", str(2**63 + 2)], str(2**63 + 2)),
        ([str(2**60 + 1), str(2**61 + 1)], str(2**61 + 1)),
    ],
)
def test_what_a_file_holds(read, cells, expected):
    assert read(cells).x.iloc[-1] == expected


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["25-01-13", "25-02-14"], r"could be swapped.*read_table\(date_format="),
        ([*["2026-12-25"] * 20, "2024"], "'2024' at line 22"),
        (["$5", "€5"], "the column has numbers in"),
    ],
)
def test_what_a_file_leaves_open_is_not_guessed(read, cells, cause):
    with pytest.raises(hs.InputError, match=cause):
        read(cells)


def test_a_far_date_fits_and_comes_back(fit):
    assert fit(["25/12/2026", "31/12/9999"]).labels().x.max() == dt.datetime(9999, 12, 31)


def test_times_of_day_are_hours(read, fit):
    model = fit([f"{hour}:05:00" for hour in range(24)] + ["N/A"])
    assert model.columns_.read_as.tolist() == ["task", "time"]

    def encoded(time):
        return model._state.schema.encode(pd.DataFrame({"x": [time]}))

    assert encoded("2:05 AM") < encoded("2:05 PM")
    for time in ("2:05 PM", dt.time(14, 5), read(["14:05"], model=model).x.iloc[0]):
        assert_allclose(encoded(time), encoded(dt.time(14, 5)))
    with pytest.raises(hs.InputError, match="'25:00' at row 0, which is not a time of day"):
        held(model, "25:00")


@pytest.mark.parametrize(("labels", "kept"), [("yes NA no", 2), ("NO NA YES", 2), ("EU NA AS", 3)])
def test_na_is_no_label_except_among_codes(read, recwarn, labels, kept):
    assert len(read(labels.split(), label="x")) == kept
    assert ["Skipped 1 row" in str(each.message) for each in recwarn] == [True] * (3 - kept)
