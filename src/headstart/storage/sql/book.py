"""The ledger of one generation, as one transaction sees it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from headstart.data.ledger import Book
from headstart.storage.sql.dialects.dialect import Dialect
from headstart.storage.sql.tables import groups

_PAGE = 2000  # keeps a statement within the databases' limits on parameters
_WANTED = (
    groups.c.generation == bindparam("generation"),
    groups.c.name.in_(bindparam("wanted", expanding=True)),
)
_READ, _DELETE = (
    select(groups.c.name, groups.c.content).where(*_WANTED),
    groups.delete().where(*_WANTED),
)


@dataclass
class SqlBook(Book):
    connection: Connection
    dialect: Dialect
    generation: int

    def opened(self, to_write: bool) -> AbstractContextManager[object]:
        if to_write:
            self.dialect.lock_groups(self.connection)
        return nullcontext()

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        found = {
            key: content
            for page in self._pages(keys)
            for key, content in self.connection.execute(_READ, page)
        }
        return [found.get(key) for key in keys]

    def put(self, entries: Mapping[bytes, bytes | None]) -> None:
        for page in self._pages([key for key, content in entries.items() if content is None]):
            self.connection.execute(_DELETE, page)
        rows = [
            {"name": key, "generation": self.generation, "content": content}
            for key, content in entries.items()
            if content
        ]
        if rows:
            insert = self.dialect.insert(groups)
            replaced = {"content": insert.excluded.content}
            self.connection.execute(
                insert.on_conflict_do_update(index_elements=groups.primary_key, set_=replaced), rows
            )

    def _pages(self, keys: Sequence[bytes]) -> list[dict[str, object]]:
        return [
            {"generation": self.generation, "wanted": keys[first : first + _PAGE]}
            for first in range(0, len(keys), _PAGE)
        ]
