"""The "flat" logistic baseline, fitted to convergence on the sources plus each training set.

`Pooled` stands a quadratic in for many source rows. That is close, but it is not the paper's fit.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

import headstart as hs
from headstart.experiments.trials import Trials, by_set

_Array = NDArray[np.float64]
_TOLERANCE = 1e-7
_MOST_STEPS = 5000


def flat_scores(trials: Trials, sources: Iterable[str], targets: list[str]) -> pd.DataFrame:
    """As `Trials.score`. Only two classes and categorical columns have a coding in the paper."""
    features = trials.X.drop(columns=trials.task)
    if trials.y.nunique() != 2 or not (features.dtypes == "category").all():
        pooled = trials.fit(partial(hs.Pooled, fit_intercept=False), sources)
        return trials.score(pooled, targets)
    X, y = indicators(features), (trials.y == trials.y.sort_values().iloc[-1]).to_numpy()
    common, scores = trials.X[trials.task].isin(list(sources)).to_numpy(), []
    start = merged_fits(X[common], y[common], X[None, :0], y[None, :0], np.zeros(X.shape[1]))[0]
    for _, sets in trials.sets[trials.sets["task"].isin(targets)].groupby(["task", "shots"]):
        count, test = sets["set"].nunique(), sets[sets["test"]]
        own, asked = (
            each["row"].to_numpy().reshape(count, -1) for each in (sets[~sets["test"]], test)
        )
        weights = merged_fits(X[common], y[common], X[own], y[own], start)
        right = (np.einsum("srw,sw->sr", X[asked], weights) > 0) == y[asked]
        scores.append(test.assign(right=right.ravel()))
    return by_set(pd.concat(scores))


def indicators(features: pd.DataFrame) -> _Array:
    """One for each level, or a thermometer where the levels are ordered. A blank sets none."""
    blocks = []
    for _, column in features.items():
        codes, levels = column.cat.codes.to_numpy()[:, None], np.arange(len(column.cat.categories))
        blocks.append(codes >= levels[1:] if column.cat.ordered else codes == levels)
    return np.hstack(blocks).astype(float)


def merged_fits(X: _Array, y: _Array, own_X: _Array, own_y: _Array, start: _Array) -> _Array:
    """The weights for the rows `X` merged with each set of `own_X`, under N(0, 1) priors.

    Each step uses the largest curvature that the loss can have. So it never overshoots, and one
    matrix serves all the steps of a set.
    """
    bound = np.eye(len(start)) + (X.T @ X + own_X.swapaxes(1, 2) @ own_X) / 4
    inverse, weights = np.linalg.inv(bound), np.tile(start, (len(own_X), 1))
    for _ in range(_MOST_STEPS):
        own = own_y - expit(np.einsum("srw,sw->sr", own_X, weights))
        slope = (y - expit(weights @ X.T)) @ X + np.einsum("sr,srw->sw", own, own_X) - weights
        weights += np.einsum("svw,sw->sv", inverse, slope)
        if abs(slope).max() < _TOLERANCE * (1 + len(X)):
            break
    return weights
