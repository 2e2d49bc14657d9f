"""Classes as an outcome: a stored label is a position among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.limits import IF_A_QUANTITY, MAX_CLASSES, check_classes
from headstart.encoding.cells.plain import BOOLEANS, NotPlainError, text_of
from headstart.encoding.cells.texts import as_ids, spell
from headstart.errors import InputError, listing
from headstart.outcomes.outcome import LABEL_TYPES, Outcome, declared_levels, is_ordered
from headstart.records import Sizes, require, stored


@dataclass(frozen=True)
class Classes(Outcome):
    """Sorted at `fit`. Any added later go last, so that the rows already held keep their codes."""

    tag = "classes"
    discrete = True

    values: Array = stored("values", "classes", dtype=np.generic, least=None)

    def check(self, sizes: Sizes) -> None:
        require(infer_dtype(self.values, skipna=False) in LABEL_TYPES, "classes")
        require(2 <= len(set(spell(self.values))) == len(self) <= MAX_CLASSES, "classes")
        sizes["scores"] = self.scores

    def __len__(self) -> int:
        return len(self.values)

    @property
    def scores(self) -> int:
        return 1 if len(self) == 2 else len(self)

    def effects(self, by_score: list[pd.DataFrame]) -> pd.DataFrame:
        for table, label in zip(by_score, self.values[-self.scores :], strict=True):
            table.insert(2, "class", label)
        return pd.concat(by_score, ignore_index=True)

    def contrasts(self, by_comparison: list[pd.DataFrame]) -> pd.DataFrame:
        for table, label in zip(by_comparison, self.values[1:], strict=True):
            table.insert(3, "class", label)
            table.insert(4, "versus_class", self.values[0])
        return super().contrasts(by_comparison)

    def encode(self, labels: pd.Series) -> Array:
        texts = as_ids(_like(self.values, labels), "label")
        codes = np.array([self._codes.get(text, -1) for text in texts.distinct], int)[texts.codes]
        if (unknown := codes < 0).any():
            problem = f"but the known classes are {listing(self.values, 20)}."
            raise cell_error(labels, unknown, problem)
        return codes.astype(float)

    def encode_cell(self, label: object) -> float:
        truth = type(label) in BOOLEANS and self.values.dtype.kind == "b"
        if (code := self._codes.get(str(label) if truth else text_of(label))) is None:
            raise NotPlainError
        return code

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(spell(self.values))}

    @cached_property
    def sorted_codes(self) -> Array:
        """The codes in the order of `classes_`."""
        return np.argsort(self.values)

    def decode(self, labels: Array) -> Array | pd.Categorical:
        return self.values[labels.astype(int)]

    def holds(self, labels: Array) -> bool:
        return bool(np.isin(labels, np.arange(len(self))).all())

    def extended(self, labels: pd.Series) -> "Classes":
        """With any new labels. If their types differ, all become text."""
        new = _like(self.values, labels).drop_duplicates()
        new = new[~np.isin(spell(new), spell(self.values))]
        if new.empty:
            return self
        both = [*self.values.tolist(), *new.tolist()]
        if infer_dtype(both) not in ("integer", "floating", "mixed-integer-float"):
            both = [*spell(self.values), *spell(new)]
        ordered = learn_classes(labels, both)
        return replace(self, values=ordered[pd.Index(spell(ordered)).get_indexer(spell(both))])


@dataclass(frozen=True)
class OrderedClasses(Classes):
    """In the order of an ordered categorical, lowest first."""

    tag = "ordered classes"

    @cached_property
    def sorted_codes(self) -> Array:
        return np.arange(len(self))

    def decode(self, labels: Array) -> pd.Categorical:
        return pd.Categorical.from_codes(labels.astype(int), self.values, ordered=True)


def classes_of(labels: pd.Series, name: str | None, declared: Any = None) -> Classes:
    """Every level of an ordered categorical is a class, unless others are `declared`."""
    if not is_ordered(labels):
        return Classes(name, learn_classes(labels, declared))
    levels = declared_levels(labels)
    values = learn_classes(labels, levels if declared is None else declared)
    places = pd.Index(spell(levels)).get_indexer(spell(values))
    places = np.where(places < 0, len(levels), places)
    return OrderedClasses(name, values[np.argsort(places, kind="stable")])


def learn_classes(labels: pd.Series, declared: Any) -> Array:
    as_ids(labels, "label")
    values = pd.Series(list(labels.unique() if declared is None else declared), dtype=object)
    values = values[~pd.Index(spell(values)).duplicated()].infer_objects()
    kind = infer_dtype(values)
    if kind == "floating" and (values % 1 != 0).any():
        raise InputError(
            f"Unknown label type: {labels.name!r} is continuous, with values such as "
            f"{listing(values[values % 1 != 0], 3)}. " + IF_A_QUANTITY,
            column=labels.name,
        )
    if kind not in LABEL_TYPES:
        raise InputError(
            "Unknown label type: labels must be all text, all whole numbers or all booleans, "
            f"but they include {listing(values)}.",
            column=labels.name,
        )
    if len(values) < 2:
        raise InputError(
            f"The labels hold one class only, {listing(values)}, and at least two are needed. "
            "Add rows of another class, or name them all with classes=[...].",
            column=labels.name,
        )
    check_classes(len(values), labels.name)
    return np.sort(values.to_numpy())


def _like(classes: Array, labels: pd.Series) -> pd.Series:
    """True and 1 are one label, as they are in Python."""
    kinds = {classes.dtype.kind, labels.dtype.kind}
    mixed = "b" in kinds and bool(kinds & set("iuf"))
    return labels.astype(classes.dtype) if mixed and labels.isin([0, 1]).all() else labels
