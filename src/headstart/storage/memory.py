"""Every task's labelled rows, held so that a change costs only as much as the tasks it touches."""

from bisect import bisect_left
from collections.abc import Callable
from copy import copy as copied
from copy import deepcopy
from dataclasses import replace
from itertools import repeat
from threading import RLock
from typing import Any

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch, Rows, ranges, starts_of
from headstart.data.ledger import Book, MemoryBook
from headstart.data.vocabulary import Vocabulary
from headstart.storage.observations import as_given, observed_in
from headstart.storage.store import Store

_SIZE_BITS = 32


class MemoryStore(Store):
    """A sorted base that is never written to, and a log of the tasks changed since.

    Copies share the base. A changed task has all its rows in the log, at a place that `_changed`
    records as one integer (first row and size), so that NumPy can look many up at once.
    Any number of threads may read while one writes.
    """

    def __init__(self, base: Batch, vocabulary: Vocabulary, book: Book | None = None) -> None:
        self.vocabulary, self.book = vocabulary, book or MemoryBook()
        self._base = base
        self._changed: dict[str, int] = {}
        self._log = self._blank_rows(0)
        self._used = 0
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        held = self.scan()  # leaves out forgotten rows, as do the new origins
        held = replace(held, rows=observed_in(held.rows, as_given(held.rows, stamped=True)))
        return MemoryStore, (held, self.vocabulary.used_by(held.values), self.book)

    def __deepcopy__(self, memo: dict[int, Any]) -> "MemoryStore":
        with self._lock:
            copy = MemoryStore(self._base, deepcopy(self.vocabulary), copied(self.book))
            copy._changed, copy._used = self._changed.copy(), self._used
            copy._log = Rows(*(part[: self._used].copy() for part in self._log))
        return copy

    def changed(self) -> Array:
        """The tasks that have been updated or deleted since the store was made."""
        return np.array(list(self._changed), object)

    def names(self, most: int | None = None) -> Array:
        with self._lock:
            if not self._changed:
                return self._base.names[:most]
            names = np.union1d(self._base.names, self.changed())
            return names[self.sizes(names) > 0][:most]

    def sizes(self, names: Array) -> Array:
        with self._lock:
            return self._locate(names)[2]

    def scan(self) -> Batch:
        with self._lock:
            return self.get(self.names()) if self._changed else self._base

    def get(self, names: Array, observed: bool = False) -> Batch:
        if len(names) == 1:
            rows = self._rows_of(names[0])
            return Batch(names, np.array([0, len(rows.labels)]), rows)
        with self._lock:
            # Rows in a log are never overwritten, so they can be copied outside the lock.
            (logged, firsts, sizes), log = self._locate(names), self._log
        positions, from_log = ranges(firsts, sizes), np.repeat(logged, sizes)
        if from_log.all():
            rows = log.take(positions)
        else:
            rows = self._base.rows.take(np.where(from_log, 0, positions))
            rows.put(from_log, log.take(positions[from_log]))
        return Batch(names, starts_of(sizes), rows)

    def update(self, names: Array, change: Callable[[Batch], Batch]) -> None:
        merged = change(self.get(names))
        count = int(merged.starts[-1])
        with self._lock:
            if self._used + count > len(self._log.labels):
                self._make_room(count)
            self._log.put(slice(self._used, self._used + count), merged.rows)
            self._changed.update(_places(merged, self._used))
            self._used += count

    def delete(self, names: Array) -> None:
        with self._lock:
            self._changed.update(zip(names, repeat(0)))

    def remove_rows(self, names: Array, drop: Callable[[Batch], Array]) -> None:
        self.update(names, lambda held: held.where(~drop(held)))

    def _rows_of(self, name: str) -> Rows:
        """One task's, without the cost of NumPy's calls for many."""
        with self._lock:
            place, rows = self._changed.get(name), self._log
        if place is not None:
            first, size = divmod(place, 1 << _SIZE_BITS)
            span = slice(first, first + size)
        else:
            base, slot = self._base, bisect_left(self._base.names, name)
            found = slot < len(base) and base.names[slot] == name
            rows, span = base.rows, slice(base.starts[slot], base.starts[slot + found])
        return Rows(*[part[span].copy() for part in rows])

    def _locate(self, names: Array) -> tuple[Array, Array, Array]:
        """Whether each task is in the log, its first row there or in the base, and its size."""
        places = np.fromiter(map(self._changed.get, names, repeat(-1)), np.int64, len(names))
        logged = places >= 0
        firsts, sizes = np.divmod(places.clip(0), 1 << _SIZE_BITS)
        base, others = self._base, np.flatnonzero(~logged)
        if len(base):
            slots = np.searchsorted(base.names, names[others]).clip(max=len(base) - 1)
            found = base.names[slots] == names[others]
            firsts[others] = base.starts[slots]
            sizes[others] = found * (base.starts[slots + 1] - base.starts[slots])
        return logged, firsts, sizes

    def _make_room(self, count: int) -> None:
        """Drop superseded rows and double the log, which keeps the average cost constant."""
        live = self.get(self.changed())
        used = int(live.starts[-1])
        log = self._blank_rows(2 * used + count + 256)
        log.put(slice(0, used), live.rows)
        self._log, self._changed, self._used = log, _places(live, 0), used

    def _blank_rows(self, count: int) -> Rows:
        return Rows.unlabelled(np.empty((count, self._base.values.shape[1]), np.float32))


def _places(batch: Batch, offset: int) -> dict[str, int]:
    places = ((batch.starts[:-1] + offset) << _SIZE_BITS) | batch.sizes
    return dict(zip(batch.names, places.tolist(), strict=True))
