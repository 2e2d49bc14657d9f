"""Dicts that skip pandas give what their frame gives: the same bits, errors and warnings."""

import copy
import datetime as dt
import functools
import warnings
from dataclasses import dataclass
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from simulated import people, spenders

import headstart as hs
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.cells.plain import NotPlainError
from headstart.encoding.cells.spelling import UNKNOWN, Spelling
from headstart.encoding.encoder import Column, Encoder
from headstart.encoding.encoders.number import Number, Scaling
from headstart.encoding.schema import Schema
from headstart.encoding.tables import FrameTable, PlainTable

ZURICH = ZoneInfo("Europe/Zurich")
HOURS = pd.date_range("2024-03-28", periods=60, freq="7h")
TAGS = [f"t{n}" for n in range(60)]

BLANKS = st.sampled_from([None, np.nan, np.float64("nan")])
NUMBERS = st.one_of(
    st.integers(-2, 9),
    st.floats(-1e6, 1e6),
    st.sampled_from([7.0, -0.0, 1.0, 0.5, -1e-300, 1e15, np.int64(7), np.int8(1), np.float64(2.5)]),
)
WRITTEN = st.sampled_from(["7", "7.0", "007", "-0.0", "0.5", "+3", "1e3", ".5", "2.", "1", "0"])
TRUTHS = st.sampled_from([True, False, np.True_, 1, 0, 1.0, "true", "False", "1"])
WORDS = st.sampled_from(["red", "Red", " red", "né", "", " ", "a.0", np.str_("red"), "True"])
MOMENTS = st.datetimes(dt.datetime(1960, 1, 1), dt.datetime(2045, 1, 1))
ZONED = st.builds(
    lambda moment, zone: moment.replace(tzinfo=dt.UTC).astimezone(zone),
    MOMENTS,
    st.sampled_from([dt.UTC, ZURICH, dt.timezone(dt.timedelta(hours=-5.5))]),
)
DATES = st.one_of(
    *(each.map(form) for each in (MOMENTS, ZONED) for form in (pd.Timestamp, str, lambda x: x)),
    MOMENTS.map(dt.datetime.date),
    MOMENTS.map(lambda moment: moment.isoformat()[:10]),
    st.sampled_from(["2024-03-31T02:30", "2024-05-01T10:00:00Z", "2023-02-30", "01/02/2024"]),
)
TIMES = st.one_of(st.times(), st.times().map(str), st.sampled_from(["9:05", "1:30 PM", "24:00"]))
TAG = st.one_of(st.sampled_from(TAGS), st.sampled_from([7, 7.0, "7.0", " t1 ", "new", None, ""]))
TAG_SETS = st.one_of(
    st.lists(TAG, max_size=6),
    st.lists(TAG, max_size=3).map(tuple),
    st.lists(st.sampled_from(TAGS), max_size=4).map("|".join),
    st.lists(st.sampled_from(TAGS), max_size=4).map(str),
)
ODD = st.one_of(
    st.sampled_from([np.inf, 2**53 + 1, 2**70, np.float32(0.1), Decimal(7), b"red", pd.NA, pd.NaT]),
    st.sampled_from(
        ["inf", "nan", "1_0", "\u0667", "7\n", "\xa0", " 7", "1,5", "1e400", [[1]], {}]
    ),
    st.text(max_size=3),
    *(NUMBERS, WRITTEN, TRUTHS, WORDS, DATES, TIMES, TAG_SETS),
)
LEVELS = st.one_of(WORDS, WRITTEN, NUMBERS, TRUTHS)
LISTS = [[TAGS[n], TAGS[n // 2], 7] for n in range(60)]

# By column: its type, the values that it is learned from, its spelling, and its usual cells.
COLUMNS = {
    "number": ("number", np.arange(9.0), UNKNOWN, NUMBERS | WRITTEN),
    "tiny": ("number", np.arange(9) * 1e-300, UNKNOWN, NUMBERS),
    "comma": ("number", np.arange(9.0), Spelling(",", ""), NUMBERS | WRITTEN),
    "boolean": ("boolean", [True, False], UNKNOWN, TRUTHS),
    "words": ("category", ["red", "7", "0.5", "007"], UNKNOWN, LEVELS),
    "truths": ("category", [True, False], UNKNOWN, TRUTHS),
    "clashing": ("category", ["True", "1", "0"], UNKNOWN, TRUTHS),
    "ordered": ("ordered", [0, 0.5, 1, 7], UNKNOWN, LEVELS),
    "date": ("date", HOURS, UNKNOWN, DATES),
    "zoned": ("date", HOURS.tz_localize("UTC").tz_convert(ZURICH), UNKNOWN, DATES),
    "offsets": ("date", ["2024-01-01T09:00+01:00", "2024-06-01T15:00+02:00"], UNKNOWN, DATES),
    "day first": ("date", HOURS, Spelling(date_format="%d/%m/%Y"), DATES),
    "time": ("time", ["09:00", "17:30"], UNKNOWN, TIMES),
    "tags": ("tags", LISTS, UNKNOWN, TAG_SETS),
    "joined": ("tags", ["t1|t2", "t2|7"], UNKNOWN, TAG_SETS),
}


@functools.cache
def schema_for(name):
    kind, values, spelling, _ = COLUMNS[name]
    column = Column(pd.Series(values, name=name), np.ones(len(values)), None, True, None, spelling)
    encoders = [Encoder.by_tag[kind].learn(column), Number("z", Scaling())]
    return Schema(["task", "key", name, "z"], "task", "key", encoders, {})


def stored(table):
    vocabulary = Vocabulary()
    vocabulary.add(lacking := table.code_new_levels(vocabulary))
    table.code_new_levels(vocabulary)
    tasks, bits = table.tasks, table.with_own(vocabulary, storing=True).view(np.uint32)
    return (
        tasks.distinct[tasks.codes].tolist(),
        lacking,
        bits.tolist(),
        table.stored_keys().tolist(),
    )


@pytest.mark.parametrize("name", COLUMNS)
def test_plain_cells_are_encoded_as_their_frame_is(name):
    schema, usual, plain = schema_for(name), COLUMNS[name][-1], []
    ids = st.sampled_from(["ann", "ann", "bob", 7, 7.0, "7.0", "007", 0.5, np.int64(7)])
    cells = st.integers(0, 9).flatmap(lambda n: {8: BLANKS, 9: ODD}.get(n, usual))
    row = st.fixed_dictionaries({"task": ids, "key": ids, "z": st.just(1), name: cells})

    @given(st.lists(row, min_size=1, max_size=3))
    def check(rows):
        try:
            found = stored(PlainTable(schema, rows))
        except NotPlainError:
            return
        plain.append(rows)
        assert found == stored(FrameTable(schema, pd.DataFrame(rows)))

    check()
    assert len(plain) >= 3


def shoppers(rows=80):
    X, y = people(4, rows // 4)
    rng = np.random.default_rng(0)
    extra = {"day": HOURS[rng.integers(60, size=rows)], "tags": rng.choice(["a|b", "b|c"], rows)}
    return X.assign(**extra, offer=np.arange(rows)), y


@functools.cache
def model_of(kind):
    X, y = shoppers()
    settings = {"key": "offer", "effort": "linear", "column_types": {"tags": "tags"}}
    if kind == "counts":
        counts = spenders(4, 20, "count")[1]
        return hs.TransferRegressor("person", likelihood="count", **settings).fit(X, counts)
    if kind == "text and vectors":
        X = X.assign(note="very " + X["colour"], place=list(X[["price", "distance"]].to_numpy()))
        settings["column_types"] |= {"note": "text"}
    options = {"open": {"open_columns": True}, "ordered": {"order": "day"}}.get(kind, {})
    model = hs.TransferClassifier("person", on_unknown_task="warn", **settings, **options)
    return model.fit(X, y == "yes" if kind == "ordered" else y)


@st.composite
def spoilt_rows(draw):
    usual = shoppers()[0][::20].assign(note="very red", place=[[50.0, 3.0]] * 4).to_dict("records")
    rows = [dict(row) for row in draw(st.lists(st.sampled_from(usual), min_size=1, max_size=3))]
    for _ in range(draw(st.integers(0, 2))):
        row, name = draw(st.sampled_from(rows)), draw(st.sampled_from([*usual[0], "extra", 0]))
        if draw(st.booleans()):
            row[name] = draw(st.one_of(BLANKS, NUMBERS, WORDS, ODD))
        else:
            row.pop(name, None)
    return rows


def outcome_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result, error = call(), None
        except hs.InputError as refusal:
            result, error = 0, str(refusal)
    return result, (error, [(each.category, str(each.message)) for each in caught])


@pytest.mark.parametrize("kind", ["closed", "open", "ordered", "counts", "text and vectors"])
@settings(max_examples=25)
@given(rows=spoilt_rows(), data=st.data())
def test_a_model_answers_dicts_as_it_answers_their_frame(kind, rows, data):
    usual = {"counts": [0, 3, 2.0], "ordered": [True, False]}.get(kind, ["yes", "no"])
    label = st.sampled_from([*usual * 5, "maybe", -1, 1, True, None, "3"])
    labels = [data.draw(label) for _ in rows]
    weights = data.draw(st.sampled_from([None, None, None, [2] * len(rows), [0.5] * len(rows), 0]))
    if kind != "text and vectors":
        rows = [{k: v for k, v in row.items() if k not in ("note", "place")} for row in rows]

    def use(table):
        model = copy.deepcopy(model_of(kind))
        ask = getattr(model, "predict_proba", model.predict)
        calls = lambda: ask(table), lambda: len(model.adapt(table, labels, weights).tasks_)
        return *zip(
            *map(outcome_of, [*calls, calls[0]]), strict=True
        ), model._store.scan().rows.encoded

    found, expected = use(rows[0] if len(rows) == 1 else rows), use(pd.DataFrame(rows))
    assert found[1] == expected[1]
    for one, other in zip(found[0], expected[0], strict=True):
        assert_allclose(one, other, rtol=1e-9)
    for one, other in zip(found[2], expected[2], strict=True):
        assert_array_equal(one, other, strict=True)


@pytest.mark.filterwarnings("ignore::headstart.NewLevelWarning")
@pytest.mark.parametrize("kind", ["closed", "open", "ordered", "counts"])
def test_ordinary_dicts_need_no_pandas(kind, monkeypatch):
    model, rows = copy.deepcopy(model_of(kind)), shoppers()[0][:2].to_dict("records")
    rows[0] |= {"colour": "pink", "day": "2024-04-01", "price": "42.5", "tags": ["c", "new"]}
    rows[1] |= {"distance": None}
    label = model.labels().iloc[0, -1]
    expected = copy.deepcopy(model).adapt(pd.DataFrame(rows), [label] * 2).predict(rows)
    for built in (pd.DataFrame, pd.Series):
        monkeypatch.setattr(built, "__init__", None)
    model.adapt(rows[0], label).adapt(rows[1:], [label])
    assert model.predict(rows).tolist() == expected.tolist()
    assert model.predict(rows[0]).shape == (1,)


def test_a_subclass_that_encodes_differently_is_not_bypassed():
    @dataclass(frozen=True)
    class Doubled(Number):
        def encode(self, values):
            return [2 * super().encode(values)[0]]

    with pytest.raises(NotPlainError):
        PlainTable(Schema(["x"], None, None, [Doubled("x", Scaling())], {}), {"x": 1})
