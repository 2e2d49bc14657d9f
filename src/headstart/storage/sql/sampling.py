"""The rows that `refresh` learns from, when a database may hold more than memory can."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from sqlalchemy import case, func, select

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.data.vocabulary import Vocabulary
from headstart.storage.repository import Encoded, State
from headstart.storage.sql.packing import pack, unpack
from headstart.storage.sql.store import SqlStore, as_names
from headstart.storage.sql.tables import tasks

MOST_ROWS = 1_000_000
_MOST_CELLS = 40_000_000  # the tighter limit on a wide table
_FEWEST_TASKS = 200  # large tasks are thinned, so that this many have room


def sample_of(store: SqlStore, state: State, required: Collection[str]) -> Encoded:
    """Every row if they fit, or else those of tasks chosen by a hash of their ids."""
    most = min(MOST_ROWS, _MOST_CELLS // max(state.schema.slots, 1))
    ours = select(func.count()).where(tasks.c.generation == store.generation)
    count, rows = store.connection.execute(ours.add_columns(func.sum(tasks.c.size))).one()
    if not count or rows <= most:
        return Encoded(state, store.scan(), store.vocabulary)
    cap = max(most // min(count, _FEWEST_TASKS), 1)
    capped = func.sum(case((tasks.c.size > cap, cap), else_=tasks.c.size))
    share = most / store.connection.execute(ours.add_columns(capped)).one()[1]
    packed, witnesses = [], _Witnesses(state)
    for page, vocabulary in store.pages():
        needed = witnesses.among(page) | pd.Index(page.names).isin(required)[page.owners]
        drawn = pd.util.hash_array(page.names, categorize=False) / 2.0**64 < share
        chosen = drawn | (page.where(needed).sizes > 0)
        evenly_spaced = page.ranks * cap % page.sizes[page.owners] < cap
        kept = page.where(needed | evenly_spaced).select(np.flatnonzero(chosen))
        packed += pack(kept, vocabulary, state.schema)
    names, vocabulary = as_names([task.name for task in packed]), Vocabulary()
    return Encoded(state, unpack(names, packed, vocabulary, state.schema), vocabulary)


class _Witnesses:
    """The first rows to show what a new schema must make room for, however rare it is.

    That is each class, a negative label, a value in each column, and each level of an ordered one.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._seen: dict[int, set[object]] = defaultdict(set)

    def among(self, page: Batch) -> Array:
        first = np.zeros(len(page.labels), bool)
        for number, trait in enumerate(self._traits(page)):
            values, rows = np.unique(trait, return_index=True)
            first[rows] |= [value not in self._seen[number] for value in values.tolist()]
            self._seen[number].update(values.tolist())
        return first

    def _traits(self, page: Batch) -> Iterator[Array]:
        yield page.labels if self._state.outcome.discrete else page.labels < 0
        yield from np.isnan(page.values[:, : self._state.schema.width]).T
        for slot, feature in enumerate(self._state.schema.features):
            if feature.kind == "ordered":
                yield np.fmax(page.values[:, slot], -1)
