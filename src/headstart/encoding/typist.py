"""Turn columns of text into numbers, dates and tidy categories."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from headstart.compute import Array, map_threads
from headstart.encoding.dates import looks_like_dates, read_dates
from headstart.encoding.frames import cell_error
from headstart.encoding.numbers import MISSING, Spellings
from headstart.encoding.spelling import respell
from headstart.encoding.text import Texts, as_texts
from headstart.encoding.values import matches, mostly_numbers

_AS_TEXT = ("category", "ordered", "boolean", "id")


@dataclass(frozen=True)
class Typist:
    """`kinds` and `levels` hold what the user or a model says of columns. The rest is inferred."""

    kinds: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Collection[str]] = field(default_factory=dict)
    keep_case: bool = False
    decimal: str | None = None
    date_format: str | None = None

    def typed(self, cells: pd.DataFrame) -> pd.DataFrame:
        columns, numeric, marks = {}, {}, set()
        items = [(column, self.kinds.get(name)) for name, column in cells.items()]
        parsed = map_threads(lambda item: self._plain_numbers(*item), items, -1, "Reading")
        for name, (column, kind), plain in zip(cells.columns, items, parsed, strict=True):
            if kind == "ignore" or not _holds_text(column):
                columns[name] = column.array
            elif plain is not None:
                columns[name] = plain
                marks |= {"."} if (plain[:1000] % 1 > 0).any() else set()
            else:
                texts = as_texts(column)
                columns[name] = None if kind in _AS_TEXT else self._dates(column, texts, kind)
                if columns[name] is None and (spellings := _spellings(texts, kind)):
                    numeric[name] = texts, spellings
                    marks |= spellings.marks()
                elif columns[name] is None:
                    columns[name] = self._categories(column, texts, kind)
        for name, (texts, spellings) in numeric.items():
            numbers = spellings.numbers(name, self.decimal, marks)
            problem = "which is not a number. Correct or blank it, or fit with --categorical."
            columns[name] = _checked(cells[name], texts, numbers, spellings.missing, problem)
        return pd.DataFrame(columns, cells.index, copy=False)

    def _plain_numbers(self, column: pd.Series, kind: str | None) -> Array | None:
        """The fast path, for a column that needs no interpreting."""
        if kind not in (None, "number") or not _holds_text(column):
            return None
        cells = pa.array(column, pa.string(), from_pandas=True)
        # 1.250 may be a thousand and more, if the other columns have decimal commas.
        sample = cells[:1000].drop_null().to_numpy(zero_copy_only=False)
        dotted = matches(sample, r"\.")
        if (
            self.decimal == ","
            or self.date_format
            or (dotted.any() and matches(sample[dotted], r"^-?[1-9]\d{0,2}\.\d{3}$").all())
        ):
            return None
        try:
            cells[:1000].cast(pa.float64())  # fails at once for most text
            numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        padded = pc.and_(pc.starts_with(cells, "0"), pa.array(numbers >= 1))
        if (
            kind is None
            and pc.any(pc.match_substring_regex(cells.filter(padded), r"^0\d+$")).as_py()
        ):
            return None
        return numbers

    def _dates(self, column: pd.Series, texts: Texts, kind: str | None) -> Array | None:
        if kind == "number":
            return None
        name, counts = str(column.name), texts.counts()
        missing = matches(texts.distinct, r"^.{0,4}$")
        missing[missing] = [text.strip().lower() in MISSING for text in texts.distinct[missing]]
        needed = max(0.9 * counts[~missing].sum(), 1) if kind is None else 0
        shaped = looks_like_dates(texts.distinct) | matches(texts.distinct, r"^\d{4}-\d\d-\d\dT")
        if not self.date_format and counts[shaped].sum() < needed:
            return None
        days = read_dates(texts.distinct, name, self.date_format, serials=kind == "date")
        if counts[~np.isnan(days)].sum() < (needed if self.date_format else needed / 2):
            return None
        problem = "which is not a date like the others. Correct it, or see --date-format."
        days = _checked(column, texts, days, missing, problem)
        return (days * 86_400_000).round().astype("datetime64[ms]")

    def _categories(self, column: pd.Series, texts: Texts, kind: str | None) -> Any:
        name, keep_case = str(column.name), self.keep_case or kind == "id"
        tidied = respell(texts, name, self.levels.get(name, ()), keep_case)
        if tidied is texts:
            return column.array
        codes = pa.array(tidied.codes, mask=tidied.codes < 0)
        return pd.arrays.ArrowExtensionArray(pa.array(tidied.distinct, pa.string()).take(codes))


def _holds_text(column: pd.Series) -> bool:
    return not isinstance(column.dtype, pd.CategoricalDtype) and (
        column.dtype.kind == "U" or infer_dtype(column) == "string"
    )


def _spellings(texts: Texts, kind: str | None) -> Spellings | None:
    """The column's spellings of numbers, if it is a column of numbers."""
    if kind in _AS_TEXT or not len(texts.distinct):
        return None
    if kind is None and not matches(texts.distinct, r"^\PL*\pN|^(EUR|USD|GBP|US\$)").any():
        return None
    spellings = Spellings(texts.distinct)
    present = ~spellings.missing
    numeric = mostly_numbers(
        texts.distinct[present], texts.counts()[present], spellings.readable()[present]
    )
    return spellings if kind == "number" or numeric else None


def _checked(column: pd.Series, texts: Texts, values: Array, missing: Array, problem: str) -> Array:
    if (misfit := np.isnan(values) & ~missing).any():
        raise cell_error(column, texts.per_row(misfit, False), problem)
    return texts.per_row(values, np.nan)
