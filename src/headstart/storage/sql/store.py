"""The tasks of one generation, as one transaction sees them."""

import json
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from sqlalchemy import Connection, Executable, Table, bindparam, select

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.data.ledger import Book
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.schema import Schema
from headstart.errors import InputError
from headstart.storage.sql import tables
from headstart.storage.sql.book import SqlBook
from headstart.storage.sql.dialects.dialect import Dialect
from headstart.storage.sql.packing import PackedTask, digest, levels_by_task, pack, unpack
from headstart.storage.sql.tables import tasks
from headstart.storage.store import Store

PAGE_TASKS = 2000  # also keeps a statement within the databases' limits on parameters
_PAGE_ROWS = 50_000

_NAMES: Any = bindparam("wanted", expanding=True)
_OURS = tasks.c.generation == bindparam("generation")
_ENCODED = select(*(tasks.c[field] for field in PackedTask._fields[:-1])).where(_OURS)
_ONE = _ENCODED.where(tasks.c.name == bindparam("name"))
_MANY = _ENCODED.where(tasks.c.name.in_(_NAMES))
_OBSERVED = _MANY.add_columns(tasks.c.observations)
_SIZES = select(tasks.c.name, tasks.c.size).where(_OURS)
_CHECKSUMS = select(tasks.c.name, tasks.c.checksum).where(_OURS, tasks.c.name.in_(_NAMES))
_NEXT = _SIZES.where(tasks.c.name > bindparam("after")).order_by(tasks.c.name)
_MET = select(tables.levels).where(tables.levels.c.digest.in_(_NAMES))


