"""Numbers as people write them: `1,5`, `1,234.50`, `12%`, `$5`, `(3)` and `5 kg`."""

from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headstart.compute import Array
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.spelling import FileOptions
from headstart.encoding.cells.values import MISSING, checked, matches, parse_numbers
from headstart.encoding.encoder import Column
from headstart.errors import mention

_SAMPLE_ROWS = 1000  # enough to show how a column is written
EXACT = 2**53  # a float holds every whole number below this
_CURRENCY = r"\s*(US\$|[$€£¥₹]|EUR|USD|GBP)\s*"
_SYMBOLS = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£"}
_CURRENCIES = list("$€£¥₹")
_MARK_NAMES = {".": "point", ",": "comma"}
_MARK_CHOICE = (
    mention("decimal", "point", 'read_table(decimal="point")')
    + " or "
    + mention("decimal", "comma", '"comma"')
    + "."
)
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}"


def plain_numbers(column: Column) -> Array | None:
    """The fast path, for a file's column that needs no interpreting."""
    options, known = column.options, column.spelling
    if not options or options.date_format or known.date_format or known.unit == "%":
        return None
    if (options.decimal or known.decimal) == ",":
        return None
    cells = pa.array(column.values, pa.string(), from_pandas=True)
    # 1.250 may be a thousand and more, if the other columns have decimal commas.
    sample = cells[:_SAMPLE_ROWS].drop_null().to_numpy(zero_copy_only=False)
    dotted = sample[matches(sample, r"\.")]
    if len(dotted) and matches(dotted, r"^-?[1-9]\d{0,2}\.\d{3}$").all():
        return None
    try:
        cells[:_SAMPLE_ROWS].cast(pa.float64())  # fails at once for most text
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    padded = cells.filter(pc.and_(pc.starts_with(cells, "0"), pa.array(numbers >= 1)))
    codes = pc.any(pc.match_substring_regex(padded, r"^0\d+$")).as_py()
    codes = codes or (abs(numbers[np.isfinite(numbers)]) >= EXACT).any()
    return None if codes and not column.forced else numbers


class Numerals:
    """A column's distinct texts, each split into its unit and its digits and separators."""

    def __init__(self, column: Column) -> None:
        self.values, self.texts, self.known = column.values, column.texts, column.spelling
        self.options = column.options or FileOptions()
        plain = pd.Series(self.texts.distinct, dtype="string[pyarrow]")
        plain = plain.str.normalize("NFKC").str.strip().str.replace("\u2212", "-")
        self.missing = matches(plain.to_numpy(object), MISSING)
        self.units = np.full(len(plain), "", object)
        if (priced := matches(plain.to_numpy(object), _CURRENCY)).any():
            symbols = plain[priced].str.replace(f"^.*?{_CURRENCY}.*$", r"\1", regex=True)
            self.units[priced] = symbols.replace(_SYMBOLS)
            plain = plain.str.replace(_CURRENCY, "", regex=True)
        plain = plain.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.removeprefix("'")
        # Until fit has seen a unit, 3A may be a code, and 2 kg beside 2 g a category.
        measure = rf"^([-+\d., ]*\d) {'?' if self.known.unit else ''}([^\d .,%]+\.?)$"
        measured = plain.str.fullmatch(measure).to_numpy(bool)
        units = plain[measured].str.replace(measure, r"\2", regex=True)
        uniform = units.nunique() == 1 and (measured | self.missing).all()
        if uniform or self.known.unit is not None:
            self.units[measured] = units
            plain = plain.str.replace(measure, r"\1", regex=True)
        self.units[plain.str.endswith("%").to_numpy(bool)] = "%"
        self.plain = plain.str.removesuffix("%").str.strip()
        for _ in range(2):  # neighbouring groups share a digit, so one pass joins every other one
            self.plain = self.plain.str.replace("(\\d)[ '\u2019](\\d{3})", r"\1\2", regex=True)
        self.readings = {".": self._read(".", ","), ",": self._read(",", ".")}
        fits = {mark: ~np.isnan(numbers) for mark, numbers in self.readings.items()}
        self.readable = fits["."] | fits[","]
        # The decimal marks that some value can only be read with.
        self.marks = {mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any()}

    @property
    def unit(self) -> str | None:
        return max(self.units[self.readable], default=None)

    def numbers(self, elsewhere: set[str]) -> Array:
        """Each row's number. `elsewhere` holds the marks that the file's columns prove."""
        numbers = self.readings[self._mark(elsewhere)]
        self._require_one_unit(numbers)
        numbers = np.where(self.units == "%", numbers / 100, numbers)
        return checked(self.values, self.texts, numbers, self.options.not_a_number, self.missing)

    def _mark(self, elsewhere: set[str]) -> str:
        """The column's own mark, or else that of the fit, unless other columns contradict it."""
        if self.options.decimal:
            return self.options.decimal
        if len(self.marks) == 1:
            return min(self.marks)
        marks, known = self.marks or elsewhere, self.known.decimal
        if known and known in (marks or known) and not self.marks:
            return known
        differ = self.readable & (self.readings["."] != self.readings[","])
        twofold = abs(self.readings["."] - self.readings[","]) > 0
        if known and twofold.any():
            self._refuse(
                twofold,
                f"but fit saw a decimal {_MARK_NAMES[known]}, and other numbers here do not have "
                "one. Say which mark this table has with " + _MARK_CHOICE,
                "decimal",
            )
        commas = self.plain.str.contains(",").to_numpy(bool) & differ
        if len(marks) != 1 and (commas.any() or (marks and differ.any())):
            self._refuse(
                commas if commas.any() else differ,
                "and its decimal mark could be a point or a comma. Use one throughout, and say "
                "which with " + _MARK_CHOICE,
                "decimal",
            )
        return "," if marks == {","} else "."

    def _require_one_unit(self, numbers: Array) -> None:
        """A bare number is in the column's unit. Among percentages, it must be a fraction."""
        unit, source = self.known.unit, "fit saw"
        if unit is None or (not unit and self.unit in _CURRENCIES):
            unit, source = self.unit, "the column has"
        bare = self.units == ""
        odd = ~bare & (self.units != unit)
        if unit == "%":
            alone = not ((abs(numbers) < 1) & (numbers != 0) | ~bare).any()  # 1 may then be 1%
            odd |= bare & ((abs(numbers) > 1) | (alone & (abs(numbers) == 1)))
        if (odd := odd & self.readable).any():
            kind = {"%": "percentages", "": "numbers without a unit"}.get(unit or "")
            self._refuse(odd, f"but {source} {kind or f'numbers in {unit}'}. Write all that way.")

    def _refuse(self, texts: Array, problem: str, setting: str | None = None) -> NoReturn:
        raise cell_error(self.values, self.texts.per_row(texts, False), problem, setting)

    def _read(self, decimal: str, thousands: str) -> Array:
        group = _GROUPED.format(mark=f"[{thousands}]")
        grouped = self.plain.str.fullmatch(rf"{group}(?:[{decimal}]\d*)?")
        plain = self.plain.mask(grouped, self.plain.str.replace(thousands, ""))
        plain = plain.str.replace(thousands, "?").str.replace(decimal, ".")
        return parse_numbers(plain.to_numpy(object))
