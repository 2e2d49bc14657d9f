"""Categories, with or without an order, stored as positions in a list of levels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.encoder import Column, Encoder, Feature
from headstart.encoding.text import Texts, as_texts, spell
from headstart.encoding.values import FEW_VALUES, matches, parse_numbers
from headstart.errors import InputError
from headstart.records import Sizes, require, stored


@dataclass(frozen=True)
class Category(Encoder):
    tag = "category"

    levels: list[str] = stored("levels")

    def check(self, sizes: Sizes) -> None:
        require(len(set(self.levels)) == len(self.levels), f"levels of {self.name!r}")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        return True

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        declared, texts = column.declared, column.texts
        if declared is None and isinstance(column.values.dtype, pd.CategoricalDtype):
            declared = column.values.dtype.categories.tolist()
        known = [level for level in dict.fromkeys(spell(declared or [])) if level]
        levels = cls._arranged(column.name, known, sorted(set(texts.distinct).difference(known)))
        if not column.forced and len(levels) + (texts.codes < 0).any() < 2:
            return "constant" if levels else "all blank"
        return (not column.forced and _useless(texts)) or cls(column.name, levels)

    @staticmethod
    def _arranged(name: str, declared: list[str], others: list[str]) -> list[str]:
        return sorted(declared + others)

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, self.tag, levels=self.levels)]

    def encode(self, values: pd.Series) -> list[Array]:
        texts = as_texts(values)
        found = self._lookup.get_indexer(pd.Index(texts.distinct, dtype=object))
        return [texts.per_row(found.astype(np.float32), np.nan)]

    def decode(self, encoded: list[Array]) -> Array:
        codes = np.where(encoded[0] >= 0, encoded[0], -1).astype(int)
        return np.array([*self.levels, None], object)[codes]

    @cached_property
    def _lookup(self) -> pd.Index:
        return pd.Index(self.levels, dtype=object)


@dataclass(frozen=True)
class Ordered(Category):
    tag = "ordered"

    @classmethod
    def recognises(cls, column: Column) -> bool:
        return bool(getattr(column.values.dtype, "ordered", False))

    @staticmethod
    def _arranged(name: str, declared: list[str], others: list[str]) -> list[str]:
        if others and (declared or not _all_numbers(others)):
            raise InputError(
                f"Column {name!r} is ordered, but the place of {others[0]!r} is not known. "
                "List all its categories, lowest first."
            )
        return declared + sorted(others, key=float)

    def relearn(self, column: Column) -> Self:
        """A new level finds its place only among numbers. Otherwise it stays a new level."""
        used = {*column.texts.distinct, *spell(column.declared or [])}
        levels = [level for level in self.levels if level in used]
        if _all_numbers(list(used)) and levels == sorted(levels, key=float):
            levels = sorted(sorted(used), key=float)
        return replace(self, levels=levels)


def _all_numbers(texts: list[str]) -> bool:
    return not np.isnan(parse_numbers(np.array(texts, object))).any()


def _useless(texts: Texts) -> str | None:
    distinct, filled = len(texts.distinct), int((texts.codes >= 0).sum())
    if distinct <= FEW_VALUES or distinct < 0.5 * filled:
        return None
    if matches(texts.distinct, r"(\S+\s+){3}\S").mean() > 0.5:
        return "free text"
    return "a row id" if distinct >= 0.9 * filled else None
