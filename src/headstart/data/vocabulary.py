"""Levels that `fit` did not meet: their codes in stored rows, and their terms within a task."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import deepcopy

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import NEW_CODES, UNSEEN, Batch, starts_of

MOST_NEW_LEVELS = 64
"""How many of a task's new levels get a weight. The rarer ones wait for `refresh`."""


class Vocabulary:
    """Each column's new levels. It only grows, so no stored row ever changes its meaning.

    A code comes from a hash of the level, so it does not depend on the order of arrival.
    """

    def __init__(self, columns: Mapping[str, Mapping[str, float]] | None = None) -> None:
        self.codes: dict[str, dict[str, float]] = defaultdict(dict)
        self.levels: dict[str, dict[float, str]] = defaultdict(dict)
        for column, codes in (columns or {}).items():
            self.codes[column] = dict(codes)
            self.levels[column] = {code: level for level, code in self.codes[column].items()}

    def __deepcopy__(self, memo: object) -> "Vocabulary":
        return Vocabulary(self.codes.copy())  # another thread may be adding to it

    def add(self, lacking: Mapping[str, list[str]]) -> None:
        """Give codes to levels that have none."""
        for column, levels in lacking.items():
            hashes = pd.util.hash_array(np.array(levels, object), categorize=False).tolist()
            for level, place in zip(levels, hashes, strict=True):
                while (code := _code(place)) in self.levels[column]:
                    place += 1
                self.codes[column][level], self.levels[column][code] = code, level

    def absorb(self, other: Mapping[str, Mapping[str, float]]) -> dict[str, dict[float, float]]:
        """Take in another's levels. Returns, by column, the codes that are different here."""
        moved: dict[str, dict[float, float]] = defaultdict(dict)
        for column, theirs in other.items():
            codes, levels = self.codes[column], self.levels[column]
            for level, code in theirs.items():
                if level not in codes and code not in levels:
                    codes[level], levels[code] = code, level
                elif level not in codes:
                    self.add({column: [level]})
                if codes[level] != code:
                    moved[column][code] = codes[level]
        return moved

    def used_by(self, values: Array) -> "Vocabulary":
        """Without the levels that none of these stored rows has."""
        used = set(np.unique(values[values < UNSEEN]).tolist())
        return Vocabulary(
            {
                column: {level: code for level, code in codes.items() if code in used}
                for column, codes in deepcopy(self).codes.items()
            }
        )

    def encode(self, column: str, levels: Iterable[str]) -> Array:
        codes = self.codes.get(column, {})
        return np.array([codes.get(level, UNSEEN) for level in levels], np.float32)

    def decode(self, column: str, codes: Array) -> list[str | None]:
        return list(map(self.levels.get(column, {}).get, codes.tolist()))


def _code(place: int) -> float:
    return float(np.uint32(NEW_CODES[place % len(NEW_CODES)]).view(np.float32))


def most_new_levels(labelled: Batch, slots: Array) -> int:
    """A cheap upper bound on the width of `NewLevelTerms`."""
    return min(int(np.count_nonzero(labelled.values.take(slots, 1) < UNSEEN)), MOST_NEW_LEVELS)


class NewLevelTerms:
    """An indicator for each new level among a task's labelled rows. Each task has its own."""

    def __init__(self, labelled: Batch, slots: Array) -> None:
        self._slots = slots
        cells, counts = np.unique(self._cells(labelled)[2], return_counts=True)
        owners = cells // (len(NEW_CODES) * max(len(slots), 1))
        order = np.lexsort((-counts, owners))
        terms = np.empty(len(cells), int)
        terms[order] = np.arange(len(cells)) - starts_of(np.bincount(owners))[owners]
        self._known, self._terms = cells[terms < MOST_NEW_LEVELS], terms[terms < MOST_NEW_LEVELS]
        self.width = int(self._terms.max(initial=-1)) + 1

    def at(self, batch: Batch, scales: Array) -> Array:
        """Shaped (rows, scores, width), from an indicator's height by slot and score."""
        terms = np.zeros((len(batch.values), scales.shape[1], self.width))
        if self.width:
            rows, slots, cells = self._cells(batch)
            at = np.searchsorted(self._known, cells).clip(max=len(self._known) - 1)
            found = self._known[at] == cells
            terms[rows[found], :, self._terms[at[found]]] = scales[slots[found]]
        return terms

    def _cells(self, batch: Batch) -> tuple[Array, Array, Array]:
        """Each cell with a new level: its row, its slot, and a key of task, slot and level."""
        values = batch.values[:, self._slots]
        rows, slots = np.nonzero(values < UNSEEN)
        levels = values[rows, slots].view(np.uint32).astype(np.int64) - NEW_CODES.start
        owners = np.searchsorted(batch.starts, rows, "right") - 1
        return rows, slots, (owners * len(self._slots) + slots) * len(NEW_CODES) + levels
