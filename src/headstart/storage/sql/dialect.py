"""What differs between SQLite and PostgreSQL: opening, transactions and locks."""

import errno
import os
import re
import sqlite3
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    QueuePool,
    Select,
    Table,
    create_engine,
    make_url,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError

from headstart.errors import InputError
from headstart.storage.locking import locked
from headstart.storage.urls import without_password

_PATIENCE_SECONDS = 60  # of a writer that waits for its turn
# We begin each transaction ourselves, since the drivers would not begin the kinds that we need.
_ENGINE: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}


class Dialect(ABC):
    engine: Engine

    @abstractmethod
    def prepare(self) -> None:
        """Get ready to take a model."""

    @abstractmethod
    def begin_reading(self, connection: Connection) -> None: ...

    def first(self, connection: Connection, query: Select[Any], values: dict[str, Any]) -> Any:
        """The first row or `None`, for the few queries that every prediction makes."""
        return connection.execute(query, values).first()

    @abstractmethod
    def begin_writing(self, connection: Connection, alone: bool) -> None:
        """Unless it is `alone`, others may write at once to the tasks that it has not locked."""

    @abstractmethod
    def lock_tasks(self, connection: Connection, names: Iterable[bytes]) -> None:
        """Call this once in a transaction, or two writers could wait for each other."""

    @abstractmethod
    def erase_deleted(self) -> None:
        """After a commit, clear what it deleted off the disk, if that needs no waiting."""

    @abstractmethod
    def refresh_lock(self) -> AbstractContextManager[object]:
        """The system releases it if the process is killed."""

    @abstractmethod
    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """A statement that can say what to do on a conflict."""


