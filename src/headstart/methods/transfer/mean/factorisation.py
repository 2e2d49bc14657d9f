"""Variational Bayes for a bilinear model of tasks and items, under any likelihood.

A row's score is a base, plus its task's intercept, its item's effect, and the product of the task's
weights and the item's factors. As in expectation propagation, each label is a Gaussian site on its
row's scores. Given the sites, each side's posterior is Gaussian, from one sparse product.
"""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.utils.extmath import randomized_svd

from headstart.compute import Array, kernel
from headstart.data.batch import Batch
from headstart.inference import ep
from headstart.inference.compiled import gaussians
from headstart.inference.likelihoods.likelihood import Likelihood
from headstart.inference.mixture import diagonal

RANK = 8
_ROUNDS = 6, 14  # the fewest and the most; each refits the sites, and then sweeps
_WORK = 3e6  # rounds times rows times scores
_SWEEPS = 3
_SWEEPS_WITHOUT_FOLD = 3
_DAMPING = 0.7
_LEAST_KEPT = 0.25  # of a cavity's precision: a product's two sides can each lean on one row
_FACTOR_VARIANCE = 0.1
_COVARIATE_VARIANCE = 0.05  # as a share of the variance that the covariates might explain
_ASSUMED = 2.0  # how many tasks or items the first guesses are worth


class Side:
    """A Gaussian vector for each task, or each item, about a linear function of its covariates."""

    def __init__(self, covariates: Array, variances: Array) -> None:
        self.covariates, self.assumed = covariates, diagonal(variances)
        self.coefficients = np.zeros((covariates.shape[1], len(variances)))
        self.prior_covariance, self.penalties = self.assumed, _COVARIATE_VARIANCE * variances
        self.means = np.zeros((len(covariates), len(variances)))
        self.covariances = np.broadcast_to(self.assumed, (len(covariates), *self.assumed.shape))

    def update(self, precisions: Array, potentials: Array, regress: bool) -> None:
        """Condition on Gaussian evidence, then move the prior towards the posteriors."""
        seen, closeness = precisions[:, 0, 0] > 0, np.linalg.inv(self.prior_covariance)
        self.covariances = np.linalg.inv(closeness + precisions)
        for again in range(1 + regress):
            if again:
                self._regress(closeness)
            centres = self.covariates @ self.coefficients
            self.means = np.einsum("nij,nj->ni", self.covariances, potentials + centres @ closeness)
        deviations = self.means - centres
        scatter = deviations.T @ deviations + np.tensordot(seen, self.covariances, 1)
        self.prior_covariance = (scatter + _ASSUMED * self.assumed) / (seen.sum() + _ASSUMED)

    def _regress(self, closeness: Array) -> None:
        """A Newton step on the evidence for each dimension in turn, under a learned ridge."""
        covariates, coefficients = self.covariates, self.coefficients.copy()
        information = closeness - closeness @ self.covariances @ closeness
        gradients = (self.means - covariates @ coefficients) @ closeness
        penalties, free = self.penalties.copy(), np.arange(covariates.shape[1]) == 0
        for at, assumed in enumerate(np.diag(self.assumed)):
            ridge = np.where(free, 1 / assumed, 1 / penalties[at])
            curvature = (covariates.T * information[:, at, at]) @ covariates
            covariance = np.linalg.inv(curvature + np.diag(ridge))
            step = covariance @ (gradients[:, at] @ covariates - ridge * coefficients[:, at])
            coefficients[:, at] += step
            gradients -= (covariates @ step)[:, None] * information[:, at]
            measured = (1 - np.diag(covariance) * ridge)[1:].sum()
            scatter = (coefficients[1:, at] ** 2).sum() + _COVARIATE_VARIANCE * assumed
            penalties[at] = scatter / (measured + 1)
        self.coefficients, self.penalties = coefficients, penalties


class _Moments(NamedTuple):
    """Of a task's (intercept, 1, weights), or an item's (1, effect, factors), for one score."""

    first: Array
    second: Array

    @classmethod
    def of(cls, side: Side, dimensions: Array, constant: int) -> "_Moments":
        means = side.means[:, dimensions]
        first = np.insert(means, constant, 1.0, axis=1)
        second, free = first[:, None] * first[..., None], _others(constant, first.shape[1])
        second[:, free[:, None], free] += side.covariances[:, dimensions[:, None], dimensions]
        return cls(first, second)

    def evidence(self, precisions: csr_array, potentials: csr_array, constant: int) -> list[Array]:
        """What the sites say of the other side, whose 1 is at `constant`."""
        width = self.first.shape[1]
        totals = (precisions @ self.second.reshape(-1, width**2)).reshape(-1, width, width)
        free = _others(constant, width)
        return [
            totals[:, free[:, None], free],
            (potentials @ self.first - totals[..., constant])[:, free],
        ]


def _others(constant: int, width: int) -> Array:
    return np.delete(np.arange(width), constant)


