"""Numbers as people write them: `1,5`, `1,234.50`, `12%`, `$5`, `(3)` and `5 kg`."""

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.values import parse_numbers
from headstart.errors import InputError

MISSING = {"", "-", "--", "\u2013", "\u2014", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none"}

_CURRENCY = r"\s*(?:US\$|[$€£¥₹]|EUR|USD|GBP)\s*"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}"


class Spellings:
    """A column's distinct texts, stripped down to digits and separators."""

    def __init__(self, texts: Array) -> None:
        self.texts = texts
        plain = pd.Series(texts, dtype="string[pyarrow]").str.normalize("NFKC").str.strip()
        self.missing = plain.str.lower().isin(MISSING).to_numpy(bool)
        plain = plain.str.replace("\u2212", "-").str.replace(_CURRENCY, "", regex=True)
        plain = plain.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.removeprefix("'")
        self.percent = plain.str.endswith("%").to_numpy(bool)
        units = plain[~self.missing].str.replace(r"^[-+\d., ]*\d ([^\d ]+)$", r"\1", regex=True)
        if len(units) > 1 and units.nunique() == 1:
            plain = plain.str.removesuffix(units.iloc[0])
        plain = plain.str.removesuffix("%").str.strip()
        self.plain = plain.str.replace("(\\d)[ '\u2019](\\d{3})", r"\1\2", regex=True).str.replace(
            "(\\d)[ '\u2019](\\d{3})", r"\1\2", regex=True
        )
        self.readings = {".": self._read(".", ","), ",": self._read(",", ".")}

    def marks(self) -> set[str]:
        """The decimal marks that some value can only be read with."""
        point, comma = (~np.isnan(self.readings[mark]) for mark in ".,")
        return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}

    def readable(self) -> Array:
        return ~np.isnan(self.readings["."]) | ~np.isnan(self.readings[","])

    def numbers(self, name: str, decimal: str | None, elsewhere: set[str]) -> Array:
        """NaN where a text is no number. `elsewhere` holds the marks that other columns prove."""
        marks = {decimal} if decimal else self.marks() or elsewhere
        differ = self.readable() & (self.readings["."] != self.readings[","])
        if len(marks) != 1 and differ.any():
            commas = self.plain.str.contains(",").to_numpy(bool) & differ
            if commas.any() or marks:
                example = self.texts[(commas if commas.any() else differ).argmax()]
                raise InputError(
                    f"Column {name!r} has {example!r}, "
                    "and its decimal mark could be a point or a comma. Use one throughout, and say "
                    "which with --decimal point or --decimal comma."
                )
        numbers = self.readings[marks.copy().pop() if len(marks) == 1 else "."]
        bare = self.readable() & ~self.percent & (abs(numbers) > 1)
        if (self.percent & self.readable()).any() and bare.any():
            raise InputError(
                f"Column {name!r} mixes percentages such as {self.texts[self.percent][0]!r} with "
                f"plain numbers such as {self.texts[bare][0]!r}. Write them all one way."
            )
        return np.where(self.percent, numbers / 100, numbers)

    def _read(self, decimal: str, thousands: str) -> Array:
        point, group = f"[{decimal}]", _GROUPED.format(mark=f"[{thousands}]")
        grouped = self.plain.str.fullmatch(rf"{group}(?:{point}\d*)?")
        plain = self.plain.mask(grouped, self.plain.str.replace(thousands, "", regex=False))
        plain = plain.str.replace(thousands, "?", regex=False).str.replace(
            decimal, ".", regex=False
        )
        return parse_numbers(plain.to_numpy(object))
