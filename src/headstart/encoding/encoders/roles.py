"""Columns that are no features, but say what a label means or which rows belong together."""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import ID_HALF
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.plain import NotPlainError, id_of, is_blank
from headstart.encoding.cells.texts import as_ids, as_texts
from headstart.encoding.cells.values import checked
from headstart.encoding.encoder import Block, Column, Encoder, Feature
from headstart.encoding.encoders.category import Category
from headstart.encoding.encoders.number import Number, Scaling

_MOST_TRIALS = 1 << 24  # a float32 holds no larger whole number exactly
_EVENTS = dict.fromkeys(["true", "1", "yes"], 1.0) | dict.fromkeys(["false", "0", "no"], 0.0)


class Role(Encoder):
    """A column gets such a type only from the setting that its `tag` names."""

    is_role = True
    width: ClassVar[int] = 1

    @classmethod
    def recognises(cls, column: Column) -> bool:
        return False

    @classmethod
    def learn(cls, column: Column) -> Self:
        return cls(column.name)

    def relearn(self, column: Column) -> Self:
        return self

    @property
    def features(self) -> list[Feature]:
        return []

    @property
    def blocks(self) -> list[Block]:
        return [Block(self.name, "role", self.width, part=self.tag)]

    @property
    def note(self) -> str:
        return "no feature"


@dataclass(frozen=True)
class Exposure(Role, Number):
    tag = "exposure"

    @classmethod
    def learn(cls, column: Column) -> Self:
        return cls(column.name, Scaling(), column.spelling)

    def encode(self, values: pd.Series) -> list[Array]:
        sizes = self.read(self._unspelt(values))
        if (bad := ~self._allows(sizes)).any():
            raise cell_error(values, bad, self._rule)
        return [sizes[:, None]]

    def encode_cell(self, cell: object) -> list[float]:
        if not self._allows(np.array(sizes := super().encode_cell(cell))).all():
            raise NotPlainError
        return sizes

    _rule: ClassVar[str] = "but an exposure is 0, or a number from 1e-15 up to 1e15."

    @staticmethod
    def _allows(sizes: Array) -> Array:
        return (sizes == 0) | ((sizes >= 1e-15) & (sizes < 1e15))


@dataclass(frozen=True)
class Trials(Exposure):
    tag = "trials"
    _rule = f"but trials are a whole number from 0 to {_MOST_TRIALS:,}."

    def encode_cell(self, cell: object) -> list[float]:
        return super().encode_cell(cell)

    @staticmethod
    def _allows(sizes: Array) -> Array:
        return (sizes >= 0) & (sizes <= _MOST_TRIALS) & (sizes == np.floor(sizes))


@dataclass(frozen=True)
class Event(Role):
    tag = "event"
    is_optional = True
    parse = Category.parse

    def encode(self, values: pd.Series) -> list[Array]:
        texts = as_texts(values)
        found = pd.Series(texts.distinct, dtype=object).str.strip().str.lower().map(_EVENTS)
        problem = "but an event is true, yes or 1 if it came, and else false, no or 0."
        return [checked(values, texts, found.to_numpy(float), problem)[:, None]]

    def encode_cell(self, cell: object) -> list[float]:
        if not is_blank(cell):
            raise NotPlainError
        return [np.nan]


@dataclass(frozen=True)
class Group(Role):
    """An id is stored as its hash, so a new one needs no vocabulary. It may be blank."""

    tag = "group"
    width = 2
    holds_ids = True

    def encode(self, values: pd.Series) -> list[Array]:
        texts = as_texts(values)
        return [np.vstack([_halves(texts.distinct), [np.nan] * 2])[texts.codes]]

    def encode_cell(self, cell: object) -> list[float]:
        return [np.nan] * 2 if is_blank(cell) else list(_halves_of(id_of(cell)))


@dataclass(frozen=True)
class ChoiceSet(Group):
    tag = "choice"

    def encode(self, values: pd.Series) -> list[Array]:
        texts = as_ids(values, "set")
        return [_halves(texts.distinct)[texts.codes]]

    def encode_cell(self, cell: object) -> list[float]:
        return list(_halves_of(id_of(cell)))


def _halves(ids: Array) -> Array:
    hashes = pd.util.hash_array(ids, categorize=False) >> np.uint64(16)
    return np.column_stack(np.divmod(hashes, ID_HALF)).astype(float)


@lru_cache(maxsize=4096)
def _halves_of(text: str) -> tuple[float, ...]:
    return tuple(_halves(np.array([text], object))[0].tolist())
