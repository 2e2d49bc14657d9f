"""Dates, stored as a trend, and as the weekday and the hour where those vary."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.encoder import Column, Encoder, Feature
from headstart.encoding.encoders.number import Scaling, useless
from headstart.encoding.values import parse_days, read_days
from headstart.records import stored

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_ROUNDINGS = 1 / np.array([1, 24, 24 * 60, 24 * 3600])  # in days
_LEAST_HOURS = 1.5  # more than a change to summer time


@dataclass(frozen=True)
class Date(Encoder):
    tag = "date"

    days: Scaling = stored("days")
    weekday: bool = stored("weekday")
    hours: Scaling | None = stored("hours")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if column.values.dtype.kind in "biufcmM":
            return column.values.dtype.kind == "M"
        if isinstance(column.values.dtype, pd.CategoricalDtype):
            return False
        counts, dated = column.texts.counts(), ~np.isnan(parse_days(column.texts.distinct))
        return bool(counts[dated].sum() >= max(0.9 * counts.sum(), 1))

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        days = read_days(column.values)
        if not column.forced and (reason := useless(days)):
            return reason
        known = days[~np.isnan(days)]
        timed = len(known) and np.ptp(_hours(known)) > _LEAST_HOURS
        hours = Scaling.of(_hours(days), column.weights) if timed else None
        weekday = len(np.unique(_weekdays(known))) > 1
        return cls(column.name, Scaling.of(days, column.weights), weekday, hours)

    @property
    def features(self) -> list[Feature]:
        features = [Feature(self.name, "date", self.days.origin, self.days.scale)]
        if self.weekday:
            features.append(Feature(self.name, "weekday", levels=_WEEKDAYS, part="weekday"))
        if hours := self.hours:
            features.append(Feature(self.name, "number", hours.origin, hours.scale, part="hour"))
        return features

    def encode(self, values: pd.Series) -> list[Array]:
        days = read_days(values)
        hours = [self.hours.apply(_hours(days))] if self.hours else []
        return [self.days.apply(days), *[_weekdays(days)] * self.weekday, *hours]

    def decode(self, encoded: list[Array]) -> Array:
        days = self.days.undo(encoded[0], _ROUNDINGS)
        if self.hours:  # the hour holds the time of day more exactly than the trend does
            fraction = self.hours.undo(encoded[-1], 24 * _ROUNDINGS[1:]) / 24
            days = np.rint(days - fraction) + fraction
        return (days * 86_400_000).round().astype("datetime64[ms]")


def _weekdays(days: Array) -> Array:
    return (np.floor(days) + 3) % 7  # 1970 began on a Thursday


def _hours(days: Array) -> Array:
    return days % 1 * 24
