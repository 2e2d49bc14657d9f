"""Numbers, stored as their distance from the median in standard deviations."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.encoder import Column, Encoder, Feature
from headstart.encoding.values import FEW_VALUES, mostly_numbers, parse_numbers, read_numbers
from headstart.records import Record, stored

_ID_NAME = re.compile(r"(?i)^(unnamed: 0|index|rownames|(.*[ _.-])?id)$")
_LARGEST = 1e15  # its square still fits a float32
_DIGITS = 16


@dataclass(frozen=True)
class Scaling(Record):
    """The origin is the median, so that one wild value costs the others no precision."""

    origin: float = stored("origin", least=-np.finfo(float).max, below=np.inf, default=0.0)
    scale: float = stored("scale", least=5e-324, below=np.inf, default=1.0)

    @classmethod
    def of(cls, numbers: Array, weights: Array) -> Self:
        order = np.argsort(numbers)[: (~np.isnan(numbers)).sum()]
        if not len(order):
            return cls()
        numbers, weights = numbers[order], weights[order]
        median = numbers[np.searchsorted(weights.cumsum(), weights.sum() / 2, "right")]
        if numbers[0] == numbers[-1]:
            return cls(float(median))
        largest = max(-numbers[0], numbers[-1])  # dividing by it keeps the squares finite
        centred = numbers / largest - np.average(numbers / largest, weights=weights)
        spread = np.sqrt(np.average(centred**2, weights=weights)) * largest
        return cls(float(median), float(spread) or 1.0)

    def apply(self, numbers: Array) -> Array:
        with np.errstate(over="ignore"):
            return ((numbers - self.origin) / self.scale).clip(-_LARGEST, _LARGEST)

    def undo(self, scaled: Array, steps: Array | None = None) -> Array:
        """The roundest numbers that give these values. `steps` are the roundings to try."""
        exact = scaled.astype(float) * self.scale + self.origin
        if steps is None:
            steps = 10.0 ** (np.floor(np.log10(self.scale)) + 2 - np.arange(_DIGITS))
        left = np.flatnonzero(~np.isnan(exact))
        for step in steps:
            count = np.rint(exact[left] / step)
            rounded = count * step if step >= 1 else count / np.rint(1 / step)
            same = self.apply(rounded).astype(np.float32) == scaled[left]
            exact[left[same]], left = rounded[same], left[~same]
        return exact


@dataclass(frozen=True)
class Number(Encoder):
    tag = "number"

    scaling: Scaling = stored("scaling")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        values = column.values
        if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind in "bM":
            return False
        if values.dtype.kind in "iufcm" or not len(distinct := column.texts.distinct):
            return True
        typed = values.dtype == object and infer_dtype(values) != "string"
        numeric = ~np.isnan(parse_numbers(distinct))
        return mostly_numbers(distinct, column.texts.counts(), numeric, typed)

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        numbers = cls.read(column.values)
        if not column.forced and (reason := useless(numbers) or _row_id(column.name, numbers)):
            return reason
        return cls(column.name, Scaling.of(numbers, column.weights))

    @staticmethod
    def read(values: pd.Series) -> Array:
        return read_numbers(values)

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, self.tag, self.scaling.origin, self.scaling.scale)]

    def encode(self, values: pd.Series) -> list[Array]:
        return [self.scaling.apply(self.read(values))]

    def decode(self, encoded: list[Array]) -> Array | pd.arrays.BooleanArray:
        return self.scaling.undo(encoded[0])


def useless(numbers: Array) -> str | None:
    if np.isnan(numbers).all():
        return "all blank"
    return "constant" if (numbers == numbers[0]).all() else None


def _row_id(name: str, numbers: Array) -> str | None:
    numbers = np.sort(numbers[~np.isnan(numbers)])
    if len(numbers) <= 2 * FEW_VALUES or (numbers[1:] == numbers[:-1]).any():
        return None
    # Measurements this dense would repeat by chance about ten times, so none at all means a serial.
    crowded = len(numbers) ** 2 / 20 > numbers[-1] - numbers[0]
    whole = (numbers == np.floor(numbers)).all()
    return "a row id" if whole and (crowded or _ID_NAME.match(name)) else None
