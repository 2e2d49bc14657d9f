"""The peer: a plain mixed model, with a random intercept and independent random slopes.

The variances maximise the evidence with the fixed effects integrated out. That is REML for
numbers, and its Laplace approximation for classes. Predictions carry the doubt about the fixed
effects, and take the variances as known. Weights are counts.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, ndtri

from .tables import Rows

NODES, MASSES = np.polynomial.hermite_e.hermegauss(40)
NO_SPREAD = 1e-10  # the variance between tasks of an effect that is only fixed


class Posterior(NamedTuple):
    shared: np.ndarray
    shared_covariance: np.ndarray
    own: np.ndarray
    covariances: np.ndarray  # of each task's shared + own
    cost: float  # minus the log evidence


class Likelihood:
    """Rows' labels, given each task's coefficients. A noise of `None` means logistic."""

    def __init__(self, Z, y, weights, owners, tasks: int) -> None:
        self.Z, self.y, self.weights, self.owners = Z, y, weights, owners
        rows = np.arange(len(y))
        self.sums = sparse.csr_array((weights, (owners, rows)), shape=(tasks, len(y)))
        self.squares = (Z[:, :, None] * Z[:, None]).reshape(len(y), Z.shape[1] ** 2)

    def at(self, coefficients: np.ndarray, noise: float | None) -> tuple:
        """Minus the log likelihood, and each task's gradient and information."""
        score = np.einsum("rp,rp->r", self.Z, coefficients[self.owners])
        if noise is None:
            chance = expit(score)
            cost = np.logaddexp(0, score) - self.y * score
            pull, bend = self.y - chance, chance * (1 - chance)
        else:
            cost = ((self.y - score) ** 2 / noise + np.log(noise)) / 2
            pull, bend = (self.y - score) / noise, np.full(len(score), 1 / noise)
        information = (self.sums @ (bend[:, None] * self.squares)).reshape(*coefficients.shape, -1)
        return self.weights @ cost, self.sums @ (pull[:, None] * self.Z), information


def laplace(likelihood, noise, ridge, between, shared, own, learn_shared=True) -> Posterior:
    """Newton's method on shared and own effects at once. The own have precision `between`."""

    def evaluate(shared, own):
        cost, gradient, information = likelihood.at(shared + own, noise)
        return cost + (ridge @ shared**2 + (own @ between * own).sum()) / 2, gradient, information

    cost, gradient, information = evaluate(shared, own)
    for _ in range(100):
        # Tasks are independent given the shared effects, so eliminate them one by one.
        within = np.linalg.inv(information + between)
        follow = within @ information
        precision = np.diag(ridge) + (information - information @ follow).sum(axis=0)
        covariance = np.linalg.inv(precision) * learn_shared
        own_pull, pull = gradient - own @ between, gradient.sum(axis=0) - ridge * shared
        step = covariance @ (pull - np.einsum("tpq,tp->q", follow, own_pull))
        own_step = np.einsum("tpq,tq->tp", within, own_pull) - follow @ step
        gain = step @ pull + (own_step * own_pull).sum()
        if gain < 1e-13:
            break
        for size in 0.5 ** np.arange(30):
            moved = shared + size * step, own + size * own_step
            tried = evaluate(*moved)
            if tried[0] <= cost + 1e-10 * abs(cost):
                break
        (shared, own), (cost, gradient, information) = moved, tried
    volume = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(within @ between)[1].sum()
    rest = np.eye(len(shared)) - follow
    return Posterior(
        shared, covariance, own, within + rest @ covariance @ rest.mT, cost + volume / 2
    )


