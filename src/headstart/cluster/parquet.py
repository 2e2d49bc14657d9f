"""Parquet files to a Dask frame and back, with every value and type as it was.

Dask's own reader takes paths as globs, turns objects into text and whole numbers with blanks into
floats. Its writer guesses the types from an empty frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from dask.dataframe.utils import clear_known_categories

from headstart.errors import InputError, listing

_PARTITION_BYTES = 256 * 2**20  # as in Dask's reader
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")
_NULLABLE: dict[Any, Any] = {pa.bool_(): pd.BooleanDtype()} | {
    pa.type_for_alias(f"{kind.lower()}{bits}"): pd.api.types.pandas_dtype(f"{kind}{bits}")
    for kind in ("Int", "UInt")
    for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class _Piece:
    """Some of a file's row groups, and the position of their first row."""

    path: str
    groups: range
    start: int


def read_parquet(
    paths: Sequence[Path], same_columns: bool = True
) -> tuple[dd.DataFrame, pa.Schema]:
    """The files' rows, and the types in which to write them back.

    Unless the files must have the `same_columns`, one that a file lacks is blank in its rows.
    """
    pieces: list[_Piece] = []
    schemas: list[pa.Schema] = []
    with_blanks: set[str] = set()
    for path in paths:
        absolute = str(path.resolve(strict=True))  # workers have working folders of their own
        try:
            with pq.ParquetFile(absolute) as file:
                schemas.append(_columns(file.schema_arrow))
                with_blanks.update(_may_have_blanks(file.metadata))
                pieces += _pieces(absolute, file.metadata)
        except pa.ArrowException as error:
            raise InputError(f"{path} is a damaged Parquet file ({error}).") from error
        odd = set(schemas[0].names) ^ set(schemas[-1].names)
        with_blanks |= odd
        if odd and same_columns:
            raise InputError(
                f"Only one of {paths[0]} and {path} has the column {listing(sorted(odd))}.",
                column=min(odd),
            )
    schema = _common(schemas)
    options = {"schema": schema, "with_blanks": sorted(with_blanks)}
    meta = clear_known_categories(_to_pandas(schema.empty_table(), sorted(with_blanks)))
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(_read, pieces, meta=meta, enforce_metadata=False, **options), schema


def write_parquet(frame: dd.DataFrame, folder: Path, known: pa.Schema) -> None:
    """A file for each partition, all of one schema. Columns that are `known` keep their types."""
    added = frame._meta_nonempty.drop(columns=known.names)
    schema = pa.schema([*known, *pa.Schema.from_pandas(added, preserve_index=False)])
    folder.mkdir()
    write = dask.delayed(_write)
    parts = enumerate(frame.to_delayed())
    dask.compute([write(rows, str(folder / f"part.{n}.parquet"), schema) for n, rows in parts])


def _columns(stored: pa.Schema) -> pa.Schema:
    """A pandas index is a column only if it has a name."""
    counted = [pa.field(name, pa.int64()) for name in _ranges(stored)]
    kept = [field for field in stored if not field.name.startswith(_UNNAMED_INDEX)]
    index = (stored.pandas_metadata or {}).get("index_columns", [])
    return pa.schema(counted + sorted(kept, key=lambda field: field.name not in index))


def _ranges(stored: pa.Schema) -> dict[str, range]:
    """pandas saves an evenly spaced index as its bounds alone."""
    return {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in (stored.pandas_metadata or {}).get("index_columns", [])
        if isinstance(index, dict) and index["name"] not in (None, *stored.names)
    }


def _may_have_blanks(footer: pq.FileMetaData) -> Iterator[str]:
    for group in map(footer.row_group, range(footer.num_row_groups)):
        for column in map(group.column, range(footer.num_columns)):
            if column.num_values and getattr(column.statistics, "null_count", None) != 0:
                yield column.path_in_schema


def _pieces(path: str, footer: pq.FileMetaData) -> Iterator[_Piece]:
    first = start = rows = size = 0
    for number in range(footer.num_row_groups):
        group = footer.row_group(number)
        if size and size + group.total_byte_size > _PARTITION_BYTES:
            yield _Piece(path, range(first, number), start)
            first, start, size = number, rows, 0
        rows, size = rows + group.num_rows, size + group.total_byte_size
    yield _Piece(path, range(first, footer.num_row_groups), start)


def _common(schemas: list[pa.Schema]) -> pa.Schema:
    """Types that hold every file's values. A column's first file says if it is categorical."""

    def plain(field: pa.Field) -> pa.Field:
        categorical = pa.types.is_dictionary(field.type)
        return pa.field(field.name, field.type.value_type if categorical else field.type)

    try:
        fields = pa.unify_schemas(
            [pa.schema(map(plain, schema)) for schema in schemas], promote_options="permissive"
        )
    except pa.ArrowException as error:
        raise InputError(f"The Parquet files' columns do not match ({error}).") from error
    firsts = {field.name: field for schema in reversed(schemas) for field in schema}
    return pa.schema(
        field.with_type(pa.dictionary(pa.int32(), field.type, first.type.ordered))
        if pa.types.is_dictionary(first.type)
        else field
        for field, first in zip(fields, map(firsts.__getitem__, fields.names), strict=True)
    )


def _read(
    piece: _Piece, schema: pa.Schema, with_blanks: list[str], columns: list[str] | None = None
) -> pd.DataFrame:
    names = columns or schema.names
    with pq.ParquetFile(piece.path) as file:
        ranges = _ranges(file.schema_arrow)
        table = file.read_row_groups(piece.groups, [name for name in names if name not in ranges])
    for name, values in ranges.items():
        table = table.append_column(name, pa.array(values[piece.start :][: len(table)], pa.int64()))
    for name in set(names) - set(table.column_names):
        table = table.append_column(name, pa.nulls(len(table), schema.field(name).type))
    return _to_pandas(table.select(names).cast(pa.schema(map(schema.field, names))), with_blanks)


def _to_pandas(table: pa.Table, with_blanks: list[str]) -> pd.DataFrame:
    """A column has one type in all partitions, whichever of them hold its blanks."""
    frame = table.to_pandas(types_mapper=_NULLABLE.get, integer_object_nulls=True)
    whole = [f.name for f in table.schema if f.type in _NULLABLE and f.name not in with_blanks]
    for name in whole:  # `frame.astype` would take every other column apart too
        frame[name] = frame[name].astype(frame[name].dtype.numpy_dtype)
    return frame


def _write(rows: pd.DataFrame, path: str, schema: pa.Schema) -> None:
    """Floats seldom repeat, and trying a dictionary on them takes most of the writer's time."""
    table = pa.Table.from_pandas(rows, schema, preserve_index=False, nthreads=1)
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    pq.write_table(table, path, use_dictionary=repeating)
