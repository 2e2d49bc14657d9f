"""One typed column: what is learned about it at `fit`, and how its values are encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.kinds import infer_kind, useless_numbers, useless_texts
from headstart.encoding.text import as_texts, spell
from headstart.encoding.values import parse_numbers, read_booleans, read_days, read_numbers
from headstart.errors import InputError

UNSEEN = -1.0
"""The code of a category that `fit` did not meet. A blank is NaN."""

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_LARGEST = 1e15  # its square still fits a float32


@dataclass(frozen=True)
class Column:
    """Encodes a category as its position in `levels`, and a number as (x - origin) / scale.

    A date gives up to three of these, with the kinds "date", "weekday" and "hour".
    """

    name: str
    kind: str
    origin: float = 0.0
    scale: float = 1.0
    levels: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.name} ({self.kind})" if self.kind in ("weekday", "hour") else self.name

    def encode(self, column: pd.Series) -> Array:
        if self.kind in ("category", "ordered"):
            texts = as_texts(column)
            found = self._lookup.get_indexer(pd.Index(texts.distinct, dtype=object))
            return texts.per_row(found.astype(np.float32), np.nan)
        with np.errstate(over="ignore"):
            scaled = (_measure(column, self.kind) - self.origin) / self.scale
        return scaled.clip(-_LARGEST, _LARGEST)

    @cached_property
    def _lookup(self) -> pd.Index:
        return pd.Index(self.levels, dtype=object)


def learn_columns(
    column: pd.Series, kind: str | None, declared: Sequence[object] | None
) -> list[Column] | str:
    """The typed columns that a raw one gives, or the reason to leave it out.

    A column whose kind or levels the user gave is always kept.
    """
    forced = kind is not None or declared is not None
    if declared is not None and kind not in (None, "category", "ordered"):
        raise InputError(f"Column {column.name!r} has declared categories, but the type {kind!r}.")
    if kind is None:
        kind = infer_kind(column)
        if declared is not None and kind != "ordered":
            kind = "category"
    if kind in ("category", "ordered"):
        return _learn_levels(column, kind, declared, forced)
    numbers = _measure(column, kind)
    present = np.sort(numbers[~np.isnan(numbers)])
    name = str(column.name)
    if not forced:
        if (reason := useless_numbers(name, present)) and (kind != "date" or not len(present)):
            return reason
        if len(present) == len(numbers) and present[0] == present[-1]:
            return "constant"
    whole = _scaled(Column(name, kind), present)
    return [whole, *_date_parts(name, present)] if kind == "date" else [whole]


def _learn_levels(
    column: pd.Series, kind: str, declared: Sequence[object] | None, forced: bool
) -> list[Column] | str:
    texts = as_texts(column)
    if declared is None and isinstance(column.dtype, pd.CategoricalDtype):
        declared = column.dtype.categories
    known = [level for level in dict.fromkeys(spell([] if declared is None else declared)) if level]
    extra = sorted(set(texts.distinct).difference(known))
    if kind == "ordered" and extra and (known or np.isnan(parse_numbers(np.array(extra))).any()):
        raise InputError(
            f"Column {column.name!r} is ordered, but the place of {extra[0]!r} is not known. "
            "List all its categories, lowest first."
        )
    levels = known + sorted(extra, key=float) if kind == "ordered" else sorted(known + extra)
    if not forced:
        if len(levels) + (texts.codes < 0).any() < 2:
            return "constant" if levels else "all blank"
        if reason := useless_texts(texts):
            return reason
    return [Column(str(column.name), kind, levels=levels)]


def _measure(column: pd.Series, kind: str) -> Array:
    if kind == "number":
        return read_numbers(column)
    if kind == "boolean":
        return read_booleans(column)
    return _date_part(read_days(column), kind)


def _date_part(days: Array, kind: str) -> Array:
    if kind == "weekday":
        return (np.floor(days) + 3) % 7  # 1970 began on a Thursday
    return days % 1 * 24 if kind == "hour" else days


def _date_parts(name: str, days: Array) -> list[Column]:
    parts = []
    if len(np.unique(_date_part(days, "weekday"))) > 1:
        parts.append(Column(name, "weekday", levels=_WEEKDAYS))
    hours = np.sort(_date_part(days, "hour"))
    if len(hours) and hours[-1] - hours[0] > 1.5:  # more than a change to summer time
        parts.append(_scaled(Column(name, "hour"), hours))
    return parts


def _scaled(column: Column, ascending: Array) -> Column:
    """The origin is the median, so that one wild value costs the others no precision."""
    if not len(ascending):
        return column
    largest = float(max(-ascending[0], ascending[-1])) or 1.0
    spread = float((ascending / largest).std() * largest) if ascending[0] < ascending[-1] else 1.0
    return replace(column, origin=float(ascending[len(ascending) // 2]), scale=spread or 1.0)