class Factorisation:
    """`items` holds an effect for each score and then the factors, which the scores share.

    `tasks` has a side for each score. One on which tasks have no slopes has only intercepts.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        rows: Batch,
        codes: Array,
        base: Array,
        task_covariates: Array,
        item_covariates: Array,
    ) -> None:
        self.likelihood, self.rows, self.codes, self.base = likelihood, rows, codes, base
        self.targets, self.owners = likelihood.targets(rows), rows.owners
        self.sites = np.zeros((2, *base.shape))
        intercepts, slopes, shared = likelihood.scales
        self.ranks = np.where(slopes > gaussians.INERT, RANK, 0)
        self.tasks = [
            Side(task_covariates, np.r_[variance, np.ones(rank)])
            for variance, rank in zip(intercepts, self.ranks, strict=True)
        ]
        factors = np.full(RANK, _FACTOR_VARIANCE * slopes[0])
        self.items = Side(item_covariates, np.r_[0.25 * shared, factors])

    def fit(self, seed: int) -> "Factorisation":
        for done in range(int(np.clip(_WORK / self.base.size, *_ROUNDS))):
            gradients = self._refit_sites()
            if done == 1:
                self._start_factors(gradients, seed)
            self._sweep(_SWEEPS)
        return self

    def without(self, tasks: Array) -> "Factorisation":
        """Refitted without these tasks. It starts from this fit, so its factors line up."""
        other = copy(self)
        other.items, other.tasks = copy(self.items), list(map(copy, self.tasks))
        other.sites = self.sites * ~tasks[self.owners, None]
        other._sweep(_SWEEPS_WITHOUT_FOLD)
        return other

    def _moments(self, score: int) -> tuple[_Moments, _Moments]:
        return self._task_moments(score), self._item_moments(score)

    def _task_moments(self, score: int) -> _Moments:
        return _Moments.of(self.tasks[score], np.arange(1 + self.ranks[score]), 1)

    def _item_moments(self, score: int) -> _Moments:
        return _Moments.of(self.items, self._dimensions(score), 0)

    def _dimensions(self, score: int) -> Array:
        return np.r_[score, len(self.tasks) + np.arange(self.ranks[score])]

    def _by_cell(self, by_row: Array) -> csr_array:
        shape = len(self.rows), len(self.items.means)
        return csr_array((by_row.copy(), self.codes, self.rows.starts), shape)

    def _sweep(self, times: int) -> None:
        cells = [
            (self._by_cell(precision), self._by_cell(potential - precision * base))
            for precision, potential, base in zip(*self.sites.mT, self.base.T, strict=True)
        ]
        for done in range(times):
            precisions, potentials = np.zeros(self.items.covariances.shape), 0 * self.items.means
            for score, (precision, potential) in enumerate(cells):
                found, at = self._task_moments(score), self._dimensions(score)
                evidence = found.evidence(precision.T, potential.T, 0)
                precisions[:, at[:, None], at] += evidence[0]
                potentials[:, at] += evidence[1]
            self.items.update(precisions, potentials, regress=not done)
            for score, side in enumerate(self.tasks):
                precisions, potentials = self._item_moments(score).evidence(*cells[score], 1)
                side.update(precisions, potentials, regress=not done)

    def _refit_sites(self) -> Array:
        """Returns the gradient of each label's log probability."""
        means, variances = self.base.copy(), np.empty_like(self.base)
        for score in range(len(self.tasks)):
            tasks, items = self._moments(score)
            added, variances[:, score] = product_moments(*tasks, *items, self.owners, self.codes)
            means[:, score] += added
        weights = self.rows.weights[:, None]
        precisions, potentials = self.sites / weights.clip(1)
        variances /= (1 - precisions * variances).clip(_LEAST_KEPT)
        means -= variances * (potentials - precisions * means)
        _, gradients, curvatures = ep.tilted(
            *self.likelihood.compiled, self.targets, means, variances
        )
        kept = (1 - curvatures * variances).clip(1e-3)
        found = weights * np.array([curvatures, gradients + means * curvatures]) / kept
        self.sites += (_DAMPING if self.sites.any() else 1.0) * (found - self.sites)
        return weights * gradients

    def _start_factors(self, gradients: Array, seed: int) -> None:
        """Zero factors are a fixed point, so start from the residuals' leading directions."""
        scores = np.flatnonzero(self.ranks)
        residuals = vstack([self._by_cell(gradients[:, score]) for score in scores], "csr")
        sizes = np.sqrt(np.tile(self.rows.sizes, len(scores)).clip(1))[:, None]
        directions = randomized_svd(residuals.multiply(1 / sizes).tocsr(), RANK, random_state=seed)[
            0
        ]
        starts = np.zeros((len(directions), RANK))
        starts[:, : directions.shape[1]] = directions * np.sqrt(len(directions))
        for score, start in zip(scores, np.split(starts, len(scores)), strict=True):
            side = self.tasks[score]
            side.means = np.column_stack([side.means[:, 0], start])
            side.covariances = side.covariances * np.r_[1, np.full(RANK, 0.1)]
            side.prior_covariance = side.assumed
        self.items.prior_covariance = self.items.assumed


@kernel
def product_moments(
    task_means: Array,
    task_squares: Array,
    item_means: Array,
    item_squares: Array,
    tasks: Array,
    items: Array,
) -> tuple[Array, Array]:
    """The mean and variance, for each row, of the dot product of two independent vectors."""
    means, variances = np.empty(len(tasks)), np.empty(len(tasks))
    for row in range(len(tasks)):
        task, item, mean, square = tasks[row], items[row], 0.0, 0.0
        for i in range(task_means.shape[1]):
            mean += task_means[task, i] * item_means[item, i]
            for j in range(task_means.shape[1]):
                square += task_squares[task, i, j] * item_squares[item, i, j]
        means[row], variances[row] = mean, max(square - mean * mean, 0.0)
    return means, variances
