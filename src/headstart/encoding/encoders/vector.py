"""Arrays of one length, such as embeddings or a sensor's readings."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.texts import as_texts
from headstart.encoding.cells.values import MISSING, matches
from headstart.encoding.encoder import Block, Column, Encoder, Feature
from headstart.encoding.encoders.number import Scaling
from headstart.encoding.lists import (
    NUMPY_SCALAR,
    is_list,
    is_written,
    listed_cells,
    lists_of,
)
from headstart.encoding.text.directions import (
    SAMPLE_ROWS,
    Centring,
    in_content_order,
    leading_directions,
)
from headstart.errors import counted
from headstart.records import Record, Sizes, require, stored

MOST_FEATURES = 16  # a longer vector has too many numbers for each task to weigh them all
_LARGEST = 1e30  # fits single precision
_ONE_LENGTH = 0.9  # whole numbers in lists of more varied lengths are the ids of tags
_PLAIN = r"(?:[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan)"
_NUMBER = rf"(?:{_PLAIN}|{NUMPY_SCALAR}{_PLAIN}\))"
_TUPLE = rf"\({_NUMBER}(, {_NUMBER})+\)"  # with spaces, since (1,234.5) is a negative number
_WRITTEN = rf"(?i)^(\[\s*({_NUMBER}[\s,]*)*\]|{_TUPLE}|{_NUMBER}(\s*[|;]\s*{_NUMBER})+)$"
_WRAPPED = re.compile(rf"{NUMPY_SCALAR}([^()]*)\)")
_IDS_NAME = re.compile(r"(?i:(^|[ _.-])ids$)|[a-z]I[dD]s$")
_BETWEEN = re.compile(r"[\s,;|]+")
_BLANK = np.zeros(0, np.float32)


@dataclass(frozen=True)
class Components(Record):
    """The leading principal components of a long vector."""

    centring: Centring = stored("centring")
    directions: Array = stored("directions", "length", None, dtype=np.float32, least=-2, below=2)

    @classmethod
    def of(cls, vectors: Array, weights: Array) -> Self:
        centring, order = Centring.of(vectors, weights), in_content_order(vectors, weights)
        sample = order[:: len(order) // SAMPLE_ROWS + 1]
        weighted = centring.apply(vectors[sample]) * np.sqrt(weights[sample, None])
        return cls(centring, leading_directions(weighted))

    def project(self, centred: Array) -> Array:
        """Without BLAS, whose rounding depends on a row's place in the matrix."""
        return np.einsum("nd,kd->nk", centred, self.directions.T.copy(), dtype=float)


@dataclass(frozen=True)
class Vector(Encoder):
    """`scalings` has an entry for each number, or for each of a long vector's `components`."""

    tag = "vector"

    scalings: list[Scaling] = stored("scalings")
    components: Components | None = stored("components")

    def check(self, sizes: Sizes) -> None:
        count = self.components.directions.shape[1] if self.components else self.length
        require(self.length and len(self.scalings) == count, f"length of {self.name!r}")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if (cells := column.once(lists_of)) is not None:
            lists = [cell for cell in cells if is_list(cell) and len(cell)]
            if any(isinstance(cell, set | frozenset) for cell in lists):
                return False
            arrays = list(map(_numbers, lists))
        elif is_written(column) and matches(texts := column.texts.distinct, r"[\[(|;]").any():
            texts = texts[~matches(texts, MISSING)]
            if not matches(texts, _WRITTEN).all() or not matches(texts, r"[\[.]").any():
                return False
            arrays = list(map(_parsed, texts))
        else:
            return False
        if not arrays or any(array is None for array in arrays):
            return False
        filled = [array for array in arrays if array is not None and len(array)]
        # Lists of floats may be ids, as after a merge. In text, tags are never written "1.0".
        floats = [array for array in filled if array.dtype.kind == "f"]
        if floats and (cells is None or any((array != np.floor(array)).any() for array in floats)):
            return True
        if _IDS_NAME.search(column.name):
            return False
        lengths = np.bincount([len(array) for array in filled], minlength=1)
        return bool(lengths.max() > _ONE_LENGTH * len(filled))

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        vectors, weights = _matrix(column.values), column.weights
        if np.isnan(vectors).all():
            return "all blank"
        if not column.forced and (vectors == vectors[0]).all():
            return "constant"
        components = None
        if vectors.shape[1] > MOST_FEATURES:
            components = Components.of(vectors, weights)
            vectors = components.project(components.centring.apply(vectors))
        scalings = [Scaling.of(numbers.astype(float), weights) for numbers in vectors.T]
        return cls(column.name, scalings, components)

    def relearn(self, column: Column) -> Self | str:
        return self if isinstance(new := self.learn(column), str) else new

    @property
    def length(self) -> int:
        return len(self.components.directions if self.components else self.scalings)

    @cached_property
    def features(self) -> list[Feature]:
        if self.components:  # they have no unit, so their effects are per standard deviation
            return [
                Feature(self.name, part=f"component {n + 1}") for n in range(len(self.scalings))
            ]
        return [
            Feature(self.name, "number", scaling.origin, scaling.scale, part=f"element {place}")
            for place, scaling in enumerate(self.scalings, 1)
        ]

    @property
    def blocks(self) -> list[Block]:
        return [Block(self.name, "vector", self.length)] if self.components else []

    @property
    def note(self) -> str:
        return counted(self.length, "number")

    def encode(self, values: pd.Series) -> list[Array]:
        vectors, whole = _matrix(values, self.length), []
        if self.components:
            whole = [self.components.centring.apply(vectors)]
            vectors = self.components.project(whole[0])
        pairs = zip(self.scalings, vectors.T, strict=True)
        return [*(scaling.apply(numbers.astype(float)) for scaling, numbers in pairs), *whole]


