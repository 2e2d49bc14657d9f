"""What differs between SQLite and PostgreSQL: opening, transactions and locks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sqlalchemy import Connection, Engine, Select, Table
from sqlalchemy.dialects import postgresql, sqlite

from headstart.storage.sql import forks

PATIENCE_SECONDS = 60  # of a writer that waits for its turn
# We begin each transaction ourselves, since the drivers would not begin the kinds that we need.
ENGINE_OPTIONS: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}


class Dialect(ABC):
    engine: Engine

    @contextmanager
    def connect(self, to_write: bool = False) -> Iterator[Connection]:
        turn = self.turn_to_write() if to_write else nullcontext()
        with forks.using(self.engine), turn, self.engine.connect() as connection:
            yield connection

    @abstractmethod
    def turn_to_write(self) -> AbstractContextManager[object]:
        """Writers wait here, before they take a connection."""

    @abstractmethod
    def has_model_table(self, connection: Connection) -> bool: ...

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
    def lock_groups(self, connection: Connection) -> None:
        """One writer at a time may change the ledger. Call this after `lock_tasks`."""

    @abstractmethod
    def erase_deleted(self) -> None:
        """After a commit, clear what it deleted off the disk, if no reader is in the way."""

    @abstractmethod
    def refresh_lock(self) -> AbstractContextManager[object]:
        """The system releases it if the process is killed."""

    @abstractmethod
    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """A statement that can say what to do on a conflict."""
