"""A table on its way into a fitted model, from a frame or straight from a few dicts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import UNSEEN, Batch
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.cells.dicts import is_columns, is_dict
from headstart.encoding.cells.limits import MAX_CELL_LENGTH
from headstart.encoding.cells.plain import NotPlainError, id_of
from headstart.encoding.cells.texts import Texts
from headstart.encoding.checks.lengths import length_of
from headstart.encoding.own_columns import OWN_SLOTS
from headstart.encoding.schema import ONLY_TASK, Schema, hash_keys

MOST_PLAIN_ROWS = 256  # about where pandas, with its high cost per column, catches up


class Table(ABC):
    """Each row's task, and its `values` as `Schema.encode` gives them."""

    tasks: Texts
    values: Array
    _schema: Schema

    @abstractmethod
    def code_new_levels(self, vocabulary: Vocabulary) -> dict[str, list[str]]:
        """Put the vocabulary's codes in `values`. Returns the texts that it lacks, by column."""

    @abstractmethod
    def with_own(self, vocabulary: Vocabulary, storing: bool) -> Array:
        """`values`, followed by the cells of the rows' own columns."""

    @abstractmethod
    def stored_keys(self) -> Array:
        """The hashes of the rows' keys. It refuses rows that can be predicted but not stored."""

    @abstractmethod
    def observed(self) -> dict[str, pd.Series] | list[dict[str, Any]]:
        """The cells to store: some of a frame's columns, or else a dict for each row."""

    @abstractmethod
    def _written_keys(self) -> list[str]: ...

    def rekeyed(self, held: Batch) -> Batch:
        """Rows that hold one of these keys hashed as written get the hash that it has now."""
        written = [] if self._schema.key is None else self._written_keys()
        if (respelt := self._schema.respelt(written)) == written:
            return held
        hashes = dict(zip(hash_keys(written).tolist(), hash_keys(respelt).tolist(), strict=True))
        keys = np.array([hashes.get(key, key) for key in held.rows.keys.tolist()], np.uint64)
        return replace(held, rows=held.rows._replace(keys=keys))


def encode_table(schema: Schema, table: Any, owner: str) -> Table:
    try:
        return PlainTable(schema, table)
    except NotPlainError:
        pass
    return FrameTable(schema, schema.align(table, owner))


class FrameTable(Table):
    def __init__(self, schema: Schema, frame: pd.DataFrame) -> None:
        self._schema, self.frame = schema, frame
        self.tasks, self.values = schema.tasks(frame), schema.encode(frame)

    def code_new_levels(self, vocabulary: Vocabulary) -> dict[str, list[str]]:
        return self._schema.code_new_levels(self.frame, self.values, vocabulary)

    def with_own(self, vocabulary: Vocabulary, storing: bool) -> Array:
        return self._schema.with_own(self.frame, self.values, vocabulary, storing)

    def stored_keys(self) -> Array:
        keys = self._schema.keys(self.frame)
        self._schema.require_order(self.frame, self.values)
        return keys

    def observed(self) -> dict[str, pd.Series]:
        return self._schema.observed(self.frame)

    def _written_keys(self) -> list[str]:
        return self._schema.written_keys(self.frame).distinct.tolist()


class PlainTable(Table):
    """Dicts of plain cells, without any column of a task's own."""

    def __init__(self, schema: Schema, table: Any) -> None:
        self._schema, self._rows = schema, _few_rows(table)
        if any(length_of(cell) > MAX_CELL_LENGTH for row in self._rows for cell in row.values()):
            raise NotPlainError
        places: dict[str, int] = {}
        codes = [places.setdefault(self._task(row), len(places)) for row in self._rows]
        self.tasks = Texts(np.array(codes), np.array(list(places), object))
        encoded = [self._encode(row) for row in self._rows]
        self._has_new = any(UNSEEN in slots for slots in encoded)
        self.values = np.array(encoded, np.float32)
        if schema.blocks:
            self.values[:, schema.slots_by_encoder] = self.values.copy()
        self.values += 0  # rows are compared by their bits, so -0 becomes 0

    def code_new_levels(self, vocabulary: Vocabulary) -> dict[str, list[str]]:
        lacking: dict[str, set[str]] = {}
        for slot, encoder in self._schema.coded_slots.items() if self._has_new else ():
            for at, row in enumerate(self._rows):
                if self.values[at, slot] == UNSEEN:
                    text = encoder.cell_text(row[encoder.name])
                    self.values[at, slot] = code = vocabulary.encode(encoder.name, [text])[0]
                    if code == UNSEEN:
                        lacking.setdefault(encoder.name, set()).add(text)
        return {name: sorted(texts) for name, texts in lacking.items()}

    def with_own(self, vocabulary: Vocabulary, storing: bool) -> Array:
        if self._schema.own is None or not storing:
            return self.values
        return np.hstack([self.values, np.full((len(self._rows), OWN_SLOTS), np.nan, np.float32)])

    def stored_keys(self) -> Array:
        key, order = self._schema.key, self._schema.order_slot
        if order is not None and np.isnan(self.values[:, order]).any():
            raise NotPlainError
        if key is None:
            return np.zeros(len(self._rows), np.uint64)
        return hash_keys(self._schema.respelt(self._written_keys()))

    def observed(self) -> list[dict[str, Any]]:
        keeps = self._schema.keeps
        return [{name: row[name] for name in row if keeps(name)} for row in self._rows]

    def _written_keys(self) -> list[str]:
        return [id_of(row.get(self._schema.key)) for row in self._rows]

    def _task(self, row: Mapping[Any, Any]) -> str:
        return ONLY_TASK if self._schema.task is None else id_of(row.get(self._schema.task))

    def _encode(self, row: Mapping[Any, Any]) -> list[float]:
        schema, slots = self._schema, list[float]()
        if not schema.takes_plain_cells or (schema.own and any(map(schema.is_own, row))):
            raise NotPlainError
        for encoder in schema.encoders:
            if (cell := row.get(encoder.name)) is None and not self._may_be_blank(
                row, encoder.name
            ):
                raise NotPlainError
            slots += encoder.encode_cell(cell)
        return slots

    def _may_be_blank(self, row: Mapping[Any, Any], name: str) -> bool:
        """Not if the table lacks the column, or if a key such as 0 may stand for it."""
        known = self._schema.may_lack(name) or any(name in each for each in self._rows)
        return known and all(type(key) is str for key in row)


def _few_rows(table: Any) -> Sequence[Mapping[Any, Any]]:
    if is_dict(table) and not is_columns(table):
        return [table]
    few = isinstance(table, list | tuple) and 0 < len(table) <= MOST_PLAIN_ROWS
    if few and all(map(is_dict, table)):
        return table
    raise NotPlainError
