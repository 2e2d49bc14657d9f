"""Which columns an open model's prior learns, and which are left to the tasks that have them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.texts import as_texts
from headstart.encoding.encoder import Column, Encoder
from headstart.encoding.own_columns import MOST_OWN_COLUMNS, OwnColumns
from headstart.encoding.schema import Schema, learn_encoder
from headstart.errors import InputError, require_choice

_ENOUGH_TASKS = 3  # with fewer, a shared effect cannot be told from a task's own
_MOST_COLUMNS = 100  # so that what tasks bring never makes a table too wide to refresh
_LATER_TYPES = "number", "category", "ignore"


def learn_open_schema(
    frame: pd.DataFrame, column_types: Any, learn: Callable[[Any], Schema]
) -> Schema:
    """`learn` gives the ordinary schema for some column types. Types may name later columns."""
    given = column_types if isinstance(column_types, Mapping) else {}
    later = {name: kind for name, kind in given.items() if _is_absent(name, frame)}
    for name, kind in later.items():
        subject = f"The type of {name!r}, which the table lacks,"
        require_choice("column_types", kind, _LATER_TYPES, subject)
    schema = learn({n: k for n, k in given.items() if n not in later} if later else column_types)
    plain = {each.name: each.tag for each in schema.encoders}
    plain = {name: tag for name, tag in plain.items() if _is_plain(frame[name], tag)}
    own = _rare(frame, list(plain), schema.tasks(frame).codes)
    blank = {name for name, why in schema.left_out.items() if why == "all blank"}
    later |= {name: kind for name, kind in given.items() if name in blank and kind in _LATER_TYPES}
    types = later | {name: plain[name] for name in sorted(own)}
    return replace(
        schema,
        encoders=[each for each in schema.encoders if each.name not in own],
        left_out={name: why for name, why in schema.left_out.items() if name not in blank},
        own=OwnColumns(types),
    )


def with_common_columns(
    schema: Schema, frame: pd.DataFrame, owners: Array, weights: Array
) -> Schema:
    """For `refresh`: with the columns that now vary, and own ones that enough tasks now have."""
    own, added = list(filter(schema.is_own, frame.columns)), list[Encoder]()
    woken = [name for name in filter(schema.is_dormant, frame) if _varies(frame[name], schema)]
    room = max(_MOST_COLUMNS - len(schema.encoders), 0)
    for name in woken + sorted(set(own) - _rare(frame, own, owners))[:room]:
        kind = None if schema.own is None else schema.own.types.get(name)
        # One that no encoder takes, such as numbers mixed with words, stays as it is.
        with suppress(InputError):
            learned = learn_encoder(Column(frame[name], weights, None, bool(kind)), kind)
            added += [] if isinstance(learned, str) else [learned]
    return replace(
        schema,
        names=list(dict.fromkeys([*schema.names, *(each.name for each in added)])),
        encoders=sorted(schema.encoders + added, key=lambda each: each.name),
    )


def without_answers(
    frame: pd.DataFrame, schema: Schema, known: Sequence[str | None], given: Sequence[Any]
) -> pd.DataFrame:
    """Labels and weights that are still in the table are no columns of a task's own.

    `known` are the names that they had at `fit`, and `given` the arguments that hold them now.
    """
    names = {name for name in known if name not in schema.names}
    names |= {each.name for each in given if _is_column(each, frame)}
    return frame.drop(columns=[name for name in frame if name in names and schema.is_own(name)])


def _varies(column: pd.Series, schema: Schema) -> bool:
    """A constant column is blank wherever a table has lacked it, which is no variation."""
    return schema.left_out[column.name] != "constant" or column.dropna().astype(str).nunique() > 1


def _is_column(values: Any, frame: pd.DataFrame) -> bool:
    named = isinstance(values, pd.Series) and values.name in frame
    return named and frame[values.name].array.equals(values.array)


def _is_absent(name: object, frame: pd.DataFrame) -> bool:
    return isinstance(name, str) and name not in frame


def _is_plain(column: pd.Series, tag: str) -> bool:
    """Whether the cells mean the same without their encoder."""
    return tag in ("number", "boolean", "category") or (tag, column.dtype.kind) == ("date", "M")


def _rare(frame: pd.DataFrame, names: Sequence[str], owners: Array) -> set[str]:
    """The columns that few tasks fill, rarest first for as long as their rows have room."""
    filled = {name: _filled_rows(frame[name]) for name in names}
    tasks = {name: len(np.unique(owners[rows])) for name, rows in filled.items()}
    enough = min(_ENOUGH_TASKS, len(np.unique(owners)) / 2)
    rare, used = set(), np.zeros(len(frame), int)
    for name in sorted(names, key=lambda name: (tasks[name], name)):
        if tasks[name] < enough and (used[filled[name]] < MOST_OWN_COLUMNS).all():
            used[filled[name]] += 1
            rare.add(name)
    return rare


def _filled_rows(column: pd.Series) -> Array:
    return np.flatnonzero(
        column.notna() if column.dtype.kind != "O" else as_texts(column).codes >= 0
    )
