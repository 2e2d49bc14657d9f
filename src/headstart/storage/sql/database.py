"""Transactions on one database, whose failures become `StoreError`s with no password or row."""

import re
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from headstart.errors import StoreError
from headstart.storage.sql import forks
from headstart.storage.sql.dialects.addresses import dialect_for
from headstart.storage.urls import without_password

_FAILURES = SQLAlchemyError, sqlite3.Error
# After these, a driver quotes the statement or its rows, which may be anybody's.
_DETAILS = re.compile(r"\n| with text ")


class Database:
    def __init__(self, url: str, may_create: bool = False) -> None:
        self.dialect, self.name = dialect_for(url, may_create), without_password(url)
        forks.register(engine := self.dialect.engine)
        self.close = weakref.finalize(self, forks.close, engine)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Every statement sees the database as it was at the first."""
        try:
            with self.dialect.connect() as connection:
                self.dialect.begin_reading(connection)
                yield connection
                connection.commit()
        except _FAILURES as error:
            raise self._failure(error) from None

    @contextmanager
    def writing(self, alone: bool = False) -> Iterator[Connection]:
        with self.reporting(), self.dialect.connect(to_write=True) as connection:
            self.dialect.begin_writing(connection, alone)
            yield connection
            with self.reporting(" It is not known whether the change was saved."):
                connection.commit()

    def erase_deleted(self) -> None:
        with suppress(*_FAILURES):  # the change is saved, so its call must not fail
            self.dialect.erase_deleted()

    @contextmanager
    def reporting(self, if_lost: str = "") -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._failure(error, if_lost) from None

    def _failure(self, error: Exception, if_lost: str = "") -> StoreError:
        cause = _DETAILS.split(str(getattr(error, "orig", None) or error))[0].rstrip(".")
        if getattr(error, "connection_invalidated", False):
            return StoreError(
                f"Lost the connection to {self.name}: {cause}.{if_lost} The next call reconnects."
            )
        return StoreError(f"Cannot use {self.name}: {cause}.")
