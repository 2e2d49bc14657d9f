"""What tasks' new labels say about their groups, kept as running sums.

A cell is a combination of groups that a row is in, such as a class and its school. A task sends a
Gaussian message to each of its cells, about how far the cell's effect is from the prior's. A cell
passes the sum on to each of its groups, with the others integrated out. A task's messages are kept
too, so that they can be taken back. All lie on a grid, so their sums are exact in any order.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import starts_of

_GRID = 2.0**-20
_TASK, _CELL, _GROUP = b"t", b"c", b"g"


class Book(ABC):
    """Where a store keeps the ledger's entries."""

    @abstractmethod
    def opened(self, to_write: bool) -> AbstractContextManager[object]:
        """Inside, no other writer's change shows."""

    @abstractmethod
    def get(self, keys: Sequence[bytes]) -> list[bytes | None]: ...

    @abstractmethod
    def put(self, entries: Mapping[bytes, bytes | None]) -> None:
        """`None` deletes an entry."""


class MemoryBook(Book):
    def __init__(self, entries: Mapping[bytes, bytes] | None = None) -> None:
        self._entries, self._lock = dict(entries or {}), RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return MemoryBook, (self._entries.copy(),)

    def opened(self, to_write: bool) -> AbstractContextManager[object]:
        return self._lock

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return list(map(self._entries.get, keys))

    def put(self, entries: Mapping[bytes, bytes | None]) -> None:
        for key, content in entries.items():
            if content is None:
                self._entries.pop(key, None)
            else:
                self._entries[key] = content


