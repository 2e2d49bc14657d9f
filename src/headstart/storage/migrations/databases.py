"""A database of schema 1, which kept no observations. It is read as it is until the first write."""

import json
from collections.abc import Sequence

from sqlalchemy import Connection, LargeBinary

from headstart.records import to_tree
from headstart.storage.migrations.decoding import decoded
from headstart.storage.observations import as_lines, observed_in
from headstart.storage.sql import tables
from headstart.storage.sql.packing import PackedTask, checked, sealed, unpacked_rows
from headstart.storage.sql.store import SqlStore


class Schema1Store(SqlStore):
    """It gives each task as schema 2 would hold it."""

    def packed(self, keys: Sequence[bytes], observed: bool = False) -> list[PackedTask | None]:
        return [task and self._upgraded(task, observed) for task in super().packed(keys)]

    def migrate(self) -> None:
        """In the caller's transaction, which must be the only writer."""
        stale = tables.tasks.c.generation != self.generation  # left by a refresh that was killed
        self.connection.execute(tables.tasks.delete().where(stale))
        add_observations(self.connection)
        after = b""
        while keys := self.page_after(after):
            self.write([task for task in self.packed(keys, True) if task], self.generation)
            after = keys[-1]
        self.connection.execute(tables.pending.delete())
        head = {"schema_version": tables.SCHEMA_VERSION, "building": None}
        self.connection.execute(tables.model.update().values(head))

    def _upgraded(self, stored: PackedTask, observed: bool) -> PackedTask:
        try:
            records, levels = checked(stored, self._schema, seal=0)
        except (TypeError, ValueError):
            return stored  # still damaged, so that reading it says so and it can be forgotten
        lines = []
        if observed:
            rows = unpacked_rows(records, self._schema)
            cells = decoded(to_tree(self._schema), rows.values, levels)
            lines = as_lines(observed_in(rows, cells))
        return sealed(stored.name, stored.size, records + json.dumps(levels).encode(), lines)


def add_observations(connection: Connection) -> None:
    kind = LargeBinary().compile(dialect=connection.dialect)
    connection.exec_driver_sql(f"ALTER TABLE {tables.tasks.name} ADD observations {kind}")
    tables.metadata.create_all(connection)
