"""Times of day without a date, stored as the hour."""

import datetime
import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.moments import DAY
from headstart.encoding.cells.plain import NotPlainError, text_of
from headstart.encoding.cells.texts import as_texts
from headstart.encoding.cells.values import MISSING, checked, matches
from headstart.encoding.encoder import Column, Encoder, Feature
from headstart.encoding.encoders.number import Scaling, useless
from headstart.encoding.numerals import plain_numbers
from headstart.records import stored

_HOUR = DAY // 24
_TIME = (
    r"(?i)^(([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?|(0?[1-9]|1[0-2])(:[0-5]\d){1,2} ?[ap]m)$"
)


@dataclass(frozen=True)
class Time(Encoder):
    tag = "time"

    hours: Scaling = stored("hours")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if column.typed or column.once(plain_numbers) is not None:
            return False
        times = matches(texts := column.texts.distinct, _TIME)
        return bool(times.any() and (times | matches(texts, MISSING) & bool(column.options)).all())

    @classmethod
    def parse(cls, columns: list[Column]) -> list[pd.api.extensions.ExtensionArray]:
        return [
            each.values.mask(each.texts.per_row(matches(each.texts.distinct, MISSING), True)).array
            for each in columns
        ]

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        hours = read_hours(column.values)
        if not column.forced and (reason := useless(hours)):
            return reason
        return cls(column.name, Scaling.of(hours, column.weights))

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, "number", self.hours.origin, self.hours.scale, part="hour")]

    def encode(self, values: pd.Series) -> list[Array]:
        return [self.hours.apply(read_hours(values))]

    def encode_cell(self, cell: object) -> list[float]:
        text = str(cell) if type(cell) is datetime.time else text_of(cell)
        if text and not re.fullmatch(_TIME, text, re.ASCII):
            raise NotPlainError
        return [self.hours.apply_one(_hour(text.lower())) if text else np.nan]


def read_hours(values: pd.Series) -> Array:
    texts = as_texts(values)
    hours, valid = np.full(len(texts.distinct), np.nan), matches(texts.distinct, _TIME)
    hours[valid] = [_hour(text.strip().lower()) for text in texts.distinct[valid]]
    return checked(values, texts, hours, "which is not a time of day such as 14:05.")


def _hour(text: str) -> float:
    hour, minute, second, *_ = [*map(float, text.rstrip("apm ").split(":")), 0.0]
    if text.endswith("m"):
        hour = hour % 12 + 12 * text.endswith("pm")
    return int(1000 * (3600 * hour + 60 * minute + second) + 1e-3) / _HOUR