def _matrix(values: pd.Series, length: int | None = None) -> Array:
    """A row for each cell. Without a `length`, the commonest is the right one."""
    arrays: list[Any]
    if (cells := listed_cells(values)) is None:
        texts = as_texts(values)
        codes, arrays = texts.codes, [*map(_parsed, texts.distinct), _BLANK]
    else:
        codes, arrays = np.arange(len(cells)), list(map(_array, cells))
    if (wrong := np.array([array is None for array in arrays])[codes]).any():
        raise cell_error(values, wrong, "which is not a list of numbers.")
    lengths = np.array([len(array) for array in arrays])[codes]
    length = length or int(np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax()) + 1
    if (wrong := (lengths > 0) & (lengths != length)).any():
        found = counted(lengths[wrong][0], "number")
        raise cell_error(values, wrong, f"which has {found}, but its vectors have {length:,}.")
    blank = np.full(length, np.nan, np.float32)
    vectors = np.array([array if len(array) else blank for array in arrays])
    vectors = vectors if cells is not None else vectors[codes]
    vectors = vectors if vectors.dtype == np.float32 else vectors.astype(float, copy=False)
    if (wrong := ((vectors > _LARGEST) | (vectors < -_LARGEST)).sum(axis=1) > 0).any():
        raise cell_error(values, wrong, "but its numbers must be finite. Correct or blank it.")
    gaps = np.isnan(vectors).sum(axis=1)
    if length > MOST_FEATURES and (wrong := (gaps > 0) & (gaps < length)).any():
        raise cell_error(values, wrong, "which lacks some numbers. Fill them in, or blank it all.")
    return vectors


def _array(cell: Any) -> Array | None:
    if is_list(cell):
        return _numbers(cell)
    if isinstance(cell, str):
        return _parsed(cell)
    return _BLANK if pd.isna(cell) is True else None


def _numbers(cell: Any) -> Array | None:
    try:
        array = np.asarray(cell)
        if array.dtype == object and not any(isinstance(item, str) for item in array):
            array = np.where(pd.isna(array), np.nan, array).astype(float)
    except (TypeError, ValueError):
        return None
    return array if array.ndim == 1 and array.dtype.kind in "biuf" else None


def _parsed(text: str) -> Array | None:
    """From text such as "[0.5, 1.5]" or "0.5|1.5"."""
    if re.match(MISSING, text := text.strip()) or not (inner := text.strip("[]() ")):
        return _BLANK
    if "np." in text:
        inner = _WRAPPED.sub(r"\1", text).strip("[]() ")
    try:
        numbers = np.array(_BETWEEN.split(inner), float)
    except ValueError:
        return None
    whole = not re.search("[^-+\\d\\s,;|]", inner) and abs(numbers).max() < 2**53
    return numbers.astype(np.int64) if whole else numbers
