"""The cycles of the calendar that an order of dates can show. Times are in days since 1970."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from headstart.compute import Array

_YEAR = 365.2425


class Season(NamedTuple):
    """It is used if rows are at most `step` days apart, and span at least `span` days."""

    levels: list[str]
    phase: Callable[[Array], Array]
    step: float
    span: float


def _floor(days: Array, unit: str) -> Array:
    return np.floor(np.nan_to_num(days)).astype(np.int64).astype("M8[D]").astype(f"M8[{unit}]")


def _month(days: Array) -> Array:
    return _floor(days, "M").astype(np.int64) % 12 + 0 * days


def _week(days: Array) -> Array:
    """From the first of January. The last takes in the year's odd day or two."""
    return np.minimum((days - _floor(days, "Y").astype("M8[D]").astype(np.int64)) // 7, 51)


SEASONS = {
    "hour": Season(
        [f"{n:02}:00" for n in range(24)], lambda days: (days % 1 * 24 + 1e-6) // 1 % 24, 0.5, 1.5
    ),
    "week": Season([str(n + 1) for n in range(52)], _week, 7.5, 1.5 * _YEAR),
    "month": Season([f"{n:02}" for n in range(1, 13)], _month, 80, 0.9 * _YEAR),
    "quarter": Season(["Q1", "Q2", "Q3", "Q4"], lambda days: _month(days) // 3, 200, 0.7 * _YEAR),
}


def seasons_of(days: Array) -> list[str]:
    """From rising distinct times. Months make quarters needless."""
    if len(days) < 2:
        return []
    step, span = np.median(np.diff(days)), days[-1] - days[0]
    found = [name for name, each in SEASONS.items() if step <= each.step and span >= each.span]
    return [name for name in found if name != "quarter" or step > SEASONS["month"].step]
