"""Open files, folders and standard input, whatever their format."""

import gzip
import os
import sys
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from headstart.errors import InputError, listing
from headstart.files.delimited import read_delimited
from headstart.files.header import name_columns
from headstart.files.sheets import read_sheet

Location = str | os.PathLike[str]

_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods")


def expand(locations: Location | Sequence[Location]) -> list[Path]:
    """Each folder gives the tables directly inside it."""
    paths = []
    for path in map(Path, [locations] if isinstance(locations, str | os.PathLike) else locations):
        inside = [path]
        if path.is_dir():
            inside = [
                each
                for each in sorted(path.iterdir())
                if without_gz(each).suffix.lower() in _SUFFIXES
                and not each.name.startswith((".", "~$"))
            ]
            if not inside:
                raise InputError(f"The folder {path} has no file ending in {listing(_SUFFIXES)}.")
        paths += inside
    if len(set(paths)) < len(paths) or not paths:
        raise InputError("Name at least one file, and each only once.")
    return paths


def read_cells(
    locations: Location | Sequence[Location],
    wanted: Collection[str],
    task: str | None,
    sheet: str | None,
    encoding: str | None,
) -> pd.DataFrame:
    """The files' rows, one after another. In a folder or a list, a file can stand for a task."""
    paths = expand(locations)
    frames: list[pd.DataFrame] = []
    given = [locations] if isinstance(locations, str | os.PathLike) else locations
    several = len(paths) > 1 or Path(given[0]).is_dir()
    for path in paths:
        frame = _read_one(path, [*wanted, *(frames[0] if frames else ())], sheet, encoding)
        if several and task is not None and task not in frame:
            frame.insert(0, task, without_gz(path).stem)
        if frames and (odd := set(frame) ^ set(frames[0])):
            raise InputError(
                f"Only one of {paths[0]} and {path} has the column {listing(sorted(odd))}."
            )
        if len(paths) > 1:
            frame.index = (frame.index.astype(str) + f" of {path}").rename(frame.index.name)
        frames.append(frame)
    return pd.concat(frames) if len(frames) > 1 else frames[0]


def without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _read_one(
    path: Path, wanted: list[str], sheet: str | None, encoding: str | None
) -> pd.DataFrame:
    source = "Standard input" if str(path) == "-" else str(path)
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{source} is a damaged gzip file ({error}).") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_sheet(data, source, wanted, sheet)
    if not data.startswith(b"PAR1\x15") and path.suffix.lower() != ".parquet":
        return read_delimited(data, source, wanted, encoding)
    try:
        table = pyarrow.parquet.read_table(pa.BufferReader(data))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}).") from error
    frame = table.to_pandas()
    frame = frame.reset_index(drop=not any(frame.index.names))
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")
    return frame.set_axis(name_columns(list(map(str, frame)), wanted, source), axis="columns")
