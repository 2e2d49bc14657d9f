"""Classes as an outcome: a stored label is a position among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.limits import IF_A_QUANTITY, MAX_CLASSES, check_classes
from headstart.encoding.cells.plain import BOOLEANS, NotPlainError, text_of
from headstart.encoding.cells.texts import as_ids, spell
from headstart.encoding.schema import Schema
from headstart.errors import InputError, listing
from headstart.outcomes.outcome import LABEL_TYPES, Outcome, Stated, declared_levels, is_ordered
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

    @classmethod
    def learn(cls, labels: pd.Series, name: str | None, stated: Stated) -> "Classes":
        return cls(name, learn_classes(labels, stated.get("classes")))

    def relearn(self, labels: pd.Series, stated: Stated) -> "Classes":
        """Classes that no row has any more go, unless they are ordered or too few would be left."""
        kept = self.values if labels.nunique() < 2 else None
        if (declared := stated.get("classes")) is not None:
            kept = self.extended(pd.Series(list(declared))).values
        return self.learn(labels, self.name, {**stated, "classes": kept})

    @classmethod
    def census(cls, labels: pd.Series, stated: Stated) -> pd.Series:
        if len(labels):
            check_classes(len(as_ids(labels, "label").distinct), labels.name)
        return labels.drop_duplicates().astype(object)

    @classmethod
    def restated(cls, census: pd.Series, sampled: pd.Series, stated: Stated) -> dict[str, Any]:
        # An ordered categorical's type has every level.
        whole = cls.learn(sampled if is_ordered(sampled) else census.infer_objects(), None, stated)
        whole.encode(census.infer_objects())  # an undeclared class is an error, sampled or not
        lacking = len(whole) > sampled.nunique() and not is_ordered(sampled)
        return {"classes": whole.values.tolist()} if lacking else {}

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

    def naive_losses(self, rows: Batch, schema: Schema) -> Array:
        return -np.log(np.bincount(rows.codes, rows.weights)[rows.codes] / rows.weights.sum())

    def decode(self, labels: Array) -> Array | pd.Categorical:
        return self.values[labels.astype(int)]

    def drawn(self, labels: Array) -> Array:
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

    @classmethod
    def recognises(cls, labels: pd.Series, stated: Stated) -> bool:
        return is_ordered(labels)

    @classmethod
    def learn(cls, labels: pd.Series, name: str | None, stated: Stated) -> Classes:
        """Every level is a class, unless others are declared."""
        levels, declared = declared_levels(labels), stated.get("classes")
        values = learn_classes(labels, levels if declared is None else declared)
        places = pd.Index(spell(levels)).get_indexer(spell(values))
        places = np.where(places < 0, len(levels), places)
        return cls(name, values[np.argsort(places, kind="stable")])

    @cached_property
    def sorted_codes(self) -> Array:
        return np.arange(len(self))

    def decode(self, labels: Array) -> pd.Categorical:
        return pd.Categorical.from_codes(labels.astype(int), self.values, ordered=True)


def classes_of(labels: pd.Series, name: str | None, stated: Stated) -> Classes:
    return cast(Classes, Classes.kind_for(labels, stated).learn(labels, name, stated))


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
