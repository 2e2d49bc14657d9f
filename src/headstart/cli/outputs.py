"""Write tables of results, as CSV that is safe to open in a spreadsheet, or as Parquet."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_numeric_dtype

from headstart.cli.printing import note
from headstart.cli.terminal import harmless
from headstart.errors import InputError
from headstart.files.atomic import replacing
from headstart.files.formulas import guarded
from headstart.files.sources import without_gz

_PICTURES = (".png", ".svg", ".pdf")
_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".txt")


def check_format(output: Path | None) -> None:
    """Refuse a name, such as out.xlsx, that promises a format which we do not write."""
    if output and not _is_parquet(output) and _text_suffix(output) not in _TEXT_SUFFIXES:
        raise InputError(
            f"Cannot write {output} in the format that its name implies. "
            "End the name in .csv, which spreadsheets open, or in .tsv or .parquet."
        )


def check_picture(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in _PICTURES:
        raise InputError(f"Cannot draw {path}. End the name in .png, .svg or .pdf.")


def write_picture(figure: Any, path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
    note(f"Wrote {path}.")


def write_table(frame: pd.DataFrame, output: Path | None) -> None:
    if output is not None and _is_parquet(output):
        with replacing(output) as file:
            frame.assign(**_mixed_as_text(frame)).to_parquet(file, index=False)
        return
    safe = pd.DataFrame({name: _safe(column).array for name, column in frame.items()})
    safe.columns = pd.Index(_safe(frame.columns.to_series()))
    # The writer quotes a carriage return only if lines end in one.
    texts = (column for _, column in safe.items() if not _is_typed(column))
    ending = "\r\n" if any(text.str.contains("\r", regex=False).any() for text in texts) else None
    if output is None and sys.stdout.isatty():
        sys.stdout.write(harmless(safe.to_csv(index=False, lineterminator="\n"), sys.stdout))
        return
    if output is None:
        sys.stdout.flush()
        safe.to_csv(sys.stdout.buffer, index=False, lineterminator=ending)
        return
    with replacing(output) as file:
        separator = "\t" if _text_suffix(output) == ".tsv" else ","
        compression = "gzip" if output.suffix.lower() == ".gz" else None
        safe.to_csv(
            file, sep=separator, index=False, compression=compression, lineterminator=ending
        )


def _is_parquet(output: Path) -> bool:
    return output.suffix.lower() == ".parquet"


def _text_suffix(output: Path) -> str:
    return without_gz(output).suffix.lower()


def _is_typed(column: pd.Series) -> bool:
    return is_numeric_dtype(column) or column.dtype.kind in "mM"


def _safe(column: pd.Series) -> pd.Series:
    if _is_typed(column):
        return column
    return pd.Series(pd.arrays.ArrowExtensionArray(guarded(pa.array(_as_text(column)))))


def _as_text(column: pd.Series) -> pd.Series:
    if column.dtype == object or column.dtype == "category":
        column = column.astype(object).map(_spelled, na_action="ignore")
    return column.astype("string[pyarrow]")


def _spelled(cell: object) -> str:
    """NumPy would round an array's numbers, and leave out the middle of a long one."""
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


def _mixed_as_text(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """A Parquet column has one type, but a spreadsheet's may hold both numbers and text."""
    return {
        name: _as_text(column)
        for name, column in frame.items()
        if infer_dtype(column).startswith("mixed") and column.map(pd.api.types.is_scalar).all()
    }
