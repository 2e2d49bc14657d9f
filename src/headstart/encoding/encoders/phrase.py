"""Short texts such as job titles: a category whose levels also share their words."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.plain import text_of
from headstart.encoding.cells.texts import Texts, as_texts
from headstart.encoding.cells.values import matches
from headstart.encoding.encoder import Block, Column, Feature
from headstart.encoding.encoders.category import Category
from headstart.encoding.encoders.number import Number
from headstart.encoding.encoders.prose import Text, plain_texts
from headstart.encoding.lists import is_written
from headstart.encoding.text.words import count_words, words_and_pairs
from headstart.records import Sizes, require, stored

_FEW_LEVELS = 50  # so many have an indicator each, and are a plain category
_SHARING = 0.5  # of distinct texts; places and brands share a word far less often
_MOST_USE = 0.5  # a word in more of them, as in "Ward 7", does not tell them apart


@dataclass(frozen=True)
class Phrase(Category):
    """The level, then the features and the words of `text`. The level keeps the cell itself."""

    tag = "phrase"

    text: Text = stored("text")

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(type(self.text) is Text and self.text.name == self.name, f"words of {self.name!r}")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if not is_written(column) or len(texts := column.texts.distinct) <= _FEW_LEVELS:
            return False
        if not matches(texts, r"\s|[^\x00-\x7f]").any():  # spares codes the slow count
            return False
        if Text.recognises(column) or Number.recognises(column):
            return False
        bags = words_and_pairs(texts)
        uses = bags.holds.sum(axis=0)
        telling = (uses > 1) & (uses <= _MOST_USE * len(texts)) & matches(bags.tokens, r"^\pL\S*$")
        return bool(((bags.holds @ telling) & (count_words(texts) > 1)).mean() >= _SHARING)

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        category = cast(Category, Category.learn(replace(column, forced=True)))
        text = cast(Text, Text.learn(replace(column, embedder=None)))
        return cls(column.name, category.levels, text.without_repeats())

    @cached_property
    def features(self) -> list[Feature]:
        return [Feature(self.name, Category.tag, levels=self.levels), *self.text.features]

    @property
    def blocks(self) -> list[Block]:
        return self.text.words.blocks(self.name, "words")

    @property
    def note(self) -> str:
        return f"{len(self.levels):,} levels, {self.text.note}"

    def encode(self, values: pd.Series) -> list[Array]:
        features, words = self.text.measure(plain_texts(as_texts(values)))
        return [*super().encode(values), *features, *words]

    def encode_cell(self, cell: Any) -> list[float]:
        distinct = np.array([text] if (text := text_of(cell)) else [], object)
        texts = plain_texts(Texts(np.array([len(distinct) - 1]), distinct))
        features, words = self.text.measure(texts)
        return [*super().encode_cell(cell), *np.concatenate([*features, *words], axis=None)]