class SQLite(Dialect):
    """One writer at a time. With a write-ahead log, readers never wait."""

    def __init__(self, url: URL, may_create: bool) -> None:
        if url.host or url.query or url.database in (None, "", ":memory:"):
            raise InputError(
                "A SQLite URL names a file, as in sqlite:///people.db, or with four slashes for "
                "an absolute path. It takes no options."
            )
        self._path = Path(url.database or "").resolve()
        needed = self._path.parent if may_create else self._path
        if not needed.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(needed))
        uri = f"{self._path.as_uri()}?mode={'rwc' if may_create else 'rw'}"
        self._file: os.stat_result | None = None

        def connect() -> sqlite3.Connection:
            self._require_same_file()
            opened = sqlite3.connect(uri, _PATIENCE_SECONDS, uri=True, check_same_thread=False)
            try:
                opened.execute("PRAGMA secure_delete = ON")  # forgotten rows are overwritten
                opened.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
            except UnicodeDecodeError:  # SQLite's own message quotes the damaged bytes
                raise sqlite3.DatabaseError("malformed database schema") from None
            self._file = self._file or self._path.stat()
            return opened

        pool: dict[str, Any] = {"poolclass": QueuePool, "max_overflow": -1}
        self.engine = create_engine("sqlite://", creator=connect, **pool, **_ENGINE)

    def prepare(self) -> None:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def begin_reading(self, connection: Connection) -> None:
        self._require_same_file()
        connection.connection.execute("BEGIN")

    def first(self, connection: Connection, query: Select[Any], values: dict[str, Any]) -> Any:
        # SQLAlchemy's result takes several times as long to build as SQLite takes to answer.
        return connection.connection.execute(_for_sqlite(query), values).fetchone()

    def begin_writing(self, connection: Connection, alone: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        self._require_same_file()

    def lock_tasks(self, connection: Connection, names: Iterable[bytes]) -> None:
        """The writer has the whole database already."""

    def erase_deleted(self) -> None:
        # Until a checkpoint, the blanked pages are only in the log, behind their older versions.
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 0")
            try:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")

    def refresh_lock(self) -> AbstractContextManager[object]:
        return locked(self._path)

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def _require_same_file(self) -> None:
        """SQLite would go on using the old file, where nobody else can see the labels."""
        with suppress(OSError):
            if self._file is None or os.path.samestat(self._file, self._path.stat()):
                return
        raise sqlite3.OperationalError(
            "its file was moved, deleted or replaced while in use. Connect again"
        )


class PostgreSQL(Dialect):
    """Advisory locks order the writers. They queue fairly, and cover tasks that have no row yet."""

    _OURS = 0x68656164  # "head" in ASCII: the first half of each lock's key
    _MODEL, _REFRESH = -1, -2
    _TASK_LOCKS = 64  # tasks share these, since the server has room for only so many
    # Without these, a call to a machine that has gone would wait for minutes.
    _TIMEOUTS = (("connect_timeout", 10), ("keepalives_idle", 10), ("tcp_user_timeout", 30_000))
    _DRIVER_ARGUMENTS = (
        "conninfo",
        "autocommit",
        "prepare_threshold",
        "context",
        "row_factory",
        "cursor_factory",
    )

    def __init__(self, url: URL) -> None:
        if find_spec("psycopg") is None:
            raise InputError(
                "PostgreSQL needs psycopg. Install headstart with its postgresql extra: "
                "pip install '.[postgresql]' in its source folder."
            )
        if any(name in url.query for name in self._DRIVER_ARGUMENTS):
            raise ArgumentError("These take Python values, and a URL can give only text.")
        options = {name: value for name, value in self._TIMEOUTS if name not in url.query}
        url = url.set(drivername="postgresql+psycopg")
        self.engine = create_engine(url, connect_args=options, **_ENGINE)

    def prepare(self) -> None:
        """The database must exist already."""

    def begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def begin_writing(self, connection: Connection, alone: bool) -> None:
        # What is read after a lock must be what its last holder wrote, whatever the default level.
        connection.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL lock_timeout = '{_PATIENCE_SECONDS}s'; "
            f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({self._OURS}, {self._MODEL})"
        )

    def lock_tasks(self, connection: Connection, names: Iterable[bytes]) -> None:
        keys = sorted({zlib.crc32(name) % self._TASK_LOCKS for name in names})
        lock = "SELECT pg_advisory_xact_lock(:ours, key) FROM unnest(CAST(:keys AS int[])) key"
        connection.execute(text(lock), {"ours": self._OURS, "keys": keys})

    def erase_deleted(self) -> None:
        """The server's own vacuuming decides when."""

    @contextmanager
    def refresh_lock(self) -> Iterator[None]:
        with self.engine.connect() as connection:
            try:
                connection.exec_driver_sql(
                    "BEGIN ISOLATION LEVEL READ COMMITTED; "
                    f"SELECT pg_advisory_xact_lock({self._OURS}, {self._REFRESH}); SELECT 1"
                )
                yield
            finally:
                connection.invalidate()  # closing frees the lock, and cannot fail if it is lost

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)


@cache
def _for_sqlite(query: Select[Any]) -> str:
    return str(query.compile(dialect=sqlite.dialect(paramstyle="named")))


def dialect_for(address: str, may_create: bool) -> Dialect:
    if re.search(r"[\0\r\n]", address):
        raise InputError("The database's URL holds a line break or a null character. Remove it.")
    shown = without_password(address)
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise InputError(
            f"{shown} is not a URL such as postgresql://user:password@host:5432/database."
        ) from None
    if url.get_backend_name() == "sqlite":
        return SQLite(url, may_create)
    if url.get_backend_name() not in ("postgres", "postgresql"):  # whatever driver it names
        raise InputError(f"Cannot use {shown}. The URL must begin sqlite:/// or postgresql://.")
    if "@" in f"{url.host}{url.database}" or address.partition("?")[0].count("@") > 1:
        # The rest of the password would be taken for the host, and be sent out in a look-up.
        raise InputError(f"{shown} has more than one @. Write %40 for one in a name or password.")
    try:
        address.encode()
        return PostgreSQL(url)
    except UnicodeEncodeError:
        raise InputError("The database's URL is not valid UTF-8.") from None
    except ArgumentError:
        raise InputError(f"{shown} has an option after its ? that cannot be used.") from None
