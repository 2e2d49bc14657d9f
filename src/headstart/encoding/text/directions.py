"""The few directions that sum up many numbers, and the scale on which a block keeps them all."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from headstart.compute import Array, serial_blas
from headstart.data.batch import Rows
from headstart.records import Record, stored

DIRECTIONS = 8  # few enough for every task to have a weight on each
SAMPLE_ROWS = 20_000  # enough to find them
_NEGLIGIBLE = 1e-5  # of the first singular value: what rounding to single precision leaves
_LARGEST = 1e6  # a vector so far out says nothing more, and its products stay finite
_CHUNK_ROWS = 4096


def leading_directions(matrix: Any) -> Array:
    """Right singular vectors as columns: `DIRECTIONS` of them, or as many as the rank."""
    if not (count := min(DIRECTIONS, *matrix.shape)):
        return np.zeros((matrix.shape[1], 0), np.float32)
    with serial_blas():
        _, sizes, found = randomized_svd(matrix, count, n_iter=7, transpose=False, random_state=0)
    found = found[sizes > _NEGLIGIBLE * sizes[0]].astype(np.float32)
    largest = found[np.arange(len(found)), abs(found).argmax(axis=1)]
    return np.ascontiguousarray(found.T * np.sign(largest))


def in_content_order(vectors: Array, weights: Array) -> Array:
    """The rows that are not blank, in an order that the table's own does not affect."""
    hashes = Rows.unlabelled(np.add(vectors, 0, dtype=np.float32, order="C")).fingerprints()
    order = np.lexsort((weights, hashes))
    return order[~np.isnan(vectors[order, 0])]


@dataclass(frozen=True)
class Centring(Record):
    """Moves vectors to a mean of 0 and a mean squared length of 1."""

    mean: Array = stored("mean", "length")
    scale: float = stored("scale", least=5e-324)

    @classmethod
    def of(cls, vectors: Array, weights: Array) -> Self:
        order = in_content_order(vectors, weights)
        chunks = np.array_split(order, len(order) // _CHUNK_ROWS + 1)
        total, first = weights[order].sum(), vectors[order[0]].astype(float)
        moves = (np.einsum("n,nd->d", weights[at], vectors[at] - first) for at in chunks)
        mean = first + sum(moves) / total
        squares = sum(np.einsum("n,nd->", weights[at], (vectors[at] - mean) ** 2) for at in chunks)
        return cls(mean, float(np.sqrt(squares / total)) or 1.0)

    @np.errstate(over="ignore")
    def apply(self, vectors: Array) -> Array:
        centred = np.empty(vectors.shape, np.float32)
        for start in range(0, len(vectors), _CHUNK_ROWS):
            at = slice(start, start + _CHUNK_ROWS)
            centred[at] = ((vectors[at] - self.mean) / self.scale).clip(-_LARGEST, _LARGEST)
        return centred
