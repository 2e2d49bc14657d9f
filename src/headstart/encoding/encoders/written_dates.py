"""Dates as people write them: `25/12/2026`, `25 Dec 2026 14:05` and a spreadsheet's `46381`."""

import re

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.frames import first_cell
from headstart.encoding.cells.moments import (
    DAY,
    Moments,
    or_periods,
    parse_clock,
    parse_format,
    parse_iso,
    split_zones,
)
from headstart.encoding.cells.values import matches, parse_numbers
from headstart.encoding.encoder import Column
from headstart.errors import InputError, mention_reading

DATE_LIKE = (
    r"^(\d{1,4}[-/. ]+\pL*\d{0,2}[-/., ]+\d{2,4}|\pL+\.? \d{1,2},? \d{4})( +\d{1,2}:\d\d.*)?$"
)
_SEPARATORS = r"[-/., ]+"
_YEAR_FIRST = "%Y %m %d"
_SHORT_YEAR_FIRST = "%y %m %d"
_YEARS = "%Y", "%y"
_IN_DIGITS = [f"{day} {year}" for year in _YEARS for day in ("%d %m", "%m %d")]
_IN_WORDS = [f"{day} {year}" for year in _YEARS for day in ("%d %b", "%d %B", "%b %d", "%B %d")]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_SPREADSHEET_1970 = 25569
_DAY_COUNTS = 10_000, 100_000  # 1927 to 2173. A smaller number is more likely a year.


def written_dates(column: Column) -> tuple[Moments, str | None]:
    """Each distinct text's moment, and the format that was given, remembered or found."""
    moments = parse_iso(texts := column.texts.distinct)
    if not column.options:
        return moments, None
    if (pattern := column.options.date_format or column.spelling.date_format) is not None:
        try:
            moments = parse_format(texts, pattern).otherwise(moments)
        except (ValueError, re.error) as error:
            message = f"{pattern!r} is no format for " + mention_reading("date_format")
            raise InputError(
                message + f": {error}", setting="date_format", value=pattern
            ) from error
    if (rest := np.isnan(moments.clock) & matches(texts, DATE_LIKE)).any():
        clocks, moments.offset[rest] = split_zones(texts[rest])
        if pattern is None:
            moments.clock[rest], pattern = _settle(clocks, column, np.flatnonzero(rest))
        else:
            moments.clock[rest] = _follow(clocks, pattern)
    if column.forced:  # among known dates, a bare number is a spreadsheet's day count
        moments, numbers = or_periods(moments, texts), parse_numbers(texts)
        counts = np.isnan(moments.clock) & (numbers >= _DAY_COUNTS[0]) & (numbers < _DAY_COUNTS[1])
        moments.clock[counts] = ((numbers[counts] - _SPREADSHEET_1970) * DAY).round()
    return moments, pattern


def _follow(texts: Array, pattern: str) -> Array:
    """The pattern's order with any separators or time of day, and forms that have one reading."""
    order = " ".join(re.findall("%[dmyY]", pattern))
    orders = [order, order.replace("%y", "%Y")] if len(set(order.lower().split())) == 3 else []
    if order.endswith("%Y") and orders:
        orders.append(order.replace("%Y", "%y"))
    if not order.lower().startswith("%y %d"):
        orders.append(_YEAR_FIRST)
    words = _IN_WORDS[: len(_IN_WORDS) // 2] if order.lower().startswith("%y") else _IN_WORDS
    return np.fmax.reduce(_readings(texts, [*dict.fromkeys(orders), *words]))


def _settle(texts: Array, column: Column, codes: Array) -> tuple[Array, str | None]:
    """The order of day, month and year that fits the most values, if just one does.

    `codes` has the place of each text among the column's distinct ones.
    """
    orders = [_YEAR_FIRST, *_IN_DIGITS, *_IN_WORDS]
    if matches(texts, r"^\d\d-\d\d-\d\d\b").any():  # as likely a short ISO date as not
        orders.append(_SHORT_YEAR_FIRST)
    readings = _readings(texts, orders)
    fits = (~np.isnan(readings)).sum(axis=1)
    best, *others = np.flatnonzero(fits == fits.max())
    for other in others:
        if (differ := ~np.isclose(readings[best], readings[other], rtol=0, equal_nan=True)).any():
            raise InputError(
                f"Column {column.name!r} has dates such as {texts[differ][0]!r}, whose day, month "
                "or year could be swapped. Say which with "
                + mention_reading("date_format")
                + ", for example '%d/%m/%Y'.",
                setting="date_format",
                **first_cell(column.values, column.texts.codes == codes[differ][0]),
            )
    named = matches(texts, r"\pL{3}")  # a month in words can only be read one way
    clock = np.where(np.isnan(readings[best]) & named, np.fmax.reduce(readings), readings[best])
    if others or orders[best] in (_YEAR_FIRST, *_IN_WORDS):  # says nothing about 01/02/2026
        return clock, None
    separator = re.findall(_SEPARATORS, min(texts[~np.isnan(readings[best])]))[0]
    return clock, orders[best].replace(" ", separator)


def _readings(texts: Array, orders: list[str]) -> Array:
    """A row of clock times for each order."""
    spaced = pd.Series(texts).str.replace(_SEPARATORS, " ", regex=True).to_numpy(object)
    times = _TIMES if matches(spaced, ":").any() else [""]
    by_time = [[parse_clock(spaced, order + time) for order in orders] for time in times]
    return np.fmax.reduce(by_time)
