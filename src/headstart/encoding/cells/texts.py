"""Values as canonical text, which is how task ids, keys and categories are matched."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_list_like

from headstart.compute import Array
from headstart.encoding.cells.frames import cell_error, first_cell
from headstart.errors import InputError

WHOLE_DECIMAL = r"^(0|-?[1-9]\d*)\.0+$"
_MANY_SPELLINGS = "mixed", "mixed-integer", "decimal", "datetime"
_PEEKED = 1000


class Texts(NamedTuple):
    """A column's distinct texts, and each row's position among them (-1 for a blank)."""

    codes: Array
    distinct: Array

    def per_row(self, per_text: Array, blank: object) -> Array:
        """Spread one result per distinct text over the rows."""
        return np.append(per_text, np.array([blank], per_text.dtype))[self.codes]

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    def copies(self, weights: Array) -> Array:
        """`counts` of weighted rows. Whole counts add up the same in any order."""
        return np.bincount(self.codes + 1, np.floor(weights).clip(1), len(self.distinct) + 1)[1:]


def as_texts(column: pd.Series) -> Texts:
    """`7`, `7.0`, `"7"` and `"7.0"` all become `"7"`; `"007"` stays. Spaces alone are a blank."""
    if column.dtype == object and len(column) > 4 * _PEEKED:
        # Readers give equal cells the same object, and addresses are quicker to compare than text.
        addresses = np.frombuffer(column.to_numpy().tobytes(), np.intp)
        repeats = _PEEKED - len(pd.unique(addresses[:_PEEKED]))
        if repeats * len(column) > 2 * _PEEKED**2:  # as if each object filled four cells
            codes, objects = pd.factorize(addresses, size_hint=_PEEKED)
            places = np.empty(len(objects), np.intp)
            places[codes] = np.arange(len(codes))
            texts = as_texts(column.take(places))
            return Texts(texts.codes[codes], texts.distinct)
    try:
        codes, values = column.array.factorize()
    except (TypeError, pa.ArrowException) as error:
        raise InputError(
            f"Column {column.name!r} holds lists, dicts or other nested values. Only tags and "
            "vectors may be lists. Flatten or drop it.",
            **first_cell(column, np.fromiter(map(is_list_like, column), bool)),
        ) from error
    mixed = column.dtype == object and infer_dtype(column) in _MANY_SPELLINGS
    try:
        texts = _least_spellings(column, codes) if mixed else _spell(values)
    except UnicodeEncodeError as error:
        bad = np.array([str(cell) == error.object for cell in column])
        raise invalid_text(error, **first_cell(column, bad)) from None
    if pc.any(pc.match_substring(texts, ".")).as_py():
        texts = pc.replace_substring_regex(texts, WHOLE_DECIMAL, r"\1")
    blank = pc.equal(pc.utf8_trim_whitespace(texts), "")
    merged = pc.dictionary_encode(pc.if_else(blank, None, texts))
    recoded = np.append(merged.indices.fill_null(-1).to_numpy(), -1)
    return Texts(recoded[codes], merged.dictionary.to_numpy(zero_copy_only=False))


def invalid_text(error: UnicodeEncodeError, **cell: Any) -> InputError:
    """JSON and command lines can both deliver half of a surrogate pair."""
    message = f"{error.object[:80]!r} is not valid Unicode text. Check its encoding."
    return InputError(message, **(cell or {"value": error.object}))


def as_ids(column: pd.Series, role: str) -> Texts:
    texts = as_texts(column)
    if (blank := texts.codes < 0).any():
        raise cell_error(column, blank, f"but every row needs a {role}.")
    return texts


def spell(values: object) -> Array:
    """The canonical text of each of a few values that the user gave as a setting."""
    listed = values if pd.api.types.is_list_like(values) else [values]
    texts = as_texts(pd.Series(list(listed), dtype=object))  # type: ignore[call-overload]
    return texts.per_row(texts.distinct, "")


def _least_spellings(column: pd.Series, codes: Array) -> pa.Array:
    """Equal objects such as `1` and `True` print differently, and the first must not decide."""
    least: dict[int, str] = {}
    for code, text in set(zip(codes.tolist(), map(_spell_one, column), strict=True)):
        least[code] = min(text, least.get(code, text))
    return pa.array([least[code] for code in range(codes.max() + 1)], pa.large_string())


def _spell(values: pd.api.extensions.ExtensionArray) -> pa.Array:
    if values.dtype.kind in "mM":
        return pa.array(map(_spell_one, values), pa.large_string())
    if isinstance(values.dtype, pd.StringDtype):
        texts = pa.array(values).cast(pa.large_string())
        return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    plain = np.asarray(values)
    if plain.dtype.kind == "f" and np.all((plain == np.floor(plain)) & (abs(plain) < 2.0**63)):
        plain = plain.astype(np.int64)
    if plain.dtype.kind in "iu" or infer_dtype(plain) == "string":
        return pa.array(plain).cast(pa.large_string())
    return pa.array(map(_spell_one, plain), pa.large_string())


def _spell_one(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, float | np.floating) and np.isnan(value):  # Arrow tells NaN from null
        return ""
    if isinstance(value, Decimal) and value.is_zero():
        return "0"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
