"""Numeric cells among text, as spreadsheets have. Only the text is parsed, never the numbers."""

import datetime
from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.cells.spelling import FileOptions
from headstart.encoding.encoder import Column
from headstart.encoding.schema import infer_kind


def set_aside(cells: pd.DataFrame, kinds: dict[str, str]) -> tuple[pd.DataFrame, dict[str, Array]]:
    """Mixed columns as text, less the numbers of those that are columns of numbers.

    `kinds` gains the columns that their typed cells show to be numbers or dates.
    """
    texts, numbers = {}, {}
    for name, values in cells.items():
        day_counts = kinds.get(name) == "date" and values.dtype.kind in "iuf"
        if not day_counts and infer_dtype(values) not in ("mixed", "mixed-integer"):
            continue
        if not (values := values.astype(object)).map(pd.api.types.is_scalar).all():
            continue
        numeric = values.map(lambda value: type(value) in (int, float)) & values.notna()
        texts[name] = values.map(str, na_action="ignore").astype("string[pyarrow]")
        if 2 * sum(isinstance(value, datetime.date) for value in values.dropna()) > values.count():
            kinds.setdefault(name, "date")
        if (kinds.get(name) or _kind(texts[name], numeric)) == "number":
            kinds[name] = "number"
            numbers[name] = values.where(numeric).to_numpy(float, na_value=np.nan)
            texts[name] = texts[name].mask(numeric)
    return cells.assign(**texts), numbers


def put_back(table: pd.DataFrame, numbers: Mapping[str, Array]) -> pd.DataFrame:
    whole = {name: np.where(np.isnan(own), table[name], own) for name, own in numbers.items()}
    return table.assign(**whole)


def _kind(texts: pd.Series, numeric: pd.Series) -> str:
    """Written without a decimal mark, the numbers agree with whichever mark the text uses."""
    unmarked = texts.copy()
    unmarked[numeric] = [_without_mark(text) for text in texts[numeric]]
    return infer_kind(Column(unmarked, np.ones(len(texts)), options=FileOptions()))


def _without_mark(number: str) -> str:
    _, digits, exponent = Decimal(number).as_tuple()
    return "".join(map(str, digits)) + (f"e{exponent}" if exponent else "")
