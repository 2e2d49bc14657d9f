"""Points in time, as what a clock showed and how far that clock was from UTC."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.cells.plain import NotPlainError
from headstart.encoding.cells.texts import Texts, as_texts
from headstart.encoding.cells.values import checked, matches
from headstart.encoding.periods import period_starts

DAY = 86_400_000  # in milliseconds
_MINUTE = 60_000
_ISO = r"^(\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?|\d{8}T\d{4}.*)$"
_ZONED = r"^(.*(?::\d\d|T\d{4})[\d.]*(?: ?[AP]M)?) ?(Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)$"
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?$")
_PLAIN_ISO = re.compile(
    r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:[0-5]\d)?)?", re.ASCII
)
_PLAIN_YEARS = range(1700, 2200)  # every version of pandas holds these
_ZONED_YEARS = range(1973, 2037)  # outside these, libraries disagree on zones' offsets
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)


class Moments(NamedTuple):
    """Both in milliseconds. A blank's `clock` is NaN, and so is the `offset` of a zoneless time."""

    clock: Array
    offset: Array

    @property
    def utc(self) -> Array:
        return self.clock - np.nan_to_num(self.offset)

    @property
    def offsets(self) -> list[str]:
        return list(map(offset_name, np.unique(self.offset[~np.isnan(self.offset + self.clock)])))

    def otherwise(self, other: "Moments") -> "Moments":
        return Moments(*np.where(np.isnan(self.clock), other, self))

    def clock_in(self, zone: str) -> Array:
        """A time without a zone is taken to be in this one."""
        if np.isnan(self.offset).all():
            return self.clock
        instants = pd.DatetimeIndex(as_datetimes(self.utc), tz="UTC")
        there = _milliseconds(instants.tz_convert(find_zone(zone)))
        return np.where(np.isnan(self.offset), self.clock, there)

    def per_row(self, column: pd.Series, texts: Texts, problem: str, missing: Array) -> "Moments":
        clock = checked(column, texts, self.clock, problem, missing)
        return Moments(clock, texts.per_row(self.offset, np.nan))


def read_moments(column: pd.Series) -> Moments:
    """From dates, times, periods or ISO text. A period counts as its start."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype.kind == "M":
        index = _index(column)
        clock = _milliseconds(index)
        utc = np.nan if index.tz is None else _milliseconds(index.tz_convert("UTC"))
        return Moments(clock, clock - utc)
    if infer_dtype(column) == "datetime":  # equal instants may be on different clocks
        column = column.map(str, na_action="ignore")
    texts, problem = as_texts(column), "which is not a date such as 2026-12-25."
    return or_periods(parse_iso(texts.distinct), texts.distinct).per_row(
        column, texts, problem, np.array(False)
    )


def or_periods(moments: Moments, texts: Array) -> Moments:
    """For a column that is known to hold dates, since a period could also be a number or a code."""
    if (rest := np.isnan(moments.clock)).any():
        moments.clock[rest] = period_starts(texts[rest])
    return moments


def plain_clock(cell: Any, zones: list[str]) -> float:
    """The local clock of one plain cell. A time with a zone is plain if its column has just one."""
    if type(cell) is str and _PLAIN_ISO.fullmatch(cell):
        with suppress(ValueError):
            cell = datetime.fromisoformat(cell)
    elif type(cell) is date:
        cell = datetime(cell.year, cell.month, cell.day)
    if type(cell) not in (datetime, pd.Timestamp) or cell.year not in _PLAIN_YEARS:
        raise NotPlainError
    if cell.tzinfo is not None:
        if len(zones) != 1 or cell.year not in _ZONED_YEARS:
            raise NotPlainError
        cell = cell.astimezone(find_zone(zones[0])).replace(tzinfo=None)
    return float((cell - _EPOCH) // _MILLISECOND)


def zones_of(column: pd.Series, moments: Moments) -> list[str]:
    """The column's own zone, or else the offsets that its values have."""
    if column.dtype.kind == "M" and (zone := _index(column).tz) is not None:
        return [pa.timestamp("s", zone).tz]
    return moments.offsets


def parse_iso(texts: Array) -> Moments:
    """Like the other parsers, this gives NaN for a text of another kind."""
    clocks, offset = split_zones(np.where(matches(texts, _ISO), texts, ""))
    return Moments(parse_clock(clocks, "ISO8601"), offset)


def parse_format(texts: Array, pattern: str) -> Moments:
    trimmed = pd.Series(texts, dtype=object).str.strip().to_numpy()
    parsed, offset = parse_clock(trimmed, pattern), split_zones(texts)[1]
    if "%z" in pattern.lower():  # pandas has moved these to UTC
        return Moments(parsed + np.nan_to_num(offset), np.nan_to_num(offset))
    return Moments(parsed, offset)


def split_zones(texts: Array) -> tuple[Array, Array]:
    """The texts without their zones, and each zone's offset."""
    clocks = pd.Series(texts, dtype="string[pyarrow]").str.strip()
    offset, plain = np.full(len(texts), np.nan), clocks.to_numpy(object, copy=True)
    if (zoned := matches(texts, _ZONED)).any():
        codes, names = pd.factorize(clocks[zoned].str.replace(_ZONED, r"\2", regex=True))
        offset[zoned] = np.array([_offset(name) for name in names])[codes]
        plain[zoned] = clocks[zoned].str.replace(_ZONED, r"\1", regex=True)
        plain[np.isnan(offset) & zoned] = ""
    return plain, offset


def find_zone(name: str) -> tzinfo:
    if _OFFSET.match(name):
        return timezone(timedelta(milliseconds=_offset(name)))
    return ZoneInfo(name)


def offset_name(offset: float) -> str:
    hours, minutes = divmod(round(abs(offset) / _MINUTE), 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


def as_datetimes(milliseconds: Array) -> Array:
    return milliseconds.round().astype("datetime64[ms]")


def parse_clock(texts: Array, pattern: str) -> Array:
    parsed = _milliseconds(pd.to_datetime(texts, format=pattern, errors="coerce", utc=True))
    # pandas 2 stops at the year 2262, and databases write "never" as the year 9999.
    for at in np.flatnonzero(np.isnan(parsed) & matches(texts, r"\b9999\b")):
        with suppress(ValueError):
            iso = pattern == "ISO8601"
            far = (
                datetime.fromisoformat(texts[at]) if iso else datetime.strptime(texts[at], pattern)
            )
            parsed[at] = (far.replace(tzinfo=None) - _EPOCH) // _MILLISECOND
    return parsed


def _offset(name: str) -> float:
    if not (found := _OFFSET.search(name)):
        return 0.0
    minutes = 60 * int(found[2]) + int(found[3] or 0)
    return (-minutes if found[1] == "-" else minutes) * _MINUTE if minutes < 24 * 60 else np.nan


def _index(column: pd.Series) -> pd.DatetimeIndex:
    if isinstance(column.dtype, pd.ArrowDtype):
        return pd.DatetimeIndex(pa.array(column).to_pandas(date_as_object=False))
    return pd.DatetimeIndex(column)


def _milliseconds(index: pd.DatetimeIndex) -> Array:
    elapsed = index.tz_localize(None).to_numpy("datetime64[ms]") - np.datetime64(0, "ms")
    return elapsed / np.timedelta64(1, "ms")