class Cells(NamedTuple):
    """Whole numbers stand for a cell and its `groups`, whose `variances` are the prior's."""

    keys: Array
    groups: Array
    variances: Array

    def take(self, places: Array) -> "Cells":
        return Cells(*(part[places] for part in self))

    def passed_on(self, sums: Array) -> Array:
        """By cell and group. A message is a count, then precisions and potentials by score."""
        others = self.variances.sum(axis=1, keepdims=True) - self.variances
        precisions = sums[:, None, 1 : 1 + sums.shape[1] // 2]
        passed = sums[:, None].repeat(others.shape[1], axis=1)
        passed[..., 1:] /= np.tile(1 + precisions * others[..., None], 2)
        return _on_grid(passed)


class Messages(NamedTuple):
    """One for each cell of each task, in the order of the tasks."""

    owners: Array
    cells: Cells
    figures: Array

    def select(self, tasks: Array) -> "Messages":
        """Those of the marked tasks, which are numbered afresh."""
        kept = np.flatnonzero(tasks[self.owners])
        return Messages(
            tasks.cumsum()[self.owners[kept]] - 1, self.cells.take(kept), self.figures[kept]
        )


def post(book: Book, names: Array, messages: Messages | None) -> None:
    """Replace whatever these tasks have sent. `None` only takes it back."""
    with book.opened(to_write=True):
        old, entries = _sent(book, names), dict.fromkeys(_task_keys(names))
        changes = [] if old is None else [old._replace(figures=-old.figures)]
        if messages is not None and len(messages.owners):
            changes.append(messages := messages._replace(figures=_on_grid(messages.figures)))
            widths = np.full(len(messages.owners), messages.cells.groups.shape[1])
            table = np.column_stack([widths, *messages.cells, messages.figures])
            ends = starts_of(np.bincount(messages.owners, None, len(names)))
            for key, first, stop in zip(list(entries), ends, ends[1:], strict=False):
                entries[key] = (
                    np.r_[table.shape[1], table[first:stop].ravel()].tobytes()
                    if first < stop
                    else None
                )
        if not changes:
            return
        cells = Cells(*map(np.concatenate, zip(*(each.cells for each in changes), strict=True)))
        firsts, moves = _summed(cells.keys, np.concatenate([each.figures for each in changes]))
        cells = cells.take(firsts)
        after = (before := _read(book, _CELL, cells.keys, moves.shape[1])) + moves
        passed = (cells.passed_on(after) - cells.passed_on(before)).reshape(-1, moves.shape[1])
        firsts, moves = _summed(groups := cells.groups.ravel(), passed)
        totals = _read(book, _GROUP, groups[firsts], moves.shape[1]) + moves
        book.put(
            entries | _written(_CELL, cells.keys, after) | _written(_GROUP, groups[firsts], totals)
        )


def heard(
    book: Book, names: Array, owners: Array, cells: Cells, scores: int
) -> tuple[Array, Array]:
    """What the other tasks say of some tasks' cells: the means and variances, by score."""
    width = 1 + 2 * scores
    with book.opened(to_write=False):
        own, sums = _sent(book, names), _read(book, _CELL, cells.keys, width)
        groups = _read(book, _GROUP, cells.groups.ravel(), width).reshape(
            *cells.groups.shape, width
        )
        own_sums = sums[:0] if own is None else _read(book, _CELL, own.cells.keys, width)
    if own is not None:
        sums -= _matched(owners, cells.keys, own.owners, own.cells.keys, own.figures)
        passed = own.cells.passed_on(own_sums) - own.cells.passed_on(own_sums - own.figures)
        for at, keys in enumerate(cells.groups.T):
            groups[:, at] -= _matched(
                owners, keys, own.owners, own.cells.groups[:, at], passed[:, at]
            )
    means, variances = _posterior(groups - cells.passed_on(sums), cells.variances[..., None])
    mean, variance = means.sum(axis=1), variances.sum(axis=1)
    shift, narrowed = _posterior(sums, variance)
    return mean * narrowed / variance + shift, narrowed


def of_groups(book: Book, keys: Array, variances: Array, scores: int) -> tuple[Array, Array]:
    """What all tasks say of some groups: their means and variances, by score."""
    with book.opened(to_write=False):
        return _posterior(_read(book, _GROUP, keys, 1 + 2 * scores), variances[:, None])


def _posterior(sums: Array, variances: Array) -> tuple[Array, Array]:
    precisions, potentials = np.split(sums[..., 1:], 2, axis=-1)
    narrowed = variances / (1 + variances * precisions.clip(0))
    return narrowed * potentials, narrowed


def _sent(book: Book, names: Array) -> Messages | None:
    entries = enumerate(book.get(_task_keys(names)))
    if not (found := {at: np.frombuffer(each) for at, each in entries if each is not None}):
        return None
    tables = [each[1:].reshape(-1, int(each[0])) for each in found.values()]
    table, count = np.concatenate(tables), int(tables[0][0, 0])
    _, keys, groups, variances, figures = np.hsplit(table, [1, 2, 2 + count, 2 + 2 * count])
    return Messages(
        np.repeat(list(found), list(map(len, tables))),
        Cells(keys[:, 0], groups, variances),
        figures,
    )


def _task_keys(names: Array) -> list[bytes]:
    return [_TASK + name.encode() for name in names]


def _keys(kind: bytes, numbers: Array) -> list[bytes]:
    return [kind + int(number).to_bytes(8) for number in numbers.tolist()]


def _read(book: Book, kind: bytes, numbers: Array, width: int) -> Array:
    distinct, places = np.unique(numbers, return_inverse=True)
    content = b"".join(each or bytes(8 * width) for each in book.get(_keys(kind, distinct)))
    return np.frombuffer(content).reshape(-1, width)[places]


def _written(kind: bytes, numbers: Array, sums: Array) -> dict[bytes, bytes | None]:
    """An entry goes with the last message to it."""
    return {
        key: each.tobytes() if each[0] else None
        for key, each in zip(_keys(kind, numbers), sums, strict=True)
    }


def _summed(keys: Array, figures: Array) -> tuple[Array, Array]:
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    np.add.at(sums := np.zeros((len(firsts), figures.shape[1])), places, figures)
    return firsts, sums


def _matched(owners: Array, keys: Array, senders: Array, sent: Array, figures: Array) -> Array:
    """For each owner and key, the sum of the figures that have both."""
    places = pd.factorize(np.r_[keys, sent] + 1j * np.r_[owners, senders])[0]
    np.add.at(sums := np.zeros((len(places), figures.shape[1])), places[len(keys) :], figures)
    return sums[places[: len(keys)]]


def _on_grid(figures: Array) -> Array:
    return np.rint(figures / _GRID) * _GRID
