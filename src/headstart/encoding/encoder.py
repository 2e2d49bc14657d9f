"""What an encoder is: the code for one kind of column, from recognising it to its features."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.plain import NotPlainError, text_of
from headstart.encoding.cells.spelling import UNKNOWN, FileOptions, Spelling
from headstart.encoding.cells.texts import Texts, as_texts
from headstart.encoding.text.embedding import Embedder
from headstart.records import Tagged, stored

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Column:
    """A column, with what the user or a model says of it. A `forced` one is never left out.

    Only a file's text has `options`. A frame's values are taken as given. `spelling` is how the
    file behind the model, or behind the frame, wrote the column.
    """

    values: pd.Series
    weights: Array
    declared: Sequence[object] | None = None
    forced: bool = False
    options: FileOptions | None = None
    spelling: Spelling = UNKNOWN
    embedder: Embedder | None = None
    is_order: bool = False
    _results: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return str(self.values.name)

    @cached_property
    def texts(self) -> Texts:
        return as_texts(self.values)

    @cached_property
    def counts(self) -> Array:
        """How many rows have each of `texts`, where a row of weight k is k rows."""
        return self.texts.copies(self.weights)

    @property
    def typed(self) -> bool:
        """Whether the dtype alone says what the values are."""
        return self.values.dtype.kind in "biufcmM" or self.values.dtype.name == "category"

    def once(self, work: Callable[[Self], _Result]) -> _Result:
        """`work(self)`, kept so that parsing need not repeat what recognising did."""
        if work not in self._results:
            self._results[work] = work(self)
        return self._results[work]


@dataclass(frozen=True)
class Feature:
    """One number in a stored row: a position in `levels`, or else (x - origin) / scale.

    A blank is NaN. The kinds "category" and "ordered" may also hold the negative codes of a
    `Vocabulary`. `name` is the column's, and `part` tells apart the features of one column.
    """

    name: str
    kind: str = "number"
    origin: float = 0.0
    scale: float = 1.0
    levels: Sequence[str] = ()
    part: str = ""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.part})" if self.part else self.name

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "ordered")


@dataclass(frozen=True)
class Block:
    """`width` further slots of a stored row, after all features. Methods may ignore them.

    - "verbatim" is one slot with the cell's code in a `Vocabulary`, which keeps the cell itself.
    - "tokens" holds the row's distinct positions in `levels`, in rising order, padded with NaN.
    - "vector" holds centred numbers with a mean squared length of 1, or NaN for a blank.
    - "role" holds what the setting named by `part` needs, such as a number of trials.
    """

    name: str
    kind: str
    width: int
    levels: Sequence[str] = ()
    part: str = ""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.part})" if self.part else self.name


@dataclass(frozen=True)
class Encoder(Tagged, ABC):
    """Defining a subclass with a `tag` adds that column type. The latest defined is asked first."""

    is_role: ClassVar[bool] = False
    is_optional: ClassVar[bool] = False  # in rows to predict
    holds_ids: ClassVar[bool] = False  # so that a file's cells stay text

    name: str = stored("column")

    @classmethod
    @abstractmethod
    def recognises(cls, column: Column) -> bool:
        """Whether the column is of this kind, when the user gave it no type."""

    @classmethod
    def parse(cls, columns: list[Column]) -> list[Any]:
        """A file's text columns of this kind, as a frame holds them. One may settle another."""
        return [column.values.array for column in columns]

    @classmethod
    def spellings(cls, columns: list[Column]) -> list[Spelling]:
        """What `parse` found out, for `learn` to keep in a field called `spelling`."""
        return [UNKNOWN] * len(columns)

    @classmethod
    @abstractmethod
    def learn(cls, column: Column) -> Self | str:
        """The encoder, or the reason to leave the column out."""

    @property
    @abstractmethod
    def features(self) -> list[Feature]:
        """What the column adds to a stored row. Each method makes its terms from these."""

    @property
    def blocks(self) -> list[Block]:
        return []

    @property
    def note(self) -> str:
        """What `columns_` says beside the type."""
        count = len(self.features[0].levels)
        return f"{count:,} levels" if count else ""

    @abstractmethod
    def encode(self, values: pd.Series) -> list[Array]:
        """An array for each feature, then a matrix for each block. A verbatim cell is `UNSEEN`."""

    def cells(self, values: pd.Series) -> Texts:
        """The texts under which a `Vocabulary` keeps new levels or verbatim cells."""
        return as_texts(values)

    def encode_cell(self, cell: object) -> list[float]:
        """`encode` for one plain cell: a number for each slot. It only saves time.

        Only a class that defines this itself is asked, since a subclass may encode differently.
        """
        raise NotPlainError

    def cell_text(self, cell: object) -> str:
        """`cells` for one plain cell."""
        return text_of(cell)

    def unseen(self, values: pd.Series) -> int:
        """How many rows have something that `fit` did not meet, other than a new level."""
        return 0

    def observed(self, values: pd.Series) -> pd.Series:
        """The cells to store. Each must mean the same later, among any other cells."""
        return values

    def relearn(self, column: Column) -> Self | str:
        """The same kind of encoder, for the cells that were stored."""
        return self.learn(column)
