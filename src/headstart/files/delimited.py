"""Split CSV and TSV text into cells."""

import codecs
import csv
import re
from collections.abc import Collection
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from headstart.compute import Array
from headstart.errors import InputError, counted
from headstart.files.cells import as_cells
from headstart.files.header import SEARCHED_ROWS, find_header, name_columns

_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 1 << 20
_LINE = re.compile(rb"[^\r\n]*(?:\r\r?\n|\n|\r|$)")


def read_delimited(
    data: bytes, source: str, wanted: Collection[str], encoding: str | None
) -> pd.DataFrame:
    data = _as_utf8(data, source, encoding).removeprefix(codecs.BOM_UTF8)
    if not re.search(rb'[^\s,;|"]', data):
        raise InputError(f"{source} is empty: line 1 should be a header.")
    separator, skipped, offset, sample = _locate(data, wanted)
    names = name_columns(sample[0], wanted, f"The header at line {skipped} of {source}")
    # Some programs end each row with a separator, but not the header, or the other way round.
    widths = [len(row) for row in sample[1:] if any(row)] or [len(names)]
    width = max(set(widths), key=widths.count)
    if not any(names[width:]) and not any(any(row[len(names) :]) for row in sample):
        names = (names + [""] * width)[:width]
    body = pa.py_buffer(data)[offset:]
    columns, lines = _split(body, separator, len(names), skipped, source)
    if (separator + ' "').encode() in data[:_SAMPLE_BYTES]:
        columns = [pc.replace_substring_regex(each, r'^ +"(.*)"$', r"\1") for each in columns]
    if len(lines) and "\n" in (columns[-1][-1].as_py() or "") and data.count(b'"') % 2:
        raise InputError(f"A quote opens at line {lines[-1]} of {source} and never closes.")
    return as_cells(columns, names, lines, skipped, source)


def _as_utf8(data: bytes, source: str, encoding: str | None) -> bytes:
    if encoding is not None:
        try:
            return data.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{source} cannot be read as {encoding}: {error}.") from error
    best = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if best is None:
        raise InputError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with "
            "--encoding, or save it as CSV in UTF-8."
        )
    return data if best.encoding in ("ascii", "utf_8") else str(best).encode()


def _locate(data: bytes, wanted: Collection[str]) -> tuple[str, int, int, list[list[str]]]:
    """The separator that reveals the header, the lines and bytes up to its end, and the rows."""
    raw = [match[0] for match in islice(_LINE.finditer(data[:_SAMPLE_BYTES]), 2 * SEARCHED_ROWS)]
    lines = [line.decode(errors="replace").rstrip("\r\n") + "\n" for line in raw]
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE)
    if declared and declared[1].isascii():
        lines[0] = "\n"
    options = []
    for separator in declared[1] if lines[0] == "\n" and declared else _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        except csv.Error:
            continue
        if any(cell.strip() for row in rows for cell in row):
            position, fit = find_header(rows, wanted)
            options.append((fit, separator, ends[position], list(rows[position:])))
    if not options:
        raise InputError(f"The first {len(raw)} lines hold no header.")
    _, separator, end, rows_from_header = max(options, key=lambda option: option[0])
    return separator, end, sum(map(len, raw[:end])), rows_from_header


def _split(
    body: pa.Buffer, separator: str, width: int, skipped: int, source: str
) -> tuple[list[pa.ChunkedArray], Array]:
    names = list(map(str, range(width)))
    misfits: list[Any] = []

    def set_aside(row: Any) -> str:
        misfits.append(row)
        return "error" if row.text.strip(separator + " \t") else "skip"

    def read(careful: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body if len(body) else b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=not careful, block_size=1 << 21
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside if careful else None,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,  # decoding has done that
            ),
        )

    try:
        try:
            table = read(careful=False)
        except pa.ArrowInvalid:
            table = read(careful=True)  # only on one thread does a ragged row know its number
    except pa.ArrowInvalid as error:
        if not misfits:
            raise InputError(f"{source} cannot be split into rows: {error}") from error
        row = misfits[-1]
        raise InputError(
            f"{source} has {counted(row.actual_columns, 'cell')} at line {skipped + row.number}, "
            f"but {width} columns in its header at line {skipped}: {row.text[:60]!r}. Correct "
            f"or delete the line. A cell that holds {separator!r} needs quotes around it."
        ) from error
    numbers = np.arange(1, len(table) + len(misfits) + 1)
    return table.columns, skipped + np.delete(numbers, [row.number - 1 for row in misfits])
