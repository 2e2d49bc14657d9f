"""True and false, stored as the numbers one and zero are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.plain import BOOLEANS, NotPlainError, is_blank, text_of
from headstart.encoding.cells.spelling import UNKNOWN
from headstart.encoding.cells.texts import as_texts
from headstart.encoding.cells.values import FEW_VALUES, checked
from headstart.encoding.encoder import Column
from headstart.encoding.encoders.category import Category
from headstart.encoding.encoders.number import Number
from headstart.encoding.numerals import plain_numbers

_TRUTH = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}


@dataclass(frozen=True)
class Boolean(Number):
    tag = "boolean"
    parse, spellings = Category.parse, Category.spellings  # a file's words stay words

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if column.typed or column.once(plain_numbers) is not None:
            return column.values.dtype.kind == "b"
        few = len(texts := column.texts.distinct) <= FEW_VALUES
        return few and not np.isnan(_truths(texts)).any() and not Number.recognises(column)

    @staticmethod
    def read(values: pd.Series) -> Array:
        if values.dtype.kind == "b":
            return values.to_numpy(float, na_value=np.nan)
        texts = as_texts(values)
        return checked(values, texts, _truths(texts.distinct), "which is neither true nor false.")

    def encode_cell(self, cell: object) -> list[float]:
        if is_blank(cell):
            return [np.nan]
        text = str(cell) if type(cell) in BOOLEANS else text_of(cell)
        if (truth := _TRUTH.get(text.lower())) is None or self.spelling != UNKNOWN:
            raise NotPlainError
        return [self.scaling.apply_one(truth)]

    def observed(self, values: pd.Series) -> pd.Series:
        return values


def _truths(texts: Array) -> Array:
    return pd.Series(texts, dtype=object).str.strip().str.lower().map(_TRUTH).to_numpy(float)
