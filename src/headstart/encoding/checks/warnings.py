"""Signs that a usable table is not what the user meant, such as a leaked label."""

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.encoding.cells.limits import IF_A_QUANTITY
from headstart.encoding.cells.texts import spell
from headstart.encoding.cells.values import parse_numbers
from headstart.encoding.schema import Schema
from headstart.errors import listing, warn

_SAMPLE_ROWS = 5000
_LEAST_SURPRISES = 25
_UNEXPLAINED_SHARE = 0.02
MANY_CLASSES = 20
_ROWS_PER_CLASS = 5
_MANY_TASKS = 20


def warn_of_leaks(schema: Schema, batch: Batch) -> None:
    """A feature gives the label away if rows that are next in its order share their labels."""
    count = len(batch.labels)
    rows = np.random.default_rng(0).choice(count, min(count, _SAMPLE_ROWS), replace=False)
    labels, tasks = batch.codes[rows], np.searchsorted(batch.starts, rows, side="right")
    # If tasks differ in their labels, anything that describes the task would look like a leak.
    by_task = np.argsort(tasks, kind="stable")
    changes = np.diff(labels[by_task]) != 0
    if (within := np.diff(tasks[by_task]) == 0).sum() > len(rows) / 4:
        changes = changes[within]
    chance = float(changes.mean()) if len(changes) else 0.0
    leaks = {
        column.name: None
        for slot, column in enumerate(schema.features)
        if _gives_away(batch.values[rows, slot], labels, column.kind == "category", chance)
    }
    if leaks:
        message = (
            f"The label can be read almost perfectly from {listing(leaks)} alone. "
            "Ignore any column that is not known before the label is."
        )
        warn(message)


def _gives_away(values: Array, labels: Array, unordered: bool, chance: float) -> bool:
    """`chance` is how often two rows' labels differ when the feature says nothing."""
    values = np.where(np.isnan(values), np.inf, values)  # blanks count as one more value
    order = np.argsort(values, kind="stable")
    changes = np.diff(labels[order]) != 0
    if unordered:  # an id has no two rows alike, so it is never tested
        changes = changes[values[order][1:] == values[order][:-1]]
        surprises = int(changes.sum())
    else:  # even a perfect feature changes label once between each two classes
        surprises = int(changes.sum()) - (len(np.unique(labels)) - 1)
    expected = chance * len(changes)
    return (
        len(changes) >= len(labels) / 2
        and expected >= _LEAST_SURPRISES
        and surprises <= _UNEXPLAINED_SHARE * expected
    )


def looks_continuous(numbers: Array, rows: int) -> bool:
    """Many numbers may be the codes of real classes, if they have no gaps and rows to spare."""
    if len(numbers) <= MANY_CLASSES or np.isnan(numbers).any():
        return False
    codes = numbers.min() in (0, 1) and (np.diff(np.sort(numbers)) == 1).all()
    return not codes or rows < _ROWS_PER_CLASS * len(numbers)


def warn_if_continuous(label: object, classes: Array, rows: int) -> None:
    if looks_continuous(parse_numbers(spell(classes)), rows):
        message = (
            f"The label {label!r} looks continuous: it has {len(classes):,} different numbers, and "
            f"each is taken as a class of its own. " + IF_A_QUANTITY
        )
        warn(message)


def warn_if_row_ids(task: object, tasks: int, rows: int) -> None:
    if tasks == rows >= _MANY_TASKS:
        message = (
            f"The task column {task!r} looks like a row id: each of its {tasks:,} tasks has one "
            "row, which cannot show how tasks differ. Name a column that groups the rows."
        )
        warn(message)