class SqlStore(Store):
    """Its vocabulary starts empty, and grows with the tasks that are read."""

    def __init__(
        self,
        connection: Connection,
        dialect: Dialect,
        schema: Schema,
        generation: int,
        building: int | None = None,
    ) -> None:
        self.vocabulary = Vocabulary()
        self.connection, self.generation, self.building = connection, generation, building
        self._dialect, self._schema = dialect, schema
        self.has_deleted, self.book = False, self.book_of(generation)

    def book_of(self, generation: int) -> Book:
        return SqlBook(self.connection, self._dialect, generation)

    @property
    def books(self) -> list[Book]:
        return [self.book] if self.building is None else [self.book, self.book_of(self.building)]

    def names(self, most: int | None = None) -> Array:
        ordered = select(tasks.c.name).where(_OURS).order_by(tasks.c.name).limit(most)
        return as_names(self.connection.scalars(ordered, {"generation": self.generation}).all())

    def sizes(self, names: Array) -> Array:
        found = dict(self._among(_SIZES.where(tasks.c.name.in_(_NAMES)), keys := as_keys(names)))
        return np.array([found.get(key, 0) for key in keys], np.int64)

    def get(self, names: Array, observed: bool = False) -> Batch:
        return unpack(names, self.packed(as_keys(names), observed), self.vocabulary, self._schema)

    def scan(self) -> Batch:
        return self.get(self.names(), True)

    def pages(self) -> Iterator[tuple[Batch, Vocabulary]]:
        after = b""
        while keys := self.page_after(after):
            vocabulary, after = deepcopy(self.vocabulary), keys[-1]
            packed = self.packed(keys, True)
            yield unpack(as_names(keys), packed, vocabulary, self._schema), vocabulary

    def update(self, names: Array, change: Callable[[Batch], Batch]) -> None:
        self._dialect.lock_tasks(self.connection, as_keys(names))
        self._replace(change(self.get(names, True)))

    def delete(self, names: Array) -> None:
        self._dialect.lock_tasks(self.connection, keys := as_keys(names))
        self._erase(keys)

    def remove_rows(self, names: Array, drop: Callable[[Batch], Array]) -> None:
        self._dialect.lock_tasks(self.connection, keys := as_keys(names))
        held = self.get(names, True)
        kept = held.where(~drop(held)).filled()
        self._erase(keys)
        self._replace(kept)

    def never_met(self, lacking: dict[str, list[str]]) -> dict[str, list[str]]:
        digests = self._category_digests(lacking)
        for (met,) in self._among(_MET, list(digests)):
            del digests[met]
        new: dict[str, list[str]] = {}
        for column, level in digests.values():
            new.setdefault(column, []).append(level)
        return new

    def add(self, batch: Batch, vocabulary: Vocabulary) -> None:
        """Write these tasks, and note their new categories as met."""
        self.write(pack(batch, vocabulary, self._schema), self.generation)
        if (batch.values[:, self._schema.level_slots] < 0).any():
            levels = levels_by_task(batch, vocabulary, self._schema).values()
            self._insert_new(
                tables.levels, {d for each in levels for d in self._category_digests(each)}
            )

    def write(self, packed: Sequence[PackedTask], generation: int) -> None:
        if packed:
            insert = self._dialect.insert(tasks)
            replaced = {field: insert.excluded[field] for field in PackedTask._fields[1:]}
            upsert = insert.on_conflict_do_update(index_elements=tasks.primary_key, set_=replaced)
            rows = [task._asdict() | {"generation": generation} for task in packed]
            self.connection.execute(upsert, rows)

    def remove(self, table: Table, keys: Sequence[bytes]) -> None:
        for first in range(0, len(keys), PAGE_TASKS):
            wanted = {"wanted": keys[first : first + PAGE_TASKS]}
            self.connection.execute(table.delete().where(table.c.name.in_(_NAMES)), wanted)

    def packed(self, keys: Sequence[bytes], observed: bool = False) -> list[PackedTask | None]:
        if len(keys) == 1 and not observed:  # the commonest call, which a list would slow down
            wanted = {"generation": self.generation, "name": keys[0]}
            row = self._dialect.first(self.connection, _ONE, wanted)
            return [row and PackedTask(*row)]
        rows = self._among(_OBSERVED if observed else _MANY, keys)
        found = {row[0]: PackedTask(*row) for row in rows}
        return [found.get(key) for key in keys]

    def checksums(self, keys: Sequence[bytes]) -> dict[bytes, int]:
        return dict(self._among(_CHECKSUMS, keys))

    def page_after(self, key: bytes) -> list[bytes]:
        """The next tasks in order, as many as are comfortable in memory."""
        wanted = {"generation": self.generation, "after": key}
        found = self.connection.execute(_NEXT.limit(PAGE_TASKS), wanted).all()
        count = int(np.searchsorted(np.cumsum([size for _, size in found]), _PAGE_ROWS)) + 1
        return [name for name, _ in found[:count]]

    def _replace(self, batch: Batch) -> None:
        self.add(batch, self.vocabulary)
        if self.building is not None:
            self._insert_new(tables.pending, as_keys(batch.names))

    def _erase(self, keys: Sequence[bytes]) -> None:
        """From every generation, so that no refresh can bring them back."""
        self.remove(tasks, keys)
        self.remove(tables.pending, keys)
        self.has_deleted = True

    def _among(self, query: Executable, values: Sequence[Any]) -> Iterator[Any]:
        for first in range(0, len(values), PAGE_TASKS):
            wanted = {"generation": self.generation, "wanted": values[first : first + PAGE_TASKS]}
            yield from self.connection.execute(query, wanted).all()

    def _insert_new(self, table: Table, values: Any) -> None:
        # In order, so that two writers never wait for each other.
        if rows := [{table.c[0].name: value} for value in sorted(values)]:
            self.connection.execute(self._dialect.insert(table).on_conflict_do_nothing(), rows)

    def _category_digests(self, levels: Any) -> dict[int, tuple[str, str]]:
        categories = {self._schema.features[slot].name for slot in self._schema.level_slots}
        pairs = (
            (column, level) for column in levels if column in categories for level in levels[column]
        )
        return {digest(json.dumps(pair).encode()): pair for pair in pairs}


def as_keys(names: Array) -> list[bytes]:
    return [name.encode() for name in names]


def as_names(keys: Sequence[bytes]) -> Array:
    try:
        return np.array([key.decode() for key in keys], object)
    except (AttributeError, UnicodeDecodeError):
        raise InputError(
            "A task's id is damaged in the database. Restore the database from a copy."
        ) from None
