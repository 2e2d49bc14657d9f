"""Tags, text, vectors and ids: what is read as each, and what a stored row then holds."""

from itertools import pairwise
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated_columns import TAGS, WORDS, films
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer

import headstart as hs
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.cells.frames import as_frame
from headstart.encoding.schema import learn_schema
from headstart.encoding.text.words import words_and_pairs

RNG = np.random.default_rng(0)
SENTENCES = [" ".join(RNG.choice(WORDS, 6)) for _ in range(100)]


def table(values, name="x"):
    return pd.DataFrame({name: values})


def schema_for(frame, weights=None, **kinds):
    weights = np.ones(len(frame)) if weights is None else weights
    return learn_schema(frame, weights, None, None, kinds, None)


def block(schema, frame, part):
    found, slots = next(
        pair for pair in schema.blocks if pair[0].part == part and pair[0].kind != "verbatim"
    )
    return found, schema.encode(frame)[:, slots]


def tokens(schema, frame, part):
    found, rows = block(schema, frame, part)
    return [{found.levels[int(at)] for at in row[~np.isnan(row)]} for row in rows]


KINDS = {
    "bars": (["Comedy|Drama", "Drama", "Horror|Comedy", None] * 5, "tags"),
    "semicolons": (["red; green", "green; blue", "red"] * 5, "tags"),
    "survey": (["I like to read;I go out a lot", "I go out a lot;I stay at home"] * 5, "tags"),
    "lists": ([["a", "b"], [], ["b"], None], "tags"),
    "sets": ([{1, 2}, {2, 3}], "tags"),
    "lists of ids": ([[1, 2], [2], [3, 4, 5]], "tags"),
    "printed lists": (["['a', 'b']", "[]", '["b"]'], "tags"),
    "printed lists and blanks": (["['a', 'b']", "N/A", "['b']"], "tags"),
    "printed sets": (["{'a', 'b'}", "set()", "{3}"], "tags"),
    "ids as floats": ([[1.0, 2.0], [2.0], [3.0, 4.0, 5.0]], "tags"),
    "numbers in brackets": (["(1)", "(2)", "(1,234.5)"] * 5, "category"),
    "intervals": (["(0.5, 1.5]", "(1.5, 2.5]"] * 5, "category"),
    "prose with semicolons": ([f"{a}; {b}" for a in SENTENCES[:7] for b in SENTENCES[:7]], "text"),
    "an odd level": (["Student; part time", "Retired", "Employed"] * 9, "category"),
    "sentences": (SENTENCES, "text"),
    "repeated sentences": (SENTENCES * 10, "text"),
    "Chinese": ([f"这个产品非常好用{chr(0x4E00 + n)}" for n in range(20)], "text"),
    "a few long levels": (SENTENCES[:7] * 50, "category"),
    "twenty longish levels": (SENTENCES[:20] * 50, "category"),
    "many short levels": ([f"New Town {n}" for n in range(200)] * 5, "category"),
    "arrays": ([np.array([0.5, 1]), np.array([2.0, 3]), None], "vector"),
    "counts": ([[1, 2], [3, 4]], "vector"),
    "printed arrays": (["[0.5 1. ]", "[2, 3e-1]", "N/A"], "vector"),
    "joined numbers": (["0.5;1", "0.5;2"], "vector"),
}


@pytest.mark.parametrize("case", KINDS)
def test_columns_are_recognised(case):
    values, kind = KINDS[case]
    assert schema_for(table(values)).describe().read_as.item() == kind


@pytest.mark.parametrize("dtype", [int, float, str, "Int64"])
def test_whole_numbers_named_like_an_id_are_a_category(dtype):
    ids = ["movieId", "item_id", "ID", "userID", "Store Id", "idItem", "id_item", "bookid"]
    others = ["paid", "valid", "PAID", "Grid", "idle", "width"]
    frame = pd.DataFrame(dict.fromkeys(ids + others, np.arange(60) % 20)).astype(dtype)
    expected = ["category"] * len(ids) + ["number"] * len(others)
    assert schema_for(frame).describe().read_as.tolist() == expected


