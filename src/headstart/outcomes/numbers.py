"""Numbers as an outcome: a stored label is the user's own number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.limits import MAX_CLASSES
from headstart.encoding.cells.plain import NotPlainError, is_blank, number_of, text_of
from headstart.encoding.cells.spelling import UNKNOWN, FileOptions, Spelling, attached
from headstart.encoding.cells.texts import as_ids, as_texts, spell
from headstart.encoding.cells.values import parse_numbers, read_numbers
from headstart.encoding.encoders.number import parse_as_at_fit
from headstart.errors import InputError, listing
from headstart.outcomes.outcome import LABEL_TYPES, Outcome, declared_levels, is_ordered
from headstart.records import Sizes, require, stored

NO_NUMBER = "but a label must be a number."
_LARGEST = 1e50  # what a model file can hold, with room for its spread


@dataclass(frozen=True)
class Numbers(Outcome):
    """Its two scores are the location of a label, and the logarithm of its noise."""

    tag = "numbers"
    discrete = False

    spelling: Spelling = stored("spelling", default=UNKNOWN)

    def check(self, sizes: Sizes) -> None:
        sizes["scores"] = len(self)

    def __len__(self) -> int:
        return 2

    @property
    def scale(self) -> Array | None:
        """The rising numbers of all levels, if the user declared them."""
        return None

    def encode(self, labels: pd.Series) -> Array:
        if labels.dtype.kind == "M":
            raise cell_error(labels, np.ones(len(labels), bool), NO_NUMBER)
        if self.spelling != UNKNOWN and labels.dtype.kind in "OU":
            labels = parse_as_at_fit(labels, self.spelling, FileOptions(not_a_number=NO_NUMBER))
        numbers = read_numbers(labels, NO_NUMBER)
        if (bad := ~(abs(numbers) < _LARGEST)).any():
            problem = f"but every row needs a number below {_LARGEST:g} as its label."
            raise cell_error(labels, bad, problem)
        return numbers + 0.0  # -0 becomes 0

    def encode_cell(self, label: object) -> float:
        if is_blank(label):
            raise NotPlainError
        return number_of(label) + 0.0

    def decode(self, labels: Array) -> Array | pd.Categorical:
        return labels.copy()

    def holds(self, labels: Array) -> bool:
        return bool(np.isfinite(labels).all())

    def effects(self, by_score: list[pd.DataFrame]) -> pd.DataFrame:
        location, noise = by_score
        return pd.concat([location, noise[:1].assign(feature="(noise)")], ignore_index=True)


@dataclass(frozen=True, kw_only=True)
class OrderedNumbers(Numbers):
    """An ordered categorical. Rising numbers stand for themselves, other levels for 0, 1, 2."""

    tag = "ordered numbers"

    levels: Array = stored("levels", None, dtype=np.generic, least=None)

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(infer_dtype(self.levels, skipna=False) in LABEL_TYPES, "levels")
        require(2 <= len(self._numbers) == len(self.levels), "levels")

    @cached_property
    def scale(self) -> Array:
        numbers = parse_numbers(spell(self.levels)) + 0.0
        rising = (abs(numbers) < _LARGEST).all() and (np.diff(numbers) > 0).all()
        return numbers if rising else np.arange(len(numbers), dtype=float)

    @cached_property
    def _numbers(self) -> dict[str, float]:
        return dict(zip(spell(self.levels), self.scale.tolist(), strict=True))

    def encode(self, labels: pd.Series) -> Array:
        texts = as_ids(labels, "label")
        numbers = np.array([self._numbers.get(text, np.nan) for text in texts.distinct], float)
        if (unknown := np.isnan(numbers)[texts.codes]).any():
            raise cell_error(labels, unknown, f"but the levels are {listing(self.levels, 20)}.")
        return numbers[texts.codes]

    def encode_cell(self, label: object) -> float:
        if (number := self._numbers.get(text_of(label))) is None:
            raise NotPlainError
        return number

    def decode(self, labels: Array) -> pd.Categorical:
        return pd.Categorical.from_codes(self.scale.searchsorted(labels), self.levels, ordered=True)

    def holds(self, labels: Array) -> bool:
        return bool(np.isin(labels, self.scale).all())


def learn_numbers(labels: pd.Series, name: str | None, before: Numbers | None = None) -> Numbers:
    """`before` is the last outcome, when a model is refreshed."""
    if is_ordered(labels):
        ordered = OrderedNumbers(name, levels=declared_levels(labels))
        if not 2 <= len(ordered._numbers) == len(ordered.levels):
            raise InputError(
                f"The ordered label {labels.name!r} needs two or more levels that are spelt "
                f"differently, but has {listing(ordered.levels)}.",
                column=labels.name,
            )
        return ordered
    spelling = attached(labels).get(name or "", UNKNOWN) if before is None else before.spelling
    return Numbers(name, spelling)


def is_number(labels: pd.Series) -> bool:
    """Whether labels are numbers that cannot be classes: fractions, or too many different ones.

    A stray word among them does not change that, so that reading them can point it out.
    """
    texts = as_texts(labels)
    numbers = parse_numbers(texts.distinct)
    if len(numbers) > MAX_CLASSES:
        return bool(np.isnan(numbers).mean() < 0.5)
    kind = infer_dtype(labels.dropna().drop_duplicates().astype(object))
    typed = kind in ("floating", "mixed-integer-float", "decimal", "mixed", "mixed-integer")
    return typed and bool((np.isinf(numbers) | (numbers > np.floor(numbers))).any())
