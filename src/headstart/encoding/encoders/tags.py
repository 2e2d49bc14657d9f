"""Sets of tags, from lists or from text such as "Comedy|Drama"."""

import ast
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headstart.compute import Array
from headstart.data.batch import UNSEEN
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.plain import text_of
from headstart.encoding.cells.texts import Texts, as_texts
from headstart.encoding.cells.values import MISSING, matches
from headstart.encoding.encoder import Block, Column, Encoder, Feature
from headstart.encoding.lists import (
    NUMPY_SCALAR,
    as_objects,
    is_list,
    is_written,
    listed_cells,
    lists_of,
)
from headstart.encoding.text.tokens import Bags, Tokens, verbatim
from headstart.encoding.text.words import count_words, plain_text
from headstart.errors import counted
from headstart.records import Sizes, require, stored

MOST_FEATURES = 50  # as many as a category has indicators
_JOINT = "\x1f"  # ASCII's unit separator, between the tags of a cell as it is kept
_SEPARATORS = "|", ";", ","  # a comma is too common in names to be taken as a sign of tags
_QUOTED = r"""'(?:[^'\\\n\x00]|\\['\\])*'|"(?:[^"\\\n\x00]|\\["\\]|\\u[0-9a-f]{4})*\""""
_ITEM = re.compile(rf"(?:{NUMPY_SCALAR})?({_QUOTED}|-?\d+)")
_ITEMS = rf"\s*(?:{_ITEM.pattern}(?:\)?(?:,\s*|\s+|(?=[\])}}]))))*"
# A list, a set or a tuple. "(12)" is a negative number, so a tuple cannot start with a digit.
_PRINTED_LIST = re.compile(
    rf"\s*(?:\[{_ITEMS}\]|\{{{_ITEMS}\}}|\((?![\s\d-]){_ITEMS}\)|set\(\))\s*"
)
_JOINED_SHARE = 0.1  # of distinct cells; fewer are a category with an odd name or two
_RECURRING_SHARE = 0.3  # tags turn up in other company, and clauses do not
_TAG_WORDS = 3  # longer parts after "; " are clauses


@dataclass(frozen=True)
class Tags(Encoder):
    """A blank is a row without tags. `listed` says whether `fit` met lists rather than text."""

    tag = "tags"

    separator: str = stored("separator")
    listed: bool = stored("listed")
    common: list[str] = stored("common")
    rare: Tokens = stored("rare")

    def check(self, sizes: Sizes) -> None:
        require(self.separator in _SEPARATORS, f"separator of {self.name!r}")
        require(len(set(self.common)) == len(self.common), f"tags of {self.name!r}")

    @classmethod
    def recognises(cls, column: Column) -> bool:
        if column.once(lists_of) is not None:
            return True
        if not is_written(column) or not matches(texts := column.texts.distinct, r"[|;\[({]").any():
            return False
        if all(map(_PRINTED_LIST.fullmatch, texts[~matches(texts, MISSING)])):
            return True
        return any(_joins_tags(texts, separator) for separator in _SEPARATORS[:2])

    @classmethod
    def learn(cls, column: Column) -> Self | str:
        if column.once(lists_of) is not None:
            return cls._learn(column, _SEPARATORS[0], listed=True)
        texts = [text for text in column.texts.distinct if not _PRINTED_LIST.fullmatch(text)]
        uses = [sum(separator in text for text in texts) for separator in _SEPARATORS]
        separator = _SEPARATORS[int(np.argmax(uses[:2] if any(uses[:2]) else uses))]
        return cls._learn(column, separator, listed=False)

    def relearn(self, column: Column) -> Self | str:
        return self._learn(column, self.separator, self.listed, self.cells(column.values))

    @classmethod
    def _learn(
        cls, column: Column, separator: str, listed: bool, cells: Texts | None = None
    ) -> Self | str:
        cells = cells or _cells(column.values, partial(_split, separator=separator))
        if not column.forced and len(cells.distinct) + (cells.codes < 0).any() < 2:
            return "constant" if len(cells.distinct) else "all blank"
        bags, copies = _bags(cells.distinct, _JOINT), cells.copies(column.weights)
        tags = bags.commonest(copies)
        rare = Tokens.learn(bags, tags[MOST_FEATURES:], copies)
        return cls(column.name, separator, listed, sorted(tags[:MOST_FEATURES]), rare)

    @cached_property
    def features(self) -> list[Feature]:
        return [Feature(self.name, "boolean", part=tag) for tag in self.common]

    @property
    def blocks(self) -> list[Block]:
        return [Block(self.name, "verbatim", 1), *self.rare.blocks(self.name, "tags")]

    @property
    def note(self) -> str:
        count = counted(len(self.common) + len(self.rare.levels), "tag")
        return count if self.listed else f"{count}, split at {self.separator}"

    def cells(self, values: pd.Series) -> Texts:
        return _cells(values, self._split)

    def _split(self, cell: Any) -> Any:
        return _split(cell, self._separator_of(cell) if isinstance(cell, str) else self.separator)

    def _separator_of(self, text: str) -> str:
        """That of `fit`, unless the text lacks it and another is clearly no part of a tag."""
        if self.separator in text or plain_text(text) in self._known:
            return self.separator
        for other in (each for each in _SEPARATORS if each in text):
            known = [tag in self._known for tag in map(plain_text, text.split(other)) if tag]
            if all(known) or (other not in self._within_tags and (other != "," or any(known))):
                return other
        return self.separator

    @cached_property
    def _known(self) -> set[str]:
        return {*self.common, *self.rare.levels}

    @cached_property
    def _within_tags(self) -> set[str]:
        return {each for each in _SEPARATORS if any(each in tag for tag in self._known)}

    def encode(self, values: pd.Series) -> list[Array]:
        cells = self.cells(values)
        bags = _bags(cells.distinct, _JOINT)
        common = bags.among(pd.Index(self.common, dtype=object)).T.toarray()
        rare = self.rare.encode(bags.among(self.rare.lookup), cells)
        return [*(cells.per_row(held, False) for held in common), verbatim(cells), *rare]

    def cell_text(self, cell: object) -> str:
        return _JOINT.join(sorted(self._plain_tags(cell)))

    def encode_cell(self, cell: object) -> list[float]:
        tags = self._plain_tags(cell)
        common = [tag in tags for tag in self.common]
        return [*common, UNSEEN if tags else np.nan, *self.rare.encode_cell(tags)]

    def _plain_tags(self, cell: object) -> set[str]:
        items = cell if type(cell) in (list, tuple, set) else self._split(text_of(cell))
        return {plain_text(text_of(item)) for item in cast(Iterable[object], items)} - {""}

    def unseen(self, values: pd.Series) -> int:
        cells = self.cells(values)
        bags = _bags(cells.distinct, _JOINT)
        new = ~pd.Index(bags.tokens, dtype=object).isin(self._known)
        return int(cells.counts()[bags.holds @ new].sum())


