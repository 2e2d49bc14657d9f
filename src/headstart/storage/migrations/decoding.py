"""Formats 1 and 2 kept only encoded rows. Their cells are recovered here, to seven digits.

It works on the plain tree of a schema, so it never changes when the encoders do.
"""

import json
from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.lists import as_objects
from headstart.encoding.own_columns import SECTION, Cells

Tree = dict[str, Any]

_DAY = 86_400_000  # in milliseconds
_DAY_STEPS = 1 / np.array([1, 24, 24 * 60, 24 * 3600])
_HOUR_STEPS = 1 / np.array([1, 60, 3600, _DAY // 24])
_FINITE = np.finfo(float).max


def decoded(schema: Tree, values: Array, new_levels: dict[str, dict[str, float]]) -> pd.DataFrame:
    """A row's slots were each column's features, then each one's blocks, then its own cells."""
    texts = {name: {code: text for text, code in new_levels[name].items()} for name in new_levels}
    widths, slots = list(map(_widths, schema["encoders"])), iter(values.T)
    features = [list(islice(slots, count)) for count, _ in widths]
    columns = {}
    for encoder, parts, (_, count) in zip(schema["encoders"], features, widths, strict=True):
        name = encoder["column"]
        columns[name] = _column(encoder, [*parts, *islice(slots, count)], texts.get(name, {}))
    if own := list(slots):
        columns |= _own_columns(Cells.of(np.column_stack(own)), texts.get(SECTION, {}))
    return pd.DataFrame(columns, pd.RangeIndex(len(values)))


def _widths(encoder: Tree) -> tuple[int, int]:
    """How many slots its features take, and how many its blocks."""
    match encoder["tag"]:
        case "date":
            return 1 + encoder["weekday"] + bool(encoder["hours"]), 0
        case "tags":
            return len(encoder["common"]), 1 + encoder["rare"]["width"]
        case "text":
            embedded = len(encoder["embedding"]["centring"]["mean"]) if encoder["embedding"] else 0
            tokens = encoder["words"]["width"] + encoder["repeats"]["width"]
            return len(encoder["scalings"]), 1 + tokens + embedded
        case "vector":
            long = encoder["components"]
            return len(encoder["scalings"]), len(long["directions"]) if long else 0
    return 1, 0


def _column(encoder: Tree, slots: list[Array], texts: dict[float, str]) -> Any:
    match encoder["tag"]:
        case "number":
            return _unscaled(encoder["scaling"], slots[0])
        case "boolean":
            truth, blank = _unscaled(encoder["scaling"], slots[0]) > 0.5, np.isnan(slots[0])
            return pd.arrays.BooleanArray(truth, blank) if blank.any() else truth
        case "date":
            return (_days(encoder, slots) * _DAY).round().astype("M8[ms]")
        case "time":
            clock = _unscaled(encoder["hours"], slots[0], _HOUR_STEPS) * (_DAY // 24)
            times = pd.DatetimeIndex(clock.clip(0, _DAY - 1).round().astype("M8[ms]")).time
            return np.where(np.isnan(clock), None, times)
        case "text":
            return as_objects(list(map(texts.get, slots[len(encoder["scalings"])].tolist())))
        case "tags":
            kept = map(texts.get, slots[len(encoder["common"])].tolist())
            return as_objects([_tags(encoder, each) for each in kept])
        case "vector":
            return _vectors(encoder, slots)
    levels = texts | dict(enumerate(encoder["levels"]))
    return as_objects(list(map(levels.get, slots[0].tolist())))


@np.errstate(all="ignore")  # a rounding that overflows fails the comparison
def _unscaled(scaling: Tree, scaled: Array, steps: Array | None = None) -> Array:
    """The roundest numbers that give these values. `steps` are the roundings to try."""
    origin, scale = scaling["origin"], scaling["scale"]
    exact = (scaled.astype(float) * scale + origin).clip(-_FINITE, _FINITE)
    left = np.flatnonzero(~np.isnan(exact))
    for step in 10.0 ** (np.floor(np.log10(scale)) + 2 - np.arange(16)) if steps is None else steps:
        count = np.rint(exact[left] / step)
        rounded = count * step if step >= 1 else count / np.rint(1 / step)
        same = ((rounded - origin) / scale).astype(np.float32) == scaled[left]
        exact[left[same]], left = rounded[same], left[~same]
    return exact


def _days(encoder: Tree, slots: list[Array]) -> Array:
    days = _unscaled(encoder["days"], slots[0], _DAY_STEPS)
    if encoder["hours"]:  # the hour holds the time of day more exactly than the trend does
        fraction = _unscaled(encoder["hours"], slots[-1], _HOUR_STEPS) / 24
        return np.rint(days - fraction) + fraction
    if encoder["weekday"]:  # the trend may have been rounded across midnight
        start = np.floor(days) + (slots[1] - np.floor(days)) % 7 - 3
        return days.clip(start, start + 1 - 1 / _DAY)
    return days


def _tags(encoder: Tree, kept: str | None) -> Any:
    if kept is None:
        return [] if encoder["listed"] else None
    ambiguous = encoder["separator"] in kept or kept[0] in "[({"
    tags = kept.split("\x1f")
    return tags if encoder["listed"] or ambiguous else encoder["separator"].join(tags)


def _vectors(encoder: Tree, slots: list[Array]) -> Array:
    if long := encoder["components"]:
        centred = np.column_stack(slots[len(encoder["scalings"]) :]).astype(float)
        vectors = centred * long["centring"]["scale"] + long["centring"]["mean"]
    else:
        vectors = np.column_stack(list(map(_unscaled, encoder["scalings"], slots)))
    return as_objects([None if np.isnan(row).all() else row for row in vectors])


def _own_columns(cells: Cells, texts: dict[float, str]) -> dict[str, pd.Series]:
    parts = defaultdict(list)
    for code, at in pd.Series(cells.columns).groupby(cells.columns).indices.items():
        name, kind = json.loads(texts[float(code)])
        content: Any = cells.numbers[at]
        if kind == "level":
            content = np.array([texts[code] for code in cells.levels[at].tolist()], object)
            content = pd.array(content == "True") if {*content} <= {"True", "False"} else content
        elif kind != "number":
            content = pd.to_datetime(np.rint(content * 1e6).astype("M8[us]"), utc=kind != "date")
        parts[name].append(pd.Series(content, cells.rows[at]))
    return {
        name: each[0] if len(each) == 1 else pd.concat([part.astype(object) for part in each])
        for name, each in parts.items()
    }
