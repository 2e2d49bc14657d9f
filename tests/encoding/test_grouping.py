import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from headstart.encoding.batch import Rows, group


@given(st.integers(0, 300), st.integers(1, 20), st.sampled_from([1, 5, 2**64]))
def test_rows_are_grouped_in_the_order_of_a_stable_sort(count, tasks, distinct):
    rng = np.random.default_rng(count)
    owners, within = rng.integers(tasks, size=count), rng.integers(distinct, size=count, dtype="u8")
    rows = Rows.unlabelled(rng.random((count, 2), np.float32))
    batch, order = group(np.arange(tasks), owners, rows, within)
    assert_array_equal(order, np.lexsort((within, owners)))
    assert_array_equal(batch.values, rows.values[order])
