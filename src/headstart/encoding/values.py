"""Read a column as numbers, booleans or dates. Blanks become NaN; other misfits are errors."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headstart.compute import Array
from headstart.encoding.frames import cell_error
from headstart.encoding.text import as_texts
from headstart.errors import InputError

FEW_VALUES = 10

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_ISO_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$"
_NOT_A_NUMBER = (
    "which is not a number. Correct it, leave it blank, or fit with the column as a category."
)
_TRUTH = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}


def read_numbers(column: pd.Series, problem: str = _NOT_A_NUMBER) -> Array:
    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {column.name!r}.")
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(float, na_value=np.nan)
    else:
        numbers = _read(column, parse_numbers, problem)
    if (infinite := np.isinf(numbers)).any():
        raise cell_error(column, infinite, "but numbers must be finite. Correct or blank it.")
    return numbers


def read_booleans(column: pd.Series) -> Array:
    if column.dtype.kind == "b":
        return column.to_numpy(float, na_value=np.nan)
    return _read(column, parse_booleans, "which is neither true nor false.")


def read_days(column: pd.Series) -> Array:
    """Days since 1970, with the time of day as a fraction. Times with a zone count in UTC."""
    if column.dtype.kind == "M":
        return _days(pd.DatetimeIndex(pd.to_datetime(column, utc=True)))
    return _read(column, parse_days, "which is not a date such as 2026-12-25.")


def parse_numbers(texts: Array) -> Array:
    """Like the other parsers, this gives NaN for a text of another kind."""
    return _matching(texts, _NUMBER).cast(pa.float64()).to_numpy(zero_copy_only=False)


def parse_booleans(texts: Array) -> Array:
    return pd.Series(texts, dtype=object).str.strip().str.lower().map(_TRUTH).to_numpy(float)


def parse_days(texts: Array) -> Array:
    dates = _matching(texts, _ISO_DATE).to_numpy(zero_copy_only=False)
    return _days(pd.to_datetime(dates, format="ISO8601", errors="coerce", utc=True))


def mostly_numbers(texts: Array, counts: Array, numeric: Array, typed: bool = False) -> bool:
    """A few stray words do not make a column categorical: reading it will point them out.

    `typed` says that the numbers were given as numbers, and not as text.
    """
    if not numeric.any() or matches(texts, r"^0\d+$").any():
        return False
    plainly_numeric, strays = typed or numeric.sum() > FEW_VALUES, counts[~numeric].sum()
    if strays == 1 and (plainly_numeric or counts.sum() > 2 * FEW_VALUES):
        return True
    return bool(strays <= counts.sum() * (0.1 if plainly_numeric else 0.005))


def matches(texts: Array, pattern: str) -> Array:
    return _matching(texts, pattern).is_valid().to_numpy(zero_copy_only=False)


def _matching(texts: Array, pattern: str) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
    return pc.if_else(pc.match_substring_regex(trimmed, pattern), trimmed, None)


def _days(moments: pd.DatetimeIndex) -> Array:
    elapsed = moments.tz_localize(None).to_numpy("datetime64[ms]") - np.datetime64(0, "ms")
    return elapsed / np.timedelta64(1, "D")


def _read(column: pd.Series, parse: Callable[[Array], Array], problem: str) -> Array:
    texts = as_texts(column)
    parsed = parse(texts.distinct)
    if (misfit := np.isnan(parsed)).any():
        raise cell_error(column, texts.per_row(misfit, False), problem)
    return texts.per_row(parsed, np.nan)
