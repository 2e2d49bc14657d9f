"""Numbers as an outcome: a stored label is the user's own number."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.limits import MAX_CLASSES
from headstart.encoding.cells.plain import NotPlainError, is_blank, number_of, text_of
from headstart.encoding.cells.spelling import UNKNOWN, FileOptions, Spelling, attached
from headstart.encoding.cells.texts import as_ids, as_texts, spell
from headstart.encoding.cells.values import parse_numbers, read_numbers
from headstart.encoding.encoders.number import parse_as_at_fit
from headstart.encoding.schema import Schema
from headstart.errors import InputError, listing, require_choice, setting_error
from headstart.outcomes.outcome import LABEL_TYPES, Outcome, Stated, declared_levels, is_ordered
from headstart.records import Sizes, require, stored

NO_NUMBER = "but a label must be a number."
_LARGEST = 1e50  # what a model file can hold, with room for its spread
LIKELIHOODS = ["auto", "normal", "amount", "count", "share", "rating"]
# A likelihood's highest label, and the rule in words. The lowest is 0.
_BOUNDS = {
    "amount": (np.inf, "cannot be negative"),
    "count": (np.inf, "cannot be negative"),
    "share": (1.0, "lie from 0 to 1"),
}


@dataclass(frozen=True)
class Numbers(Outcome):
    """Its two scores are the location of a label, and the logarithm of its noise.

    Only a `likelihood` that the user declared may refuse a label.
    """

    tag = "numbers"
    discrete = False

    spelling: Spelling = stored("spelling", default=UNKNOWN)
    likelihood: str = stored("likelihood", default="auto")

    @classmethod
    def learn(cls, labels: pd.Series, name: str | None, stated: Stated) -> Self:
        return cls(name, attached(labels).get(name or "", UNKNOWN))._declaring(stated)

    def relearn(self, labels: pd.Series, stated: Stated) -> Self:
        return self._declaring(stated)

    def _declaring(self, stated: Stated) -> Self:
        likelihood = stated.get("likelihood", "auto")
        require_choice(
            "likelihood", likelihood, [self.tag] * (likelihood == self.tag) + LIKELIHOODS
        )
        if self.role and likelihood != "auto":
            problem = f"must be left out beside {self.role}, which settles what the labels are."
            raise setting_error("likelihood", problem, likelihood)
        return replace(self, likelihood=likelihood)

    @classmethod
    def census(cls, labels: pd.Series, stated: Stated) -> pd.Series:
        cls.learn(labels, None, stated).admit(labels, labels.to_frame())
        return labels.iloc[:0]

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

    def admit(self, labels: pd.Series, rows: pd.DataFrame) -> Array:
        numbers = self.encode(labels)
        if self.likelihood in _BOUNDS:
            highest, rule = _BOUNDS[self.likelihood]
            if (bad := (numbers < 0) | (numbers > highest)).any():
                advice = "Correct it, or fit with another likelihood."
                raise cell_error(labels, bad, f"but {self.likelihood}s {rule}. {advice}")
        return numbers

    def encode_cell(self, label: object) -> float:
        """It leaves any rule but those of the built-in likelihoods to `admit`."""
        if is_blank(label) or type(self) is not Numbers or not self._allows(number_of(label)):
            raise NotPlainError
        return number_of(label) + 0.0

    def naive_losses(self, rows: Batch, schema: Schema) -> Array:
        """The CRPS of the labels' own deciles. Those of counts are in proportion to their sizes."""
        sizes = (
            rows.values[:, schema.role_slots[self.role]] if self.role else np.ones(len(rows.labels))
        )
        deciles = np.arange(1, 10) / 10
        errors = rows.labels[:, None] - np.outer(
            sizes, np.quantile(rows.labels / sizes.clip(1e-15), deciles)
        )
        return 2 * (errors * (deciles - (errors < 0))).mean(axis=1)

    def _allows(self, number: float) -> bool:
        return self.likelihood not in _BOUNDS or 0 <= number <= _BOUNDS[self.likelihood][0]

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

    @classmethod
    def recognises(cls, labels: pd.Series, stated: Stated) -> bool:
        return is_ordered(labels)

    @classmethod
    def learn(cls, labels: pd.Series, name: str | None, stated: Stated) -> Self:
        ordered = cls(name, levels=declared_levels(labels))
        if not 2 <= len(ordered._numbers) == len(ordered.levels):
            raise InputError(
                f"The ordered label {labels.name!r} needs two or more levels that are spelt "
                f"differently, but has {listing(ordered.levels)}.",
                column=labels.name,
            )
        return ordered._declaring(stated)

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
        if (number := self._numbers.get(text_of(label))) is None or not self._allows(number):
            raise NotPlainError
        return number

    def decode(self, labels: Array) -> pd.Categorical:
        return pd.Categorical.from_codes(self.scale.searchsorted(labels), self.levels, ordered=True)

    def holds(self, labels: Array) -> bool:
        return bool(np.isin(labels, self.scale).all())


def with_ratios(effects: pd.DataFrame, name: str) -> pd.DataFrame:
    """Effects on a log scale, also as what they multiply by."""
    with np.errstate(over="ignore"):
        ratios = np.exp(effects[["shared", "own"]].where(effects["feature"] != "(noise)"))
    return effects.assign(**{name: ratios["shared"], f"own_{name}": ratios["own"]})


def numbers_of(labels: pd.Series, name: str | None, stated: Stated) -> Numbers:
    return cast(Numbers, Numbers.kind_for(labels, stated).learn(labels, name, stated))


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
