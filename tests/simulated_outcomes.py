"""Simulated tables with a second column. One more of `dose` adds 0.7 to the usual task's score."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logsumexp

import headstart as hs

ROLES = "choice", "trials", "exposure", "event"


def estimator(role, **settings):
    kind = hs.TransferClassifier if role == "choice" else hs.TransferRegressor
    usual = {"effort": "linear", "random_state": 0, "column_types": {"visit": "ignore"}}
    return kind("task", **{role: role} | usual | settings)


def table(role, tasks, visits, seed=0, prefix="t"):
    """The rows, their labels, and each label's log probability given its task's true weights."""
    rng, task = np.random.default_rng(seed), np.arange(tasks).repeat(visits)
    X = pd.DataFrame({"task": task, "visit": np.tile(range(visits), tasks)})
    if role == "choice":
        X = X.loc[X.index.repeat(rng.integers(3, 6, len(X)))]
        X = X.assign(choice=X.visit, none=~X.index.duplicated()).reset_index(drop=True)
    X["dose"], task = rng.normal(size=len(X)), X.task.to_numpy()
    levels, slopes = rng.normal(0, 0.8, tasks)[task], rng.normal(0.7, 0.3, tasks)[task]
    scores = levels + slopes * X.dose.to_numpy()
    X["task"] = prefix + X.task.astype(str)
    if role == "choice":  # the first row of each set is "none of these"
        none = X.pop("none")
        X["dose"], sets = X.dose.mask(none), none.cumsum()
        scores = pd.Series(np.where(none, 2 * levels, scores - levels))
        drawn = scores + rng.gumbel(size=len(X))
        y = 1 * (drawn == drawn.groupby(sets).transform("max")).to_numpy()
        return X, y, y * (scores - np.log(np.exp(scores).groupby(sets).transform("sum"))).to_numpy()
    if role == "event":
        law, ends = stats.lognorm(0.7, scale=np.exp(2 + scores)), rng.exponential(20, len(X))
        times = law.rvs(random_state=rng)
        X["event"], y = times < ends, np.minimum(times, ends)
        return X, y, np.where(X.event, law.logpdf(y), law.logsf(y))
    X[role] = sizes = rng.integers(1, 40, len(X)) / (1 if role == "trials" else 8)

    def law(noise):
        if role == "trials":
            return stats.binom(sizes.astype(int), expit(scores - 1 + noise))
        return stats.poisson(sizes * np.exp(scores + noise))

    y, (points, masses) = (
        law(rng.normal(0, 0.3, len(X))).rvs(random_state=rng),
        np.polynomial.hermite_e.hermegauss(41),
    )
    return X, y, logsumexp(law(0.3 * points[:, None]).logpmf(y), 0, masses[:, None] / masses.sum())
