"""A learned correction to the Bayesian scores, from a task's labelled rows near the query.

Weights of a task's own capture smooth departures. This captures local ones: that a speaker's
vowels lie close together, or that a customer repeats a choice. It treats every class alike, so
what it learns on one class serves them all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from headstart.compute import Array, map_threads
from headstart.inference.links import log_loss, probabilities
from headstart.methods.transfer.adjust.neighbourhood import (
    CONTEXT_PREDICTORS,
    LINEAR_PREDICTORS,
    Neighbourhood,
    Predictors,
)
from headstart.methods.transfer.adjust.replay import draw_episodes, replay
from headstart.methods.transfer.fit.training import Training, clear_gain
from headstart.methods.transfer.mean.trees.boosting import Growth, boost
from headstart.methods.transfer.mean.trees.forest import Forest
from headstart.methods.transfer.model.parts import Adjustment, Known, Predicted
from headstart.methods.transfer.model.prior import TransferPrior
from headstart.records import Sizes, stored

_RIDGE = 10.0
_TREES = {
    "num_leaves": 16,
    "learning_rate": 0.1,
    "lambda_l2": 50,
    "min_data_in_leaf": 50,
    "extra_trees": True,
    "feature_fraction": 0.5,
    "max_bin": 63,
}


@dataclass(frozen=True)
class Correction(Adjustment):
    tag = "correction"
    title = "correction"

    neighbourhood: Neighbourhood = stored("neighbourhood")
    weights: Array = stored("weights", LINEAR_PREDICTORS)
    forest: Forest | None = stored("forest")
    most_labels: int = stored("most_labels", least=1, below=2**31)

    def check(self, sizes: Sizes) -> None:
        if self.forest is not None:
            self.forest.require_shape(LINEAR_PREDICTORS + CONTEXT_PREDICTORS, 1)

    def shift(self, known: Known, rows: Predicted) -> Array:
        """It fades for tasks with far more labels than it learned on."""
        predictors = self.neighbourhood.predictors(known.neighbours, rows)
        shift = predictors.linear @ self.weights
        if self.forest is not None:
            shift += self.forest.predict(predictors.for_trees()).reshape(shift.shape)
        labels, many = known.labelled.totals[rows.batch.owners], 2 * self.most_labels
        return shift * (many / np.maximum(labels, many))[:, None]

    def row_cost(self, scores: int) -> int:
        return 60 * scores


@dataclass(frozen=True)
class _Loss:
    """Log loss of episodes' query rows. Trees see a row once per score."""

    base: Array
    labels: Array
    weights: Array
    tasks: Array
    task_count: int

    def review(self, added: Array) -> Array:
        losses = log_loss(probabilities(self.base + added.reshape(self.base.shape)), self.labels)
        return np.bincount(self.tasks, self.weights * losses, self.task_count)

    def derivatives(self, added: Array, rows: Array) -> tuple[Array, Array]:
        scores = self.base.shape[1]
        rows = rows[::scores] // scores
        predicted = probabilities(self.base[rows] + added.reshape(-1, scores))
        errors = predicted - (self.labels[rows, None] == np.arange(predicted.shape[1]))
        curvature, weights = predicted * (1 - predicted), self.weights[rows, None]
        return weights * errors[:, -scores:], weights * curvature[:, -scores:]


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    """It is kept if it helps on source tasks that it was not fitted to."""
    if not training.likelihood.has_class_rates or (episodes := draw_episodes(training)) is None:
        return prior
    # A few rows that each stand for many are nothing like a new task's first labels.
    if training.sample.batch.weights.max() > 1:
        return prior
    sample, n_jobs, terms = training.sample, training.sources.n_jobs, training.sample.own_terms[1:]
    scale = float(2 * sample.within_variance[terms].sum() + 1e-12) ** -0.5
    near = Neighbourhood(terms, scale, np.array(list(sample.large_categories), np.int64))
    parts = replay(
        training, prior, episodes, lambda known, rows: near.predictors(known.neighbours, rows)
    )
    predictors = Predictors(*map(np.concatenate, zip(*parts, strict=True)))
    labels, tasks = episodes.query.codes, episodes.tasks[episodes.query.owners]
    # A source row is queried many times, but is only one observation.
    weights = episodes.query.weights * min(1.0, len(sample.matrix) / len(tasks))

    def loss(slopes: Array) -> _Loss:
        base = predictors.base + predictors.linear @ slopes
        return _Loss(base, labels, weights, tasks, len(sample.batch))

    def without(fold: int) -> Array:
        rows = sample.folds[tasks] != fold
        return _fit_linear(
            predictors.base[rows], predictors.linear[rows], labels[rows], weights[rows]
        )

    folds = range(sample.fold_count + 1)
    by_fold = np.array(map_threads(without, folds, n_jobs, "Learning a correction"))
    uncorrected = loss(0 * by_fold[0])
    shifts = np.einsum("nkd,nd->nk", predictors.linear, by_fold[sample.folds[tasks]])
    if not clear_gain(uncorrected.review(0 * shifts) - uncorrected.review(shifts)):
        return prior
    boosted = boost(
        predictors.for_trees(),
        np.repeat(tasks, sample.scores),
        sample.folds,
        1,
        lambda fold: loss(by_fold[fold]),
        Growth(depth=4, rounds=200, settings=_TREES),
        training.seed(),
        n_jobs,
    )
    forest, most = boosted and boosted.forest, max(int(episodes.labelled.totals.max()), 1)
    return prior.with_adjustment(Correction(near, by_fold[-1], forest, most))


def _fit_linear(base: Array, features: Array, labels: Array, weights: Array) -> Array:
    """A ridge-penalised softmax whose classes share their slopes."""
    _, scores, width = features.shape
    flat, truth = features.reshape(-1, width), labels[:, None] == np.arange(max(scores, 2))

    def predict(slopes: Array) -> Array:
        return probabilities(base + (flat @ slopes).reshape(base.shape))

    def objective(slopes: Array) -> tuple[float, Array]:
        predicted = predict(slopes)
        errors = weights[:, None] * (predicted - truth)[:, -scores:]
        loss = weights @ log_loss(predicted, labels) + _RIDGE / 2 * slopes @ slopes
        return loss, errors.ravel() @ flat + _RIDGE * slopes

    def curvature(slopes: Array) -> Array:
        predicted = predict(slopes)[:, -scores:]
        average = np.einsum("nk,nkd->nd", predicted, features)
        second = (flat.T * (weights[:, None] * predicted).ravel()) @ flat
        return second - (average.T * weights) @ average + _RIDGE * np.eye(width)

    start = np.zeros(width)
    return minimize(objective, start, jac=True, hess=curvature, method="trust-exact", tol=0.5).x
