"""Encoded rows, and batches of them grouped by task: all that a method sees of a table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headstart.compute import Array, kernel

UNSEEN = -1.0
"""The code of a level that the model has never met. A blank is NaN."""

NEW_CODES = range(0xDA000000, 0xFA000000)
"""The bits of the codes for levels met since `fit`: float32s too negative for any stored number."""

MOST_COPIES = 16
"""Up to this weight, a row counts exactly as that many copies of it do."""

ID_HALF = 1 << 24
"""An id's hash takes two slots, each with a whole number below this, as a float32 can hold."""

_FIRST_NEW, _PAST_NEW = NEW_CODES.start, NEW_CODES.stop
_UNSEEN_BITS = int(np.float32(UNSEEN).view(np.uint32))


class Rows(NamedTuple):
    """Features, labels, weights, key hashes, and whether the prior was learned from each row.

    A stored row's cells, as they were given, are at one of the `places` in one of the `origins`.
    """

    values: Array
    labels: Array
    weights: Array
    keys: Array
    learned: Array
    origins: Array
    places: Array

    @classmethod
    def of(
        cls, values: Array, labels: Array, weights: Array, keys: Array, learned: Array
    ) -> "Rows":
        """Without their observations."""
        count = len(labels)
        origins, places = np.empty(count, object), np.zeros(count, np.int64)
        return cls(values, labels, weights, keys, learned, origins, places)

    @classmethod
    def unlabelled(cls, values: Array) -> "Rows":
        count = len(values)
        keys, learned = np.zeros(count, np.uint64), np.zeros(count, bool)
        return cls.of(values, np.zeros(count), np.ones(count), keys, learned)

    @property
    def encoded(self) -> tuple[Array, Array, Array, Array, Array]:
        """All but the observations."""
        return self[:5]

    def take(self, positions: Array | slice) -> "Rows":
        # `take` is several times faster than indexing, but first copies all of a strided matrix.
        if isinstance(positions, slice) or not self.values.flags.c_contiguous:
            return Rows(*(np.ascontiguousarray(part[positions]) for part in self))
        positions = np.flatnonzero(positions) if positions.dtype == bool else positions
        return Rows(*(part.take(positions, axis=0) for part in self))

    def join(self, other: "Rows") -> "Rows":
        return Rows(*map(np.concatenate, zip(self, other, strict=True)))

    def put(self, positions: Array | slice, rows: "Rows") -> None:
        for part, new in zip(self, rows, strict=True):
            part[positions] = new

    def fingerprints(self, with_classes: bool = False) -> Array:
        """A hash of each row's content. Sorting by it gives rows a canonical order."""
        return _fingerprints(self.values.view(np.uint32), self.labels * with_classes)


@dataclass(frozen=True)
class Batch:
    """Task `t` is called `names[t]` and owns the rows from `starts[t]` up to `starts[t + 1]`."""

    names: Array
    starts: Array
    rows: Rows

    def __len__(self) -> int:
        return len(self.names)

    @property
    def values(self) -> Array:
        return self.rows.values

    @property
    def labels(self) -> Array:
        return self.rows.labels

    @property
    def weights(self) -> Array:
        return self.rows.weights

    @property
    def codes(self) -> Array:
        """The labels as positions among the classes."""
        return self.rows.labels.astype(np.int32)

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def totals(self) -> Array:
        """Each task's weight, which is its number of labels."""
        return np.bincount(self.owners, self.rows.weights, len(self.names))

    @property
    def owners(self) -> Array:
        """The task of each row."""
        return np.arange(len(self.names)).repeat(self.sizes)

    @property
    def ranks(self) -> Array:
        """The position of each row within its task."""
        return np.arange(self.starts[-1]) - np.repeat(self.starts[:-1], self.sizes)

    def span(self, tasks: slice) -> "Batch":
        """Consecutive tasks, without copying their rows."""
        starts = self.starts[tasks.start : tasks.stop + 1]
        rows = self.rows.take(slice(starts[0], starts[-1]))
        return Batch(self.names[tasks], starts - starts[0], rows)

    def window(self, first: int, stop: int) -> "Batch":
        """The same tasks, with only the rows in a range."""
        starts = self.starts.clip(first, stop) - first
        return Batch(self.names, starts, self.rows.take(slice(first, stop)))

    def select(self, tasks: Array) -> "Batch":
        """The tasks at these positions, which may repeat."""
        sizes = self.sizes[tasks]
        rows = self.rows.take(ranges(self.starts[tasks], sizes))
        return Batch(self.names[tasks], starts_of(sizes), rows)

    def where(self, kept: Array) -> "Batch":
        """The same tasks, with only the marked rows."""
        return Batch(self.names, starts_of(kept)[self.starts], self.rows.take(kept))

    def filled(self) -> "Batch":
        """Only the tasks that have rows."""
        kept = self.sizes > 0
        return Batch(self.names[kept], self.starts[np.r_[kept, True]], self.rows)

    def joined(self, other: "Batch") -> "Batch":
        """Each task's rows, followed by those of the task at the same position in `other`."""
        rows, owners = self.rows.join(other.rows), np.concatenate([self.owners, other.owners])
        return group(self.names, owners, rows, np.zeros(len(owners), np.uint64))[0]

    def replicated(self, most: int = MOST_COPIES) -> "Batch":
        """Each heavy row as copies that share its weight, which is how methods see it."""
        if self.weights.max(initial=0) <= 1:
            return self
        copies = np.ceil(self.weights).clip(max=most).astype(np.int64)
        rows = self.rows._replace(weights=self.weights / copies)
        rows = rows.take(np.repeat(np.arange(len(copies)), copies))
        return Batch(self.names, starts_of(copies)[self.starts], rows)

    def shuffled(self, rng: np.random.Generator, set_slot: int | None = None) -> "Batch":
        """The rows of a set stay together."""
        keys = rng.random(self.starts[-1])
        if set_slot is not None:
            sets = id_codes(self.values, set_slot) + 1j * self.owners
            keys = keys[np.unique(sets, return_inverse=True)[1]]
        order = np.lexsort((keys, self.owners))
        return Batch(self.names, self.starts, self.rows.take(order))

    def chunks(self, row_cost: int, task_cost: int) -> list[slice]:
        return chunks(self.sizes * row_cost + task_cost)


