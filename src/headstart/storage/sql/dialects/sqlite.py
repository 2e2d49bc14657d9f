"""Opening, transactions and locks in SQLite."""

import errno
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, QueuePool, Select, Table, create_engine, inspect
from sqlalchemy.dialects import sqlite

from headstart.errors import InputError
from headstart.files.atomic import hidden_beside
from headstart.storage.locking import locked
from headstart.storage.sql.dialects.dialect import ENGINE_OPTIONS, PATIENCE_SECONDS, Dialect
from headstart.storage.sql.tables import model

_POLL_SECONDS = 0.005  # about as long as a write takes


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
            opened = sqlite3.connect(
                uri, timeout=PATIENCE_SECONDS, uri=True, check_same_thread=False
            )
            try:
                opened.execute("PRAGMA secure_delete = ON")  # forgotten rows are overwritten
                opened.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
            except UnicodeDecodeError:  # SQLite's own message quotes the damaged bytes
                raise sqlite3.DatabaseError("malformed database schema") from None
            self._file = self._file or self._path.stat()
            return opened

        pool: dict[str, Any] = {"poolclass": QueuePool, "max_overflow": -1}
        self.engine = create_engine("sqlite://", creator=connect, **pool, **ENGINE_OPTIONS)

    @contextmanager
    def turn_to_write(self) -> Iterator[None]:
        """Up to 3.51.2, SQLite can lose a commit that races a checkpoint (sqlite.org/wal.html).

        Its own lock does not cover the checkpoint that follows a commit, and a forced one goes
        ahead without that lock if it is taken. This lock covers both.
        """
        self._require_same_file()  # filelock would make a deleted folder again
        lock = FileLock(hidden_beside(self._path, "write.lock"), mode=0o666)
        try:
            lock.acquire(PATIENCE_SECONDS, poll_interval=_POLL_SECONDS)
        except OSError as error:
            cause = "database is locked" if isinstance(error, Timeout) else str(error)
            raise sqlite3.OperationalError(cause) from None
        try:
            yield
        finally:
            lock.release()

    def has_model_table(self, connection: Connection) -> bool:
        return inspect(connection).has_table(model.name)

    def prepare(self) -> None:
        with self.connect() as connection:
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

    def lock_groups(self, connection: Connection) -> None:
        """A writer already has the whole database."""

    def erase_deleted(self) -> None:
        # Until a checkpoint, the blanked pages are only in the log, behind their older versions.
        with self.connect(to_write=True) as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 0")
            try:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {PATIENCE_SECONDS * 1000}")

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


@cache
def _for_sqlite(query: Select[Any]) -> str:
    return str(query.compile(dialect=sqlite.dialect(paramstyle="named")))
