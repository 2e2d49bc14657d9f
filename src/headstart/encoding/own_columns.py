"""Columns that tasks bring themselves, kept as a list of cells at the end of each stored row.

A cell has four slots. The first is the column's code in the `Vocabulary`. A level's code follows,
or else the bits of a number in three pieces: nothing is known of its scale, so it is kept exactly.
Pieces look like codes, which only break ties in the order of rows, so units cannot change it.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import NEW_CODES, UNSEEN
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.texts import as_texts
from headstart.encoding.cells.values import matches, parse_numbers, read_numbers
from headstart.errors import InputError, listing
from headstart.records import Record, require, stored

MOST_OWN_COLUMNS = 16
"""How many a stored row may fill. Every row of an open model has room for them."""

CELL_SLOTS = 4
OWN_SLOTS = CELL_SLOTS * MOST_OWN_COLUMNS
SECTION = "(own columns)"
"""Where a `Vocabulary` keeps them. A column is a JSON list of its name and its cells' kind."""

_SHIFTS, _PIECE = np.array([44, 22, 0], np.uint64), np.uint64(2**22 - 1)
_KINDS = "level", "number", "date", "utc date"
_EPOCH = pd.Timestamp(0).as_unit("s")


class Cells(NamedTuple):
    """Filled cells. A number's level is 0, and a level's number is NaN."""

    rows: Array
    columns: Array
    levels: Array
    numbers: Array

    @classmethod
    def of(cls, slots: Array) -> "Cells":
        rows, places = np.nonzero(~np.isnan(slots[:, :OWN_SLOTS:CELL_SLOTS]))
        cells = slots[rows[:, None], CELL_SLOTS * places[:, None] + np.arange(CELL_SLOTS)]
        is_level = np.isnan(cells[:, -1])
        pieces = (cells[:, 1:].view(np.uint32) - NEW_CODES.start).astype(np.uint64) & _PIECE
        numbers = np.where(is_level, np.nan, (pieces << _SHIFTS).sum(axis=1).view(float))
        return cls(rows, cells[:, 0].copy(), np.where(is_level, cells[:, 1], 0), numbers)

    @property
    def codes(self) -> Array:
        """Those that the vocabulary must hold."""
        return np.unique(np.r_[self.columns, self.levels[np.isnan(self.numbers)]])


@dataclass(frozen=True)
class OwnColumns(Record):
    """`types` has those of the own columns that `fit` met, or that the user gave a type."""

    types: dict[str, str] = stored("types")

    def encode(
        self, frame: pd.DataFrame, names: Sequence[str], vocabulary: Vocabulary, storing: bool
    ) -> Array:
        """A query keeps only cells that some task has labels for, and may have any number."""
        cells, known = [], vocabulary.codes.get(SECTION, {})
        for name in sorted(names):
            if not storing and not any(_text(name, kind) in known for kind in _KINDS):
                continue
            for kind, rows, content in _read(frame[name], self.types.get(name)):
                cells.append((name, *_coded(_text(name, kind), rows, content, vocabulary, storing)))
        counts = np.zeros(len(frame), int)
        for _, rows, _ in cells:
            counts[rows] += 1
        if storing and counts.max(initial=0) > MOST_OWN_COLUMNS:
            row = counts.argmax()
            raise InputError(
                f"A row may fill {MOST_OWN_COLUMNS} columns that the prior lacks, but "
                f"{frame.index.name or 'row'} {frame.index[row]} fills {counts[row]}: "
                f"{listing([name for name, rows, _ in cells if row in rows])}. "
                "Drop some, or fit with these rows.",
                row=frame.index[row],
            )
        room = MOST_OWN_COLUMNS if storing else counts.max(initial=0)
        slots, used = np.full((len(frame), room, CELL_SLOTS), np.nan, np.float32), 0 * counts
        for _, rows, coded in cells:
            slots[rows, used[rows]] = coded
            used[rows] += 1
        return slots.reshape(len(frame), room * CELL_SLOTS)


