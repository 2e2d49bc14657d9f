"""Values survive the way in from every frame library, in any order of rows."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import headstart as hs

Y = [0, 1, 1, 0]
IDS = [2**60 + 1, 2**60 + 2, 2**60 + 3]
LIBRARIES = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


def fit(table, task=None, **settings):
    return hs.TargetOnly(task, **settings).fit(table, Y)


@pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
def test_long_whole_numbers_stay_apart(library):
    table = library(pa.table({"t": [*IDS, IDS[0]], "x": [*IDS, None]}))
    model = fit(table, "t")
    assert model.tasks_.tolist() == list(map(str, IDS))
    assert sorted(model.labels().x.dropna()) == list(IDS)
    with pytest.raises(hs.InputError, match="'x' has a blank at row 3, but"):
        fit(table, "x")


def test_long_quantities_stay_numbers():
    assert fit(pd.DataFrame({"x": np.arange(1, 5) * 2**60})).columns_.read_as[0] == "number"


@pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
@pytest.mark.parametrize("kind", ["number", "category"])
def test_true_is_one(library, kind):
    model = fit(pd.DataFrame({"x": [0, 1, 1, 0]}), column_types={"x": kind})
    expected = model.predict_proba(pd.DataFrame({"x": [1, None]}))
    assert_array_equal(model.predict_proba(library(pa.table({"x": [True, None]}))), expected)


def test_128_bit_integers():
    wide = pl.Series([2**100 + 1, 2**100 + 2] * 2, dtype=pl.Int128)
    model = fit(pl.DataFrame({"t": wide, "x": pl.Series([1, 2, None, 4], dtype=pl.Int128)}), "t")
    assert model.tasks_.tolist() == [str(2**100 + 1), str(2**100 + 2)]
    assert sorted(model.labels().x.dropna()) == [1, 2, 4]


def test_an_unused_column_is_never_touched():
    union = pa.UnionArray.from_sparse(pa.array([0] * 4, pa.int8()), [pa.array(Y)])
    table = pa.table({"x": [1, 2, 3, 4], "odd": union})  # pandas cannot hold it
    expected = fit(table.select(["x"])).predict_proba(table.select(["x"]))
    assert_array_equal(fit(table, column_types={"odd": "ignore"}).predict_proba(table), expected)


@pytest.mark.parametrize("library", ["arrow", "pandas on arrow"])
@pytest.mark.parametrize("text", [pa.string(), pa.string_view()], ids=str)
def test_dictionaries_keep_their_order_and_views_are_text(library, text):
    codes, sizes = pa.array([2, 0, None, 1], pa.uint8()), pa.array(["s", "m", "l"], text)
    size = pa.DictionaryArray.from_arrays(codes, sizes, ordered=True)
    model = fit(LIBRARIES[library](pa.table({"size": size, "word": pa.array(list("abab"), text)})))
    assert model.columns_.read_as.tolist() == ["ordered", "category"]
    assert model.explain().level.tolist()[1:] == [">= m", ">= l", "(blank)", "a", "b"]


def test_an_index_column_of_an_arrow_table_is_a_column():
    frame = pd.DataFrame({"t": list("aabb"), "x": [1, 2, 3, 4]}, [9, 3, 5, 1])
    assert fit(pa.table(frame.set_index("t")), "t").tasks_.tolist() == ["a", "b"]
    assert fit(pa.table(frame), "t").feature_names_in_.tolist() == ["t", "x"]


@pytest.mark.parametrize("pair", [(1, True), (Decimal("1.5"), Decimal("1.50")), (0.0, -0.0)])
def test_equal_values_are_one_level_whichever_comes_first(pair):
    one, other = (
        fit(pd.DataFrame({"x": [*values, "a", "b"]}))._state.schema.features[0].levels
        for values in (pair, pair[::-1])
    )
    assert one == other and len(one) == 3


@pytest.mark.filterwarnings("error")
def test_labels_in_another_order_than_the_rows():
    X, y = pd.DataFrame({"x": [1.0, 2, 3, 4]}), pd.Series(Y)
    shuffled, model = X.iloc[[2, 0, 3, 1]], hs.TargetOnly(None)
    for call in (model.fit, model.adapt):
        with pytest.warns(hs.DataWarning, match="X and y have the same index in different orders"):
            call(shuffled, y)
    for table in (
        shuffled,
        pl.from_pandas(shuffled),
        shuffled.to_numpy(),
        X.set_axis([5, 6, 7, 8]),
    ):
        model.fit(table, y.loc[shuffled.index])


COLUMNS = {
    "task": (st.sampled_from(IDS), pa.int64()),
    "code": (st.sampled_from([None, 2**64 - 1, 2**64 - 2, 7]), pa.uint64()),
    "count": (st.none() | st.integers(-3, 3), pa.int8()),
    "number": (st.sampled_from([None, np.nan, 0.0, -0.0]) | st.floats(-9, 9), pa.float64()),
    "level": (st.sampled_from([None, np.nan, 0.0, -0.0, 0.5]), pa.float64()),
    "truth": (st.none() | st.booleans(), pa.bool_()),
    "word": (st.sampled_from([None, "", "a", "é", "007", "7"]), pa.string()),
    "day": (st.none() | st.integers(20_000, 20_020), pa.date32()),
    "time": (st.none() | st.integers(0, 2**41), pa.timestamp("ms", "Europe/Berlin")),
}
ROWS = st.lists(
    st.tuples(*(cell for cell, _ in COLUMNS.values()), st.booleans()), min_size=2, max_size=12
)


@pytest.mark.filterwarnings("ignore::headstart.DataWarning")
@settings(max_examples=40)
@given(ROWS, st.sampled_from(list(LIBRARIES)), st.data())
def test_neither_the_library_nor_the_order_of_rows_matters(rows, library, data):
    def fitted(rows, library):
        *columns, labels = zip(*rows, strict=True)
        schema = pa.schema({name: kind for name, (_, kind) in COLUMNS.items()})
        table = LIBRARIES[library](pa.table(list(map(list, columns)), schema=schema))
        model = hs.Pooled(
            "task", classes=[False, True], column_types={"level": "category"}, random_state=0
        )
        return model.fit(table, list(labels)), table

    (one, table), (other, _) = (
        fitted(rows, "arrow"),
        fitted(data.draw(st.permutations(rows)), library),
    )
    assert_array_equal(one._store.scan().values, other._store.scan().values)
    assert_array_equal(one.predict_proba(table), other.predict_proba(fitted(rows, library)[1]))
