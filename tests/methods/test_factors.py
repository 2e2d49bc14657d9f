"""Item factors, on simulated people who each meet some of many items."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import headstart as hs
from headstart.methods.transfer.mean.factorisation import Side, product_moments

ITEMS = 120


def tastes(people, rows, seed, strength=1.5):
    """Two factors. An item's `style` is most of its first, and `camp` most of a person's weight."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    factors, effects = world.normal(size=(ITEMS, 2)), 0.5 * world.normal(size=ITEMS)
    style = factors[:, 0] + 0.3 * world.normal(size=ITEMS)
    camp = rng.choice([-1, 1], people)
    weights = rng.normal(size=(people, 2)) * [0.4, 1] + np.outer(camp, [1, 0])
    person = np.repeat(np.arange(people), rows)
    item = np.concatenate([rng.permutation(ITEMS)[:rows] for _ in range(people)])
    X = pd.DataFrame({"person": [f"{seed}-{n}" for n in person], "item": [f"i{n}" for n in item]})
    scores = effects[item] + strength * (weights[person] * factors[item]).sum(axis=1)
    return X.assign(style=style[item], camp=camp[person]), scores


def coin(scores, seed=0):
    return np.random.default_rng(seed).random(len(scores)) < expit(scores)


def first(X, rows):
    return (X.groupby("person").cumcount() < rows).to_numpy()


@pytest.fixture(scope="module")
def fitted():
    X, scores = tastes(100, 50, 1)
    return hs.TransferClassifier("person", effort="medium", random_state=0).fit(X, coin(scores))


def test_factors_beat_a_model_without_them(fitted, tmp_path):
    X, scores = tastes(100, 50, 1)
    plain = hs.TransferClassifier("person", effort="linear", random_state=0).fit(X, coin(scores))
    X, scores = tastes(60, 50, 2)
    known, y, losses = first(X, 24), coin(scores, 1), []
    fitted.save(tmp_path / "model")
    for model in (hs.load(tmp_path / "model"), plain):
        predicted = model.adapt(X[known], y[known]).predict_proba(X[~known])
        losses.append(log_loss(y[~known], predicted))
    assert "item factors" in fitted.stages_
    assert losses[0] < 0.9 * losses[1]
    assert "(factor 1)" in set(fitted.explain().level)


def test_a_new_item_and_a_new_person_start_from_their_columns(fitted):
    X = pd.DataFrame({"person": "new", "item": "new", "style": [2, 2, -2, -2], "camp": [1, -1] * 2})
    assert (np.sign(fitted.predict_proba(X)[:, 1] - 0.5) == [1, -1, -1, 1]).all()
    assert (abs(fitted.predict_proba(X)[:, 1] - 0.5) > 0.25).all()


def test_items_on_which_everyone_agrees_cost_nothing():
    X, scores = tastes(80, 40, 1, strength=0)
    new, truth = tastes(40, 40, 2, strength=0)
    known, losses = first(new, 8), []
    for effort in ("medium", "linear"):
        model = hs.TransferClassifier("person", effort=effort, random_state=0).fit(X, coin(scores))
        predicted = model.adapt(new[known], coin(truth)[known]).predict_proba(new[~known])
        right = expit(np.outer(truth[~known], [-1, 1]))
        losses.append(-(right * np.log(predicted)).sum())
    assert losses[0] < 1.005 * losses[1]


def test_numbers_get_factors_too():
    (X, scores), (new, truth) = tastes(60, 40, 1), tastes(30, 40, 2)
    rng, known = np.random.default_rng(0), first(new, 16)
    model = hs.TransferRegressor("person", effort="medium", random_state=0)
    model.fit(X, rng.normal(scores, 0.5)).adapt(new[known], (y := rng.normal(truth, 0.5))[known])
    assert np.std(model.predict(new[~known]) - truth[~known]) < 0.2 * truth.std()
    low, high = model.predict_interval(new[~known], 0.8).T
    inside = (low < y[~known]) & (y[~known] < high)
    error = pd.Series(inside).groupby(new.person[~known].to_numpy()).mean().sem()
    assert abs(inside.mean() - 0.8) < 4 * error


def test_three_classes_share_the_factors():
    X, scores = tastes(60, 40, 1)
    chances = softmax(np.outer(scores, [-1, 0, 1]), axis=1).cumsum(axis=1)
    y = (np.random.default_rng(0).random((len(X), 1)) > chances).sum(axis=1)
    model = hs.TransferClassifier("person", effort="medium", random_state=0).fit(X, y)
    assert "item factors" in model.stages_
    assert np.corrcoef(np.log(model.predict_proba(X)) @ [-1, 0, 1], scores)[0, 1] > 0.85


def test_a_products_moments_match_sampling():
    rng, draws = np.random.default_rng(0), 200_000
    sides = [rng.normal(size=3) + rng.normal(size=(draws, 3)) @ rng.random((3, 3)) for _ in "ab"]
    moments = [m[None] for side in sides for m in (side.mean(axis=0), side.T @ side / draws)]
    mean, variance = product_moments(*moments, np.zeros(1, int), np.zeros(1, int))
    products = (sides[0] * sides[1]).sum(axis=1)
    squares = (products - products.mean()) ** 2
    assert_allclose(mean, products.mean(), atol=4 * products.std() / draws**0.5)
    assert_allclose(variance, squares.mean(), atol=4 * squares.std() / draws**0.5)


def test_a_side_recovers_its_prior_from_noisy_evidence():
    rng, count = np.random.default_rng(0), 4000
    covariates = np.column_stack([np.ones(count), rng.normal(size=count)])
    seen = covariates @ [[0.5], [2.0]] + rng.normal(0, np.sqrt(0.5 + 1), (count, 1))
    side = Side(covariates, np.ones(1))
    for _ in range(40):
        side.update(np.ones((count, 1, 1)), seen, regress=True)
    assert_allclose(side.coefficients[:, 0], [0.5, 2], atol=4 * np.sqrt(1.5 / count))
    assert_allclose(side.prior_covariance, 0.5, atol=4 * 1.5 * np.sqrt(2 / count))


def test_a_key_can_be_the_item_too():
    X, scores = tastes(40, 40, 1)
    settings = {"key": "item", "column_types": {"item": "category"}, "effort": "medium"}
    model = hs.TransferClassifier("person", random_state=0, **settings).fit(X, coin(scores))
    assert "item factors" in model.stages_
    catalogue = X.drop_duplicates("item").drop(columns="person")
    ranked = model.rank("1-0", catalogue, n=ITEMS)
    assert set(ranked.item) == set(catalogue.item) - set(X.item[X.person == "1-0"])
    assert len(model.adapt(X[:5], ~coin(scores)[:5]).labels()) == len(X)
