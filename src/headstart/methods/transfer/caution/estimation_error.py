"""What the sources leave unknown about the shared effects, the noise and the spread of tasks.

To one task, an error in a shared weight is like a weight of its own. So the errors' covariance is
added to the prior of a task's weights, and the task's labels resolve both together.
"""

from dataclasses import replace

import numpy as np

from headstart.compute import Array
from headstart.inference.mixture import Scores, diagonal
from headstart.methods.transfer.fit.population import is_restricted
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.parts import task_features
from headstart.methods.transfer.model.prior import TransferPrior

# Over the number of tasks squared, it multiplies their covariance, as Student's t would.
_SPREAD_ERROR = 3.0
# In squared log odds. Where a column separates the classes, its weight could be any larger but not
# smaller, and a Gaussian as wide as that would wrongly reach the other sign.
_MOST_CLASS_ERROR = 1.0
_TEXTBOOK_TASKS = 16  # from here the error is slight, and a plain model stays exactly lme4's
_ROWS, _ROUNDS = 200, 4
_LEVEL_ERROR = 0.7  # a usual variance of tasks' levels, which one source can say nothing against


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    if is_restricted(training) and len(training.sample.batch) >= _TEXTBOOK_TASKS:
        return prior
    sample, errors, likelihood = training.sample, training.fit.errors, prior.likelihood
    mixture, terms = prior.population.mixture, errors.shape[-1]
    is_own = np.isin(np.arange(terms), sample.own_terms)
    own, others = np.flatnonzero(is_own), sample.matrix[:, :terms] * ~is_own
    if errors.ndim == 2:
        block, rest = diagonal(errors[:, own]), errors @ (others**2).mean(axis=0)
    else:
        block = errors[:, own[:, None], own]
        rest = np.einsum("kij,ij->k", errors, others.T @ others / len(others))
    # A task has no weight on the other terms, so their usual error goes to its level.
    block[:, 0, 0] += rest
    block[~likelihood.scales.sloped] *= np.outer(own == 0, own == 0)
    if likelihood.alike_scores:
        # A rare class's error is lopsided too, so the best measured class stands for all.
        points = sample.matrix[:, own]
        usual = np.einsum("kij,ij->k", block, points.T @ points) / len(points)
        block = block[usual.argmin()] * min(1.0, _MOST_CLASS_ERROR / usual.min())
    tasks = 1 if sample.lone_source else len(np.unique(sample.batch.names))
    added = np.tensordot(mixture.weights, mixture.covariances, 1) * _SPREAD_ERROR / (tasks + 1) ** 2
    places = slice(1, 1 + len(own))
    added[:, places, places] += block
    if not likelihood.alike_scores:  # the labels set the scale, and few tasks may agree by chance
        added[0, 1, 1] += _LEVEL_ERROR / tasks**2
    elif likelihood.has_class_rates:
        prior = _keeping_class_rates(training, prior, added)
    return replace(prior, error_covariance=(added + added.mT) / 2)


def _keeping_class_rates(training: Training, prior: TransferPrior, added: Array) -> TransferPrior:
    """A symmetric error in log odds makes a rare class commoner, but the true error does not.

    So tasks' mean intercepts move until the rates are as before, with one more row of each class.
    """
    sample, likelihood, population = training.sample, prior.likelihood, prior.population
    rows = sample.evenly(_ROWS)
    mixture = replace(population.mixture, means=population.mixture.means.copy())
    shared = likelihood.rotated(training.held_out[rows] - population.centre)
    features = task_features(sample.matrix[rows], shared, sample.own_terms)
    shares = np.outer(mixture.weights, np.ones(len(features)))

    def log_rates(covariances: Array, further_rows: float = 0.0) -> Array:
        means = np.einsum("nkd,mkd->mnk", features, mixture.means)
        variances = np.einsum("nkd,mkde,nke->mnk", features, covariances, features, optimize=True)
        rates = likelihood.predict(Scores(shares, means, variances)).mean(axis=0)
        return likelihood.scores_of(rates * sample.batch.weights.sum() + further_rows)

    wanted = log_rates(mixture.covariances, 1.0)
    for _ in range(_ROUNDS):
        mixture.means[..., 1] += likelihood.rotated(wanted - log_rates(mixture.covariances + added))
    return replace(prior, population=replace(population, mixture=mixture))