CHUNK_COST = 1 << 20
"""How many numbers a chunk of work may hold at once: 8 MB, which stays near the processor."""


def chunks(costs: Array) -> list[slice]:
    """Cut items into runs of about equal cost. The cuts never depend on the number of threads."""
    before = starts_of(costs)[:-1] // CHUNK_COST
    cuts = [*np.flatnonzero(np.diff(before, prepend=-1)).tolist(), len(costs)]
    return list(map(slice, cuts, cuts[1:]))


def group(names: Array, owners: Array, rows: Rows, within: Array) -> tuple[Batch, Array]:
    """Group rows by task, sorted by `within`. Also returns where each row came from."""
    order = grouped_order(
        owners, starts := starts_of(np.bincount(owners, None, len(names))), within
    )
    return Batch(names, starts, rows.take(order)), order


def canonical(names: Array, owners: Array, rows: Rows, keyed: bool, classes: bool) -> Batch:
    """Rows in an order that depends on their content alone. Of those with one key, the last stays.

    Only `classes` are hashed with the features, since a number's hash would depend on its unit.
    """
    prints = rows.fingerprints(classes)
    if keyed:
        order = np.lexsort((rows.keys, owners))
        owners, rows, prints = owners[order], rows.take(order), prints[order]
        last = np.append((np.diff(owners) != 0) | (np.diff(rows.keys) != 0), True)
        first = np.roll(last, 1)
        # Sending a source's row again, unchanged, must not turn it into a new label.
        same = [part[first] == part[last] for part in (prints, rows.labels, rows.weights)]
        rows.learned[last] |= rows.learned[first] & np.all(same, axis=0)
        owners, rows, prints = owners[last], rows.take(last), prints[last]
    if not classes or np.ptp(rows.weights):
        order = np.lexsort((rows.weights, rows.labels))
        owners, rows, prints = owners[order], rows.take(order), prints[order]
    return group(names, owners, rows, prints)[0]


def merged(held: Batch, owners: Array, rows: Rows, keyed: bool, classes: bool) -> Batch:
    """The tasks' `held` rows and these later ones, in `canonical` order."""
    rows = held.rows.join(rows) if len(held.labels) else rows
    return canonical(held.names, np.concatenate([held.owners, owners]), rows, keyed, classes)


def id_codes(values: Array, slot: int) -> Array:
    """The whole numbers that stand for the ids of sets or groups, or NaN for a blank."""
    return values[:, slot].astype(float) * ID_HALF + values[:, slot + 1]


def starts_of(sizes: Array) -> Array:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def ranges(firsts: Array, sizes: Array) -> Array:
    """The ranges that begin at `firsts`, end to end."""
    starts = starts_of(sizes)
    return np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])


def grouped_order(owners: Array, starts: Array, within: Array) -> Array:
    order = np.empty(len(owners), np.int64)
    keys = np.array(within, np.uint64)
    _sort(np.array(owners, np.int64), starts, keys, starts.copy(), order, np.empty_like(order))
    return order


@kernel
def _sort(
    owners: Array, starts: Array, keys: Array, free: Array, order: Array, spare: Array
) -> None:
    """A counting sort by task, then a merge sort of each task. Numba's own is slow to compile."""
    for row in range(len(owners)):
        order[free[owners[row]]] = row
        free[owners[row]] += 1
    for task in range(len(starts) - 1):
        first, stop, run = starts[task], starts[task + 1], 1
        while run < stop - first:
            for begin in range(first, stop - run, 2 * run):
                left, right, end = begin, begin + run, min(begin + 2 * run, stop)
                if keys[order[right - 1]] <= keys[order[right]]:
                    continue
                for at in range(begin, end):
                    if right < end and (
                        left == begin + run or keys[order[right]] < keys[order[left]]
                    ):
                        spare[at], right = order[right], right + 1
                    else:
                        spare[at], left = order[left], left + 1
                for at in range(begin, end):
                    order[at] = spare[at]
            run *= 2


@kernel
def _fingerprints(bits: Array, labels: Array) -> Array:
    hashes = np.empty(len(labels), np.uint64)
    for row in range(len(labels)):
        state, new = np.uint64(labels[row] + 1) * np.uint64(0x9E3779B97F4A7C15), 0
        for column in range(bits.shape[1]):
            value = int(bits[row, column])
            if _FIRST_NEW <= value < _PAST_NEW:
                # These codes only break ties, or an own column's unit would change the order.
                value, new = _UNSEEN_BITS, (31 * new + value) % _FIRST_NEW
            state = (state ^ np.uint64(value)) * np.uint64(0xBF58476D1CE4E5B9)
            state ^= state >> np.uint64(29)
        hashes[row] = state ^ np.uint64(new)
    return hashes
