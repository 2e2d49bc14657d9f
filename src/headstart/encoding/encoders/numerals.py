"""Numbers as people write them: `1,5`, `1,234.50`, `12%`, `$5`, `(3)` and `5 kg`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headstart.compute import Array
from headstart.encoding.encoder import Column, Spelling
from headstart.encoding.values import MISSING, checked, matches, parse_numbers
from headstart.errors import InputError

SAMPLE_ROWS = 1000  # enough to show how a column is written
_CURRENCY = r"\s*(?:US\$|[$€£¥₹]|EUR|USD|GBP)\s*"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}"


def plain_numbers(column: Column) -> Array | None:
    """The fast path, for a file's column that needs no interpreting."""
    if not column.spelling or column.spelling.decimal == "," or column.spelling.date_format:
        return None
    cells = pa.array(column.values, pa.string(), from_pandas=True)
    # 1.250 may be a thousand and more, if the other columns have decimal commas.
    sample = cells[:SAMPLE_ROWS].drop_null().to_numpy(zero_copy_only=False)
    dotted = sample[matches(sample, r"\.")]
    if len(dotted) and matches(dotted, r"^-?[1-9]\d{0,2}\.\d{3}$").all():
        return None
    try:
        cells[:SAMPLE_ROWS].cast(pa.float64())  # fails at once for most text
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    padded = cells.filter(pc.and_(pc.starts_with(cells, "0"), pa.array(numbers >= 1)))
    codes = pc.any(pc.match_substring_regex(padded, r"^0\d+$")).as_py()
    return None if codes and not column.forced else numbers


class Numerals:
    """A column's distinct texts, stripped down to digits and separators."""

    def __init__(self, column: Column) -> None:
        self.values, self.texts = column.values, column.texts
        self.decimal = (column.spelling or Spelling()).decimal
        plain = pd.Series(self.texts.distinct, dtype="string[pyarrow]")
        plain = plain.str.normalize("NFKC").str.strip()
        self.missing = matches(plain.to_numpy(object), MISSING)
        plain = plain.str.replace("\u2212", "-").str.replace(_CURRENCY, "", regex=True)
        plain = plain.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.removeprefix("'")
        self.percent = plain.str.endswith("%").to_numpy(bool)
        units = plain[~self.missing].str.replace(r"^[-+\d., ]*\d ([^\d ]+)$", r"\1", regex=True)
        if len(units) > 1 and units.nunique() == 1:
            plain = plain.str.removesuffix(units.iloc[0])
        self.plain = plain.str.removesuffix("%").str.strip()
        for _ in range(2):  # neighbouring groups share a digit, so one pass joins every other one
            self.plain = self.plain.str.replace("(\\d)[ '\u2019](\\d{3})", r"\1\2", regex=True)
        self.readings = {".": self._read(".", ","), ",": self._read(",", ".")}
        fits = {mark: ~np.isnan(numbers) for mark, numbers in self.readings.items()}
        self.readable = fits["."] | fits[","]
        # The decimal marks that some value can only be read with.
        self.marks = {mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any()}

    def numbers(self, elsewhere: set[str]) -> Array:
        """Each row's number. `elsewhere` holds the marks that other columns prove."""
        name, texts = self.values.name, self.texts.distinct
        marks = {self.decimal} if self.decimal else self.marks or elsewhere
        differ = self.readable & (self.readings["."] != self.readings[","])
        commas = self.plain.str.contains(",").to_numpy(bool) & differ
        if len(marks) != 1 and (commas.any() or (marks and differ.any())):
            raise InputError(
                f"Column {name!r} has {texts[commas if commas.any() else differ][0]!r}, "
                "and its decimal mark could be a point or a comma. Use one throughout, and say "
                "which with --decimal point or --decimal comma."
            )
        numbers = self.readings["," if marks == {","} else "."]
        bare = self.readable & ~self.percent & (abs(numbers) > 1)
        if (self.percent & self.readable).any() and bare.any():
            raise InputError(
                f"Column {name!r} mixes percentages such as {texts[self.percent][0]!r} with "
                f"plain numbers such as {texts[bare][0]!r}. Write them all one way."
            )
        numbers = np.where(self.percent, numbers / 100, numbers)
        problem = "which is not a number. Correct or blank it, or fit with --categorical."
        return checked(self.values, self.texts, numbers, problem, self.missing)

    def _read(self, decimal: str, thousands: str) -> Array:
        group = _GROUPED.format(mark=f"[{thousands}]")
        grouped = self.plain.str.fullmatch(rf"{group}(?:[{decimal}]\d*)?")
        plain = self.plain.mask(grouped, self.plain.str.replace(thousands, ""))
        plain = plain.str.replace(thousands, "?").str.replace(decimal, ".")
        return parse_numbers(plain.to_numpy(object))
