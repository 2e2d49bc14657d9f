"""The score of a column's words, on simulated reviews."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import random_array
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

import headstart as hs
from headstart.methods.transfer.mean.sparse_ridge import _solve

WORDS = np.array([f"w{n}" for n in range(150)] + ["superb", "dreadful"])
TELLING = np.r_[np.random.default_rng(0).normal(0, 0.4, 150), 3, -3]


def reviews(writers, seed, strength=1.0):
    rng = np.random.default_rng(seed)
    writer = np.repeat(np.arange(writers), 50)
    used = rng.integers(len(WORDS), size=(len(writer), 8))
    texts = list(map(" ".join, WORDS[used]))
    X = pd.DataFrame({"writer": [f"{seed}-{n}" for n in writer], "review": texts})
    scores = strength * TELLING[used].sum(axis=1) + 0.5 * rng.normal(size=writers)[writer]
    return X, scores, rng.random(len(X)) < expit(scores)


def classifier(X, y, **settings):
    return hs.TransferClassifier("writer", effort="linear", random_state=0, **settings).fit(X, y)


@pytest.fixture(scope="module")
def fitted():
    X, _, y = reviews(60, 1)
    return classifier(X, y)


def test_words_give_most_of_what_the_true_scores_would(fitted, tmp_path):
    X, scores, y = reviews(40, 2)
    fitted.save(tmp_path / "model")
    loss = log_loss(y, hs.load(tmp_path / "model").predict_proba(X))
    assert "words" in fitted.stages_
    assert loss < (np.log(2) + log_loss(y, expit(scores))) / 2


def test_explain_names_the_telling_words(fitted):
    effects = fitted.explain().query("feature == 'review'").set_index("level").shared
    effects = effects[effects.index.isin(WORDS)]
    assert (effects.idxmax(), effects.idxmin()) == ("superb", "dreadful")
    assert 1 < effects["superb"] < 4


def test_words_that_say_nothing_cost_nothing():
    (X, _, y), (new, _, truth) = reviews(40, 1, strength=0), reviews(60, 2, strength=0)
    models = classifier(X, y), classifier(X, y, column_types={"review": "ignore"})
    with_words, without = (log_loss(truth, model.predict_proba(new)) for model in models)
    assert with_words < 1.01 * without


def test_the_regressor_learns_from_words_too():
    (X, scores, _), (new, truth, _) = reviews(40, 1), reviews(20, 2)
    y = scores + np.random.default_rng(0).normal(size=len(X))
    model = hs.TransferRegressor("writer", effort="linear", random_state=0).fit(X, y)
    assert np.corrcoef(model.predict(new), truth)[0, 1] > 0.75


def test_a_newton_step_agrees_with_scikit_learns_ridge():
    rng = np.random.default_rng(0)
    terms = random_array((200, 30), density=0.2, random_state=rng).tocsr()
    weights, y = rng.uniform(0.5, 2, 200), rng.normal(size=200)
    expected = Ridge(3.0, fit_intercept=False).fit(terms.toarray(), y, weights).coef_
    found = _solve(terms, weights, 3.0, terms.T @ (weights * y))
    assert_allclose(found, expected, atol=0.05 * abs(expected).max())
