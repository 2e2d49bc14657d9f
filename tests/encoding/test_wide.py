import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import headstart as hs

SONGS = {"tempo": [60, 90, 140], "label_calm": [1, 1, 0], "label_sad": [1, None, 0]}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("labels", ["label_*", ["label_calm", "label_sad"], ["label_calm", "l*"]])
def test_each_label_column_becomes_a_task(frame, labels):
    X, y = hs.stack_labels(frame(SONGS), labels, task="mood")
    moods = ["label_calm"] * 3 + ["label_sad"] * 2
    assert X.to_dict("list") == {"mood": moods, "tempo": [60, 90, 140, 60, 140]}
    assert y.tolist() == [1, 1, 0, 1, 0]
    assert y.dtype.kind == "i"
    assert X.index.tolist() == y.index.tolist() == [0, 1, 2, 0, 2]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([True, False], [None, True], [True, False, True]),
        ([1, None], ["yes", " "], ["1", "yes"]),
        ([1, 0], [True, None], ["1", "0", "True"]),
        ([1, 0], [None, None], [1, 0]),
        (pd.Categorical(["a", None]), ["b", "c"], ["a", "b", "c"]),
    ],
)
def test_labels_keep_their_type_only_if_columns_agree(first, second, expected):
    _, y = hs.stack_labels(pd.DataFrame({"x": [1, 2], "a": first, "b": second}), ["a", "b"])
    assert repr(y.tolist()) == repr(expected)


@pytest.mark.parametrize(
    ("labels", "task", "message"),
    [
        (["label_clam"], "task", "label_calm"),
        ("mood_*", "task", "no label column"),
        ([], "task", "at least one"),
        ("label_*", "tempo", "already has a column named 'tempo'"),
        ("blank", "task", "no labels"),
    ],
)
def test_bad_input_is_explained(labels, task, message):
    with pytest.raises(hs.InputError, match=message):
        hs.stack_labels(pd.DataFrame(SONGS).assign(blank=None), labels, task=task)