def _cells(values: pd.Series, split: Callable[[Any], Any]) -> Texts:
    """Each cell as its distinct tags, sorted and joined, so that their order does not matter."""
    if (listed := listed_cells(values)) is None:
        texts = as_texts(values)
        codes, lists = texts.codes, list(map(split, texts.distinct))
    else:
        keys = [tuple(cell) if _all_words(cell) else at for at, cell in enumerate(listed)]
        codes = pd.factorize(as_objects(keys))[0]  # equal lists need only be read once
        lists = list(map(split, listed[np.unique(codes, return_index=True)[1]]))
    items = as_objects([item for each in lists for item in each])
    owners = np.repeat(np.arange(len(lists)), [len(each) for each in lists])
    if nested := [at for at, item in enumerate(items) if isinstance(item, dict) or is_list(item)]:
        problem = "but a tag must be a word or a number. Flatten or drop the column."
        raise cell_error(values, np.isin(codes, owners[nested]), problem)
    spelled = as_texts(pd.Series(items, dtype=object, name=values.name))
    tidy = np.array([plain_text(tag) for tag in spelled.distinct], object)
    sets: list[set[str]] = [set() for _ in lists]
    for owner, tag in zip(owners.tolist(), spelled.per_row(tidy, ""), strict=True):
        sets[owner].add(tag)
    kept = np.array([_JOINT.join(sorted(tags - {""})) or None for tags in sets], object)
    recoded, distinct = pd.factorize(kept)
    return Texts(np.append(recoded, -1)[codes], distinct)


def _all_words(cell: Any) -> bool:
    return is_list(cell) and all(isinstance(item, str) for item in cell)


def _split(cell: Any, separator: str) -> Any:
    if not isinstance(cell, str):
        return cell if is_list(cell) else [cell]
    if _PRINTED_LIST.fullmatch(cell):  # as a list comes out in a CSV file
        return [_unquoted(item) for item in _ITEM.findall(cell)]
    return [part.strip() for part in cell.split(separator)]


def _unquoted(item: str) -> str:
    if item[0] not in "'\"":
        return item
    # JSON writes a character beyond the first 65,536 as two escapes.
    return ast.literal_eval(item).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _bags(texts: Array, separator: str) -> Bags:
    split = pc.split_pattern(pa.array(texts, pa.large_string()), separator)
    tags = pc.utf8_trim_whitespace(split.flatten())
    return Bags.of(split.value_parent_indices().to_numpy(), tags, len(texts))


def _joins_tags(texts: Array, separator: str) -> bool:
    joined = matches(texts, rf"\S\s*[{separator}]\s*\S")
    if joined.sum() < max(2, _JOINED_SHARE * len(texts)):
        return False
    bags = _bags(texts, separator)
    cells = bags.holds.sum(axis=0) * (bags.tokens != "")
    if cells[cells > 1].sum() < _RECURRING_SHARE * cells.sum():
        return False
    like_prose = separator == ";" and matches(texts[joined], r";\s").mean() > 0.5
    return not like_prose or np.average(count_words(bags.tokens), weights=cells) <= _TAG_WORDS
