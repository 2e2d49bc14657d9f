"""A store's encoded rows as a model file holds them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pandas.api.types import infer_dtype

from headstart.compute import Array
from headstart.data.batch import NEW_CODES, UNSEEN, Batch, Rows
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.own_columns import SECTION, Cells
from headstart.encoding.schema import Schema
from headstart.records import Record, Sizes, positions, require, stored


@dataclass(frozen=True)
class SavedTasks(Record):
    names: Array = stored("names", None, dtype=np.object_, least=None)
    starts: Array = positions("starts", None, below=2**62)
    values: Array = stored("values", "rows", "slots", dtype=np.float32, least=None)
    labels: Array = stored("labels", "rows")
    weights: Array = stored("weights", "rows", least=5e-324)
    keys: Array = stored("keys", "rows", dtype=np.uint64, least=None)
    learned: Array = stored("learned", "rows", dtype=np.bool_, least=None)
    new_levels: dict[str, dict[str, float]] = stored("new_levels")

    @classmethod
    def of(cls, tasks: Batch, vocabulary: Vocabulary, schema: Schema) -> Self:
        """A new level or a cell that only forgotten tasks used is left behind."""
        new_levels = {}
        for slot, encoder in schema.coded_slots.items():
            name, column = encoder.name, tasks.values[:, slot]
            if len(codes := np.unique(column[column < UNSEEN])):
                levels = map(str, vocabulary.decode(name, codes))
                new_levels[name] = dict(zip(levels, codes.tolist(), strict=True))
        if schema.own is not None:
            codes = Cells.of(tasks.values[:, schema.width :]).codes
            levels = map(str, vocabulary.decode(SECTION, codes))
            new_levels[SECTION] = dict(zip(levels, codes.tolist(), strict=True))
        return cls(tasks.names, tasks.starts, *tasks.rows.encoded, new_levels)

    def check(self, sizes: Sizes) -> None:
        require(infer_dtype(self.names, skipna=False) in ("string", "empty"), "task ids")
        require((self.names[:-1] < self.names[1:]).all(), "task ids")
        check_rows(self.starts, len(self.names), self.values, sizes)

    @property
    def batch(self) -> Batch:
        rows = Rows.of(self.values, self.labels, self.weights, self.keys, self.learned)
        return Batch(self.names, self.starts, rows)


def check_rows(starts: Array, tasks: int, values: Array, sizes: Sizes) -> None:
    require(len(starts) == tasks + 1 and (np.diff(starts) > 0).all(), "task sizes")
    require(starts[0] == 0 and starts[-1] == len(values), "task sizes")
    for slot, column in enumerate(values.T):
        require(not np.isinf(column).any(), "rows")
        if width := sizes.get(("tokens", slot)):
            tokens = values[:, slot : slot + width]
            known = (tokens >= 0) & (tokens < sizes["levels", slot]) & (tokens == np.floor(tokens))
            require((known | np.isnan(tokens)).all(), "tokens")
            require(((tokens[:, 1:] > tokens[:, :-1]) | ~known[:, 1:]).all(), "tokens")
        elif width := sizes.get(("vector", slot)):
            blank = np.isnan(values[:, slot : slot + width])
            require((blank == blank[:, :1]).all(), "vectors")
        elif levels := sizes.get(("levels", slot)):
            new = column[column < UNSEEN].view(np.uint32)
            require(((new >= NEW_CODES.start) & (new < NEW_CODES.stop)).all(), "category codes")
            require(not (column >= levels).any(), "category codes")
