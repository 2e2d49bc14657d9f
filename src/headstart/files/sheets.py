"""Split a spreadsheet into cells. Numbers and dates keep their type."""

import datetime
import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from headstart.errors import InputError, counted, listing, warn
from headstart.files.cells import as_cells, column_name, narrowed
from headstart.files.header import SEARCHED_ROWS, choose_table, find_header, read_header
from headstart.files.valueless import valueless_cells

Grid = list[list[Any]]


def read_sheet(
    data: bytes, source: str, wanted: Collection[str], sheet: str | None
) -> pd.DataFrame:
    """Without a name, the one visible sheet that has the wanted columns."""
    with _refusing(source):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(
                f"{source} has no sheet {sheet!r}, only {listing(book.sheet_names)}.",
                setting="sheet",
                value=sheet,
            )
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {n: _load(book, n) for n in (shown if sheet is None else [sheet])}
        heads = {
            name: [list(map(_text, row)) for row in each.to_python(False, SEARCHED_ROWS)]
            for name, (each, _) in sheets.items()
        }
        found = {n: find_header(rows, wanted) for n, rows in heads.items() if any(map(any, rows))}
        if not found:
            raise InputError(f"{source} is empty: line 1 should be a header.")
        name = choose_table({name: fit[0] for name, (_, fit) in found.items()}, source, "sheets")
        chosen, merged = sheets[name]
        line, grid = found[name][0] + 1, chosen.to_python(skip_empty_area=False)
    names = read_header(heads[name][: line - 1], heads[name][line - 1 :], wanted, line, source)
    _fill_merged(grid, merged, line, source)
    for note in valueless_cells(data, name, line):
        warn(f"In {source}, {note}")
    columns = [
        pa.chunked_array([pa.array((_text(row[at]) or None for row in grid[line:]), pa.string())])
        for at in range(len(names))
    ]
    cells = as_cells(columns, names, np.arange(line + 1, len(grid) + 1))
    rows = [grid[number - 1] for number in cells.index]
    for at, title in enumerate(names):
        if (title := column_name(title, at)) in cells:
            cells[title] = _typed(cells[title], [row[at] for row in rows])
    return cells


def _load(book: CalamineWorkbook, name: str) -> tuple[CalamineSheet, list[Any]]:
    """A sheet and its merged ranges, which the library cannot read from OpenDocument."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


@contextmanager
def _refusing(source: str) -> Iterator[None]:
    try:
        yield
    except CalamineError as error:
        raise InputError(f"{source} is damaged or is not a spreadsheet ({error}).") from error
    except BaseException as error:
        # A panic in the library's Rust is no Exception, and its class cannot be imported.
        if not isinstance(error, OverflowError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{source} has a cell that is formatted as a date or a time, but whose number is out "
            f"of range ({error}). A spreadsheet shows it as ####. Correct or clear it."
        ) from error


def _fill_merged(grid: Grid, ranges: list[Any], header: int, source: str) -> None:
    """A cell merged down over several rows says the same of each."""
    below = sorted(each for each in ranges if header <= each[0][0] < len(grid))
    for (top, left), (bottom, _) in below:
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    if below:
        message = (
            f"{source} has {counted(len(below), 'merged cell')}, from line {below[0][0][0] + 1}. "
            "Each counts for all of its rows, in its first column."
        )
        warn(message)


def _typed(texts: pd.Series, values: list[Any]) -> pd.Series:
    """Numbers among text stay numbers, so that no decimal mark is ever applied to them."""
    kinds = {type(value) for value in values if value != ""}
    if kinds and kinds <= {int, float}:
        numbers = [np.nan if value == "" else value for value in values]
        return narrowed(pd.Series(numbers, texts.index, float))
    if kinds and kinds <= {datetime.date, datetime.datetime}:
        return pd.Series([value or None for value in values], texts.index, "datetime64[us]")
    if not kinds & {int, float, datetime.date, datetime.datetime}:
        return texts
    cells = texts.to_numpy(object, na_value=None)
    for at, value in enumerate(values):
        if type(value) in (int, float):
            cells[at] = int(value) if value % 1 == 0 else value
        elif isinstance(value, datetime.date):
            cells[at] = value
    return pd.Series(cells, texts.index, object)


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    return str(value)
