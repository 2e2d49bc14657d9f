"""Plain cells: single values whose meaning is certain without the rest of their column.

A few dicts of them are encoded without pandas. Anything else, every mistake included, raises
`NotPlainError` and is then read as a frame, so the full rules and their messages exist only once.
"""

import math
import re
from typing import Any

import numpy as np

from headstart.encoding.cells.dicts import EXACT
from headstart.encoding.cells.texts import WHOLE_DECIMAL
from headstart.encoding.cells.values import NUMBER

BOOLEANS = frozenset({bool, np.bool_})
_FLOATS = frozenset({float, np.float64})  # a float32 prints differently once its column is widened
_NUMBERS = _FLOATS | {int, np.int64, np.int32, np.int16, np.int8}
_WHOLE_DECIMAL, _NUMBER = re.compile(WHOLE_DECIMAL, re.ASCII), re.compile(NUMBER, re.ASCII)


class NotPlainError(Exception):
    """It never reaches the user."""


def is_blank(cell: object) -> bool:
    return cell is None or (type(cell) in _FLOATS and cell != cell)


def text_of(cell: Any) -> str:
    """What `as_texts` gives, or "" for a blank. Booleans depend on whether 1 or 0 is about."""
    if type(cell) is str or type(cell) is np.str_:
        if not cell.isprintable():
            raise NotPlainError
        if "." in cell:
            return _WHOLE_DECIMAL.sub(r"\1", str(cell))
        return "" if cell.isspace() else str(cell)
    number = number_of(cell)
    return "" if math.isnan(number) else str(int(number) if number.is_integer() else number)


def id_of(cell: object) -> str:
    if not (text := text_of(cell)):
        raise NotPlainError
    return text


def number_of(cell: Any, written: bool = False) -> float:
    """What `read_numbers` gives. Only a number that may be `written` can be text."""
    if written and type(cell) is str and _NUMBER.fullmatch(cell):
        cell = float(cell)
    if type(cell) in _NUMBERS and -EXACT < cell < EXACT:
        return float(cell)
    if is_blank(cell):
        return math.nan
    raise NotPlainError
