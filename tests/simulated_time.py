"""Small simulated tables whose rows come one a day."""

import numpy as np
import pandas as pd
from scipy.special import expit


def shops(tasks=20, days=40, seed=0, prefix="s", walk=0.0, trend=0.0, reversed_on=np.inf):
    """Rows, and their true scores. Each shop's level may take a random walk or follow a trend."""
    rng, day = np.random.default_rng(seed), np.arange(days)
    price = rng.normal(size=(tasks, days))
    slope = rng.normal(-2, 0.2, (tasks, 1)) * np.where(day < np.c_[reversed_on], 1, -1)
    level = rng.normal(0, 0.5, (tasks, 1)) + trend * rng.normal(size=(tasks, 1)) * day
    level += walk * rng.normal(size=(tasks, days)).cumsum(axis=1)
    names = np.repeat([f"{prefix}{task}" for task in range(tasks)], days)
    X = pd.DataFrame({"shop": names, "day": np.tile(day, tasks), "price": price.ravel()})
    return X, pd.Series((level + slope * price).ravel())


def measured(score, seed=0):
    return score + np.random.default_rng([seed, 1]).normal(0, 0.3, len(score))


def chosen(score, seed=0):
    return expit(score) > np.random.default_rng([seed, 1]).random(len(score))
