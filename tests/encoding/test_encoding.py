import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headstart as hs
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.cells.frames import as_frame
from headstart.encoding.cells.texts import spell
from headstart.encoding.design import learn_design
from headstart.encoding.encoder import Encoder
from headstart.encoding.encoders.number import Number
from headstart.encoding.schema import learn_schema


def encoded(values, column_types=None, categories=None, **options):
    frame = as_frame(values if isinstance(values, pl.DataFrame) else pd.DataFrame({"x": values}))
    schema = learn_schema(frame, np.ones(len(frame)), None, None, column_types, categories)
    design = learn_design(schema, schema.encode(frame), **options)
    return schema, design, design.expand(schema.encode(frame))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 2, None], "number"),
        (["1.5", "2", ""], "number"),
        (pd.to_timedelta([1, 2], "D"), "number"),
        ([True, False, None], "boolean"),
        (["TRUE", "false"], "boolean"),
        (["a", "NA"], "category"),
        (["0", "1", "2", "3+"], "category"),
        (["007", "12"], "category"),
        (["1,5", "2,5"], "category"),
        (["12%", "15%"], "category"),
        (["25/12/2026", "26/12/2026"], "category"),
        (["0", "1"], "number"),
        (pd.Categorical([1, 2]), "category"),
        (pd.Categorical(["s", "l"], ["s", "m", "l"], ordered=True), "ordered"),
        (pl.DataFrame({"x": pl.Series(["s", "l"], dtype=pl.Enum(["s", "m", "l"]))}), "ordered"),
        ([dt.date(2026, 1, 1), dt.date(2026, 1, 9), None], "date"),
        (["2026-01-01", "2026-03-01T10:00:00+02:00"], "date"),
        (pd.date_range("2026-01-01", periods=30, tz="Asia/Tokyo"), "date"),
    ],
)
def test_kinds(values, kind):
    assert encoded(values)[0].describe().read_as[0] == kind


def test_thermometer_coding():
    sizes = pd.Categorical(["m", "s", "l"], ["s", "m", "l"], ordered=True)
    declared = {"column_types": {"x": "ordered"}, "categories": {"x": ["s", "m", "l"]}}
    for schema, design, matrix in (
        encoded(sizes, intercept=False),
        encoded(list(sizes), **declared, intercept=False),
    ):
        assert design.describe(schema).level.tolist() == [">= m", ">= l"]
        assert_array_equal(matrix, [[1, 0], [0, 0], [1, 1]])


def test_the_design_matches_a_plain_one():
    frame = pd.DataFrame({"n": [1.0, 2, None, 7], "t": ["a", "b", None, "a"]})
    plain = np.column_stack(
        [
            ((frame.n - frame.n.mean()) / frame.n.std(ddof=0)).fillna(0),
            frame.n.isna(),
            pd.get_dummies(frame.t, dummy_na=True),
        ]
    ).astype(float)
    matrix = encoded(pl.from_pandas(frame))[2]
    assert_allclose(matrix, np.c_[np.ones(4), plain - plain.mean(axis=0)], atol=1e-6)


def test_categories_go_by_value_not_by_code():
    schema = encoded(pd.Categorical(["a", "b"]))[0]
    other = pd.DataFrame({"x": pd.Categorical(["b", "z", None, "a"], ["z", "b", "a"])})
    assert_array_equal(schema.encode(other)[:, 0], [1, -1, np.nan, 0])


def test_a_date_gives_time_weekday_and_hour_in_any_form():
    moments = pd.to_datetime(["2026-12-25 06:00", "2026-12-27 18:00", None])
    schema = encoded(moments)[0]
    assert [column.title for column in schema.features] == ["x", "x (weekday)", "x (hour)"]
    values = schema.encode(pd.DataFrame({"x": moments}))
    assert [schema.features[1].levels[int(day)] for day in values[:2, 1]] == ["Friday", "Sunday"]
    as_text = pd.DataFrame({"x": ["2026-12-25T06:00", "2026-12-27 18:00:00", ""]})
    assert_array_equal(schema.encode(as_text), values)


def test_overrides():
    assert encoded([10, 9, 10], {"x": "category"})[0].features[0].levels == ["10", "9"]
    assert encoded([10, 9, 10], {"x": "ordered"})[0].features[0].levels == ["9", "10"]
    assert encoded([1, 2], {"x": "ignore"})[0].left_out == {"x": "ignored"}
    assert encoded(np.arange(50), {"x": "number"})[0].left_out == {}
    with pytest.raises(hs.InputError, match="lowest first"):
        encoded(["low", "high"], {"x": "ordered"})
    with pytest.raises(hs.InputError, match="must be one of"):
        encoded([1, 2], {"x": "float"})


