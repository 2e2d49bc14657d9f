"""Tables in files. Every cell is read as text, and typed later with its whole column in view."""

import os
from pathlib import Path

import pandas as pd

from headstart.errors import InputError
from headstart.tables.frames import as_frame


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a plain CSV file. The index holds each row's line, for error messages."""
    try:
        cells = pd.read_csv(
            Path(path), header=None, dtype=str, keep_default_na=False, skip_blank_lines=False
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError, UnicodeError) as error:
        message = f"{path} is not a comma-separated file in UTF-8: {str(error).strip()}"
        raise InputError(message) from error
    cells.index = pd.RangeIndex(1, len(cells) + 1, name="line")
    rows = cells.iloc[1:].set_axis(cells.iloc[0].tolist(), axis="columns")
    return as_frame(rows[(rows != "").any(axis="columns")])
