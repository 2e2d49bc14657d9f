"""A task's rows as one value in the database.

The value holds the rows, and then as JSON the new levels and texts that their codes stand for. So a
task is read with one look-up, and nothing of it is left when its value is deleted.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.data.batch import UNSEEN, Batch, Rows, starts_of
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.own_columns import CELL_SLOTS, SECTION
from headstart.encoding.schema import Schema
from headstart.errors import InputError

_LONGEST_ID = 2000  # bytes; PostgreSQL cannot index much more

Levels = dict[str, dict[str, float]]


class PackedTask(NamedTuple):
    name: bytes
    size: int
    checksum: int
    content: bytes


def digest(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest(), "little", signed=True)


def pack(batch: Batch, vocabulary: Vocabulary, schema: Schema) -> list[PackedTask]:
    records = np.empty(len(batch.labels), _record(schema.slots))
    for field, part in zip(Rows._fields, batch.rows, strict=True):
        records[field] = part
    levels, ends = levels_by_task(batch, vocabulary, schema), batch.starts.tolist()
    packed = []
    for task, name in enumerate(batch.names):
        if len(name := name.encode()) > _LONGEST_ID:
            raise InputError(
                f"A database takes task ids of up to {_LONGEST_ID:,} bytes, but one has "
                f"{len(name):,}."
            )
        content = records[ends[task] : ends[task + 1]].tobytes()
        content += json.dumps(levels[task]).encode() if task in levels else b""
        packed.append(PackedTask(name, ends[task + 1] - ends[task], digest(content), content))
    return packed


def unpack(
    names: Array, packed: Sequence[PackedTask | None], vocabulary: Vocabulary, schema: Schema
) -> Batch:
    """A task that is `None` has no rows. The vocabulary takes in the others' levels."""
    record = _record(schema.slots)
    parts, sizes, moves = [], [0] * len(names), {}
    for task, stored in enumerate(packed):
        if stored is None:
            continue
        try:
            sizes[task], content, levels = _checked(stored, record)
        except (TypeError, ValueError):
            # Its id may be one that the caller never gave, as in a refresh.
            _, _, checksum, _ = stored
            raise InputError(
                "A task's rows are damaged in the database: the one whose checksum in "
                f"headstart_tasks is {checksum}. Forget that task, or restore the database from "
                "a copy."
            ) from None
        parts.append(content)
        if levels and (moved := vocabulary.absorb(levels)):
            moves[task] = moved
    records = np.frombuffer(b"".join(parts), record)
    rows = Rows(*[records[field].copy() for field in Rows._fields])
    batch = Batch(names, starts_of(np.array(sizes, np.int64)), rows)
    for task, moved in moves.items():
        _recode(batch.values[batch.starts[task] : batch.starts[task + 1]], moved, schema)
    return batch


def _checked(stored: PackedTask, record: np.dtype) -> tuple[int, bytes, Levels]:
    """A task's size, rows and levels. Kernels test no bounds, so they must never meet damage."""
    _, size, checksum, content = stored
    if digest(content) != checksum or not 0 < (end := size * record.itemsize) <= len(content):
        raise ValueError
    # The checksum does not cover the size, but a wrong one leaves no JSON after the rows.
    return size, content[:end], json.loads(content[end:]) if len(content) > end else {}


def levels_by_task(batch: Batch, vocabulary: Vocabulary, schema: Schema) -> dict[int, Levels]:
    found: dict[int, Levels] = defaultdict(lambda: defaultdict(dict))
    for column, rows, slots in _coded_cells(batch.values, schema):
        codes, levels = batch.values[rows, slots].tolist(), vocabulary.levels[column]
        for task, code in zip(batch.owners[rows].tolist(), codes, strict=True):
            found[task][column][levels[code]] = code
    return found


def _recode(values: Array, moved: dict[str, dict[float, float]], schema: Schema) -> None:
    for column, rows, slots in _coded_cells(values, schema):
        codes = values[rows, slots].tolist()
        values[rows, slots] = [moved.get(column, {}).get(code, code) for code in codes]


def _coded_cells(values: Array, schema: Schema) -> Iterator[tuple[str, Array, Array | int]]:
    """For each column of a vocabulary, the rows and slots that hold its codes."""
    for slot, encoder in schema.coded_slots.items():
        if len(rows := np.flatnonzero(values[:, slot] < UNSEEN)):
            yield encoder.name, rows, slot
    if schema.own is not None:
        rows, cells = np.nonzero(~np.isnan(values[:, schema.width :: CELL_SLOTS]))
        firsts = schema.width + CELL_SLOTS * cells
        is_level = np.isnan(values[rows, firsts + CELL_SLOTS - 1])
        yield SECTION, np.r_[rows, rows[is_level]], np.r_[firsts, firsts[is_level] + 1]


@cache
def _record(slots: int) -> np.dtype:
    formats = [("<f4", (slots,)), "<f8", "<f8", "<u8", "?"]
    return np.dtype(list(zip(Rows._fields, formats, strict=True)))
