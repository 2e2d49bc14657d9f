"""Split CSV and TSV text into cells."""

import csv
import re
from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from headstart.compute import Array
from headstart.errors import InputError, counted, warn
from headstart.files.cells import as_cells
from headstart.files.header import ROW_NAMES, SEARCHED_ROWS, find_header, read_header

_SEPARATORS = ",;\t|"
_COLONS = "\x1f"  # stands for MovieLens's "::", since the parsers split on one character
_SAMPLE_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 21
_LARGEST_BLOCK = (1 << 31) - 1
_SPACED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\s*')  # as R's write.table starts a file
_LINE = re.compile(rb"[^\r\n]*(?:\r\r?\n|\n|\r|$)")

Rows = list[list[str]]


def read_delimited(data: bytes, source: str, wanted: Collection[str]) -> pd.DataFrame:
    if not re.search(rb'[^\s,;|"]', data):
        raise InputError(f"{source} is empty: line 1 should be a header.")
    separator, skipped, offset, above, sample = _locate(data, wanted)
    names = read_header(above, sample, wanted, skipped, source)
    if separator == _COLONS:
        data = data[:offset] + data[offset:].replace(b"::", _COLONS.encode())
    body = pa.py_buffer(data)[offset:]
    quoted = data.startswith(b'"') and data[offset : offset + 1] == b'"'
    if named_rows := _has_row_names(sample, separator, quoted):
        names = ["" if ROW_NAMES in names else ROW_NAMES, *names]
        if not quoted:
            message = f"{source} has one more cell in each row than in its header."
            warn(f"{message} Read the first as a row name.")
    if named_rows or separator == " ":  # write.table puts a backslash before a quote in a cell
        body = pa.py_buffer(data[offset:].replace(b'\\"', b'""'))
    # Some programs end each row with a separator, but not the header, or the other way round.
    widths = [len(row) for row in sample[1:] if any(row)] or [len(names)]
    width = max(set(widths), key=widths.count)
    if not any(names[width:]) and not any(any(row[len(names) :]) for row in sample):
        names = (names + [""] * width)[:width]
    columns, lines = _split(body, separator, len(names), skipped, source)
    if separator == _COLONS:  # inside quotes
        columns = [pc.replace_substring(each, _COLONS, "::") for each in columns]
    if re.search(re.escape(separator.encode()) + rb' "[^"]', data[:_SAMPLE_BYTES]):
        columns = [pc.replace_substring_regex(each, r'^ +"(.*)"$', r"\1") for each in columns]
    if len(lines) and "\n" in (columns[-1][-1].as_py() or "") and data.count(b'"') % 2:
        raise InputError(
            f"A quote opens at line {lines[-1]} of {source} and never closes.", row=int(lines[-1])
        )
    return as_cells(columns, names, lines)


def _has_row_names(sample: Rows, separator: str, quoted: bool) -> bool:
    """R's write.table starts each row with a name of its own, which the header lacks."""
    header, *rows = (row for row in sample if any(row))
    longer = [row for row in rows if len(row) == len(header) + 1]
    firsts = [row[0] for row in longer]
    if 2 * len(longer) <= len(rows) or not any(row[-1].strip() for row in longer):
        return False
    if separator == "," and not quoted:  # a decimal comma would lengthen every row, too
        return firsts == [str(number + 1) for number in range(len(firsts))]
    return len(set(firsts)) == len(firsts)


def _locate(data: bytes, wanted: Collection[str]) -> tuple[str, int, int, Rows, Rows]:
    """The separator that reveals the header, the lines and bytes up to its end, and the rows
    before it and from it on.
    """
    raw = [match[0] for match in islice(_LINE.finditer(data[:_SAMPLE_BYTES]), 2 * SEARCHED_ROWS)]
    lines = [line.decode(errors="replace").rstrip("\r\n") + "\n" for line in raw]
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE)
    if declared and declared[1].isascii():
        lines[0] = "\n"
    separators = declared[1] if lines[0] == "\n" and declared else _SEPARATORS
    options = [_trial(lines, separator, wanted) for separator in separators]
    options.append(_trial([line.replace("::", _COLONS) for line in lines], _COLONS, wanted))
    best, spaced = max(options, key=_merit), _trial(lines, " ", wanted)
    # Any prose has spaces, so they separate cells only on firm evidence.
    if spaced.fit[0] > max(best.fit[0], 1) or (
        _SPACED_NAMES.fullmatch(lines[0]) and spaced.fit[0] >= best.fit[0]
    ):
        best = spaced
    if not best.rows:
        raise InputError(f"The first {len(raw)} lines hold no header.")
    return best.separator, best.line, sum(map(len, raw[: best.line])), best.above, best.rows


class _Trial(NamedTuple):
    separator: str
    fit: tuple[int, int]
    line: int
    above: Rows
    rows: Rows


def _merit(trial: _Trial) -> tuple[int, bool, int, int]:
    """A wrong separator, such as a decimal comma, splits the rows but passes over the header."""
    names, cells = trial.fit
    return names, cells > 1, -trial.line, cells


def _trial(lines: list[str], separator: str, wanted: Collection[str]) -> _Trial:
    """The header that this separator reveals, and the rows from there on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    limit = csv.field_size_limit(2 * _SAMPLE_BYTES)
    try:
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    finally:
        csv.field_size_limit(limit)
    if not any(cell.strip() for row in rows for cell in row):
        return _Trial(separator, (-1, 0), 0, [], [])
    position, fit = find_header(rows, wanted)
    return _Trial(separator, fit, ends[position], list(rows[:position]), list(rows[position:]))


def _split(
    body: pa.Buffer, separator: str, width: int, skipped: int, source: str
) -> tuple[list[pa.ChunkedArray], Array]:
    names = list(map(str, range(width)))
    misfits: list[Any] = []

    def set_aside(row: Any) -> str:
        misfits.append(row)
        return "error" if row.text.strip(separator + " \t") else "skip"

    def read(careful: bool) -> pa.Table:
        block = min(len(body) + 1, _LARGEST_BLOCK) if careful else _BLOCK_BYTES  # a row must fit
        return pyarrow.csv.read_csv(
            pa.BufferReader(body if len(body) else b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=not careful, block_size=block),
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
        text, mark = (each.replace(_COLONS, "::") for each in (row.text[:60], separator))
        raise InputError(
            f"{source} has {counted(row.actual_columns, 'cell')} at line {skipped + row.number}, "
            f"but {width} columns in its header at line {skipped}: {text!r}. Correct "
            f"or delete the line. A cell that holds {mark!r} needs quotes around it.",
            row=skipped + row.number,
        ) from error
    numbers = np.arange(1, len(table) + len(misfits) + 1)
    return table.columns, skipped + np.delete(numbers, [row.number - 1 for row in misfits])
