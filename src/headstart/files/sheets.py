"""Split a spreadsheet into cells."""

import datetime
import io
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from headstart.errors import InputError, listing
from headstart.files.cells import as_cells
from headstart.files.header import SEARCHED_ROWS, find_header, name_columns


def read_sheet(
    data: bytes, source: str, wanted: Collection[str], sheet: str | None
) -> pd.DataFrame:
    """Without a name, the one sheet that has the wanted columns."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{source} has no sheet {sheet!r}, only {listing(book.sheet_names)}.")
        grids = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in (book.sheet_names if sheet is None else [sheet])
        }
    except CalamineError as error:
        raise InputError(f"{source} is damaged or is not a spreadsheet ({error}).") from error
    heads = {
        name: [list(map(_text, row)) for row in grid[:SEARCHED_ROWS]]
        for name, grid in grids.items()
    }
    found = {name: find_header(rows, wanted) for name, rows in heads.items() if any(map(any, rows))}
    if not found:
        raise InputError(f"{source} is empty: line 1 should be a header.")
    most = max(fit[0] for _, fit in found.values())
    name, *others = (name for name, (_, fit) in found.items() if fit[0] == most)
    if others:
        raise InputError(
            f"{source} has the sheets {listing([name, *others])}. Choose with --sheet."
        )
    line, grid = found[name][0] + 1, grids[name]
    names = name_columns(heads[name][line - 1], wanted, f"The header at line {line} of {source}")
    columns = [
        pa.chunked_array([pa.array((_text(row[at]) or None for row in grid[line:]), pa.string())])
        for at in range(len(names))
    ]
    return as_cells(columns, names, np.arange(line + 1, len(grid) + 1), line, source)


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    return str(value)
