"""No single row decides a column's scale. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import headstart as hs
from headstart.encoding.encoders.number import Scaling

RNG = np.random.default_rng(0)
PRICES = RNG.uniform(5, 30, 300)
METHODS = hs.LearnedPriorLogistic, hs.HierarchicalNaiveBayes, hs.VirtualInstanceKNN


def scale(numbers, weights=None):
    return Scaling.of(numbers, np.ones(len(numbers)) if weights is None else weights).scale


@pytest.mark.parametrize("wild", [[9999], [-999], [1e308], [9999, 9999, -1e6]])
@pytest.mark.parametrize("numbers", [PRICES, PRICES[:20], PRICES.round(-1), 1.0 * (PRICES > 20)])
def test_a_wild_cell_leaves_the_scale(numbers, wild):
    numbers = np.tile(numbers, 1 if len(wild) == 1 else 20)
    assert scale(np.append(numbers, wild)) == pytest.approx(numbers.std(), rel=0.02)


@pytest.mark.parametrize("numbers", [PRICES, 1.0 * (PRICES > 20)])
def test_a_heavy_row_leaves_the_scale(numbers):
    assert scale(numbers, np.r_[1e9, np.ones(299)]) == pytest.approx(numbers.std(), rel=0.1)


@pytest.mark.parametrize(
    "numbers",
    [
        PRICES,
        RNG.lognormal(3, 1, 3000),
        RNG.poisson(0.1, 3000) * 1.0,
        1.0 * (np.arange(3000) < 1),
        np.r_[np.zeros(900), 0.01, PRICES[:30]],
    ],
)
def test_other_columns_keep_their_standard_deviation(numbers):
    assert scale(numbers) == pytest.approx(numbers.std())


@pytest.mark.parametrize("last", [1, 3, 50, 100_000])
def test_weighted_and_repeated_rows_agree(last):
    numbers, weights = np.append(PRICES, 9999), np.append(1 + np.arange(300) % 3, last)
    repeated = numbers.repeat(weights)
    assert Scaling.of(numbers, weights * 1.0) == Scaling.of(repeated, np.ones(len(repeated)))


@pytest.mark.parametrize("method", METHODS)
def test_the_largest_numbers_are_fitted(method):
    X = pd.DataFrame({"shop": np.arange(80) // 20, "x": np.tile([-1e308, 1e308], 40)})
    y = (X.x > 0) ^ (np.arange(80) % 7 == 0)
    model = method(task="shop", random_state=0).fit(X, y).refresh()
    assert model.predict(X[:2]).tolist() == [False, True]
    assert set(model.labels().x) == {-1e308, 1e308}


@pytest.mark.filterwarnings("ignore::headstart.DataWarning")
@pytest.mark.parametrize("wild", [9999, 1e300])
@pytest.mark.parametrize("label", [False, True])
@pytest.mark.parametrize("task", [0, 99])
@pytest.mark.parametrize("method", METHODS)
def test_a_wild_row_spares_other_tasks_after_refresh(method, task, label, wild):
    rng, shop = np.random.default_rng(0), np.arange(4000) % 20
    X = pd.DataFrame({"shop": shop, "price": rng.uniform(5, 30, 4000), "z": rng.normal(size=4000)})
    y = rng.random(4000) < expit((17 - X.price) / 3 + X.z / 2 + rng.normal(0, 0.5, 20)[shop])
    others = (X.index >= 800) & (shop > 0)
    model = method(task="shop", random_state=0).fit(X[:800], y[:800])

    def error():
        return np.mean((model.predict_proba(X[others])[:, 1] - y[others]) ** 2)

    before = error()
    model.adapt({"shop": task, "price": wild, "z": 0}, label).refresh()
    assert error() == pytest.approx(before, rel=0.02)
