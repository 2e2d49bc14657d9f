import numpy as np
import pandas as pd
import polars as pl
import pytest

import headstart as hs
from headstart.encoding.cells.limits import MAX_CELL_LENGTH
from headstart.encoding.checks import lengths

pytestmark = pytest.mark.filterwarnings("ignore::headstart.DataWarning")
LONG = "ab " * (MAX_CELL_LENGTH // 3 + 1)
TYPES = {kind: kind for kind in ("text", "phrase", "tags", "category", "ignore")}
X = pd.DataFrame(
    {"task": list("abc") * 4, "key": list("mnopqrstuvwx")}
    | {kind: ["red fox", "old dog"] * 6 for kind in TYPES}
)
Y, ROW = [0, 1, 1, 0] * 3, X.iloc[0].to_dict()


def fit(frame):
    settings = {"column_types": TYPES, "open_columns": True, "effort": "linear"}
    return hs.TransferClassifier("task", key="key", **settings).fit(frame, Y)


@pytest.fixture(scope="module")
def model():
    return fit(X)


@pytest.mark.parametrize("name", ["task", "key", "text", "phrase", "tags", "category", "own"])
def test_a_long_cell_is_refused(model, name):
    before, rows = model.labels(), [ROW, ROW | {name: LONG}]
    frame, message = pd.DataFrame(rows), f"'{name}' has .* at row 1, .* 1,000,000 characters"
    for table in (rows, frame, frame.astype(object), frame.astype("category"), pl.DataFrame(rows)):
        with pytest.raises(hs.InputError, match=message):
            model.adapt(table, [0, 1])
        with pytest.raises(hs.InputError, match=message):
            model.predict(table)
    pd.testing.assert_frame_equal(model.labels(), before)
    with pytest.raises(hs.InputError, match=message):
        fit(pd.DataFrame(rows + [ROW] * 10))


@pytest.mark.parametrize("tags", [[LONG], LONG.split(), np.array(["a", LONG])], ids=len)
def test_a_list_counts_whole(model, tags):
    listed = [ROW | {"tags": list(map(str, tags))}]
    for table in ([ROW | {"tags": tags}], pl.DataFrame(listed)):
        with pytest.raises(hs.InputError, match=r"'tags' has .* at row 0"):
            model.predict(table)


def test_ignored_cells_may_be_long():
    assert len(fit(X.assign(ignore=LONG)).predict(ROW | {"ignore": LONG})) == 1


def test_rows_already_held_are_not_checked(monkeypatch):
    model = fit(X).adapt(X.assign(own=["big cat", "wet hen"] * 6), Y)
    monkeypatch.setattr(lengths, "MAX_CELL_LENGTH", 3)
    assert set(model.refresh().labels()["text"]) == {"red fox", "old dog"}
    assert model.columns_.set_index("column").read_as["own"] != "own"
