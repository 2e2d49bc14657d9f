"""Cells as sets of tokens, such as tags or words, and the block of a stored row that holds them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from headstart.compute import Array
from headstart.data.batch import UNSEEN
from headstart.encoding.cells.texts import Texts
from headstart.encoding.encoder import Block
from headstart.records import Record, Sizes, require, stored

MOST_TOKENS = 50_000  # rarer ones have too few rows to learn from, and only swell the file
MOST_PER_ROW = 384
_ROWS_THAT_FIT = 0.99  # every row pays for the block's width, so the longest few are cut


class Bags(NamedTuple):
    """`holds[i, j]` says whether distinct cell `i` has `tokens[j]`."""

    holds: csr_array
    tokens: Array

    @classmethod
    def of(cls, owners: Array, tokens: pa.Array, cells: int) -> Self:
        """From each occurrence of a token, and the cell that it is in."""
        coded = pc.dictionary_encode(tokens)
        entries = np.ones(len(owners), bool), (owners, coded.indices.to_numpy())
        holds = csr_array(entries, shape=(cells, len(coded.dictionary)))
        return cls(holds, coded.dictionary.to_numpy(zero_copy_only=False))

    def commonest(self, copies: Array, least: int = 1) -> list[str]:
        """Tokens from the commonest down, where each cell counts `copies` times."""
        counts = self.holds.T @ copies
        kept = np.flatnonzero(counts >= least)
        kept = kept[np.argsort(self.tokens[kept])]
        return self.tokens[kept[np.argsort(-counts[kept], kind="stable")]].tolist()

    def among(self, levels: pd.Index) -> csr_array:
        """Which of `levels` each cell has."""
        found = levels.get_indexer(pd.Index(self.tokens, dtype=object))[self.holds.indices]
        known = found >= 0
        starts = np.concatenate([[0], np.cumsum(known)])[self.holds.indptr]
        entries = np.ones(starts[-1], bool), found[known], starts
        return csr_array(entries, shape=(self.holds.shape[0], len(levels))).sorted_indices()


@dataclass(frozen=True)
class Tokens(Record):
    """The tokens that a block can hold, commonest first, and how many of them fit in a row."""

    levels: list[str] = stored("levels")
    width: int = stored("width", least=0, below=MOST_PER_ROW + 1)

    def check(self, sizes: Sizes) -> None:
        require(len(set(self.levels)) == len(self.levels) >= self.width, "tokens")
        require(self.width or not self.levels, "tokens")

    @classmethod
    def learn(cls, bags: Bags, levels: list[str], copies: Array) -> Self:
        if not (levels := levels[:MOST_TOKENS]):
            return cls([], 0)
        needed = np.diff(bags.among(pd.Index(levels, dtype=object)).indptr)
        fitting = np.cumsum(np.bincount(needed, copies)[1:])
        width = int(np.searchsorted(fitting, _ROWS_THAT_FIT * fitting[-1])) + 1
        return cls(levels, min(width, MOST_PER_ROW))

    @cached_property
    def lookup(self) -> pd.Index:
        return pd.Index(self.levels, dtype=object)

    def blocks(self, name: str, part: str) -> list[Block]:
        """One block, or none if there are no tokens."""
        return [Block(name, "tokens", self.width, self.levels, part)] if self.width else []

    def encode(self, holds: csr_array, cells: Texts) -> list[Array]:
        """A matrix for each of `blocks`. A row with too many tokens keeps its rarest."""
        if not self.width:
            return []
        sizes = np.diff(holds.indptr)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        firsts = holds.indptr[:-1] + (sizes - self.width).clip(0)
        places = np.arange(len(owners)) - firsts[owners]
        padded, kept = np.full((len(sizes) + 1, self.width), np.nan, np.float32), places >= 0
        padded[owners[kept], places[kept]] = holds.indices[kept]
        return [padded[cells.codes]]

    def encode_cell(self, tokens: set[str]) -> list[float]:
        held = sorted(self._positions[token] for token in tokens if token in self._positions)
        return [*held[-self.width :], *[np.nan] * (self.width - len(held))]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}


def verbatim(cells: Texts) -> Array:
    """A verbatim block, before a vocabulary has given its codes."""
    return np.where(cells.codes < 0, np.nan, UNSEEN)[:, None]
