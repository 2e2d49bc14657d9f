"""A task's rows as two values in the database.

`observations` has each row's cells as they were given, as a line of JSON. `content` is all that a
prediction reads: the encoded rows, then as JSON the texts that their codes stand for, and last a
digest of the observations. So a task is read with one look-up, and nothing is left when it goes.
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
from headstart.encoding.lists import as_objects
from headstart.encoding.own_columns import CELL_SLOTS, SECTION
from headstart.encoding.schema import Schema
from headstart.errors import InputError
from headstart.storage.observations import Lines, as_lines

_LONGEST_ID = 2000  # bytes; PostgreSQL cannot index much more
_SEAL = 8  # bytes in a digest

Levels = dict[str, dict[str, float]]


class PackedTask(NamedTuple):
    name: bytes
    size: int
    checksum: int
    content: bytes
    observations: bytes | None = None


def digest(content: bytes) -> int:
    return int.from_bytes(_seal(content), "little", signed=True)


def pack(batch: Batch, vocabulary: Vocabulary, schema: Schema) -> list[PackedTask]:
    records = np.empty(len(batch.labels), _record(schema.slots))
    for field, part in zip(Rows._fields, batch.rows.encoded, strict=False):
        records[field] = part
    levels, ends = levels_by_task(batch, vocabulary, schema), batch.starts.tolist()
    packed, lines = [], as_lines(batch.rows)
    for task, name in enumerate(batch.names):
        if len(name := name.encode()) > _LONGEST_ID:
            raise InputError(
                f"A database takes task ids of up to {_LONGEST_ID:,} bytes, but one has "
                f"{len(name):,}."
            )
        rows = slice(ends[task], ends[task + 1])
        content = records[rows].tobytes()
        content += json.dumps(levels[task]).encode() if task in levels else b""
        packed.append(sealed(name, rows.stop - rows.start, content, lines[rows]))
    return packed


def sealed(name: bytes, size: int, content: bytes, lines: list[bytes]) -> PackedTask:
    content += _seal(observations := b"\n".join(lines))
    return PackedTask(name, size, digest(content), content, observations)


def unpack(
    names: Array, packed: Sequence[PackedTask | None], vocabulary: Vocabulary, schema: Schema
) -> Batch:
    """A task that is `None` has no rows. The vocabulary takes in the others' levels."""
    parts, sizes, moves, origins = [], [0] * len(names), {}, {}
    for task, stored in enumerate(packed):
        if stored is None:
            continue
        try:
            records, levels = checked(stored, schema)
        except (TypeError, ValueError):
            # Its id may be one that the caller never gave, as in a refresh.
            raise InputError(
                "A task's rows are damaged in the database: the one whose checksum in "
                f"headstart_tasks is {stored.checksum}. Forget that task, or restore the database "
                "from a copy."
            ) from None
        parts.append(records)
        sizes[task] = stored.size
        if stored.observations is not None:
            origins[task] = Lines(stored.observations)
        if levels and (moved := vocabulary.absorb(levels)):
            moves[task] = moved
    rows = unpacked_rows(b"".join(parts), schema)
    batch = Batch(names, starts_of(np.array(sizes, np.int64)), rows)
    for task, moved in moves.items():
        _recode(batch.values[batch.starts[task] : batch.starts[task + 1]], moved, schema)
    if origins:
        rows.origins[:] = as_objects(list(map(origins.get, range(len(names))))).repeat(sizes)
        rows.places[:] = batch.ranks
    return batch


def unpacked_rows(content: bytes, schema: Schema) -> Rows:
    records = np.frombuffer(content, _record(schema.slots))
    return Rows.of(*[records[field].copy() for field in Rows._fields[:5]])


def checked(stored: PackedTask, schema: Schema, seal: int = _SEAL) -> tuple[bytes, Levels]:
    """A task's encoded rows and levels. Kernels test no bounds, so they must never meet damage."""
    _, size, checksum, content, observations = stored
    end, stop = size * _record(schema.slots).itemsize, len(content) - seal
    if digest(content) != checksum or not 0 < end <= stop:
        raise ValueError
    if observations is not None and _seal(observations) != content[stop:]:
        raise ValueError
    # The checksum does not cover the size, but a wrong one leaves no JSON after the rows.
    return content[:end], json.loads(content[end:stop]) if stop > end else {}


def _seal(content: bytes) -> bytes:
    return blake2b(content, digest_size=_SEAL).digest()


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
    return np.dtype(list(zip(Rows._fields, formats, strict=False)))
