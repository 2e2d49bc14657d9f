"""Find a file's header among its first rows, by the columns that the user named."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

import pyarrow as pa

from headstart.errors import InputError, listing, mention_reading, warn
from headstart.files.formulas import unguarded

SEARCHED_ROWS = 100
ROW_NAMES = "rownames"
_LONGEST_NAME = 10_000  # folding a longer cell, to compare it with a name, only wastes memory
_NUMBER = re.compile(r"\s*[+-]?[.,]?\d[\d.,:/-]*\s*")
_INVISIBLE = re.compile("[\x00\u200b\u2060\ufeff]")

Rows = Sequence[Sequence[str]]


class TaskName(str):
    """A wanted column whose name is a task's id, so that no other spelling is taken for it."""


def tidy(text: str) -> str:
    """One spelling for accents, and no stray spaces."""
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    return " ".join(text.split())


def fold(text: str) -> str:
    """What spellings that differ only in case, width, spacing or a full stop have in common."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().removesuffix(".")


def find_header(rows: Rows, wanted: Collection[str]) -> tuple[int, tuple[int, int]]:
    """The header's position, and how well it fits: names found, then cells filled.

    Where no name is found, it is the first row that is about as full as the table's rows are.
    """
    names = {fold(name) for name in wanted}
    globs = [name for name in names if "*" in name or "?" in name]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]

    def found(row: Sequence[str]) -> int:
        row = [cell for cell in row if len(cell) <= _LONGEST_NAME]
        cells = {fold(cell) for cell in row} | {fold(cell[1:]) for cell in row if cell[:1] == "'"}
        return len(names & cells) + sum(any(fnmatchcase(c, glob) for c in cells) for glob in globs)

    matches = list(map(found, rows))
    usual = Counter([count for count in filled if count] or [0]).most_common(1)[0][0]
    wide = [2 * count > usual for count in filled]
    position = max(range(len(rows)), key=lambda at: (matches[at], wide[at], -at))
    return position, (matches[position], min(filled[position], usual))


def choose_table(names_found: Mapping[str, int], source: str, noun: str) -> str:
    """Of a file's tables, the one that has the most of the wanted columns."""
    name, *others = (name for name, n in names_found.items() if n == max(names_found.values()))
    if others:
        raise InputError(
            f"{source} has the {noun} {listing([name, *others])}. Choose with "
            + mention_reading("sheet")
            + ".",
            setting="sheet",
        )
    return name


def read_header(
    above: Rows, rows: Rows, wanted: Collection[str], line: int, source: str
) -> list[str]:
    """The names in the first of `rows`, unless it is data, or one of the rows `above` is."""
    cells = unguarded(pa.array(rows[0], pa.string())).to_pylist()
    if skipped := next((row for row in above if _is_no_title(row, cells, rows[1:])), None):
        raise InputError(
            f"{source} seems to have no header: {listing(skipped, 5)} looks like data, and comes "
            f"before line {line}. Add a first line that names the columns, or delete what is "
            "above the header."
        )
    if find_header(rows[:1], wanted)[1][0]:
        # A name such as 1 is also found in data. pandas numbers its unnamed columns, though.
        numbered = any(cells == [str(at + first) for at in range(len(cells))] for first in (0, 1))
        headless = all(map(str.strip, cells)) and _data_share(cells, rows[1:]) == 1 and not numbered
    else:
        headless = _data_share(cells, rows[1:]) > 0.5
    if headless:
        message = (
            f"{source} seems to have no header: line {line} holds {listing(cells, 5)}. "
            "Add a first line that names the columns"
        )
        if wanted:
            raise InputError(f"{message}, among them {listing(wanted, 5)}.")
        if len(set(cells)) < len(cells):
            raise InputError(f"{message}.")
        warn(f"{message}.")
    return name_columns(cells, wanted, f"The header at line {line} of {source}")


def _is_no_title(row: Sequence[str], header: Sequence[str], below: Rows) -> bool:
    """A title seldom spans the table, with values like its own or numbers in the same places."""
    filled = [sum(bool(cell.strip()) for cell in each) for each in (row, header)]
    if len(row) != len(header) or filled[0] < 2 or 2 * filled[0] <= filled[1] or not row[0].strip():
        return False
    numbers = [[bool(_NUMBER.fullmatch(cell)) for cell in each] for each in (row, header)]
    return _data_share(row, below) > 0.5 or (any(numbers[0]) and numbers[0] == numbers[1])


def _data_share(cells: Sequence[str], below: Rows) -> float:
    """Names are seldom numbers or dates, and seldom come again in their own column."""
    rows = [row for row in below if len(row) == len(cells) and list(row) != list(cells)]
    like_data = [
        bool(_NUMBER.fullmatch(cell)) or any(row[at] == cell for row in rows)
        for at, cell in enumerate(cells)
        if cell.strip()
    ]
    return sum(like_data) / max(len(like_data), 1)


def name_columns(cells: Sequence[str], wanted: Collection[str], where: str) -> list[str]:
    """Tidy names, spelled as the user or the model spells them. A blank name stays blank."""
    names = [cell if cell in wanted else tidy(cell) for cell in cells]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"{where} names more than one column {repeated[0]!r}. Rename or drop one.",
            column=repeated[0],
        )
    folded = list(map(fold, names))
    exact = {name for name in wanted if isinstance(name, TaskName)}
    for name in set(wanted).difference(names, exact):
        if folded.count(fold(name)) == 1 and names[folded.index(fold(name))] not in wanted:
            names[folded.index(fold(name))] = name
    return names
