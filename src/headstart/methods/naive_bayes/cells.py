"""Rows as cells of naive Bayes tables: a block for the classes, then one per class and feature."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.contracts import Sources
from headstart.data.batch import Batch, starts_of
from headstart.encoding.design import MAX_LEVELS
from headstart.encoding.encoder import Feature
from headstart.encoding.schema import Schema
from headstart.records import Record, Sizes, positions, require, stored


@dataclass(frozen=True)
class Binning(Record):
    """A number falls in a bin between `cuts`. A category's code is looked up in `merged`."""

    slot: int = positions("slot", below="features")
    cuts: Array = stored("cuts", None)
    merged: Array = positions("merged", "levels", below="levels")
    empty: Array = positions("empty", None, below="levels")  # declared, but no source has them

    def check(self, sizes: Sizes) -> None:
        require(len(self.merged) == sizes["levels", self.slot], "levels")
        require((self.empty < self.size).all(), "levels")

    @property
    def size(self) -> int:
        return int(self.merged.max()) + 1 if len(self.merged) else len(self.cuts) + 1

    def levels(self, values: Array) -> Array:
        """A blank or an unseen category gets -1, and is left out."""
        column = values[:, self.slot]
        if not len(self.merged):
            return np.where(np.isnan(column), -1, np.searchsorted(self.cuts, column))
        return np.where(column >= 0, self.merged[np.where(column >= 0, column, 0).astype(int)], -1)

    def names(self, column: Feature) -> list[str]:
        if len(self.merged):
            codes = [np.flatnonzero(self.merged == level) for level in range(self.size)]
            return [column.levels[each[0]] if len(each) == 1 else "(other)" for each in codes]
        if column.kind == "boolean":
            return ["False", "True"]
        cuts = self.cuts * column.scale + column.origin
        if column.kind == "date":
            shown = np.datetime_as_string(cuts.astype("datetime64[D]")).tolist()
        else:
            shown = [f"{cut:.5g}" for cut in cuts]
        return [*(f"<= {cut}" for cut in shown), f"> {shown[-1]}"]


@dataclass(frozen=True)
class Cells(Record):
    classes: int = stored("classes")
    features: list[Binning] = stored("features")

    def check(self, sizes: Sizes) -> None:
        require(self.classes == sizes["classes"], "classes")
        # Counted here, since `edges` takes memory in proportion to sizes that are not yet trusted.
        sizes["blocks"] = 1 + self.classes * len(self.features)
        sizes["cells"] = self.classes * (1 + sum(feature.size for feature in self.features))

    @cached_property
    def edges(self) -> Array:
        return starts_of(np.array([self.classes, *[f.size for f in self.features] * self.classes]))

    @cached_property
    def block_of(self) -> Array:
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))

    @cached_property
    def empty(self) -> Array:
        """The cells of levels that no source has, shaped (classes, levels)."""
        firsts = self.edges[1:-1].reshape(self.classes, len(self.features), 1)
        cells = [firsts[:, place] + feature.empty for place, feature in enumerate(self.features)]
        return np.hstack([np.zeros((self.classes, 0), np.int64), *cells])

    def under_each_class(self, values: Array) -> Array:
        """The cells that each row would fall in, shaped (rows, classes, 1 + features)."""
        return np.stack([self.of(values, np.full(len(values), c)) for c in range(self.classes)], 1)

    def of(self, values: Array, labels: Array) -> Array:
        cells = np.empty((len(values), 1 + len(self.features)), np.int64)
        cells[:, 0] = labels
        for place, feature in enumerate(self.features, 1):
            level = feature.levels(values)
            first = self.edges[place + labels * len(self.features)]
            cells[:, place] = np.where(level < 0, -1, first + level)
        return cells

    def counts(self, batch: Batch) -> Array:
        """Shaped (tasks, cells)."""
        cells, width = self.of(batch.values, batch.codes), self.edges[-1]
        flat = (cells + batch.owners[:, None] * width)[cells >= 0]
        return np.bincount(flat, None, len(batch) * width).reshape(len(batch), width)

    def describe(self, schema: Schema, classes: Array) -> pd.DataFrame:
        """A row per cell, in the cells' order."""
        rows = [("(class rate)", "", label) for label in classes]
        columns = [schema.features[feature.slot] for feature in self.features]
        names = [f.names(column) for f, column in zip(self.features, columns, strict=True)]
        for label in classes:
            for column, levels in zip(columns, names, strict=True):
                rows += [(column.title, level, label) for level in levels]
        return pd.DataFrame(rows, columns=["feature", "level", "class"])


def learn_cells(sources: Sources, bins: int, keep_descriptors: bool = False) -> Cells:
    """A column that only describes the task repeats its class rate, and would count that twice."""
    batch, features = sources.batch, []
    for slot, column in enumerate(sources.schema.features):
        feature = _feature(slot, column, batch.values[:, slot], bins)
        if feature.size > 1 and (keep_descriptors or not _describes_tasks(feature, batch)):
            features.append(feature)
    return Cells(sources.classes, features)


def _feature(slot: int, column: Feature, values: Array, bins: int) -> Binning:
    present = values[~np.isnan(values)]
    if column.levels or column.has_levels:
        counts = np.bincount(present[present >= 0].astype(int), None, len(column.levels))
        kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])
        merged = np.full(len(counts), len(kept))
        merged[kept] = np.arange(len(kept))
        return Binning(slot, np.zeros(0), merged, np.flatnonzero(np.bincount(merged, counts) == 0))
    distinct = np.unique(present).astype(float)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > bins:
        quantiles = np.quantile(present, np.arange(1, bins) / bins, method="lower")
        below = np.unique(np.searchsorted(distinct, quantiles).clip(max=len(distinct) - 2))
    none = np.zeros(0, np.int64)
    return Binning(slot, (distinct[below] + distinct[below + 1]) / 2, none, none)


def _describes_tasks(feature: Binning, batch: Batch) -> bool:
    levels = feature.levels(batch.values)
    changes = np.diff(levels) != 0
    within = np.diff(batch.owners) == 0
    return bool(within.any() and changes.any() and not changes[within].any())
