"""Columns of R's special classes, in files that r_classes.R wrote."""

from pathlib import Path

import pandas as pd
import pytest

import headstart as hs

HERE = Path(__file__).parent


@pytest.mark.filterwarnings("error")
def test_known_classes_keep_their_values():
    table = hs.read_table(HERE / "r_classes.RData")
    assert table.astype(object).where(table.notna(), None).to_dict("list") == {
        "id": [1001, None, -(2**53) - 1],
        "score": [1.5, None, None],
        "answer": ["yes", None, "no"],
        "series": [5, 6, 7],
        "scaled": [-1, 0, 1],
        "pair.1": [1, 2, 3],
        "pair.2": [4, 5, 6],
        "kind": ["b", None, "a"],
        "size": ["low", None, "high"],
        "day": [pd.Timestamp("2026-12-25"), None, pd.Timestamp("2026-12-26")],
    }
    assert table["size"].dtype == pd.CategoricalDtype(["low", "high"], ordered=True)


def test_an_unknown_class_is_named():
    with pytest.warns(UserWarning, match="money"):
        assert hs.read_table(HERE / "r_unknown.rds").price.tolist() == [1.5, 2]


def test_a_nested_table_is_refused_by_name():
    with pytest.raises(hs.InputError, match="'price' holds a table"):
        hs.read_table(HERE / "r_nested.rds")
