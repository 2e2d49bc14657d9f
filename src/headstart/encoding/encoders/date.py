"""Dates, stored as a trend, and as the weekday and the hour where those vary."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.encoder import Column, Encoder, Feature
from headstart.encoding.encoders.number import Scaling, useless
from headstart.encoding.encoders.numerals import plain_numbers
from headstart.encoding.values import (
    MISSING,
    checked,
    matches,
    parse_days,
    parse_numbers,
    read_days,
)
from headstart.errors import InputError
from headstart.records import stored

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_ROUNDINGS = 1 / np.array([1, 24, 24 * 60, 24 * 3600])  # in days
_LEAST_HOURS = 1.5  # more than a change to summer time
_DAY = 86_400_000  # in milliseconds
_NUDGES = sorted(range(-6, 7), key=abs)  # a float32 holds the time of day to within 6 ms
_SPREADSHEET_1970 = 25569
_DATE_LIKE = (
    r"^(\d{1,4}[-/. ]+\pL*\d{0,2}[-/., ]+\d{2,4}|\pL+\.? \d{1,2},? \d{4})( +\d{1,2}:\d\d.*)?$"
)
_DAYS = [
    "%Y %m %d",
    *(
        f"{day} {year}"
        for year in ("%Y", "%y")
        for day in ("%d %m", "%m %d", "%d %b", "%d %B", "%b %d", "%B %d")
    ),
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


@dataclass(frozen=True)
class Date(Encoder):
    tag = "date"

    days: Scaling = stored("days")
    weekday: bool = stored("weekday")
    hours: Scaling | None = stored("hours")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if column.typed or column.once(plain_numbers) is not None:
            return column.values.dtype.kind == "M"
        texts, counts = column.texts.distinct, column.texts.counts()
        missing = counts[matches(texts, MISSING)].sum() if column.spelling else 0
        needed = max(0.9 * (counts.sum() - missing), 1)
        if column.spelling and not column.spelling.date_format:
            if counts[matches(texts, rf"{_DATE_LIKE}|^\d{{4}}-\d\d-\d\dT")].sum() < needed:
                return False
            needed /= 2  # they look like dates, so parsing should point out those that are not
        return bool(counts[~np.isnan(column.once(_written_days))].sum() >= needed)

    @classmethod
    def parse(cls, columns: list[Column]) -> list[Any]:
        problem = "which is not a date like the others. Correct it, or see --date-format."
        parsed = []
        for column in columns:
            days, missing = column.once(_written_days), matches(column.texts.distinct, MISSING)
            parsed.append(_moments(checked(column.values, column.texts, days, problem, missing)))
        return parsed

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
        elif self.weekday:  # the trend may have been rounded across midnight
            start = np.floor(days) + (encoded[1] - _weekdays(days) + 3) % 7 - 3
            days = days.clip(start, start + 1 - 1 / _DAY)
        moments, goal = _moments(days), np.array(encoded, np.float32)
        left = np.flatnonzero(~np.isnan(days))
        for nudge in _NUDGES:
            tried = moments[left] + np.timedelta64(nudge, "ms")
            same = (np.array(self.encode(pd.Series(tried)), np.float32) == goal[:, left]).all(0)
            moments[left[same]], left = tried[same], left[~same]
        return moments


def _moments(days: Array) -> Array:
    return (days * _DAY).round().astype("datetime64[ms]")


def _weekdays(days: Array) -> Array:
    return (np.floor(days) + 3) % 7  # 1970 began on a Thursday


def _hours(days: Array) -> Array:
    return days % 1 * 24


def _written_days(column: Column) -> Array:
    """Each distinct text as days since 1970, or NaN. Only a file's need not be ISO dates."""
    days = parse_days(texts := column.texts.distinct)
    if not column.spelling:
        return days
    if (pattern := column.spelling.date_format) is not None:
        try:
            days = np.where(np.isnan(days), _parse(pd.Series(texts).str.strip(), pattern), days)
        except ValueError as error:
            raise InputError(f"--date-format {pattern!r} is not a format: {error}") from error
    elif (rest := np.isnan(days) & matches(texts, _DATE_LIKE)).any():
        days[rest] = _guess(texts[rest], column.name)
    if column.forced:  # among known dates, a bare number is a spreadsheet's day count
        numbers = parse_numbers(texts)
        plausible = np.isnan(days) & (numbers > 0) & (numbers < 100_000)
        days[plausible] = numbers[plausible] - _SPREADSHEET_1970
    return days


def _guess(texts: Array, name: str) -> Array:
    """The order of day and month that fits the most values, if just one does."""
    spaced = pd.Series(texts).str.strip().str.replace(r"[-/., ]+", " ", regex=True)
    times = _TIMES if spaced.str.contains(":").any() else [""]
    readings = [np.fmax.reduce([_parse(spaced, day + time) for time in times]) for day in _DAYS]
    most = max((~np.isnan(each)).sum() for each in readings)
    first, *others = (each for each in readings if (~np.isnan(each)).sum() == most)
    for other in others:
        if (differ := ~np.isclose(first, other, rtol=0, equal_nan=True)).any():
            raise InputError(
                f"Column {name!r} has dates such as {texts[differ][0]!r}, whose day and month "
                "could be swapped. Say which with --date-format, for example '%d/%m/%Y'."
            )
    named = matches(texts, r"\pL{3}")  # a month in words can only be read one way
    return np.where(np.isnan(first) & named, np.fmax.reduce(readings), first)


def _parse(texts: pd.Series, pattern: str) -> Array:
    moments = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
    return ((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)