def column_of(code: float, vocabulary: Vocabulary) -> tuple[str, str]:
    """The name and the kind of cells that a code stands for."""
    name, kind = json.loads(vocabulary.levels[SECTION][float(code)])
    require(isinstance(name, str) and kind in _KINDS, "own columns")
    return name, kind


def check_cells(slots: Array, vocabulary: Vocabulary) -> None:
    cells = Cells.of(slots)
    require(None not in vocabulary.decode(SECTION, cells.codes), "own columns")
    require(not np.isinf(cells.numbers).any(), "own columns")
    levelled = [c for c in np.unique(cells.columns) if column_of(c, vocabulary)[1] == "level"]
    require((np.isin(cells.columns, levelled) == np.isnan(cells.numbers)).all(), "own columns")


def _text(name: str, kind: str) -> str:
    return json.dumps([name, kind])


def _read(column: pd.Series, stated: str | None) -> Iterator[tuple[str, Array, Array]]:
    """Each kind of cell, with its rows. A cell's kind never depends on the others in its batch."""
    levels, days, kind = np.full(len(column), None), np.full(len(column), np.nan), "number"
    if column.dtype.kind == "M" and stated != "category":
        kind, zone = ("date", None) if column.dt.tz is None else ("utc date", "UTC")
        numbers = (column - _EPOCH.tz_localize(zone)).dt.total_seconds().to_numpy(float)
    elif stated == "number" or (column.dtype.kind in "iufcm" and stated != "category"):
        numbers = read_numbers(column)
    else:
        texts = as_texts(column)
        parsed = parse_numbers(texts.distinct)
        coded = matches(texts.distinct, r"^0\d+$") | (stated == "category")
        numbers = texts.per_row(np.where(coded, np.nan, parsed), np.nan)
        if (infinite := np.isinf(numbers)).any():
            raise cell_error(column, infinite, "but numbers must be finite. Correct or blank it.")
        if stated != "category":
            days = texts.per_row(_iso_days(texts.distinct), np.nan)
        worded = np.isnan(numbers) & np.isnan(days)
        levels = np.where(worded, texts.per_row(texts.distinct, None), levels)
    for each, content in ((kind, numbers + 0.0), ("date", days), ("level", levels)):
        if len(rows := np.flatnonzero(pd.notna(content))):
            yield each, rows, content[rows]


def _iso_days(texts: Array) -> Array:
    """In seconds, or NaN. No other spelling of a date is certain from one cell."""
    plain = pd.Series(texts, dtype=object).where(matches(texts, r"^\d{4}-\d\d-\d\d$"))
    days = pd.to_datetime(plain, format="%Y-%m-%d", errors="coerce")
    return (days - _EPOCH).dt.total_seconds().to_numpy(float)


def _coded(
    column: str, rows: Array, content: Array, vocabulary: Vocabulary, storing: bool
) -> tuple[Array, Array]:
    """The rows whose cells have codes, and the slots of those cells."""

    def codes_of(texts: Sequence[str]) -> Array:
        if storing:
            lacking = np.array(texts, object)[vocabulary.encode(SECTION, texts) == UNSEEN]
            vocabulary.add({SECTION: sorted(lacking)})
        return vocabulary.encode(SECTION, texts)

    slots = np.full((len(rows), CELL_SLOTS), np.nan, np.float32)
    slots[:, 0] = codes_of([column])
    if content.dtype == object:
        places, distinct = pd.factorize(content)
        slots[:, 1] = codes_of(distinct.tolist())[places]
    else:
        pieces = (content.view(np.uint64)[:, None] >> _SHIFTS) & _PIECE
        slots[:, 1:] = (pieces.astype(np.uint32) + NEW_CODES.start).view(np.float32)
    kept = (slots != UNSEEN).all(axis=1)
    return rows[kept], slots[kept]
