"""JSON records and JSON lines."""

import json
from pathlib import Path

import pandas as pd
import pytest

import headstart as hs

ROWS = [
    {"t": "007", "n": 2**60 + 1, "x": 1.125, "day": "2026-12-25", "tags": ["a", "b"], "y": 1},
    {"y": 0, "t": "7", "n": None, "x": 2, "tags": []},
]
LINES = "\n".join(map(json.dumps, ROWS))


@pytest.mark.parametrize("text", [json.dumps(ROWS, indent=1), LINES])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_records_keep_their_values(run, text, encoding):
    Path("table").write_text(text, encoding)
    first, second = hs.read_table("table", task="t", label="y").to_dict("records")
    assert first == ROWS[0] | {"day": pd.Timestamp("2026-12-25")}
    assert (second["t"], second["x"], pd.isna(second["n"])) == ("7", 2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LINES[:-3], "not valid JSON .*line 2"),
        ("[[1, 2], [3, 4]]", "no JSON records"),
        ('{"t": {"0": "a"}, "y": {"0": 1}}', "no JSON records"),
    ],
)
def test_other_json_is_refused(run, text, cause):
    Path("a.json").write_text(text)
    with pytest.raises(hs.InputError, match=cause):
        hs.read_table("a.json")


def test_a_folder_prefers_other_tables(run):
    Path("tasks").mkdir()
    Path("tasks/a.jsonl").write_text(LINES)
    assert len(hs.read_table("tasks")) == 2
    Path("tasks/b.csv").write_text("y\n1\n")
    with pytest.warns(hs.DataWarning, match="Skipped"):
        assert len(hs.read_table("tasks")) == 1
