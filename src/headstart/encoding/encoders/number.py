"""Numbers, stored as their distance from the median in standard deviations."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array, map_threads
from headstart.encoding.bulk import bulk
from headstart.encoding.cells.id_names import names_an_id
from headstart.encoding.cells.plain import number_of
from headstart.encoding.cells.spelling import UNKNOWN, FileOptions, Spelling
from headstart.encoding.cells.values import (
    FEW_VALUES,
    MISSING,
    matches,
    parse_numbers,
    read_numbers,
)
from headstart.encoding.encoder import Column, Encoder, Feature
from headstart.encoding.numerals import EXACT, Numerals, plain_numbers
from headstart.records import Record, stored

_NO_OPTIONS = FileOptions()
_INDEX_NAME = re.compile(r"(?i)^(unnamed: 0|index|rownames)$")
_LARGEST = 1e15  # its square still fits a float32
_FINITE = np.finfo(float).max


@dataclass(frozen=True)
class Scaling(Record):
    """The median, and a standard deviation that neither a wild nor a heavy row can decide.

    Both depend only on each value's total weight, so weighted and repeated rows agree.
    """

    origin: float = stored("origin", least=-_FINITE, below=np.inf, default=0.0)
    scale: float = stored("scale", least=5e-324, below=np.inf, default=1.0)

    @classmethod
    def of(cls, numbers: Array, weights: Array) -> Self:
        if np.isnan(numbers).all():
            return cls()
        numbers, weights, median = bulk(numbers, weights)
        if len(numbers) == 1:
            return cls(median)
        largest = max(-numbers[0], numbers[-1])  # dividing by it keeps the squares finite
        centred = numbers / largest - np.average(numbers / largest, weights=weights)
        spread = min(np.sqrt(np.average(centred**2, weights=weights)), 1) * largest
        overflows = numbers[-1] / 2 - numbers[0] / 2 > _FINITE / 2
        return cls(0.0 if overflows else median, float(spread) or 1.0)

    @np.errstate(over="ignore")
    def apply(self, numbers: Array) -> Array:
        return ((numbers - self.origin) / self.scale).clip(-_LARGEST, _LARGEST)

    def apply_one(self, number: float) -> float:
        scaled = (number - self.origin) / self.scale
        return math.copysign(_LARGEST, scaled) if abs(scaled) > _LARGEST else scaled


@dataclass(frozen=True)
class Number(Encoder):
    tag = "number"

    scaling: Scaling = stored("scaling")
    spelling: Spelling = stored("spelling", default=UNKNOWN)

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if names_an_id(column.name) and _repeated_whole_numbers(column):
            return False
        if column.typed:
            return column.values.dtype.kind in "iufcm" and not _long_codes(column)
        if column.once(plain_numbers) is not None or not len(texts := column.texts.distinct):
            return True
        if _long_codes(column):
            return False
        counts = column.counts
        if not column.options:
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
        marks, parsed = _proven_marks(columns), []
        for column in columns:
            plain = column.once(plain_numbers)
            parsed.append(column.once(Numerals).numbers(marks) if plain is None else plain)
        return parsed

    @classmethod
    def spellings(cls, columns: list[Column]) -> list[Spelling]:
        marks = _proven_marks(columns)
        return [_spelling(column, marks) for column in columns]

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        numbers = cls.read(column.values)
        if not column.forced and (reason := useless(numbers) or _row_id(column, numbers)):
            return reason
        return cls(column.name, Scaling.of(numbers, column.weights), column.spelling)

    def relearn(self, column: Column) -> Self | str:
        return self.learn(replace(column, spelling=self.spelling))

    @staticmethod
    def read(values: pd.Series) -> Array:
        return read_numbers(values)

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, self.tag, self.scaling.origin, self.scaling.scale)]

    def encode(self, values: pd.Series) -> list[Array]:
        return [self.scaling.apply(self.read(self._unspelt(values)))]

    def encode_cell(self, cell: object) -> list[float]:
        written = type(cell) is str and self.spelling == UNKNOWN
        return [self.scaling.apply_one(number_of(cell, written))]

    def observed(self, values: pd.Series) -> pd.Series:
        if values.dtype.kind in "iuf":
            return values
        if values.dtype.kind == "m" or infer_dtype(values) == "boolean":
            return pd.Series(self.read(values), values.index)
        return self._unspelt(values)

    def _unspelt(self, values: pd.Series) -> pd.Series:
        written = self.spelling != UNKNOWN and values.dtype.kind in "OU"
        return parse_as_at_fit(values, self.spelling) if written else values


def _proven_marks(columns: list[Column]) -> set[str]:
    """The decimal marks that some value in these columns can only be read with."""
    return set().union(*map_threads(lambda column: column.once(_marks), columns, -1, "Reading"))


def _marks(column: Column) -> set[str]:
    if (numbers := column.once(plain_numbers)) is None:
        return column.once(Numerals).marks
    return {"."} if (numbers != np.floor(numbers))[np.isfinite(numbers)].any() else set()


def _spelling(column: Column, elsewhere: set[str]) -> Spelling:
    given = column.options and column.options.decimal
    marks = {given} if given else column.once(_marks) or elsewhere
    unit = "" if column.once(plain_numbers) is not None else column.once(Numerals).unit
    return Spelling(min(marks) if len(marks) == 1 else None, unit)


def parse_as_at_fit(
    values: pd.Series, spelling: Spelling, options: FileOptions = _NO_OPTIONS
) -> pd.Series:
    """A frame's text is read as the file's was. Its numbers stay as they are."""
    cells = values.to_numpy(object, copy=True)
    if (written := np.array([isinstance(cell, str) for cell in cells], bool)).any():
        text = values[written].astype("string[pyarrow]")
        column = Column(text, np.ones(len(text)), None, True, options, spelling)
        cells[written] = Number.parse([column])[0]
    return pd.Series(cells, values.index, name=values.name).infer_objects()


def _repeated_whole_numbers(column: Column) -> bool:
    if column.values.dtype.kind in "cmM":
        return False
    distinct, filled = column.texts.distinct, column.counts.sum()
    whole = matches(distinct, r"^-?\d+$")
    blank = matches(distinct, MISSING) if column.options else False
    return bool(len(distinct) < filled and whole.any() and (whole | blank).all())


def _long_codes(column: Column) -> bool:
    """Whole numbers too long for a float. In a frame they may be quantities, such as times."""
    values = column.values
    if column.typed:
        if values.dtype.kind not in "iu" or not (values.astype(float).abs() >= EXACT).any():
            return False
    elif not matches(column.texts.distinct, r"^-?\d{16,}$").any():
        return False
    numbers = parse_numbers(texts := column.texts.distinct)
    if not (abs(numbers) >= EXACT).any() or matches(texts, r"\d[.,]\d").any():
        return False
    apart = len(np.unique(numbers))
    return bool(column.options) or apart < len(texts) or 2 * apart <= column.counts.sum()


def useless(numbers: Array) -> str | None:
    if np.isnan(numbers).all():
        return "all blank"
    return "constant" if (numbers == numbers[0]).all() else None


def _row_id(column: Column, numbers: Array) -> str | None:
    if (column.weights[filled := ~np.isnan(numbers)] >= 2).any():  # such a row repeats its value
        return None
    name, numbers = column.name, np.sort(numbers[filled])
    if len(numbers) <= 2 * FEW_VALUES or (numbers[1:] == numbers[:-1]).any():
        return None
    # Measurements this dense would repeat by chance about ten times, so none at all means a serial.
    crowded = len(numbers) ** 2 / 20 > numbers[-1] - numbers[0]
    whole = (numbers == np.floor(numbers)).all()
    named = _INDEX_NAME.match(name) or names_an_id(name)
    return "a row id" if whole and (crowded or named) else None
