"""A file's label columns: whether they hold classes or numbers, and how each kind is read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.cells.limits import MAX_CLASSES
from headstart.encoding.cells.spelling import UNKNOWN, FileOptions, Spelling
from headstart.encoding.cells.texts import as_texts, spell
from headstart.encoding.cells.values import MISSING, matches
from headstart.encoding.checks.warnings import MANY_CLASSES
from headstart.encoding.encoder import Column
from headstart.encoding.encoders.number import Number
from headstart.encoding.numerals import Numerals, plain_numbers
from headstart.outcomes.classes import Classes
from headstart.outcomes.numbers import Numbers, OrderedNumbers, is_number
from headstart.outcomes.outcome import Outcome

_WHOLE = r"^(0|-?[1-9]\d{0,17})$"


@dataclass(frozen=True)
class LabelCells:
    """Labels are read as a column of this `kind`, with the `classes` or `spelling` of the fit."""

    kind: str
    classes: Sequence[str] = ()
    spelling: Spelling = UNKNOWN

    def blank(self, texts: Array) -> Array:
        return matches(texts, MISSING)

    def finished(self, labels: pd.Series) -> pd.Series:
        return labels


@dataclass(frozen=True)
class ClassCells(LabelCells):
    kind: str = "category"

    def blank(self, texts: Array) -> Array:
        absent = super().blank(texts)
        if not matches(texts[~absent], _WHOLE).all():  # "none" or "-" may well be a class
            # NA is R's blank, except among codes such as EU.
            coded = not self.classes and (
                matches(texts, "^[A-Z]{2}$") & ~matches(texts, "^(NA|NO|OK|SI|JA)$")
            )
            absent = matches(texts, "(?i)^#?n/a$") | (matches(texts, "^NA$") & ~np.any(coded))
        return absent & ~np.isin(texts, self.classes)

    def finished(self, labels: pd.Series) -> pd.Series:
        """A file's classes are text, unless all of them are whole numbers."""
        texts = as_texts(labels)
        if not matches(texts.distinct, _WHOLE).all():
            return labels
        whole = pd.Series(texts.per_row(texts.distinct.astype(np.int64), 0), labels.index)
        return whole if (texts.codes >= 0).all() else whole.astype("Int64").mask(texts.codes < 0)


@dataclass(frozen=True)
class OrderedCells(LabelCells):
    """The file declares the levels, so even "none" is one, and they stay as they are."""

    kind: str = "ordered"

    def blank(self, texts: Array) -> Array:
        return np.zeros(len(texts), bool)


OUTCOMES = {"classes": ClassCells(), "number": LabelCells("number")}


def as_at_fit(outcome: Outcome) -> LabelCells:
    if isinstance(outcome, OrderedNumbers):
        return ClassCells(classes=spell(outcome.levels).tolist())
    if isinstance(outcome, Numbers):
        return LabelCells("number", spelling=outcome.spelling)
    assert isinstance(outcome, Classes)
    return ClassCells(classes=spell(np.sort(outcome.values)).tolist())


def may_be_numbers(columns: list[pd.Series], options: FileOptions) -> bool:
    """`is_number` for cells. A few written fractions, such as 0.5, 1.0 and 1.5, are classes."""
    labels = pd.concat(columns)
    if infer_dtype(labels) not in ("string", "mixed", "mixed-integer"):
        return is_number(labels)
    if len((texts := as_texts(labels)).distinct) <= MANY_CLASSES:
        return False
    written = pd.Series(texts.distinct, dtype="string[pyarrow]", name="label")
    column = Column(written, np.ones(len(written)), options=options)
    if (plain := column.once(plain_numbers)) is not None:
        readings, strays = [plain], np.zeros(len(written), bool)
    else:
        numerals = column.once(Numerals)
        marks = {options.decimal} if options.decimal else numerals.marks or {".", ","}
        divisors = np.where(numerals.units == "%", 100, 1)
        readings = [numerals.readings[mark] / divisors for mark in marks]
        strays = ~numerals.readable & ~numerals.missing
    if len(written) > MAX_CLASSES:
        return bool(strays.mean() < 0.5)
    if not Number.recognises(column):
        return False
    distinct = (np.unique(reading[~np.isnan(reading)]) for reading in readings)
    return any(len(each) > MANY_CLASSES and is_number(pd.Series(each)) for each in distinct)
