"""True and false, stored as the numbers one and zero are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.encoder import Column
from headstart.encoding.encoders.number import Number
from headstart.encoding.values import FEW_VALUES, parse_booleans, read_booleans


@dataclass(frozen=True)
class Boolean(Number):
    tag = "boolean"

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if isinstance(column.values.dtype, pd.CategoricalDtype) or Number.recognises(column):
            return False
        if column.values.dtype.kind in "bM":
            return column.values.dtype.kind == "b"
        distinct = column.texts.distinct
        return len(distinct) <= FEW_VALUES and not np.isnan(parse_booleans(distinct)).any()

    @staticmethod
    def read(values: pd.Series) -> Array:
        return read_booleans(values)

    def decode(self, encoded: list[Array]) -> Array | pd.arrays.BooleanArray:
        truth, blank = self.scaling.undo(encoded[0]) > 0.5, np.isnan(encoded[0])
        return pd.arrays.BooleanArray(truth, blank) if blank.any() else truth
