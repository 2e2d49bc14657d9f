"""`text_encoder`: what it adds to a row, and how a saved model finds it again."""

import copy
import pickle
from collections import Counter
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated_columns import films, hashed_words
from sklearn.base import clone

import headstart as hs
from headstart.encoding.text import sentence_model
from headstart.encoding.text.embedding import Embedder

MINI_LM = "Xenova/all-MiniLM-L6-v2"
X, Y = films(120, 6)
X = X[["person", "plot"]].assign(plot=np.tile(X["plot"][:60], 2))


def quick(text_encoder, kind=hs.TransferClassifier):
    return kind("person", effort="linear", random_state=0, text_encoder=text_encoder)


def embedded(model, rows):
    schema = model._state.schema
    (slots,) = [slots for block, slots in schema.blocks if block.part == "embedding"]
    return schema.encode(rows)[:, slots]


def counting():
    seen = Counter()
    return seen, lambda texts: seen.update(texts) or hashed_words(texts)


@pytest.mark.parametrize("kind", [hs.TransferClassifier, hs.TransferRegressor])
def test_each_text_is_embedded_once_in_a_call(kind):
    seen, encoder = counting()
    model = quick(encoder, kind)
    for call in (model.fit, model.adapt, lambda X, _: model.predict(X), lambda *_: model.refresh()):
        seen.clear()
        call(X, Y)
        assert seen == Counter(set(X["plot"]))
    centred = (vectors := hashed_words(X["plot"])) - vectors.mean(axis=0)
    assert_allclose(embedded(model, X), centred / np.sqrt((centred**2).sum(1).mean()), atol=1e-6)
    assert np.isnan(embedded(model, X[:1].assign(plot=None))).all()


@pytest.mark.filterwarnings("ignore:.*leaves out the")
def test_evaluate_passes_it_on_and_embeds_once():
    seen, encoder = counting()
    hs.evaluate(X, Y, "person", methods=quick(None), text_encoder=encoder, folds=2, shots=[0, 2])
    assert seen == Counter(set(X["plot"]))
    with pytest.raises(hs.InputError, match="transfer method only"):
        hs.evaluate(X, Y, "person", methods="knn", text_encoder=encoder)


def test_copies_and_a_cluster_keep_it():
    expected = embedded(model := quick(hashed_words).fit(X, Y), X)
    with dask.config.set(scheduler="synchronous"):
        frame = dd.from_pandas(X.assign(y=Y), npartitions=2)
        clustered = hs.cluster.fit(clone(model), frame)
        assert len(hs.cluster.predict(clustered, frame, frame).compute()) == len(X)
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), clustered):
        assert_array_equal(embedded(other, X), expected)


def test_a_function_must_be_given_again(tmp_path):
    model = quick(hashed_words).fit(X, Y)
    model.forget(model.tasks_).save(path := tmp_path / "model")
    loaded = hs.load(path, text_encoder=hashed_words)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert "embedded in 12" in loaded.adapt(X, Y).refresh().columns_.note[1]
    with pytest.raises(hs.InputError, match=r"was a function.*text_encoder="):
        hs.load(path)
    for other in (lambda t: hashed_words(t)[:, ::-1], lambda t: hashed_words(t)[:, 1:]):
        with pytest.raises(hs.InputError, match="other vectors than at fit"):
            hs.load(path, text_encoder=other)


@pytest.mark.parametrize(
    ("encoder", "problem"),
    [
        (3, "must be a function"),
        (lambda texts: np.zeros(len(texts)), "a row of numbers for each text"),
        (lambda texts: np.zeros((1, 4)), "a row of numbers for each text"),
        (lambda texts: [[text] for text in texts], "array of numbers"),
        (lambda texts: np.full((len(texts), 4), np.nan), "not finite"),
        (Path("no such folder"), "cannot be opened: it lacks tokenizer.json"),
    ],
)
def test_a_bad_encoder_is_refused(encoder, problem):
    with pytest.raises(hs.InputError, match=problem):
        quick(encoder).fit(X, Y)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(sentence_model, "find_spec", lambda name: None)
    with pytest.raises(hs.InputError, match=r"pip install '\.\[text\]'"):
        quick(MINI_LM).fit(X, Y)


def test_an_encoder_without_text_gets_a_note():
    with pytest.warns(hs.DataWarning, match="text encoder is not used"):
        quick(hashed_words).fit(X.assign(plot=np.arange(len(X)) % 7), Y)


@pytest.fixture
def folder():
    if (found := sentence_model.downloaded(MINI_LM)) is None:
        pytest.skip(f"{MINI_LM} is not downloaded: run `make text-encoder`")
    return found


def test_the_real_model_knows_meaning_and_ignores_batching(folder):
    texts = [
        "The film was wonderful.",
        "I loved this movie",
        "Shares fell on Monday",
        "word " * 999,
    ]
    vectors = (embedder := Embedder(MINI_LM))(texts)
    similarity = vectors @ vectors.T
    assert vectors.shape == (4, 384)
    assert similarity[0, 1] > 0.5 > 0.2 > similarity[0, 2]
    assert_allclose([embedder([text])[0] for text in texts], vectors, atol=1e-6)


def test_the_real_model_is_found_again_by_name_or_folder(folder, run):
    X.assign(y=Y).to_csv("plots.csv", index=False)
    fit = "fit", "plots.csv", "--task", "person", "--label", "y", "--effort", "linear"
    assert "embedded in 384 numbers" in run(*fit, "--text-encoder", MINI_LM, "-o", "named").err
    run("predict", "named", "plots.csv", "-o", "named.csv")
    Path("here").symlink_to(folder)
    run(*fit, "--text-encoder", "here", "-o", "local")
    Path("here").rename("there")
    assert "cannot be opened" in run("predict", "local", "plots.csv", status=2).err
    run("predict", "local", "plots.csv", "--text-encoder", "there", "-o", "local.csv")
    pd.testing.assert_frame_equal(pd.read_csv("local.csv"), pd.read_csv("named.csv"))
    model = pickle.loads(pickle.dumps(hs.load("named")))
    assert_allclose(model.predict_proba(X)[:, 1], pd.read_csv("named.csv").p_1, atol=1e-5)
