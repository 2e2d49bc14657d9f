"""Checks on what a model file holds. Kernels test no bounds, so nothing reaches them unchecked.

Each raises a `ValueError`, which `load` reports as damage. In a shape, `None` is any length.
"""

import math

import numpy as np
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.batch import Batch, Rows
from headstart.encoding.columns import UNSEEN, Column
from headstart.encoding.design import AT_LEAST, BLANK, EQUALS, INTERCEPT, Design
from headstart.encoding.limits import MAX_CLASSES, MAX_COLUMNS, MAX_WIDTH
from headstart.encoding.schema import Schema
from headstart.encoding.text import spell

Shape = tuple[int | None, ...]

LARGEST = 1e60  # products of a few such numbers stay finite
_KINDS_WITH_LEVELS = ("category", "ordered", "weekday")
_PLAIN_KINDS = ("number", "boolean", "date", "hour")


def require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(f"invalid {part}")


def check_array(array: Array, dtype: type, shape: Shape, part: str) -> None:
    require(array.dtype == dtype and array.ndim == len(shape), part)
    require(all(want in (None, size) for want, size in zip(shape, array.shape, strict=True)), part)


def check_numbers(array: Array, shape: Shape, part: str, least: float = -LARGEST) -> None:
    check_array(array, np.float64, shape, part)
    require(((array >= least) & (array <= LARGEST)).all(), part)


def check_positions(array: Array, shape: Shape, stop: int, part: str, first: int = 0) -> None:
    check_array(array, np.int32 if array.dtype == np.int32 else np.int64, shape, part)
    require(((array >= first) & (array < stop)).all(), part)


def check_starts(starts: Array, tasks: int, rows: int) -> None:
    check_positions(starts, (tasks + 1,), rows + 1, "task sizes")
    require(starts[0] == 0 and starts[-1] == rows and (np.diff(starts) > 0).all(), "task sizes")


def check_schema(schema: Schema) -> None:
    names = set(schema.names)
    require(len(names) == len(schema.names) <= MAX_COLUMNS, "column names")
    require({schema.task, schema.key} - {None} <= names, "task or key column")
    for column in schema.columns:
        part = f"column {column.name!r}"
        require(column.name in names, part)
        require(column.kind in _KINDS_WITH_LEVELS + (() if column.levels else _PLAIN_KINDS), part)
        require(column.kind != "weekday" or len(column.levels) == 7, part)
        require(len(set(column.levels)) == len(column.levels), part)
        require(math.isfinite(column.origin) and 0 < column.scale < math.inf, part)
        require(column.kind != "weekday" or (column.origin, column.scale) == (0, 1), part)


def check_classes(classes: Array) -> None:
    require(classes.ndim == 1 and 2 <= len(classes) <= MAX_CLASSES, "classes")
    kind = infer_dtype(classes, skipna=False)
    require(kind in ("string", "integer", "floating", "boolean"), "classes")
    require(len(set(spell(classes))) == len(classes), "classes")


def check_labelled(values: Array, labels: Array, columns: list[Column], classes: int) -> None:
    check_array(values, np.float32, (None, len(columns)), "rows")
    check_array(labels, np.int32, (len(values),), "labels")
    check_positions(labels, (None,), classes, "labels")
    # These two reductions skip blanks, and copy nothing.
    lowest = np.fmin.reduce(values, axis=0, initial=np.inf).tolist()
    highest = np.fmax.reduce(values, axis=0, initial=-np.inf).tolist()
    for column, low, high in zip(columns, lowest, highest, strict=True):
        if column.kind in _KINDS_WITH_LEVELS:
            require(low >= UNSEEN and high < len(column.levels), "category codes")
        else:
            require(low > -math.inf and high < math.inf, "rows")


def check_rows(rows: Rows, columns: list[Column], classes: int) -> None:
    check_labelled(rows.values, rows.labels, columns, classes)
    check_array(rows.keys, np.uint64, rows.labels.shape, "keys")
    check_array(rows.learned, np.bool_, rows.labels.shape, "rows")


def check_tasks(tasks: Batch, columns: list[Column], classes: int) -> None:
    check_rows(tasks.rows, columns, classes)
    names = tasks.names
    check_array(names, object, (None,), "task ids")
    require(infer_dtype(names, skipna=False) in ("string", "empty"), "task ids")
    require((names[:-1] < names[1:]).all(), "task ids")
    check_starts(tasks.starts, len(tasks), len(tasks.labels))


def check_design(design: Design, columns: list[Column]) -> None:
    check_positions(design.slot, (None,), len(columns), "terms", first=-1)
    # The stated width leaves out the intercept and the terms for blanks.
    require(len(design) <= 2 * MAX_WIDTH + 1, "terms")
    check_positions(design.rule, design.slot.shape, BLANK + 1, "terms")
    require(((design.slot < 0) == (design.rule == INTERCEPT)).all(), "terms")
    for numbers in (design.low, design.high, design.mean, design.shift, design.gain):
        check_numbers(numbers, design.slot.shape, "terms")
    indicators = np.isin(design.rule, (EQUALS, AT_LEAST))
    counts = np.array([len(column.levels) for column in columns], int)[design.slot[indicators]]
    require(((design.low[indicators] >= 0) & (design.low[indicators] < counts)).all(), "terms")
