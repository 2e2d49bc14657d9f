"""Simulated tables with a second column. One more of `dose` adds 0.7 to the usual task's score.

Their peer is exact Bayes under the true population of tasks, which no model can beat.
"""

import time

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import headstart as hs

ROLES = "choice", "trials", "exposure", "event"
MEANS, SPREADS, ROW_SPREAD = np.array([0, 0.7]), np.array([0.8, 0.3]), 0.3


def estimator(role, **settings):
    kind = hs.TransferClassifier if role == "choice" else hs.TransferRegressor
    usual = {"effort": "linear", "random_state": 0, "column_types": {"visit": "ignore"}}
    return kind("task", **{role: role} | usual | settings)


def scores_of(X, levels, slopes):
    """A blank dose marks the row for "none of these". Only there does a task's level matter."""
    if "choice" not in X:
        return levels + slopes * X.dose.to_numpy()
    return np.where(X.dose.isna(), 2 * levels, slopes * X.dose.to_numpy())


def law(role, X, scores):
    if role == "event":
        return stats.lognorm(0.7, scale=np.exp(2 + scores))
    if role == "trials":
        return stats.binom(X.trials.to_numpy(int), expit(scores - 1))
    return stats.poisson(X.exposure.to_numpy() * np.exp(scores))


def shares(X, scores):
    firsts = np.flatnonzero(X.dose.isna())
    totals = np.add.reduceat(np.exp(scores), firsts, axis=-1)
    return np.exp(scores) / totals.repeat(np.diff(firsts, append=len(X)), axis=-1)


def log_probability(role, X, y, scores):
    if role == "choice":
        return y * np.log(shares(X, scores))
    if role == "event":
        return np.where(X.event, law(role, X, scores).logpdf(y), law(role, X, scores).logsf(y))
    points, masses = np.polynomial.hermite_e.hermegauss(15)
    each = law(role, X, np.add.outer(ROW_SPREAD * points, scores)).logpmf(y)
    return logsumexp(each.T, axis=-1, b=masses / masses.sum()).T


def table(role, tasks, visits, seed=0, prefix="t"):
    """The rows, their labels, and their true scores."""
    rng, task = np.random.default_rng(seed), np.arange(tasks).repeat(visits)
    X = pd.DataFrame({"task": task, "visit": np.tile(range(visits), tasks)})
    if role == "choice":
        X = X.loc[X.index.repeat(rng.integers(3, 6, len(X)))].assign(choice=X.visit)
    X["dose"] = np.where(X.index.duplicated() | (role != "choice"), rng.normal(size=len(X)), np.nan)
    scores = scores_of(X, *rng.normal(MEANS, SPREADS, (tasks, 2))[X.task].T)
    X = X.assign(task=prefix + X.task.astype(str)).reset_index(drop=True)
    if role == "choice":
        drawn = pd.Series(scores + rng.gumbel(size=len(X)))
        y = 1 * (drawn == drawn.groupby(X.dose.isna().cumsum()).transform("max")).to_numpy()
    elif role == "event":
        times, ends = law(role, X, scores).rvs(random_state=rng), rng.exponential(20, len(X))
        X["event"], y = times < ends, np.minimum(times, ends)
    else:
        X[role] = rng.integers(1, 40, len(X)) / (1 if role == "trials" else 8)
        y = law(role, X, scores + rng.normal(0, ROW_SPREAD, len(X))).rvs(random_state=rng)
    return X, y, scores


def best_loss(role, X, y, shown):
    levels = stats.norm.ppf(stats.qmc.Sobol(2, seed=0).random(256), MEANS, SPREADS).T[..., None]
    fits, loss = log_probability(role, X, y, scores_of(X, *levels)), 0.0
    for rows in X.groupby("task").indices.values():
        masses = softmax(fits[:, rows[shown[rows]]].sum(axis=1))
        loss -= np.log(masses @ np.exp(fits[:, rows[~shown[rows]]])).sum()
    return loss


def trial(role, seed):
    start, rng = time.perf_counter(), np.random.default_rng(seed)
    effort, shots = ("full", "linear", "medium")[seed % 3], rng.choice([2, 4, 8])
    model = estimator(role, effort=effort).fit(*table(role, rng.integers(30, 80), 12, seed)[:2])
    X, y, scores = table(role, 60, shots + 6, seed + 1000, "new")
    shown = (X.visit < shots).to_numpy()
    model.adapt(X[shown], y[shown])
    loss, best = -model.log_likelihood(X[~shown], y[~shown]).sum(), best_loss(role, X, y, shown)
    if role == "choice":
        (low, high), truth = model.predict_interval(X)[:, 1].T, shares(X, scores)
        covered = ((low < truth) & (truth < high))[~shown].mean()
    else:
        covered = model.adapt(X[~shown], y[~shown]).status()["coverage"]
    figures = {"inside": covered, "covered": covered, "loss": loss, "peer_loss": best}
    named = {"family": role, "kind": role, "seed": seed, "effort": effort}
    return named | figures | {"ratio": loss / best, "seconds": time.perf_counter() - start}
