"""Free text: its length, its main directions of meaning, and its words."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from headstart.compute import Array
from headstart.encoding.cells.texts import Texts, as_texts
from headstart.encoding.cells.values import FEW_VALUES, matches
from headstart.encoding.encoder import Block, Column, Encoder, Feature
from headstart.encoding.encoders.number import Scaling
from headstart.encoding.lists import is_written
from headstart.encoding.text.directions import SAMPLE_ROWS, leading_directions
from headstart.encoding.text.embedding import Embedding
from headstart.encoding.text.tokens import Tokens, verbatim
from headstart.encoding.text.words import count_words, plain_text, words_and_pairs
from headstart.errors import counted
from headstart.records import Sizes, require, stored

_PHRASE_WORDS = 4  # most names are shorter
_SENTENCE_WORDS = 8  # hardly any name of a level is this long
_MANY_PHRASES = 30  # fewer, over many rows, are the levels of a category
_REPEATING_SHARE = 0.2  # of rows; above it, the texts are items that tasks have in common
_NAMING_WORDS = 3


@dataclass(frozen=True)
class Text(Encoder):
    """Latent semantic analysis: tf-idf over `words`, projected on a few `directions`.

    `scalings` has an entry for the log length, and then one for each direction.
    """

    tag = "text"

    words: Tokens = stored("words")
    idf: Array = stored("idf", "words", dtype=np.float32, least=1, below=100)
    directions: Array = stored("directions", "words", None, dtype=np.float32, least=-2, below=2)
    scalings: list[Scaling] = stored("scalings")
    repeats: Tokens = stored("repeats")
    embedding: Embedding | None = stored("embedding")

    def check(self, sizes: Sizes) -> None:
        require(len(self.idf) == len(self.words.levels), f"words of {self.name!r}")
        require(len(self.scalings) == 1 + self.directions.shape[1], f"scales of {self.name!r}")
        require(self.repeats.width <= 1, f"texts of {self.name!r}")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if not is_written(column) or len(texts := column.texts.distinct) <= FEW_VALUES:
            return False
        if not matches(texts, r"\s|[^\x00-\x7f]").any():  # spares codes the slow count
            return False
        words = count_words(texts)
        if len(texts) > _MANY_PHRASES or 2 * len(texts) >= column.counts.sum():
            return bool(max(np.median(words), words.mean()) >= _PHRASE_WORDS)
        return bool(np.median(words) >= _SENTENCE_WORDS)

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        texts = plain_texts(column.texts)
        bags, copies = words_and_pairs(texts.distinct), texts.copies(column.weights)
        words = Tokens.learn(bags, bags.commonest(np.ones(len(copies)), least=2), copies)
        holds = bags.among(words.lookup)
        idf = (1 + np.log((1 + len(copies)) / (1 + holds.sum(axis=0)))).astype(np.float32)
        weighted = _tf_idf(holds, idf)
        directions = leading_directions(weighted[:: len(copies) // SAMPLE_ROWS + 1])
        measures = _measures(texts, weighted @ directions)
        scalings = [Scaling.of(numbers, column.weights) for numbers in measures]
        repeats, embedding = _repeats(texts, copies), None
        if column.embedder is not None and len(copies):
            embedding = Embedding.learn(column.embedder, texts, copies)
        return cls(column.name, words, idf, directions, scalings, repeats, embedding)

    @cached_property
    def features(self) -> list[Feature]:
        """A direction has no unit of its own, so its effect is given per standard deviation."""
        length = self.scalings[0]
        features = [Feature(self.name, "number", length.origin, length.scale, part="log length")]
        plain = np.flatnonzero(matches(np.array(self.words.levels, object), r"^[\pL\pN]\S*$"))
        for place, direction in enumerate(self.directions.T, 1):
            # Weighing by idf once more keeps "the" and "of" from naming every direction.
            top = plain[np.argsort(-(direction * self.idf)[plain], kind="stable")[:_NAMING_WORDS]]
            words = ", ".join(self.words.levels[at] for at in top)
            features.append(Feature(self.name, part=f"topic {place}: {words}".rstrip(": ")))
        return features

    @property
    def blocks(self) -> list[Block]:
        blocks = [Block(self.name, "verbatim", 1), *self.words.blocks(self.name, "words")]
        blocks += self.repeats.blocks(self.name, "repeats")
        if self.embedding is not None:
            blocks.append(Block(self.name, "vector", self.embedding.width, part="embedding"))
        return blocks

    @property
    def note(self) -> str:
        notes = [f"{len(self.words.levels):,} words and pairs"]
        if self.repeats.levels:
            notes.append(counted(len(self.repeats.levels), "repeated text"))
        if self.embedding is not None:
            notes.append(f"embedded in {counted(self.embedding.width, 'number')}")
        return ", ".join(notes)

    def encode(self, values: pd.Series) -> list[Array]:
        texts = plain_texts(as_texts(values))
        features, words = self.measure(texts)
        encoded = [*features, verbatim(texts), *words]
        if self.repeats.levels:
            found = self.repeats.lookup.get_indexer(pd.Index(texts.distinct, dtype=object))
            encoded.append(texts.per_row(np.where(found < 0, np.nan, found), np.nan)[:, None])
        if self.embedding is not None:
            encoded.append(self.embedding.encode(texts))
        return encoded

    def measure(self, texts: Texts) -> tuple[list[Array], list[Array]]:
        """An array for each feature, and a matrix for any block of words."""
        holds = words_and_pairs(texts.distinct).among(self.words.lookup)
        measures = _measures(texts, _tf_idf(holds, self.idf) @ self.directions)
        return list(map(Scaling.apply, self.scalings, measures)), self.words.encode(holds, texts)

    def without_repeats(self) -> Self:
        return replace(self, repeats=Tokens([], 0))


def plain_texts(texts: Texts) -> Texts:
    """Sorted, with texts that look the same as one. Only the verbatim cell keeps its own form."""
    plain = np.array([plain_text(text) or text for text in texts.distinct], object)
    distinct, codes = np.unique(plain, return_inverse=True)
    return Texts(texts.per_row(codes, -1), distinct)


def _tf_idf(holds: csr_array, idf: Array) -> csr_array:
    """A word counts once in a text, and each text has length 1."""
    weights = idf[holds.indices].astype(float)
    weights /= np.repeat(np.sqrt(holds @ idf.astype(float) ** 2), np.diff(holds.indptr))
    return csr_array((weights, holds.indices, holds.indptr), shape=holds.shape)


def _measures(texts: Texts, projected: Array) -> list[Array]:
    lengths = np.log(np.fromiter(map(len, texts.distinct), float))
    # Rounded, or a direction on which all texts agree would have its noise scaled up.
    return [texts.per_row(numbers, np.nan) for numbers in (lengths, *projected.T.round(6))]


def _repeats(texts: Texts, copies: Array) -> Tokens:
    repeated = np.flatnonzero(copies > 1)
    if copies[repeated].sum() <= _REPEATING_SHARE * copies.sum():
        return Tokens([], 0)
    commonest = repeated[np.argsort(-copies[repeated], kind="stable")]
    return Tokens(texts.distinct[commonest].tolist(), 1)
