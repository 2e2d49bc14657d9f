"""A model in a database: each call is a transaction, and the state is read when it has changed."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any, NoReturn, Protocol

from sqlalchemy import Connection, select

from headstart.errors import InputError, mention
from headstart.storage.archive import damaged
from headstart.storage.migrations.databases import Schema1Store, add_observations
from headstart.storage.repository import (
    Encoded,
    MemoryRepository,
    Repository,
    State,
    Translate,
    View,
    in_memory,
    inform,
)
from headstart.storage.sql import tables
from headstart.storage.sql.database import Database
from headstart.storage.sql.forks import per_process
from headstart.storage.sql.publishing import Publication
from headstart.storage.sql.sampling import sample_of
from headstart.storage.sql.store import SqlStore
from headstart.storage.sql.tables import SCHEMA_VERSION, model

_HEAD = select(model.c.schema_version, model.c.revision, model.c.generation, model.c.building)


class Codec(Protocol):
    """Turns a state into bytes and back, which takes knowing the methods."""

    def encode(self, state: State) -> bytes: ...

    def decode(self, content: bytes) -> State: ...


class SqlRepository(Repository):
    is_shared = True

    def __init__(self, url: str, codec: Codec) -> None:
        self.database, self._codec = Database(url), codec
        self._known: tuple[int | None, State] = None, None
        self._decoding, self._sampled = per_process(Lock), 0
        with self.database.reading() as connection:
            self._version = _stored_version(connection, self.database)
            _require_readable(self._version, self.database)

    def __deepcopy__(self, memo: object) -> MemoryRepository:
        """A copy is for trying things out, so it must not write to the database."""
        with self.reading() as view:
            held = view.store.scan()
        return MemoryRepository(
            view.state, in_memory(view.state, held, view.store.vocabulary).store
        )

    def __reduce__(self) -> NoReturn:
        raise InputError(
            "A connected model cannot be pickled, since that would write out its password. Call "
            "hs.connect in each process, or take a copy of the model with hs.load."
        )

    @contextmanager
    def reading(self) -> Iterator[View]:
        with self.database.reading() as connection:
            yield self._view(connection)

    @contextmanager
    def writing(self, alone: bool = False) -> Iterator[View]:
        if self._version != SCHEMA_VERSION:
            with self.database.writing(alone=True) as connection:
                if isinstance(store := self._view(connection).store, Schema1Store):
                    store.migrate()
        with self.database.writing(alone) as connection:
            before = (view := self._view(connection)).state
            yield view
            if view.state is not before:
                content = self._codec.encode(view.state)
                connection.execute(model.update().values(state=content, revision=_token()))
        if isinstance(view.store, SqlStore) and view.store.has_deleted:
            self.database.erase_deleted()

    @contextmanager
    def refreshing(self) -> Iterator[None]:
        with self.database.reporting(), self.database.dialect.refresh_lock():
            yield

    def sample(self, required: Collection[str]) -> Encoded:
        with self.reading() as view:
            assert isinstance(view.store, SqlStore)
            self._sampled = view.store.generation
            return sample_of(view.store, view.state, required)

    def publish(self, learned: View, translate: Translate) -> None:
        publication = Publication(self, self._sampled, _token(), learned.state, translate)
        publication.run(self._codec.encode(learned.state))
        self.database.erase_deleted()

    def _view(self, connection: Connection) -> View:
        dialect = self.database.dialect
        head: Any = dialect.first(connection, _HEAD, {}) or [None] * 4
        version, revision, generation, building = head
        _require_readable(version, self.database)
        with self._decoding():
            if self._known[0] != revision:
                content = connection.execute(select(model.c.state)).scalar_one()
                if not isinstance(content, bytes):
                    raise damaged(self.database.name, TypeError("its state is not bytes"))
                self._known = revision, self._codec.decode(content)
            state = self._known[1]
        self._version, kind = version, SqlStore if version == SCHEMA_VERSION else Schema1Store
        return View(state, kind(connection, dialect, state.schema, generation, building))


def write_model(url: str, content: bytes, view: View, overwrite: bool) -> None:
    """In one transaction, so that those who are connected see the old model or the new one."""
    database, generation = Database(url, may_create=True), _token()
    with database.reporting():
        database.dialect.prepare()
    with database.writing(alone=True) as connection:
        _require_room(connection, database, overwrite)
        if _stored_version(connection, database) == 1:
            add_observations(connection)
        tables.metadata.create_all(connection)
        for table in tables.metadata.sorted_tables:
            connection.execute(table.delete())
        head: dict[str, Any] = {"revision": _token(), "generation": generation, "state": content}
        connection.execute(model.insert().values(schema_version=SCHEMA_VERSION, **head))
        store = SqlStore(connection, database.dialect, view.state.schema, generation)
        for page, vocabulary in view.store.pages():
            for tasks in page.chunks(row_cost=20, task_cost=200):  # about 5,000 at a time
                store.add(page.span(tasks), vocabulary)
                inform(view.state, store, page.span(tasks))
    database.close()


def require_room(url: str, overwrite: bool) -> None:
    """Fail now as `write_model` would later, and create nothing."""
    try:
        database = Database(url)
    except FileNotFoundError:
        Database(url, may_create=True)  # which checks the folder
        return
    with database.reading() as connection:
        _require_room(connection, database, overwrite)


def _require_room(connection: Connection, database: Database, overwrite: bool) -> None:
    if (version := _stored_version(connection, database)) is not None:
        _require_readable(version, database)
        if not overwrite:
            raise InputError(
                f"{database.name} already holds a model, and its labels would be lost. "
                "To replace it, use " + mention("overwrite", True) + ".",
                setting="overwrite",
            )


def _stored_version(connection: Connection, database: Database) -> int | None:
    if not database.dialect.has_model_table(connection):
        return None
    return connection.scalar(select(model.c.schema_version))


def _require_readable(version: int | None, database: Database) -> None:
    if version is None:
        raise InputError(f"{database.name} holds no model. Fit one, and save it there first.")
    if not isinstance(version, int):
        raise damaged(database.name, TypeError("its schema has no version"))
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{database.name} comes from a newer release of headstart (schema {version}). "
            "Upgrade to open it."
        )


def _token() -> int:
    """Random, not counted, so that a database that is made again never repeats one."""
    return secrets.randbits(63)
