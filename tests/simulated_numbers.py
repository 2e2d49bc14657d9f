"""Simulated tasks whose label is a number, and ways to judge a regressor on them."""

import copy
import functools

import numpy as np
import pandas as pd
from simulated import split

import headstart as hs

OUTCOMES = {
    "normal": lambda score, error, rng: 50 + 10 * (score + error),
    "amount": lambda score, error, rng: np.exp(3 + 0.7 * (score + error)),
    "count": lambda score, error, rng: rng.poisson(np.exp(0.8 * score + 0.5 * error)),
    "rating": lambda score, error, rng: 1 + np.digitize(score + error, [-1.5, -0.7, 0.2, 1.0]),
}
SOURCES = 100


def shops(kind, tasks=SOURCES, rows=20, seed=0, bend=0.0):
    """Each shop has its own level, slope and noise, and with `bend` its own wave."""
    rng, owner = np.random.default_rng(seed), np.repeat(np.arange(tasks), rows)
    price, season, error = rng.normal(size=(3, len(owner)))
    level, slope, log_noise, phase = rng.normal(size=(4, tasks))[:, owner]
    score = 0.7 * level + (0.25 * slope - 0.6) * price + bend * np.sin(2 * season + 3 * phase)
    X = pd.DataFrame({"shop": owner + 10_000 * seed, "price": price, "season": season})
    y = OUTCOMES[kind](score, 0.5 * np.exp(0.25 * log_noise) * error, rng)
    return X, pd.Series(y, dtype=float)


def fit(X, y, **settings):
    return hs.TransferRegressor("shop", random_state=0, **settings).fit(X, y)


@functools.cache
def fitted(kind, *size):
    return fit(*shops(kind, *size))


def adapted(model, X, y):
    return copy.deepcopy(model).adapt(X, y)


def new_shops(kind, shots, tasks=400, **settings):
    return split(*shops(kind, tasks, shots + 4, seed=1, **settings), shots, "shop")


def crps(model, X, y):
    levels = np.arange(1, 20) / 20
    errors = y.to_numpy()[:, None] - model.predict_quantiles(X, levels)
    return 2 * np.mean(errors * (levels - (errors < 0)))
