"""Read a column as numbers. Blanks become NaN; other misfits are errors."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.texts import Texts, as_texts
from headstart.errors import InputError

FEW_VALUES = 10
MISSING = "(?i)^(|--?|[\u2013\u2014?.]|n/?a|#n/a|nan|null|none)$"  # how files write a blank
NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"

_NOT_A_NUMBER = (
    "which is not a number. Correct it, leave it blank, or fit with the column as a category."
)


def read_numbers(column: pd.Series, problem: str = _NOT_A_NUMBER) -> Array:
    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {column.name!r}.", column=column.name)
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "biuf" or infer_dtype(column) == "boolean":
        numbers = column.to_numpy(float, na_value=np.nan)
    else:
        texts = as_texts(column)
        numbers = checked(column, texts, parse_numbers(texts.distinct), problem)
    if (infinite := np.isinf(numbers)).any():
        raise cell_error(column, infinite, "but numbers must be finite. Correct or blank it.")
    return numbers


def parse_numbers(texts: Array) -> Array:
    """Like the other parsers, this gives NaN for a text of another kind."""
    return _matching(texts, NUMBER).cast(pa.float64()).to_numpy(zero_copy_only=False)


def checked(
    column: pd.Series, texts: Texts, parsed: Array, problem: str, missing: Array | bool = False
) -> Array:
    """Each row's value from its distinct text's. Only a `missing` text may have failed to parse."""
    if (misfit := np.isnan(parsed) & np.logical_not(missing)).any():
        raise cell_error(column, texts.per_row(misfit, False), problem)
    return texts.per_row(parsed, np.nan)


def matches(texts: Array, pattern: str) -> Array:
    return _matching(texts, pattern).is_valid().to_numpy(zero_copy_only=False)


def _matching(texts: Array, pattern: str) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
    return pc.if_else(pc.match_substring_regex(trimmed, pattern), trimmed, None)