class Score:
    """One linear score: a standardised number, or the log odds of a class."""

    def __init__(self, likelihood: Likelihood, random: int, logistic: bool) -> None:
        tasks, width = likelihood.sums.shape[0], likelihood.Z.shape[1]
        # Weak on standardised columns, but enough for separated classes and collinear columns.
        self.ridge = 1 / np.r_[10.0, np.full(width - 1, 2.5)] ** 2
        start = np.zeros(width), np.zeros((tasks, width))

        def cost(logs: np.ndarray) -> float:
            nonlocal start
            self.variances = np.r_[np.exp(logs[:random]), np.full(width - random, NO_SPREAD)]
            self.noise = None if logistic else np.exp(logs[-1])
            between = np.diag(1 / self.variances)
            self.fitted = laplace(likelihood, self.noise, self.ridge, between, *start)
            start = self.fitted.shared, self.fitted.own
            return self.fitted.cost

        logs = np.log(np.r_[0.3, np.full(random - 1, 0.05), [] if logistic else [0.5]])
        # One task says nothing about the spread between tasks, so that keeps its first guess.
        bounds = [(-12, 3) if tasks > 1 or n >= random else (at, at) for n, at in enumerate(logs)]
        options = {"eps": 1e-4, "ftol": 1e-7, "maxiter": 60}
        cost(minimize(cost, logs, method="L-BFGS-B", bounds=bounds, options=options).x)

    def new_tasks(self, likelihood: Likelihood) -> Posterior:
        """Each new task learns from its own labels, and not from the other new tasks'."""
        shared = self.fitted.shared
        between = np.linalg.inv(self.fitted.shared_covariance + np.diag(self.variances))
        own = np.zeros((likelihood.sums.shape[0], len(shared)))
        return laplace(likelihood, self.noise, self.ridge, between, shared, own, learn_shared=False)


class MixedModel:
    """Numeric columns get fixed and random slopes, and categories get fixed effects."""

    def __init__(self, sources: Rows, classes: int) -> None:
        X, y, _ = sources
        numbers = X.select_dtypes("number")
        numbers = numbers.loc[:, numbers.nunique() > 1]
        self.centres, self.scales = numbers.mean(), numbers.std()
        words = X.drop(columns="task").select_dtypes(exclude="number")
        self.levels = [(name, level) for name in words for level in words[name].unique()]
        self.classes, self.centre, self.scale = classes, y.mean(), y.std() or 1.0
        self.tasks = pd.Index(X.task.unique())
        self.scores = [
            Score(each, 1 + len(self.centres), logistic=classes > 0)
            for each in self.likelihoods(sources, self.tasks)
        ]

    def design(self, X: pd.DataFrame) -> np.ndarray:
        numbers = (X[self.centres.index] - self.centres) / self.scales
        flags = [X[name] == level for name, level in self.levels]
        return np.column_stack([np.ones(len(X)), numbers, *flags]).astype(float)

    def likelihoods(self, rows: Rows, tasks: pd.Index) -> list[Likelihood]:
        X, y, weights = rows
        weights = np.ones(len(y)) if weights is None else weights
        targets = [(y - self.centre) / self.scale]
        if self.classes:
            targets = [1.0 * (y == k) for k in range(self.classes == 2, self.classes)]
        Z, owners = self.design(X), tasks.get_indexer(X.task)
        return [Likelihood(Z, target, weights, owners, len(tasks)) for target in targets]

    def moments(self, X: pd.DataFrame, shown: Rows | None):
        """Each score's mean and variance: for new tasks, or for sources if nothing is shown."""
        tasks, posteriors = self.tasks, [score.fitted for score in self.scores]
        if shown is not None:
            tasks = pd.Index(pd.concat([shown.X.task, X.task]).unique())
            posteriors = map(Score.new_tasks, self.scores, self.likelihoods(shown, tasks))
        Z, owners = self.design(X), tasks.get_indexer(X.task)
        for each in posteriors:
            mean = (Z * (each.shared + each.own[owners])).sum(axis=1)
            yield mean, np.einsum("rp,rpq,rq->r", Z, each.covariances[owners], Z)

    def probabilities(self, X: pd.DataFrame, shown: Rows | None) -> np.ndarray:
        chances = np.column_stack(
            [
                expit(mean[:, None] + np.sqrt(variance)[:, None] * NODES) @ MASSES / MASSES.sum()
                for mean, variance in self.moments(X, shown)
            ]
        )
        if self.classes == 2:
            return np.c_[1 - chances, chances]
        return chances / chances.sum(axis=1, keepdims=True)

    def numbers(self, X: pd.DataFrame, shown: Rows | None, levels: np.ndarray) -> tuple:
        """Means, and quantiles."""
        ((mean, variance),) = self.moments(X, shown)
        quantiles = mean[:, None] + np.sqrt(variance + self.scores[0].noise)[:, None] * ndtri(
            levels
        )
        return self.centre + self.scale * mean, self.centre + self.scale * quantiles
