"""Rows as the user gave them, which `labels` returns and `refresh` learns from.

A stored row names its origin and its place there, so moving rows never copies their cells. An
origin never changes. It is a frame, or else a sequence with a dict for each row.
"""

import json
import time
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from headstart.compute import Array, remembered
from headstart.data.batch import Rows
from headstart.encoding.cells.dicts import EXACT, from_dicts
from headstart.encoding.lists import as_objects, listed_cells
from headstart.storage.json_cells import from_json, to_json

Dicts = list[dict[str, Any]]

ARRIVAL = "(headstart arrival)"
"""A cell that `adapt` adds to each row, so that `status` knows which labels are the latest."""

_FEW_ROWS = 256  # that are kept as dicts, since joining many small frames is slow
_AS_JSON = b"json"  # in a table's metadata: the columns whose cells have no one type


class Lines:
    """Rows as lines of JSON, which are read only if they are asked for."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    @remembered
    def lines(self) -> list[bytes]:
        return self._content.split(b"\n")

    def __getitem__(self, place: int) -> dict[str, Any]:
        return dict(from_json(self.lines[place]))


def observed_in(rows: Rows, origin: pd.DataFrame | Dicts) -> Rows:
    """With the rows of an origin, in its order, as their observations."""
    origins = as_objects([origin]).repeat(len(rows.labels))
    return rows._replace(origins=origins, places=np.arange(len(origins)))


def snapshot(columns: dict[str, pd.Series] | Dicts, rows: int) -> pd.DataFrame | Dicts:
    """An origin that shares nothing with the user's table, which may change later."""
    if isinstance(columns, list):
        return [{name: copy(cell) for name, cell in row.items()} for row in columns]
    arrays = {name: _own_copy(column) for name, column in columns.items()}
    if rows <= _FEW_ROWS:
        return list(_dicts(arrays, rows))
    return pd.DataFrame(arrays, pd.RangeIndex(rows), copy=False)


def stamped(origin: pd.DataFrame | Dicts) -> pd.DataFrame | Dicts:
    """With each row's arrival: now in microseconds, plus its place."""
    now = time.time_ns() // 1000
    if isinstance(origin, list):
        for place, row in enumerate(origin):
            row[ARRIVAL] = now + place
    else:
        origin[ARRIVAL] = now + np.arange(len(origin))
    return origin


def as_given(rows: Rows, stamped: bool = False) -> pd.DataFrame:
    """The rows' cells. A column that none of them fills is left out, as its name may be private."""
    frames, positions, loose = [], [], np.ones(len(rows.labels), bool)
    for frame, at in _in_frames(rows):
        frames.append(frame.take(rows.places[at]))
        positions.append(at)
        loose[at] = False
    if loose.any() or not frames:
        pairs = zip(rows.origins[loose], rows.places[loose].tolist(), strict=True)
        frames.append(from_dicts([origin[place] for origin, place in pairs]))
        positions.append(np.flatnonzero(loose))
    if len(frames) > 1:
        whole = pd.concat(map(_joinable, frames))
        frames = [whole.take(np.argsort(np.concatenate(positions)))]
    given = _joinable(frames[0]).dropna(axis="columns", how="all")
    given = given if stamped else given.drop(columns=ARRIVAL, errors="ignore")
    return given.reset_index(drop=True).sort_index(axis="columns")


def as_lines(rows: Rows) -> list[bytes]:
    lines = np.empty(len(rows.labels), object)
    for frame, at in _in_frames(rows):
        own = frame.take(rows.places[at])
        lines[at] = as_objects(list(map(_line, _dicts(dict(own.items()), len(at)))))
    for row in np.flatnonzero(pd.isna(lines)).tolist():
        origin, place = rows.origins[row], int(rows.places[row])
        lines[row] = origin.lines[place] if isinstance(origin, Lines) else _line(origin[place])
    return list(lines)


def to_arrow(frame: pd.DataFrame) -> bytes:
    """In Arrow's streaming format, without pandas' own metadata."""
    mixed = [name for name, column in frame.items() if not _has_one_type(column)]
    arrays = {name: list(map(to_json, frame[name].tolist())) for name in mixed}
    columns = {name: pa.array(arrays.get(name, frame[name]), from_pandas=True) for name in frame}
    table, sink = pa.table(columns, metadata={_AS_JSON: json.dumps(mixed)}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table.combine_chunks())
    return bytes(sink.getvalue())


def from_arrow(content: bytes) -> pd.DataFrame:
    (table := pa.ipc.open_stream(content).read_all()).validate(full=True)
    frame = table.to_pandas(ignore_metadata=True)
    for name in json.loads(table.schema.metadata[_AS_JSON]):
        frame[name] = pd.Series(as_objects(list(map(from_json, frame[name]))), dtype=object)
    return frame


def _in_frames(rows: Rows) -> Iterator[tuple[pd.DataFrame, Array]]:
    """Each frame among the origins, with the positions of the rows that come from it."""
    addresses = np.frombuffer(np.ascontiguousarray(rows.origins).tobytes(), np.intp)
    order = np.argsort(addresses, kind="stable")
    firsts = np.flatnonzero(np.diff(addresses[order], prepend=0)).tolist()
    for first, stop in zip(firsts, [*firsts[1:], len(order)], strict=False):
        if isinstance(origin := rows.origins[order[first]], pd.DataFrame):
            yield origin, order[first:stop]


def _line(row: dict[str, Any]) -> bytes:
    def is_blank(cell: Any) -> bool:
        return cell is None or cell is pd.NA or (isinstance(cell, float) and cell != cell)

    return to_json({name: cell for name, cell in row.items() if not is_blank(cell)})


def _own_copy(column: pd.Series) -> Any:
    if (cells := listed_cells(column)) is not None:
        return as_objects(list(map(copy, cells)))
    return column.array.copy()


def _dicts(columns: dict[str, Any], rows: int) -> Iterable[dict[str, Any]]:
    cells = zip(*(column.tolist() for column in columns.values()), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in (cells if columns else [()] * rows))


def _joinable(frame: pd.DataFrame) -> pd.DataFrame:
    """A categorical would recall forgotten rows' levels, and a float would round a long id."""
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            frame[name] = column = column.astype(object).infer_objects()
        if column.dtype.kind in "iu" and (column.astype(float).abs() >= EXACT).any():
            frame[name] = column.astype(object)
    return frame


def _has_one_type(column: pd.Series) -> bool:
    return column.dtype.kind in "biufmM" or infer_dtype(column) == "string"
