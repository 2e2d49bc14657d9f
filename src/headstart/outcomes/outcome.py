"""What an outcome is: the code for one kind of label."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.data.batch import Batch, Rows
from headstart.encoding.cells.texts import spell
from headstart.encoding.schema import Schema
from headstart.errors import InputError, mention
from headstart.records import Tagged, stored

LABEL_TYPES = ("string", "integer", "floating", "boolean")

ROLES = "choice", "trials", "exposure", "event"
"""The settings that name a second column, which goes with the label."""

OUTCOME_SETTINGS = "classes", "likelihood", *ROLES
Stated = Mapping[str, Any]
"""An estimator's settings that say what its labels are, such as `classes` or `likelihood`."""


class Given(NamedTuple):
    """Labels as the user gave them, beside their encoded rows and the task of each."""

    labels: pd.Series
    rows: Rows
    owners: Array
    schema: Schema


@dataclass(frozen=True)
class Outcome(Tagged, ABC):
    """What is predicted. It turns the user's labels into the floats of stored rows, and back.

    Defining a subclass of `Classes` or `Numbers` with a `tag` adds that kind of label. The latest
    defined is asked first.
    """

    discrete: ClassVar[bool]
    role: ClassVar[str] = ""  # the one of `ROLES` that asks for it, if any

    name: str | None = stored("name")

    @classmethod
    def kind_for(cls, labels: pd.Series, stated: Stated) -> type["Outcome"]:
        """Among this class and its subclasses."""
        kinds = (kind for kind in reversed(cls.by_tag.values()) if issubclass(kind, cls))
        return next(kind for kind in kinds if kind.recognises(labels, stated))

    @classmethod
    def recognises(cls, labels: pd.Series, stated: Stated) -> bool:
        return not cls.role or stated.get(cls.role) is not None

    @classmethod
    @abstractmethod
    def learn(cls, labels: pd.Series, name: str | None, stated: Stated) -> "Outcome": ...

    @abstractmethod
    def relearn(self, labels: pd.Series, stated: Stated) -> "Outcome":
        """For the labels that are held at a refresh."""

    def extended(self, labels: pd.Series) -> "Outcome":
        """With room for these later labels, for a method that can take new classes."""
        return self

    @classmethod
    @abstractmethod
    def census(cls, labels: pd.Series, stated: Stated) -> pd.Series:
        """Check part of a table, and keep the few labels that a fit on a sample must know of."""

    @classmethod
    def restated(cls, census: pd.Series, sampled: pd.Series, stated: Stated) -> dict[str, Any]:
        """The settings that make a fit on the sampled labels allow for all the others."""
        return {}

    @abstractmethod
    def __len__(self) -> int:
        """How many numbers a prediction for one row has."""

    @property
    def scores(self) -> int:
        """How many scores a row has."""
        return len(self)

    @abstractmethod
    def effects(self, by_score: list[pd.DataFrame]) -> pd.DataFrame:
        """The table that `explain` returns, from one for each score."""

    def contrasts(self, by_comparison: list[pd.DataFrame]) -> pd.DataFrame:
        """The table that `contrasts` returns."""
        return pd.concat(by_comparison, ignore_index=True)

    @abstractmethod
    def encode(self, labels: pd.Series) -> Array: ...

    def admit(self, labels: pd.Series, rows: pd.DataFrame) -> Array:
        """`encode` for labels that are to be stored, which may have to keep further rules."""
        return self.encode(labels)

    def check_rows(self, given: "Given") -> None:
        """Refuse labels that do not go with their rows' second column."""

    def check_held(self, given: "Given", held: Batch) -> None:
        """Refuse them if they do not go with the rows that their tasks would then hold."""

    @abstractmethod
    def naive_losses(self, rows: Batch, schema: Schema) -> Array:
        """Those of the best guess that knows no task and no feature, or NaN if there is none."""

    @abstractmethod
    def encode_cell(self, label: object) -> float:
        """`admit` for one plain label."""

    @abstractmethod
    def decode(self, labels: Array) -> Array | pd.Categorical: ...

    def drawn(self, labels: Array) -> Array:
        """Drawn labels of any shape, as `predict` would give them."""
        return labels

    @abstractmethod
    def holds(self, labels: Array) -> bool:
        """Whether `encode` could have given these."""


def named_roles(stated: Stated) -> list[tuple[str, str | int]]:
    """The one of `ROLES` that is set, if any, with its column."""
    if len(found := [(role, stated[role]) for role in ROLES if stated.get(role) is not None]) > 1:
        (one, _), (other, _), *_ = found
        both = mention(one) + " and " + mention(other)
        raise InputError(both + " each say what the labels are. Give only one.", setting=other)
    return found


def is_ordered(labels: pd.Series) -> bool:
    return bool(getattr(labels.dtype, "ordered", False))


def declared_levels(labels: pd.Series) -> Array:
    """An ordered categorical's levels, lowest first. Odd ones, such as intervals, become text."""
    levels = pd.Series(labels.cat.categories.tolist(), dtype=object).infer_objects()
    return levels.to_numpy() if infer_dtype(levels) in LABEL_TYPES else spell(levels)
