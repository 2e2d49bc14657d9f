"""What the sources' columns looked like, to notice one that comes in other units or empty."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from headstart.compute import Array, kernel
from headstart.data.batch import Batch
from headstart.encoding.encoder import Feature
from headstart.records import Record, stored

_FEW_ROWS = 3  # fewer cannot be told from an outlier or a chance blank
_OUTLIER = 10.0  # how much further out so few rows must lie
_FEW_DRAWS = 60  # the range of fewer independent values says much less about the next one
_SAMPLE_ROWS = 10_000  # enough to count a few independent values
_CHANCE = 1e-3  # of so many blanks in ordinary data


@dataclass(frozen=True)
class Ranges(Record):
    """By feature, in stored units: the sources' range, and how far from it is unremarkable.

    `zero` is where the user's 0 lies, and `least` the nearest that any other value came to it.
    The shares of rows, and of whole tasks, that were blank follow.
    """

    low: Array = stored("low", "features", least=None)
    high: Array = stored("high", "features", least=None)
    margin: Array = stored("margin", "features", least=0)
    zero: Array = stored("zero", "features", least=None)
    least: Array = stored("least", "features", least=0)
    blank_rows: Array = stored("blank_rows", "features", least=0)
    blank_tasks: Array = stored("blank_tasks", "features", least=0)

    @classmethod
    def of(cls, features: list[Feature], batch: Batch) -> Self:
        owners, found = batch.owners, []
        for feature, column in zip(features, batch.values.T[: len(features)], strict=True):
            blank = np.isnan(values := np.ascontiguousarray(column))
            empty = np.bincount(owners[blank], minlength=len(batch)) == batch.sizes
            filled = (values[~blank], owners[~blank]) if blank.any() else (values, owners)
            found.append((*_extent(feature, *filled), blank.mean(), empty.mean()))
        return cls(*np.array(found, float).reshape(-1, 7).T.copy())

    def far(self, values: Array) -> Array:
        """By feature, how many rows lie far outside the range, if most of them do."""
        return _count_far(np.ascontiguousarray(values.T), self._bounds)

    @cached_property
    def _bounds(self) -> Array:
        """Low, high, zero and near, by feature: for a column with few filled rows, then for any."""
        margin = np.outer([_OUTLIER, 1], self.margin)
        reach, near = margin * (self.high - self.low), self.least / (1 + 2 * margin)
        # A lone value near 0 is no surprise in a column that crosses 0.
        near[0, (self.low < self.zero) & (self.zero < self.high)] = 0
        bounds = np.broadcast_arrays(self.low - reach, self.high + reach, self.zero, near)
        return np.stack(bounds, axis=2, dtype=np.float32)

    def blank(self, values: Array, tasks: int) -> Array:
        """Which features are blank throughout, where the sources make that a surprise."""
        if len(values) < _FEW_ROWS:
            return np.zeros(len(self.low), bool)
        values = values[:, : len(self.low)]
        chance = np.maximum(self.blank_rows ** len(values), self.blank_tasks**tasks)
        blank = (chance < _CHANCE) & np.isnan(values[:_FEW_ROWS]).all(axis=0)
        blank[blank] = np.isnan(values[:, blank]).all(axis=0)
        return blank


@kernel
def _count_far(columns: Array, bounds: Array) -> Array:
    counts = np.zeros(bounds.shape[1], np.int64)
    for slot in range(len(counts)):
        filled = far = 0
        for row in range(columns.shape[1]):
            filled += not np.isnan(columns[slot, row])
        low, high, zero, near = bounds[int(filled >= _FEW_ROWS), slot]
        for row in range(columns.shape[1]):
            value = columns[slot, row]
            far += (value < low) | (value > high) | (0 < abs(value - zero) < near)
        counts[slot] = far if 2 * far > filled else 0
    return counts


def _extent(feature: Feature, values: Array, owners: Array) -> tuple[float, ...]:
    """Only plain numbers have units. Dates leave their range as a matter of course."""
    if feature.kind != "number" or feature.part or not len(values) or not np.ptp(values):
        return -np.inf, np.inf, 1.0, 0.0, 0.0
    zero = np.float32(np.clip(-feature.origin / feature.scale, -1e30, 1e30))
    least = abs(values - zero).min(where=values != zero, initial=np.inf)
    step = len(values) // _SAMPLE_ROWS + 1
    margin = 1 + _FEW_DRAWS / _draws(values[::step], owners[::step])
    return values.min(), values.max(), margin, float(zero), least


def _draws(values: Array, owners: Array) -> float:
    """How many values are independent. A column that describes the task has one for each task."""
    sizes = np.bincount(owners)
    means = np.bincount(owners, values) / sizes.clip(1)
    between = (means[owners].var() + 1e-300) / (values.var(dtype=float) + 1e-300)
    return min(len(np.unique(values)), np.count_nonzero(sizes) / max(between, 1e-9))
