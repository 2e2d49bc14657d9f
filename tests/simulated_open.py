"""Simulated tasks with a column that the sources lack."""

import numpy as np
import pandas as pd
from scipy.special import expit

import headstart as hs


def table(kind, tasks, rows, seed=0, slope=0.0, prefix="new"):
    """`extra` is a column that the sources lack, and `slope` its effect, of either sign by task."""
    rng, owner = np.random.default_rng(seed), np.repeat(np.arange(tasks), rows)
    a, b, extra = rng.normal(size=(3, len(owner)))
    score = (1 + 0.4 * rng.normal(size=tasks))[owner] * a - 0.5 * b + slope * (-1) ** owner * extra
    X = pd.DataFrame({"task": [f"{prefix}{each}" for each in owner], "a": a, "b": b})
    if kind is hs.TransferRegressor:
        y = score + rng.normal(size=len(owner))
    else:
        y = (rng.random(len(owner)) < expit(score)).astype(int)
    return X.assign(extra=50 + 10 * extra), pd.Series(y, name="y")


def sources(kind):
    X, y = table(kind, 20, 30, prefix="source")
    return X.drop(columns="extra"), y
