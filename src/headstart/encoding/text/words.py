"""Texts as words and pairs of words, in any script."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headstart.compute import Array
from headstart.encoding.text.tokens import Bags

# These scripts put no spaces between words, so a character stands for a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"(?:[^\PL{_UNSPACED}]|[\pM\pN])+"
_MARK_OR_CHARACTER = rf"[{_UNSPACED}]\pM*|[^\pL\pM\pN\s']\pM*"
_EDGE_QUOTE = r"(^|\s)'+|'+(\s|$)"


def count_words(texts: Array) -> Array:
    """Runs between spaces that have a letter or digit. Two unspaced characters count as one."""
    pattern = rf"[{_UNSPACED}]{{1,2}}|{_LETTERS}[^\s{_UNSPACED}]*"
    return pc.count_substring_regex(pa.array(texts, pa.large_string()), pattern).to_numpy()


def plain_text(text: str) -> str:
    """Without what a reader cannot see: how accents are stored, and odd or extra spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def words_and_pairs(texts: Array) -> Bags:
    """In lower case. A mark such as "?" is a word, and an apostrophe inside a word stays there."""
    plain = [unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'") for text in texts]
    spaced = pa.array(plain, pa.large_string())
    spaced = pc.replace_substring_regex(spaced, _MARK_OR_CHARACTER, r" \0 ")
    split = pc.utf8_split_whitespace(pc.replace_substring_regex(spaced, _EDGE_QUOTE, " "))
    filled = pc.not_equal(words := split.flatten(), "")
    words, owners = words.filter(filled), split.value_parent_indices().filter(filled).to_numpy()
    firsts = np.flatnonzero(owners[:-1] == owners[1:])
    space = pa.scalar(" ", pa.large_string())
    pairs = pc.binary_join_element_wise(words.take(firsts), words.take(firsts + 1), space)
    owners = np.concatenate([owners, owners[firsts]])
    return Bags.of(owners, pa.concat_arrays([words, pairs]), len(texts))
