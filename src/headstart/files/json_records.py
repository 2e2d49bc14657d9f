"""Read JSON that has an object for each row: in one array, or one to a line."""

import json
import re
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

from headstart.errors import InputError

SUFFIXES = ".json", ".jsonl", ".ndjson"
OPENING = re.compile(rb'\s*(\[\s*)?\{\s*"')
_VALUE = re.compile(r"\S")


def read_json(text: str, source: str) -> pd.DataFrame:
    """pandas' own reader would turn "007" into 7, and round long ids that stand beside a null."""
    decoder, end = json.JSONDecoder(), 0
    rows: list[Any] = []
    while start := _VALUE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source} is not valid JSON ({error}).") from error
        rows += value if isinstance(value, list) else [value]
    if not rows or not all(isinstance(row, dict) for row in rows) or _is_wrapper(rows):
        raise InputError(
            f"{source} holds no JSON records. Give an object for each row, either in one array "
            'or one to a line, such as {"shop": "north", "sold": 3}.'
        )
    cells = pd.DataFrame(rows, dtype=object)
    return pd.DataFrame({name: _typed(column) for name, column in cells.items()})


def _is_wrapper(rows: list[dict[str, Any]]) -> bool:
    """One object that holds the whole table, by column or under a key, is no row."""
    return len(rows) == 1 and all(isinstance(cell, dict | list) for cell in rows[0].values())


def _typed(cells: pd.Series) -> pd.Series:
    kind = infer_dtype(cells.dropna())
    if kind in ("floating", "mixed-integer-float"):
        return cells.astype(float)
    if kind == "integer" and cells.dropna().abs().max() >= 2**63:
        return cells.map(str, na_action="ignore")
    if kind in ("integer", "boolean") and cells.hasnans:
        return cells.astype("Int64" if kind == "integer" else "boolean")
    return cells.infer_objects()
