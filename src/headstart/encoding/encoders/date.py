"""Dates, stored as a trend, and as the weekday and the hour where those vary."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.bulk import bulk
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.moments import (
    DAY,
    Moments,
    as_datetimes,
    find_zone,
    offset_name,
    plain_clock,
    read_moments,
    zones_of,
)
from headstart.encoding.cells.plain import NotPlainError, is_blank
from headstart.encoding.cells.spelling import FileOptions, Spelling
from headstart.encoding.cells.values import MISSING, matches
from headstart.encoding.encoder import Column, Encoder, Feature
from headstart.encoding.encoders.number import Scaling, useless
from headstart.encoding.encoders.written_dates import DATE_LIKE, written_dates
from headstart.encoding.numerals import plain_numbers
from headstart.encoding.seasons import SEASONS, seasons_of
from headstart.errors import mention_reading
from headstart.records import Sizes, require, stored

_Days = TypeVar("_Days", Array, float)

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_LEAST_HOURS = 1.5  # more than a change to summer time
_VERSION = r"^(\d\.\d+|\d\d\.\d)\.\d{1,3}$"  # 1.2.10: a date with a short year pads its parts


@dataclass(frozen=True)
class Date(Encoder):
    """Times count by the local clock. With one zone in `zones`, that zone's clock is the local one.

    With several, which are the offsets of text, each time has its own. With none, no time may have.
    Only the order has `seasons`.
    """

    tag = "date"

    days: Scaling = stored("days")
    weekday: bool = stored("weekday")
    hours: Scaling | None = stored("hours")
    zones: list[str] = stored("zones")
    spelling: Spelling = stored("spelling")
    seasons: list[str] = stored("seasons")

    def check(self, sizes: Sizes) -> None:
        require(set(self.seasons) <= SEASONS.keys(), "seasons")
        for zone in self.zones:
            find_zone(zone)

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if isinstance(column.values.dtype, pd.PeriodDtype):
            return True
        if column.typed or column.once(plain_numbers) is not None:
            return column.values.dtype.kind == "M"
        texts, counts = column.texts.distinct, column.counts
        missing = counts[matches(texts, MISSING)].sum() if column.options else 0
        needed = max(0.9 * (counts.sum() - missing), 1)
        if column.options and not column.options.date_format:
            alike = matches(texts, rf"{DATE_LIKE}|^\d{{4}}-?\d\d-?\d\dT")
            if counts[alike].sum() < needed or matches(texts, _VERSION).any():
                return False
            needed /= 2  # they look like dates, so parsing should point out those that are not
        return bool(counts[~np.isnan(column.once(written_dates)[0].clock)].sum() >= needed)

    @classmethod
    def parse(cls, columns: list[Column]) -> list[Any]:
        return [_as_array(_written(column)) for column in columns]

    @classmethod
    def spellings(cls, columns: list[Column]) -> list[Spelling]:
        return [Spelling(date_format=column.once(written_dates)[1]) for column in columns]

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        moments = read_moments(column.values)
        days, zones = moments.clock / DAY, zones_of(column.values, moments)
        if not column.forced and (reason := useless(days)):
            return reason
        known = days[~np.isnan(days)]
        timed = len(known) and np.ptp(_hours(known)) > _LEAST_HOURS
        hours = Scaling.of(_hours(days), column.weights) if timed else None
        weekday = len(np.unique(_weekdays(known))) > 1
        trend, seasons = Scaling.of(days, column.weights), []
        if column.is_order and len(known):
            seasons = seasons_of(usual := bulk(days, column.weights)[0])
            weekday &= len(usual) > 1 and bool(np.median(np.diff(usual)) < 7)
            hours = None if "hour" in seasons else hours
        return cls(column.name, trend, weekday, hours, zones, column.spelling, seasons)

    def relearn(self, column: Column) -> Self | str:
        local = pd.Series(as_datetimes(self._local_clock(column.values)), name=self.name)
        new = self.learn(replace(column, values=local, spelling=self.spelling))
        return new if isinstance(new, str) else replace(new, zones=self.zones)

    @property
    def features(self) -> list[Feature]:
        features = [Feature(self.name, "date", self.days.origin, self.days.scale)]
        if self.weekday:
            features.append(Feature(self.name, "weekday", levels=_WEEKDAYS, part="weekday"))
        if hours := self.hours:
            features.append(Feature(self.name, "number", hours.origin, hours.scale, part="hour"))
        seasons = ((name, SEASONS[name].levels) for name in self.seasons)
        return features + [
            Feature(self.name, "season", levels=each, part=name) for name, each in seasons
        ]

    def encode(self, values: pd.Series) -> list[Array]:
        days = self._local_clock(values) / DAY
        hours = [self.hours.apply(_hours(days))] if self.hours else []
        return [
            self.days.apply(days),
            *[_weekdays(days)] * self.weekday,
            *hours,
            *self._phases(days),
        ]

    def encode_cell(self, cell: object) -> list[float]:
        if is_blank(cell):
            return [np.nan] * len(self.features)
        if type(cell) is str and self.spelling.date_format:
            raise NotPlainError
        days = plain_clock(cell, self.zones) / DAY
        hours = [self.hours.apply_one(_hours(days))] if self.hours else []
        phases = [float(each[0]) for each in self._phases(np.array([days]))]
        return [self.days.apply_one(days), *[_weekdays(days)] * self.weekday, *hours, *phases]

    def _phases(self, days: Array) -> list[Array]:
        return [SEASONS[name].phase(days) for name in self.seasons]

    def observed(self, values: pd.Series) -> pd.Series:
        if isinstance(values.dtype, pd.PeriodDtype):
            return values.dt.start_time
        written = self._is_written(values)
        return pd.Series(_as_array(self._moments(values)), values.index) if written else values

    def _is_written(self, values: pd.Series) -> bool:
        """Whether it takes the format that `fit` met to read these."""
        texts = "string", "integer", "categorical"
        return bool(self.spelling.date_format) and infer_dtype(values) in texts

    def _moments(self, values: pd.Series) -> Moments:
        if not self._is_written(values):
            return read_moments(values)
        return _written(
            Column(values, np.ones(len(values)), None, False, FileOptions(), self.spelling)
        )

    def _local_clock(self, values: pd.Series) -> Array:
        moments = self._moments(values)
        if len(self.zones) == 1:
            return moments.clock_in(self.zones[0])
        if not self.zones and (zoned := ~np.isnan(moments.offset)).any():
            problem = (
                "but fit saw no time zone there. Give local times without one, or fit with it."
            )
            raise cell_error(values, zoned, problem)
        if "UTC" not in self.zones and (universal := moments.offset == 0).any():
            problem = (
                "but fit saw local times there, so UTC does not tell the hour. Give local ones."
            )
            raise cell_error(values, universal, problem)
        return moments.clock


def _written(column: Column) -> Moments:
    moments, pattern = column.once(written_dates)
    like = f"in the format {pattern!r}" if pattern else "like the others"
    advice = "Correct it, or see " + mention_reading("date_format") + "."
    problem = f"which is not a date {like}. " + advice
    missing = matches(column.texts.distinct, MISSING)
    return moments.per_row(column.values, column.texts, problem, missing)


def _as_array(moments: Moments) -> Any:
    """pandas has no type for times with several offsets, so those become ISO text."""
    clock, blank = as_datetimes(moments.clock), np.isnan(moments.clock)
    if not (zones := moments.offsets):
        return clock
    if len(zones) == 1 and not np.isnan(moments.offset[~blank]).any():
        return pd.DatetimeIndex(clock).tz_localize(find_zone(zones[0])).array
    codes, offsets = pd.factorize(moments.offset)
    endings = np.array([*(offset_name(each).replace("UTC", "Z") for each in offsets), ""], object)
    return np.where(blank, None, np.datetime_as_string(clock).astype(object) + endings[codes])


def _weekdays(days: _Days) -> _Days:
    return (np.floor(days) + 3) % 7  # 1970 began on a Thursday


def _hours(days: _Days) -> _Days:
    return days % 1 * 24
