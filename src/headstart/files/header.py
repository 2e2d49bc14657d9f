"""Find a file's header among its first rows, by the columns that the user named."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from headstart.errors import InputError

SEARCHED_ROWS = 100
_INVISIBLE = re.compile("[\x00\u200b\u2060\ufeff]")


def tidy(text: str) -> str:
    """One spelling for accents, and no stray spaces."""
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    return " ".join(text.split())


def fold(text: str) -> str:
    """What spellings that differ only in case, width, spacing or a full stop have in common."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().removesuffix(".")


def find_header(
    rows: Sequence[Sequence[str]], wanted: Collection[str]
) -> tuple[int, tuple[int, int]]:
    """The header's position, and how well it fits: names found, then cells filled.

    Where no name is found, it is the first row that is about as full as the table's rows are.
    """
    names = {fold(name) for name in wanted}
    globs = [name for name in names if "*" in name or "?" in name]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]

    def found(row: Sequence[str]) -> int:
        cells = set(map(fold, row))
        return len(names & cells) + sum(any(fnmatchcase(c, glob) for c in cells) for glob in globs)

    matches = list(map(found, rows))
    usual = Counter(count for count in filled if count).most_common(1)[0][0]
    wide = [2 * count > usual for count in filled]
    position = max(range(len(rows)), key=lambda at: (matches[at], wide[at], -at))
    return position, (matches[position], min(filled[position], usual))


def name_columns(cells: Sequence[str], wanted: Collection[str], where: str) -> list[str]:
    """Tidy names, spelled as the user or the model spells them. A blank name stays blank."""
    names = [cell if cell in wanted else tidy(cell) for cell in cells]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{where} names more than one column {repeated[0]!r}. Rename or drop one.")
    folded = list(map(fold, names))
    for name in set(wanted).difference(names):
        if folded.count(fold(name)) == 1 and names[folded.index(fold(name))] not in wanted:
            names[folded.index(fold(name))] = name
    return names
