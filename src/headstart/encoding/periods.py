"""Periods as people write them in an order, such as 202201, Jan 2022, 2018Q1 or 2024-W36."""

import numpy as np
import pandas as pd

from headstart.compute import Array

_YEAR = r"((?:1[89]|2[01])\d\d)"
# Each form, how to spell it out, and the format that then reads it.
_FORMS = (
    (rf"{_YEAR}(\d\d)(\d\d)", r"\1 \2 \3", "%Y %m %d"),
    (rf"{_YEAR}(?:[-/]| ?M|)(\d\d)", r"\1 \2", "%Y %m"),
    (rf"([A-Z]{{3}})[A-Z]*\.?[- ]{_YEAR}", r"\2 \1", "%Y %b"),
    (rf"{_YEAR}[- ]([A-Z]{{3}})[A-Z]*", r"\1 \2", "%Y %b"),
    (rf"{_YEAR}[- ]?W(\d\d?)", r"\1 \2 1", "%G %V %u"),
    (rf"{_YEAR}[- ]?Q([1-4])", lambda found: f"{found[1]} {3 * int(found[2]) - 2}", "%Y %m"),
    (rf"Q([1-4])[- ]{_YEAR}", lambda found: f"{found[2]} {3 * int(found[1]) - 2}", "%Y %m"),
)


def period_starts(texts: Array) -> Array:
    """In milliseconds since 1970, or NaN for a text that is no period."""
    spelt, starts = (
        pd.Series(texts, dtype=object).str.strip().str.upper(),
        np.full(len(texts), np.nan),
    )
    for form, plain, pattern in _FORMS:
        if (found := spelt.str.fullmatch(form, na=False).to_numpy(bool)).any():
            parsed = pd.to_datetime(
                spelt[found].str.replace(form, plain, regex=True), format=pattern, errors="coerce"
            )
            starts[found] = (parsed - pd.Timestamp(0)) / pd.Timedelta(milliseconds=1)
    return starts