def test_many_levels_give_few_indicators():
    schema, design, _ = encoded(np.repeat(np.arange(3000), 3), {"x": "category"})
    assert (len(schema.features[0].levels), len(design)) == (3000, 51)


def test_extreme_numbers_stay_finite():
    assert np.isfinite(encoded([1e300, -1e300, 0, 1e-300])[2]).all()


def test_canonical_text():
    values = [7, 7.0, "7.0", "007", 7.5, "7.50", 2**60 + 1, pd.Timestamp("2026-01-02")]
    assert spell(values).tolist() == [
        "7",
        "7",
        "7",
        "007",
        "7.5",
        "7.50",
        str(2**60 + 1),
        "2026-01-02",
    ]


def test_an_encoder_from_outside_serves_files_and_frames(monkeypatch, tmp_path):
    monkeypatch.setattr(Encoder, "by_tag", dict(Encoder.by_tag))

    @dataclass(frozen=True)
    class Hexadecimal(Number):
        tag = "hexadecimal"

        @classmethod
        def recognises(cls, column):
            return all(text.startswith("0x") for text in column.texts.distinct)

        @classmethod
        def parse(cls, columns):
            return [column.values.str.lower().array for column in columns]

        @staticmethod
        def read(values):
            return np.array([int(text, 16) for text in values], float)

    (path := tmp_path / "table.csv").write_text("code,share,y\n0xA,5%,a\n0xFF,7%,b\n")
    table = hs.read_table(path)
    model = hs.TargetOnly(None).fit(table[["code", "share"]], table.y)
    assert model.columns_.read_as.tolist() == ["hexadecimal", "number"]
    for each in (table, hs.read_table(path, model=model)):
        assert (each.code.tolist(), each.share.tolist()) == (["0xa", "0xff"], [0.05, 0.07])


def numbers(rng):
    scale = 10.0 ** rng.choice([-320, -305, -30, -3, 0, 6, 30, 300, 308])
    values = rng.uniform(-1.7, 1.7, 40).round(rng.choice([1, 4, 17]))
    return scale * (values + rng.choice([0, 1e9]) if scale < 1e100 else values)


def dates(rng):
    span, step = 10 ** rng.integers(3, 14), rng.choice([1, 1000, 3_600_000, 86_400_000])
    start = np.datetime64("2026-01-01", "ms") - rng.choice([0, 1, 1000])  # or just before midnight
    return start + (rng.integers(span, size=40) // step * step).astype("timedelta64[ms]")


DRAWS = {
    "number": numbers,
    "date": dates,
    "time": lambda rng: pd.DatetimeIndex(dates(rng)).time,
    "boolean": lambda rng: pd.array(rng.random(40) < rng.choice([0, 0.1, 0.5, 1])),
    "category": lambda rng: rng.choice(["a", "A ", "007", "7.0", "é", "None"], 40),
    "ordered": lambda rng: pd.Categorical(rng.choice(list("sml"), 40), list("sml"), ordered=True),
    "text": lambda rng: [" ".join(rng.choice(["a", "É", "7.0", "?", "東"], 3)) for _ in range(40)],
    "phrase": lambda rng: [" ".join(rng.choice(["a", "É", "7.0", "東"], 2)) for _ in range(40)],
    "tags": lambda rng: [
        "|".join(rng.choice(["a", "[1]", "7.0", "b c"], n % 3)) for n in range(40)
    ],
    "vector": lambda rng: list(rng.normal(size=(40, 3)).round(rng.choice([1, 17]))),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", [tag for tag, kind in Encoder.by_tag.items() if not kind.is_role])
def test_decoded_values_encode_to_the_same_stored_values(kind):
    """Both for the rows of fit and for later ones, which may lie far from those."""
    rng = np.random.default_rng(0)
    for _ in range(30 if kind in ("text", "phrase", "tags") else 100):  # no rounding to go wrong
        first, later = (
            pd.DataFrame({"x": DRAWS[kind](rng)}).mask(rng.random((40, 1)) < blanks)
            for blanks in rng.choice([0, 0.2, 1], 2, p=[0.45, 0.45, 0.1])
        )
        schema, vocabulary = (
            learn_schema(first, np.ones(40), None, None, {"x": kind}, None),
            Vocabulary(),
        )
        for frame in (first, later):
            vocabulary.add(schema.code_new_levels(frame, held := schema.encode(frame), vocabulary))
            schema.code_new_levels(frame, held, vocabulary)
            kept = pd.DataFrame(schema.observed(frame))
            schema.code_new_levels(kept, again := schema.encode(kept), vocabulary)
            assert_array_equal(again, held)
