"""Dates as people and spreadsheets write them."""

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.values import matches, parse_days, parse_numbers
from headstart.errors import InputError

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


def looks_like_dates(texts: Array) -> Array:
    return matches(texts, _DATE_LIKE)


def read_dates(texts: Array, name: str, date_format: str | None, serials: bool) -> Array:
    """Days since 1970, or NaN. With `serials`, a bare number is a spreadsheet's day count."""
    days = parse_days(texts)
    if date_format is not None:
        try:
            days = np.where(np.isnan(days), _parse(pd.Series(texts).str.strip(), date_format), days)
        except ValueError as error:
            raise InputError(f"--date-format {date_format!r} is not a format: {error}") from error
    rest = np.isnan(days) & looks_like_dates(texts)
    if rest.any() and date_format is None:
        days[rest] = _guess(texts[rest], name)
    if serials:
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
