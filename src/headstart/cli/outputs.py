"""Write tables of results, as CSV that is safe to open in a spreadsheet, or as Parquet."""

import sys
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype

from headstart.cli.terminal import harmless
from headstart.errors import InputError
from headstart.files.atomic import replacing
from headstart.files.sources import without_gz

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"\s*[+-][$€£]?[\d.,]*\d[\d.,]*(?:[eE][+-]?\d+)?%?\s*"
_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".txt")


def check_format(output: Path | None) -> None:
    """Refuse a name, such as out.xlsx, that promises a format which we do not write."""
    if output and not _is_parquet(output) and _text_suffix(output) not in _TEXT_SUFFIXES:
        raise InputError(
            f"Cannot write {output} in the format that its name implies. "
            "End the name in .csv, which spreadsheets open, or in .tsv or .parquet."
        )


def write_table(frame: pd.DataFrame, output: Path | None) -> None:
    if output is not None and _is_parquet(output):
        with replacing(output) as file:
            frame.to_parquet(file, index=False)
        return
    safe = frame.apply(_defused).set_axis(_defused(frame.columns.to_series()), axis="columns")
    if output is None and sys.stdout.isatty():
        sys.stdout.write(harmless(safe.to_csv(index=False, lineterminator="\n"), sys.stdout))
        return
    if output is None:
        sys.stdout.flush()
        safe.to_csv(sys.stdout.buffer, index=False)
        return
    with replacing(output) as file:
        separator = "\t" if _text_suffix(output) == ".tsv" else ","
        compression = "gzip" if output.suffix.lower() == ".gz" else None
        safe.to_csv(file, sep=separator, index=False, compression=compression)


def _is_parquet(output: Path) -> bool:
    return output.suffix.lower() == ".parquet"


def _text_suffix(output: Path) -> str:
    return without_gz(output).suffix.lower()


def _defused(column: pd.Series) -> pd.Series:
    """A leading apostrophe makes a spreadsheet show a would-be formula as text."""
    if is_numeric_dtype(column) or column.dtype.kind in "mM":
        return column
    text = column.astype("string[pyarrow]")
    risky = text.str.match(f"(?:{_FORMULA})") & ~text.str.fullmatch(_NUMBER)
    return text.mask(risky.fillna(False), "'" + text)
