"""Categories, with or without an order, stored as positions in a list of levels."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from headstart.compute import Array
from headstart.data.batch import UNSEEN
from headstart.encoding.cells.frames import first_cell
from headstart.encoding.cells.plain import BOOLEANS, NotPlainError, text_of
from headstart.encoding.cells.texts import as_texts, spell
from headstart.encoding.cells.values import FEW_VALUES, parse_numbers
from headstart.encoding.encoder import Column, Encoder, Feature
from headstart.errors import InputError, counted, mention, warn
from headstart.files.header import fold, tidy
from headstart.records import Sizes, require, stored

_SHOWN = 5
_EQUAL = {"True": "1", "False": "0", "1": "True", "0": "False"}  # as they are in Python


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
    def parse(cls, columns: list[Column]) -> list[Any]:
        return [_respelled(column) for column in columns]

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        declared, texts = column.declared, column.texts
        if declared is None and isinstance(column.values.dtype, pd.CategoricalDtype):
            declared = column.values.dtype.categories.tolist()
        known = [level for level in dict.fromkeys(spell(declared or [])) if level]
        levels = cls._arranged(column, known, sorted(set(texts.distinct).difference(known)))
        if not column.forced and len(levels) + (texts.codes < 0).any() < 2:
            return "constant" if levels else "all blank"
        return (not column.forced and _useless(column)) or cls(column.name, levels)

    @staticmethod
    def _arranged(column: Column, declared: list[str], others: list[str]) -> list[str]:
        return sorted(declared + others)

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, self.tag, levels=self.levels)]

    def encode(self, values: pd.Series) -> list[Array]:
        texts = as_texts(values)
        found = map(self._codes.get, texts.distinct, repeat(UNSEEN))
        return [texts.per_row(np.fromiter(found, np.float32), np.nan)]

    def encode_cell(self, cell: Any) -> list[float]:
        if type(cell) not in BOOLEANS:
            return [self._codes.get(text, UNSEEN) if (text := text_of(cell)) else np.nan]
        # Beside a 1 or a 0, a boolean is spelt as that number, which must then be the same level.
        code = self._codes.get(str(cell))
        if code is None or code != self._codes[str(int(cell))]:
            raise NotPlainError
        return [code]

    def observed(self, values: pd.Series) -> pd.Series:
        """A single-precision level would be spelt with more digits beside any other number."""
        return values.astype(str).where(values.notna()) if values.dtype == np.float32 else values

    @cached_property
    def _codes(self) -> dict[str, int]:
        codes = {level: code for code, level in enumerate(self.levels)}
        return {text: codes[equal] for text, equal in _EQUAL.items() if equal in codes} | codes


@dataclass(frozen=True)
class Ordered(Category):
    tag = "ordered"
    encode_cell = Category.encode_cell

    @classmethod
    def recognises(cls, column: Column) -> bool:
        return bool(getattr(column.values.dtype, "ordered", False))

    @staticmethod
    def _arranged(column: Column, declared: list[str], others: list[str]) -> list[str]:
        if others and (declared or not _all_numbers(others)):
            unplaced = column.texts.distinct == others[0]
            raise InputError(
                f"Column {column.name!r} is ordered, but the place of {others[0]!r} is not known. "
                "List all its categories, lowest first.",
                **first_cell(column.values, column.texts.per_row(unplaced, False)),
            )
        return declared + sorted(others, key=float)

    def relearn(self, column: Column) -> Self:
        """A new level finds its place only among numbers. Otherwise it stays a new level."""
        used = {*column.texts.distinct, *spell(column.declared or [])}
        levels = [level for level in self.levels if level in used]
        if _all_numbers(list(used)) and levels == sorted(levels, key=float):
            levels = sorted(sorted(used), key=float)
        return replace(self, levels=levels)


def _respelled(column: Column) -> Any:
    """Merge spellings that differ in case or spacing. A known one wins, or else the commonest."""
    texts, known = column.texts.distinct, set(column.declared or ())
    if not (strange := [at for at, text in enumerate(texts) if text not in known]):
        return column.values.array
    key = tidy if column.options and column.options.keep_case else fold
    keys = pd.Series(list(known), [key(str(level)) for level in known], dtype=object)
    # Where the model tells two spellings apart by case, a third can only be matched by tidying.
    clashing = set(keys.index[keys.index.duplicated()])
    standard = keys.drop(list(clashing)).to_dict()
    spelled, counts = texts.copy(), (-column.texts.counts()).tolist()
    for _, text, at in sorted((counts[at], texts[at], at) for at in strange):
        folded, neat = key(text), tidy(text)
        spelled[at] = neat if folded in clashing else standard.setdefault(folded, neat)
    if not len(changed := np.flatnonzero(spelled != texts)):
        return column.values.array
    shown = ", ".join(f"{texts[at]!r} as {spelled[at]!r}" for at in changed[:_SHOWN])
    if len(changed) > _SHOWN:
        shown += f" and merged {counted(len(changed) - _SHOWN, 'more spelling')}"
    by_case = any(tidy(texts[at]) != spelled[at] for at in changed)
    advice = " Use " + mention("keep_case", True) + " to keep letter cases apart."
    warn(f"In column {column.name!r}, read {shown}." + (advice if by_case else ""))
    codes = pa.array(column.texts.codes, mask=column.texts.codes < 0)
    return pd.arrays.ArrowExtensionArray(pa.array(spelled, pa.string()).take(codes))


def _all_numbers(texts: list[str]) -> bool:
    return not np.isnan(parse_numbers(np.array(texts, object))).any()


def _useless(column: Column) -> str | None:
    distinct = len(column.texts.distinct)
    return "a row id" if distinct > FEW_VALUES and distinct >= 0.9 * column.counts.sum() else None