def test_ids_that_do_not_repeat_or_are_not_whole():
    assert schema_for(table(np.arange(50) * 997, "movieId")).left_out == {"movieId": "a row id"}
    assert schema_for(table([0.5, 1.5] * 9, "pipe_id")).encoders[0].tag == "number"
    assert schema_for(table([1, 2] * 9, "id"), id="number").encoders[0].tag == "number"


def test_every_way_to_write_tags_gives_the_same_rows():
    lists = [["b", "a"], ["c"], [], None, ["a", "c", "a"]]
    schema = schema_for(frame := table(["a|b", "c", "", None, "c | a"]))
    expected = schema.encode_into(frame, Vocabulary())
    assert [feature.title for feature in schema.features] == ["x (a)", "x (b)", "x (c)"]
    assert expected[:, :3].tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0], [1, 0, 1]]
    arrow = pa.table({"x": lists})
    for other in (
        table(lists),
        arrow,
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame({"x": lists}),
        *(
            table([None if each is None else str(kind(map(item, each))) for each in lists])
            for kind in (list, set, tuple)
            for item in (str, np.str_)
        ),
    ):
        other = as_frame(other)
        assert_array_equal(schema_for(other).encode_into(other, Vocabulary()), expected)


@pytest.mark.parametrize("kind", [list, tuple])
@pytest.mark.parametrize("item", [float, np.float64])
def test_printed_vectors_give_the_same_rows(kind, item):
    frame = table(list(np.random.default_rng(3).normal(size=(9, 3)) * 1e-4))
    printed = table([str(kind(map(item, cell))) for cell in frame.x])
    assert_array_equal(schema_for(printed).encode(printed), schema_for(frame).encode(frame))


def test_lists_of_one_length_named_like_ids_are_tags():
    cells = [[1, 64], [64, 3]]
    printed = [str(list(np.array(cell))) for cell in cells]
    for frame in (table(cells, "actorIds"), table(printed, "tag_ids")):
        assert [feature.part for feature in schema_for(frame).features] == ["1", "3", "64"]
    assert schema_for(table(cells, "bids")).encoders[0].tag == "vector"


def test_what_looks_the_same_is_the_same():
    texts = [f"caf\u00e9 {text}" for text in SENTENCES[:40]] * 2
    frame = pd.DataFrame({"text": texts, "tags": ["\u00e9 a|b", "b|c"] * 40})
    other = frame.map(lambda cell: f" {normalize('NFD', cell)}\n".replace(" ", "\u00a0 "))
    expected = schema_for(frame).encode(frame)
    assert_array_equal(schema_for(frame).encode(other), expected)
    mixed = pd.concat([frame[:40], other[40:]])
    assert_array_equal(schema_for(mixed).encode(mixed), expected)


def test_rare_tags_are_tokens_and_new_ones_wait():
    frame = table([[*TAGS[:50], tag] for tag in TAGS[50:]])
    schema = schema_for(frame)
    assert [feature.part for feature in schema.features] == TAGS[:50]
    assert tokens(schema, frame, "tags") == [{tag} for tag in TAGS[50:]]
    later = table([["new", "a|b", TAGS[60]]])
    assert tokens(schema, later, "tags") == [{TAGS[60]}]


def test_a_row_with_too_many_tokens_keeps_its_rarest():
    frame = table([[*TAGS[:50], tag] for tag in TAGS[50:] for _ in range(int(tag[3:]) - 49)])
    assert tokens(schema_for(frame), table([TAGS]), "tags") == [{TAGS[50]}]
    long = [" ".join(f"w{n}" for n in range(500)) + f" end{n}" for n in range(12)]
    assert block(schema_for(table(long)), table(long), "words")[0].width == 384


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I don\u2019t, OK?", ["i", "don't", ",", "ok", "?"]),
        ("'Straße'  ÉTÉ!", ["straße", "été", "!"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("iPhone很好。", ["iphone", "很", "好", "。"]),
    ],
)
def test_words_in_any_script(text, words):
    pairs = [" ".join(pair) for pair in pairwise(words)]
    assert set(words_and_pairs(np.array([text], object)).tokens) == {*words, *pairs}


