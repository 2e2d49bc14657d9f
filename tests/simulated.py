"""Small simulated tables for the tests."""

import numpy as np
import pandas as pd
from scipy.special import softmax


def people(tasks=12, rows=24, classes=("no", "yes"), seed=0, prefix="p", spread=0.8):
    """Tasks that share most of their taste. Every seed draws from the same population."""
    population, rng = np.random.default_rng(99), np.random.default_rng(seed)
    owner = np.repeat(np.arange(tasks), rows)
    X = pd.DataFrame(
        {
            "person": [f"{prefix}{task}" for task in owner],
            "price": rng.normal(50, 10, len(owner)),
            "distance": rng.exponential(3, len(owner)),
            "colour": rng.choice(["red", "green", "blue"], len(owner)),
            "weekend": rng.random(len(owner)) < 0.3,
        }
    )
    terms = np.column_stack(
        [np.ones(len(X)), (X.price - 50) / 10, X.distance / 3 - 1, X.colour == "red", X.weekend]
    )
    shape = len(classes), terms.shape[1]
    weights = population.normal(size=shape) + spread * rng.normal(size=(tasks, *shape))
    chances = softmax(np.einsum("nkd,nd->nk", weights[owner], terms), axis=1)
    chosen = (rng.random((len(X), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    return X, pd.Series(np.array(classes)[chosen], name="buys")


def split(X, y, shots, task="person"):
    """Each task's first rows as labels, and the rest as queries."""
    first = X.groupby(task).cumcount() < shots
    return X[first], y[first], X[~first], y[~first]


def spenders(tasks=8, rows=20, likelihood="normal", seed=0, prefix="p"):
    """`people` with a number as the label. Each has a level and a slope for price of their own."""
    X, rng = people(tasks, rows, seed=seed, prefix=prefix)[0], np.random.default_rng([seed, 1])
    level, slope = np.repeat(rng.normal(0, [0.7, 0.2], (tasks, 2)), rows, axis=0).T
    score = level + (0.5 + slope) * (X.price - 50) / 10 + 0.4 * (X.colour == "red")
    noisy = score + rng.normal(0, 0.3, len(X))
    labels = {
        "normal": 10 * noisy,
        "amount": 20 * np.exp(noisy),
        "count": rng.poisson(np.exp(score + 0.5)),
        "rating": np.rint(noisy + 3).clip(1, 5).astype(int),
    }
    return X, pd.Series(labels[likelihood], name="spend")
