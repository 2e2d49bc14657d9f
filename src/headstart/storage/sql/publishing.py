"""Move a database to a refreshed state, while others go on reading and writing.

Every task is encoded again into a new generation, a page at a time. Meanwhile, writers list the
tasks that they change as pending, and those are copied again. Only the last few are copied with
writers held off, in the transaction that makes the new generation the live one.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from sqlalchemy import Table, or_, select

from headstart.data import ledger
from headstart.data.ledger import Messages
from headstart.data.vocabulary import Vocabulary
from headstart.errors import StoreError
from headstart.storage.repository import Encoded, Repository, State, Translate, View
from headstart.storage.sql.packing import PackedTask, pack
from headstart.storage.sql.store import PAGE_TASKS, SqlStore, as_names
from headstart.storage.sql.tables import groups, levels, model, pending, tasks

_CATCH_UPS = 3  # passes over the pending tasks, before writers must wait


@dataclass
class Publication:
    repository: Repository
    old: int
    new: int
    state: State
    translate: Translate

    def run(self, state: bytes) -> None:
        with self._opened(self.repository.writing(alone=True), begun=False) as (_, store):
            store.connection.execute(model.update().values(building=self.new))
            store.connection.execute(pending.delete())
        try:
            self._copy(pending_only=False)
            for _ in range(_CATCH_UPS):
                self._copy(pending_only=True)
            self._switch(state)
        finally:
            with suppress(StoreError):  # what is left is never read, and the next refresh sweeps it
                self._sweep()

    def _copy(self, pending_only: bool) -> None:
        after = b""
        while True:
            with self._opened(self.repository.reading()) as (state, store):
                keys = _pending(store, after) if pending_only else store.page_after(after)
                read, rows = store.checksums(keys), _rows(state, store, keys)
            if not keys:
                return
            (packed, messages), after = self._translated(rows), keys[-1]
            with self._opened(self.repository.writing(alone=True)) as (_, store):
                # A task that has changed since it was read is pending, or else forgotten.
                now = store.checksums(keys)
                unchanged = np.array([now.get(task.name) == read[task.name] for task in packed])
                self._write(
                    store,
                    list(compress(packed, unchanged)),
                    messages and messages.select(unchanged),
                )

    def _switch(self, state: bytes) -> None:
        with self._opened(self.repository.writing(alone=True)) as (old_state, store):
            while keys := _pending(store, b""):
                self._write(store, *self._translated(_rows(old_state, store, keys)))
            head = {"generation": self.new, "revision": self.new, "building": None, "state": state}
            store.connection.execute(model.update().values(head))
            store.connection.execute(levels.delete())

    def _sweep(self) -> None:
        """Delete the generations that nobody will read again: the old one, or ours if we failed."""
        with self._connection() as connection:
            connection.execute(
                model.update().where(model.c.building == self.new).values(building=None)
            )
        for table in (tasks, groups):
            self._sweep_table(table)

    def _sweep_table(self, table: Table) -> None:
        in_use = or_(
            model.c.generation == table.c.generation, model.c.building == table.c.generation
        )
        dead, after = ~select(model.c.revision).where(in_use).exists(), b""
        while True:
            with self.repository.reading() as view:
                listed = select(table.c.name).where(table.c.name > after).order_by(table.c.name)
                keys = _sql(view).connection.scalars(listed.limit(PAGE_TASKS)).all()
            if not keys:
                return
            with self._connection() as connection:
                connection.execute(
                    table.delete().where(table.c.name.between(keys[0], keys[-1]), dead)
                )
            after = keys[-1]

    def _translated(self, rows: Encoded) -> tuple[list[PackedTask], Messages | None]:
        batch = self.translate(rows, vocabulary := Vocabulary())
        return pack(batch, vocabulary, self.state.schema), self.state.prior.messages(batch)

    def _write(self, store: SqlStore, packed: list[PackedTask], messages: Messages | None) -> None:
        store.write(packed, self.new)
        store.remove(pending, keys := [task.name for task in packed])
        if messages is not None:
            ledger.post(store.book_of(self.new), as_names(keys), messages)

    @contextmanager
    def _opened(
        self, transaction: AbstractContextManager[View], begun: bool = True
    ) -> Iterator[tuple[State, SqlStore]]:
        with transaction as view:
            store = _sql(view)
            if store.generation != self.old or (begun and store.building != self.new):
                raise StoreError(
                    "The model was replaced during this refresh, which was dropped. It was saved "
                    "over, or this refresh lost its lock's connection and another took over."
                )
            yield view.state, store

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        with self.repository.writing(alone=True) as view:
            yield _sql(view).connection


def _sql(view: View) -> SqlStore:
    assert isinstance(view.store, SqlStore)
    return view.store


def _pending(store: SqlStore, after: bytes) -> Sequence[bytes]:
    listed = select(pending.c.name).where(pending.c.name > after).order_by(pending.c.name)
    return store.connection.scalars(listed.limit(PAGE_TASKS)).all()


def _rows(state: State, store: SqlStore, keys: Sequence[bytes]) -> Encoded:
    return Encoded(state, store.get(as_names(keys), True), store.vocabulary)
