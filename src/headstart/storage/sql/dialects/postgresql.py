"""Opening, transactions and locks in PostgreSQL, also behind a pooler such as PgBouncer.

A pooler may give each transaction another session, so no lock, setting or prepared statement
outlasts its transaction.
"""

import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from threading import Semaphore
from typing import Any

from sqlalchemy import URL, Connection, Table, create_engine, text
from sqlalchemy.dialects import postgresql
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from headstart.errors import InputError
from headstart.storage.sql.dialects.dialect import ENGINE_OPTIONS, PATIENCE_SECONDS, Dialect
from headstart.storage.sql.forks import per_process
from headstart.storage.sql.tables import REPLICATE_MODEL, model

_MOST_WRITERS = 8  # of a pool's 15 connections, which leaves the rest to predictions
_POLL_SECONDS = 0.2  # of a refresh that waits for another

# The refresh lock's transaction is idle for as long as learning takes.
_NO_TIME_LIMITS = """
    SELECT count(set_config(name, '0', true)) FROM pg_settings
    WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')
"""
_SCHEMAS = f"""
    SELECT current_schema(), nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE pg_class.oid = to_regclass('{model.name}')
"""
_NEEDS_IDENTITY = f"""
    SELECT 1 FROM pg_class JOIN pg_publication_tables ON tablename = relname
    WHERE oid = to_regclass('{model.name}') AND schemaname = current_schema()
    AND relreplident = 'd' AND pg_has_role(relowner, 'USAGE')
"""


class PostgreSQL(Dialect):
    """Advisory locks order the writers. They queue fairly, and cover tasks that have no row yet."""

    _OURS = 0x68656164  # "head" in ASCII: the first half of each lock's key
    _MODEL, _REFRESH, _GROUPS = -1, -2, -3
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
        options: dict[str, Any] = {k: v for k, v in self._TIMEOUTS if k not in url.query}
        # Left to itself, a SQL_ASCII database would have psycopg give bytes for text.
        options |= {"prepare_threshold": None, "client_encoding": "utf8"}
        url = url.set(drivername="postgresql+psycopg")
        self.engine = create_engine(url, connect_args=options, **ENGINE_OPTIONS)
        self._turns = per_process(lambda: Semaphore(_MOST_WRITERS))

    @contextmanager
    def turn_to_write(self) -> Iterator[None]:
        if not (turns := self._turns()).acquire(timeout=PATIENCE_SECONDS):
            raise SQLAlchemyError("waited over a minute behind other writers")
        try:
            yield
        finally:
            turns.release()

    def has_model_table(self, connection: Connection) -> bool:
        if (schemas := connection.exec_driver_sql(_SCHEMAS).first()) is None:
            return False
        first, found = schemas
        if found != first:  # it may be somebody else's, which a save would replace
            raise InputError(
                f"The database's search_path begins with the schema {first!r}, which holds no "
                f"model, and goes on to {found!r}, which does. Choose one: end the URL with "
                "?options=-csearch_path%3DNAME, or set the role's search_path."
            )
        return True

    def prepare(self) -> None:
        """The database must exist already."""

    def begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def begin_writing(self, connection: Connection, alone: bool) -> None:
        # What is read after a lock must be what its last holder wrote, whatever the default level.
        connection.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL lock_timeout = '{PATIENCE_SECONDS}s'; "
            f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({self._OURS}, {self._MODEL})"
        )
        # The table may have been made without one. Adding it blocks readers, so only if needed.
        if alone and connection.exec_driver_sql(_NEEDS_IDENTITY).first():
            connection.execute(REPLICATE_MODEL)

    def lock_tasks(self, connection: Connection, names: Iterable[bytes]) -> None:
        keys = sorted({zlib.crc32(name) % self._TASK_LOCKS for name in names})
        lock = "SELECT pg_advisory_xact_lock(:ours, key) FROM unnest(CAST(:keys AS int[])) key"
        connection.execute(text(lock), {"ours": self._OURS, "keys": keys})

    def lock_groups(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({self._OURS}, {self._GROUPS})")

    def erase_deleted(self) -> None:
        """The server's own vacuuming decides when."""

    @contextmanager
    def refresh_lock(self) -> Iterator[None]:
        lock = f"SELECT pg_try_advisory_xact_lock({self._OURS}, {self._REFRESH})"
        while True:
            with self.connect() as connection:
                connection.exec_driver_sql(
                    f"BEGIN ISOLATION LEVEL READ COMMITTED; {_NO_TIME_LIMITS}"
                )
                if connection.exec_driver_sql(lock).scalar():
                    try:
                        yield
                    finally:
                        connection.invalidate()  # frees the lock, and cannot fail if it is lost
                    return
            # Waiting in the server would take a pooled connection that the lock's holder needs.
            time.sleep(_POLL_SECONDS)

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)
