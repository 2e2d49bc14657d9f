import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from headstart.data.batch import Rows, group
from headstart.encoding.cells.texts import as_texts


@given(st.integers(0, 300), st.integers(1, 20), st.sampled_from([1, 5, 2**64]))
def test_rows_are_grouped_in_the_order_of_a_stable_sort(count, tasks, distinct):
    rng = np.random.default_rng(count)
    owners, within = rng.integers(tasks, size=count), rng.integers(distinct, size=count, dtype="u8")
    rows = Rows.unlabelled(rng.random((count, 2), np.float32))
    batch, order = group(np.arange(tasks), owners, rows, within)
    assert_array_equal(order, np.lexsort((within, owners)))
    assert_array_equal(batch.values, rows.values[order])


@pytest.mark.parametrize(
    "cells",
    [
        ["b", "a", "".join("ab"), "".join("ab"), None, " ", np.nan, "7.0", "7"],
        [True, 1, 1.0, "1", 2.5, None],
        [None],
    ],
)
def test_a_long_column_of_shared_objects_reads_as_its_short_start_does(cells):
    short, long = (as_texts(pd.Series(cells * times, dtype=object)) for times in (1, 5000))
    assert_array_equal(long.distinct, short.distinct)
    assert_array_equal(long.codes, np.tile(short.codes, 5000))
