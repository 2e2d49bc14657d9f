"""Numbers, stored as their distance from the median in standard deviations."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array, map_threads
from headstart.encoding.encoder import Column, Encoder, Feature
from headstart.encoding.encoders.numerals import SAMPLE_ROWS, Numerals, plain_numbers
from headstart.encoding.values import FEW_VALUES, matches, parse_numbers, read_numbers
from headstart.records import Record, stored

_ID_NAME = re.compile(r"(?i)^(unnamed: 0|index|rownames|(.*[ _.-])?id)$")
_LARGEST = 1e15  # its square still fits a float32
_FINITE = np.finfo(float).max
_DIGITS = 16


@dataclass(frozen=True)
class Scaling(Record):
    """The origin is the median, so that one wild value costs the others no precision."""

    origin: float = stored("origin", least=-_FINITE, below=np.inf, default=0.0)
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

    @np.errstate(over="ignore")
    def apply(self, numbers: Array) -> Array:
        return ((numbers - self.origin) / self.scale).clip(-_LARGEST, _LARGEST)

    @np.errstate(all="ignore")  # a rounding that overflows fails the comparison
    def undo(self, scaled: Array, steps: Array | None = None) -> Array:
        """The roundest numbers that give these values. `steps` are the roundings to try."""
        exact = (scaled.astype(float) * self.scale + self.origin).clip(-_FINITE, _FINITE)
        if steps is None:
            steps = 10.0 ** (np.floor(np.log10(self.scale)) + 2 - np.arange(_DIGITS))
        left = np.flatnonzero(~np.isnan(exact))
        for step in steps:
            count = np.rint(exact[left] / step)
            rounded = count * step if step >= 1 else count / np.rint(1 / step)
            same = (self.apply(rounded).astype(np.float32) == scaled[left]) & np.isfinite(rounded)
            exact[left[same]], left = rounded[same], left[~same]
        return exact


@dataclass(frozen=True)
class Number(Encoder):
    tag = "number"

    scaling: Scaling = stored("scaling")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if column.typed:
            return column.values.dtype.kind in "iufcm"
        if column.once(plain_numbers) is not None or not len(texts := column.texts.distinct):
            return True
        counts = column.texts.counts()
        if not column.spelling:
            numeric = ~np.isnan(parse_numbers(texts))
        elif matches(texts, r"^\PL*\pN|^(EUR|USD|GBP|US\$)").any():  # spares words the slow path
            numerals = column.once(Numerals)
            numeric, counts = numerals.readable, counts * ~numerals.missing
        else:
            return False
        if not numeric.any() or matches(texts, r"^0\d+$").any():
            return False
        # A few stray words do not make a column categorical: reading it will point them out.
        objects = column.values.dtype == object and infer_dtype(column.values) != "string"
        surely, strays = objects or numeric.sum() > FEW_VALUES, counts[~numeric].sum()
        lone = strays == 1 and (surely or counts.sum() > 2 * FEW_VALUES)
        return bool(lone or strays <= counts.sum() * (0.1 if surely else 0.005))

    @classmethod
    def parse(cls, columns: list[Column]) -> list[Any]:
        plain = map_threads(lambda column: column.once(plain_numbers), columns, -1, "Reading")
        pairs, marks = list(zip(columns, plain, strict=True)), set()
        for column, numbers in pairs:
            if numbers is None:
                marks |= column.once(Numerals).marks
            elif (numbers[:SAMPLE_ROWS] % 1 > 0).any():
                marks.add(".")
        return [each.once(Numerals).numbers(marks) if got is None else got for each, got in pairs]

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

    def decode(self, encoded: list[Array]) -> Any:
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
