"""Terms for the columns that tasks bring themselves. Each task's come from its labelled rows."""

import numpy as np

from headstart.compute import Array
from headstart.data.batch import NEW_CODES, Batch, starts_of
from headstart.encoding.own_columns import Cells

MOST_TERMS = 64
"""A task's numbers come first, then its commonest levels."""

_REACH = 3.0  # in standard deviations: a few labels say little of what lies further out
_WIDENING_ROWS = 2.0  # so many rows' worth of widening, since a few values understate their spread
_INDICATOR = 2**0.5  # two levels then differ as much as a number does over two deviations


class OwnTerms:
    """A standardised number, or a centred indicator of a level.

    Arrays have an entry for each term of each task: `tasks` says whose it is, and `places` where
    it stands among that task's. `groups` numbers the tasks' columns.
    """

    def __init__(self, labelled: Batch, first_slot: int) -> None:
        self._first_slot = first_slot
        cells = Cells.of(labelled.values[:, first_slot:])
        self._pairs = np.unique(_pairs(cells))
        keys, first, term = np.unique(self._keys(labelled, cells), True, True)
        owners, is_level = labelled.owners[cells.rows[first]], np.isnan(cells.numbers[first])
        weights, numbers = labelled.weights[cells.rows], np.nan_to_num(cells.numbers) / 2
        counts = np.bincount(term, weights)
        rates = counts / np.bincount(labelled.owners, labelled.weights)[owners]
        # Halves, and then shares of the range, keep every finite number from overflowing.
        low, high = numbers[first], numbers[first]
        np.minimum.at(low, term, numbers)
        np.maximum.at(high, term, numbers)
        span = np.where(high > low, high - low, 1)
        shares = (numbers - low[term]) / span[term]
        mean = np.bincount(term, weights * shares) / counts
        variance = np.bincount(term, weights * (shares - mean[term]) ** 2) / counts
        varies = np.where(is_level, np.bincount(term) < labelled.sizes[owners], high > low)
        order = np.lexsort((-counts, is_level, ~varies, owners))
        places = np.empty(len(keys), int)
        places[order] = np.arange(len(keys)) - starts_of(np.bincount(owners))[owners]
        kept = varies & (places < MOST_TERMS)

        self.tasks, self.places, self.is_level = owners[kept], places[kept], is_level[kept]
        self.columns, self.levels = cells.columns[first[kept]], cells.levels[first[kept]]
        self.groups = np.unique(self.tasks * len(NEW_CODES) + _bits(self.columns), False, True)[1]
        self.width = int(self.places.max(initial=-1)) + 1
        self._known, self._rates = keys[kept], (rates * is_level)[kept]
        self._centres = (low + span * mean)[kept]
        self._spreads = (span * np.sqrt(variance * (1 + _WIDENING_ROWS / counts.clip(1))))[kept]

    @property
    def freedom(self) -> Array:
        """By group. Indicators that cover all of a task's rows have one fewer than their number."""
        return np.bincount(self.groups) - (np.bincount(self.groups, self._rates) > 1 - 1e-9)

    @property
    def units(self) -> Array:
        """Multiplying a weight by this gives its effect per unit of the user's column."""
        return np.where(self.is_level, _INDICATOR, 0.5 / np.where(self.is_level, 1, self._spreads))

    def spread_out(self, by_term: Array, tasks: int) -> Array:
        """Shaped (tasks, width), with zeros where a task has no term."""
        table = np.zeros((tasks, self.width))
        table[self.tasks, self.places] = by_term
        return table

    @np.errstate(over="ignore")
    def at(self, batch: Batch) -> Array:
        """Shaped (rows, width), for rows of the same tasks."""
        terms = self.spread_out(-_INDICATOR * self._rates, len(batch))[batch.owners]
        cells = Cells.of(batch.values[:, self._first_slot :])
        keys = self._keys(batch, cells)
        term = np.searchsorted(self._known, keys).clip(max=len(self._known) - 1)
        found = self._known[term] == keys
        term, rows, numbers = term[found], cells.rows[found], cells.numbers[found]
        # A level's number is NaN, whatever it is divided by.
        scaled = ((numbers / 2 - self._centres[term]) / self._spreads[term]).clip(-_REACH, _REACH)
        terms[rows, self.places[term]] += np.where(self.is_level[term], _INDICATOR, scaled)
        return terms

    def _keys(self, batch: Batch, cells: Cells) -> Array:
        """One for each task, column and level, or -1 if no labelled row has the last two."""
        at = np.searchsorted(self._pairs, pairs := _pairs(cells)).clip(max=len(self._pairs) - 1)
        return np.where(
            self._pairs[at] == pairs, batch.owners[cells.rows] * len(self._pairs) + at, -1
        )


def _bits(codes: Array) -> Array:
    return codes.view(np.uint32).astype(np.int64) % len(NEW_CODES)


def _pairs(cells: Cells) -> Array:
    return _bits(cells.columns) * len(NEW_CODES) + _bits(cells.levels)