def test_text_agrees_with_scikit_learn():
    rng = np.random.default_rng(1)
    texts = [" ".join(rng.choice(WORDS[4 * (n % 8) :][:4], 6)) + f" own{n}" for n in range(200)]
    schema = schema_for(frame := table(texts))
    reference = TfidfVectorizer(ngram_range=(1, 2), min_df=2, binary=True)
    matrix = reference.fit_transform(texts)
    assert set(block(schema, frame, "words")[0].levels) == set(reference.vocabulary_)
    assert tokens(schema, frame, "words") == list(map(set, reference.inverse_transform(matrix)))
    left, sizes, _ = np.linalg.svd(matrix.toarray(), full_matrices=False)
    stored = schema.encode(frame)[:, :9]
    scalings = schema.encoders[0].scalings
    raw = stored * [each.scale for each in scalings] + [each.origin for each in scalings]
    assert_allclose(raw[:, 0], np.log([len(text) for text in texts]), atol=1e-5)
    assert_allclose(abs(raw[:, 1:]), abs(left * sizes)[:, :8], atol=1e-3)


def test_texts_that_repeat_are_levels():
    assert [b.part for b, _ in schema_for(table(SENTENCES + SENTENCES[:5])).blocks] == ["", "words"]
    schema = schema_for(table(SENTENCES + SENTENCES[:30]))
    later = table([SENTENCES[0], SENTENCES[99], None])
    assert tokens(schema, later, "repeats") == [{SENTENCES[0]}, set(), set()]


def test_a_long_vector_is_its_components_and_a_block():
    rng = np.random.default_rng(2)
    vectors = 100 + rng.normal(size=(300, 30)) * 0.7 ** np.arange(30)
    schema = schema_for(frame := table([*vectors, None]))
    stored, whole = schema.encode(frame), block(schema, frame, "")[1]
    assert np.isnan(stored[-1]).all()
    assert_allclose(whole[:-1].mean(axis=0), 0, atol=1e-6)
    assert_allclose((whole[:-1] ** 2).sum(axis=1).mean(), 1, rtol=1e-5)
    correlations = np.corrcoef(stored[:-1, :8].T, PCA(8).fit_transform(vectors).T)
    assert_allclose(abs(np.diag(correlations, 8)), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ([0.5] * 19, "19 numbers, but its vectors have 20"),
        ([np.inf] * 20, "must be finite"),
        ([np.nan] + [0.5] * 19, "lacks some numbers"),
        ("many", "not a list of numbers"),
        (["a"] * 20, "not a list of numbers"),
    ],
)
def test_a_bad_vector_is_named(cell, problem):
    good = list(RNG.normal(size=(5, 20)))
    with pytest.raises(hs.InputError, match=f"'x' has .* at row 5, .*{problem}") as error:
        schema_for(table([*good, cell]), x="vector")
    assert len(str(error.value)) < 250
    with pytest.raises(hs.InputError, match=f"at row 0, .*{problem}"):
        schema_for(table(good)).encode(table([cell]))


def test_deeper_nesting_is_refused():
    for cells in ([[["a"]], [["b"]]], [np.eye(2), np.eye(2)], [{"a": 1}, {"a": 2}]):
        with pytest.raises(hs.InputError, match="Flatten or drop"):
            schema_for(table(cells))


def test_neither_order_nor_batching_nor_copies_matter():
    X = films()[0]
    expected = schema_for(X).encode_into(X, Vocabulary())
    shuffled = schema_for(X.sample(frac=1, random_state=0))
    assert_array_equal(shuffled.encode_into(X, Vocabulary()), expected)
    assert_array_equal(shuffled.encode_into(X[7:8], Vocabulary()), expected[7:8])
    weights = 1 + np.arange(len(X)) % 3
    copied = schema_for(X.loc[X.index.repeat(weights)]).encode(X)
    assert_allclose(schema_for(X, weights.astype(float)).encode(X), copied, atol=1e-4)
