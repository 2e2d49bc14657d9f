"""Decide what kind of thing a column holds, or why it is no use as a feature."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.text import Texts, as_texts
from headstart.encoding.values import matches, parse_booleans, parse_days, parse_numbers

KINDS = ("number", "boolean", "category", "ordered", "date", "ignore")

_FEW_VALUES = 10
_ID_NAME = re.compile(r"(?i)^(unnamed: 0|index|rownames|(.*[ _.-])?id)$")


def infer_kind(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "ordered" if column.dtype.ordered else "category"
    if column.dtype.kind in "iufcm":
        return "number"
    if column.dtype.kind in "bM":
        return "boolean" if column.dtype.kind == "b" else "date"
    texts = as_texts(column)
    if not len(texts.distinct) or _reads_as_numbers(column, texts):
        return "number"
    if len(texts.distinct) <= _FEW_VALUES and not np.isnan(parse_booleans(texts.distinct)).any():
        return "boolean"
    return "date" if _share(texts, ~np.isnan(parse_days(texts.distinct))) >= 0.9 else "category"


def useless_numbers(name: str, ascending: Array) -> str | None:
    """Why a column with these sorted, non-blank numbers should be left out, if it should."""
    count = len(ascending)
    if not count:
        return "all blank"
    if count <= 2 * _FEW_VALUES or (ascending[1:] == ascending[:-1]).any():
        return None
    # Measurements this dense would repeat by chance about ten times, so none at all means a serial.
    crowded = count**2 / 20 > ascending[-1] - ascending[0]
    whole = (ascending == np.floor(ascending)).all()
    return "a row id" if whole and (crowded or _ID_NAME.match(name)) else None


def useless_texts(texts: Texts) -> str | None:
    """Why a column of categories should be left out, if it should."""
    distinct, filled = len(texts.distinct), int((texts.codes >= 0).sum())
    if distinct <= _FEW_VALUES or distinct < 0.5 * filled:
        return None
    if matches(texts.distinct, r"(\S+\s+){3}\S").mean() > 0.5:
        return "free text"
    return "a row id" if distinct >= 0.9 * filled else None


def mostly_numbers(texts: Array, counts: Array, numeric: Array, typed: bool = False) -> bool:
    """A few stray words do not make a column categorical: reading it will point them out.

    `typed` says that the numbers were given as numbers, and not as text.
    """
    if not numeric.any() or matches(texts, r"^0\d+$").any():
        return False
    plainly_numeric, strays = typed or numeric.sum() > _FEW_VALUES, counts[~numeric].sum()
    if strays == 1 and (plainly_numeric or counts.sum() > 2 * _FEW_VALUES):
        return True
    return bool(strays <= counts.sum() * (0.1 if plainly_numeric else 0.005))


def _reads_as_numbers(column: pd.Series, texts: Texts) -> bool:
    typed = column.dtype == object and infer_dtype(column) != "string"
    numeric = ~np.isnan(parse_numbers(texts.distinct))
    return mostly_numbers(texts.distinct, texts.counts(), numeric, typed)


def _share(texts: Texts, chosen: Array) -> float:
    counts = texts.counts()
    return float(counts[chosen].sum() / counts.sum())
