"""Open files, folders and standard input, whatever their format."""

import gzip
import os
import sys
import zlib
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path

import pandas as pd

from headstart.errors import InputError, listing, warn
from headstart.files import json_records
from headstart.files.decoding import as_utf8
from headstart.files.delimited import read_delimited
from headstart.files.header import TaskName, choose_table, find_header, name_columns
from headstart.files.packages.statistical import FORMATS, Tables, read_statistical
from headstart.files.parquet import read_parquet
from headstart.files.sheets import read_sheet

Location = str | os.PathLike[str]

_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods")


class NoRowsError(InputError):
    """The files hold a header alone. `cells` has its columns."""

    cells: pd.DataFrame


def expand(locations: Location | Sequence[Location]) -> list[Path]:
    """Each folder gives the tables directly inside it."""
    paths = []
    for path in map(Path, [locations] if isinstance(locations, str | os.PathLike) else locations):
        paths += _tables_in(path) if path.is_dir() else [path]
    if len(set(paths)) < len(paths) or not paths:
        raise InputError("Name at least one file, and each only once.")
    return paths


def read_cells(
    locations: Location | Sequence[Location],
    wanted: Collection[str],
    task: str | None,
    sheet: str | None,
    encoding: str | None,
    same_columns: bool = True,
    task_columns: Collection[str] = (),
) -> pd.DataFrame:
    """The files' rows, one after another. In a folder or a list, a file can stand for a task.

    `task_columns` has names or globs of columns that are tasks. Files need not share those.
    """

    def is_task(name: str) -> bool:
        return name in task_columns or any(fnmatchcase(name, glob) for glob in task_columns)

    paths = expand(locations)
    frames: list[pd.DataFrame] = []
    given = [locations] if isinstance(locations, str | os.PathLike) else locations
    several = len(paths) > 1 or Path(given[0]).is_dir()
    for path in paths:
        names = [*wanted, *(frames[0] if frames else ())]
        names = [TaskName(name) if is_task(name) else name for name in names]
        frame = _read_one(path, names, sheet, encoding)
        if several and task is not None and task not in frame:
            frame.insert(0, task, without_gz(path).stem)
        differing = set(frame) ^ set(frames[0]) if same_columns and frames else ()
        if odd := [name for name in differing if not is_task(name)]:
            raise InputError(
                f"Only one of {paths[0]} and {path} has the column {listing(sorted(odd))}.",
                column=min(odd),
            )
        if len(paths) > 1:
            frame.index = (frame.index.astype(str) + f" of {path}").rename(frame.index.name)
        frames.append(frame)
    if not (filled := [frame for frame in frames if len(frame)]):
        error = NoRowsError(f"{_title(paths[0])} has a header, but no rows below it.")
        error.cells = frames[0]
        raise error
    return _stacked(filled) if len(filled) > 1 else filled[0]


def without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _tables_in(folder: Path) -> list[Path]:
    """Beside CSV files, a statistics package's is most often a copy, and JSON a description."""
    files = [each for each in sorted(folder.iterdir()) if not each.name.startswith((".", "~$"))]
    kinds = _SUFFIXES, FORMATS, json_records.SUFFIXES
    groups = [[each for each in files if _suffix(each) in endings] for endings in kinds]
    if not any(groups):
        endings = listing(list(chain(*kinds)), 20)
        raise InputError(f"The folder {folder} has no file ending in {endings}.")
    tables, *others = filter(None, groups)
    if skipped := list(chain(*others)):
        warn(f"Skipped {listing(skipped)} among files of other kinds. Name a file to read it.")
    return tables


def _suffix(path: Path) -> str:
    return without_gz(path).suffix.lower()


def _title(path: Path) -> str:
    return "Standard input" if str(path) == "-" else str(path)


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Files may type a column differently, and a float is no common type for 64-bit ids."""
    table = pd.concat(frames)
    for name in table.select_dtypes("floating"):
        parts = [frame.reindex(columns=[name])[name] for frame in frames]
        if any(part.dtype.kind in "iu" and (part.abs() > 2**53).any() for part in parts):
            table[name] = pd.concat([part.astype(object) for part in parts]).array
    return table


def _read_one(
    path: Path, wanted: list[str], sheet: str | None, encoding: str | None
) -> pd.DataFrame:
    source, suffix = _title(path), _suffix(path)
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{source} is a damaged gzip file ({error}).") from error
    if suffix in FORMATS:
        frame = _chosen(read_statistical(data, source, suffix, encoding), source, wanted, sheet)
    elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_sheet(data, source, wanted, sheet)
    elif data.startswith(b"PAR1\x15") or suffix == ".parquet":
        frame = read_parquet(data, source)
    else:
        data = as_utf8(data, source, encoding)
        if suffix not in json_records.SUFFIXES and not json_records.OPENING.match(data):
            return read_delimited(data, source, wanted)
        frame = json_records.read_json(data.decode(), source)
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")
    return frame.set_axis(name_columns(list(map(str, frame)), wanted, source), axis="columns")


def _chosen(tables: Tables, source: str, wanted: list[str], name: str | None) -> pd.DataFrame:
    if name is None or "" in tables:
        headers = {name: list(map(str, table)) for name, table in tables.items()}
        found = {name: find_header([header], wanted)[1][0] for name, header in headers.items()}
        name = choose_table(found, source, "data frames")
    if name not in tables:
        raise InputError(
            f"{source} has no data frame {name!r}, only {listing(tables)}.",
            setting="sheet",
            value=name,
        )
    return tables[name]
