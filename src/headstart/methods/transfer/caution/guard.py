"""Place the guard's intercepts, so that it neither misses a rare class nor inflates it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import entr, rel_entr

from headstart.compute import Array
from headstart.inference.mixture import Scores
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.guard import Guard
from headstart.methods.transfer.model.parts import task_features
from headstart.methods.transfer.model.prior import TransferPrior

_TOLERATED = 0.001  # what the guard may add to the loss of the class rates, as a share of it
_MOST_LOG_ODDS = 2.0
_MOST_HALVINGS = 10
_ROWS = 500
_ROUNDS = 30


def learn(training: Training, prior: TransferPrior, share: float) -> TransferPrior:
    likelihood, rows = prior.likelihood, training.sample.batch
    usual = likelihood.usual_scores(rows.labels, rows.weights)
    guard = Guard(share, likelihood.rotated(usual))
    if likelihood.has_class_rates:
        # From a rare class's own log odds, a task that always has it would be out of reach.
        start = usual * min(1.0, _MOST_LOG_ODDS / (abs(usual).max() + 1e-12))
        guard = Guard(share, likelihood.rotated(start))
        rates, average = likelihood.inverse_link(usual[None])[0], _averager(training, prior)
        shares = 0.5 ** np.arange(_MOST_HALVINGS + 1)
        predicted = rates + np.outer(share * shares, average(start) - rates)
        harmful = rel_entr(rates, predicted).sum(axis=1) > _TOLERATED * entr(rates).sum()
        if halvings := harmful[:-1].sum():
            matched = usual.copy()
            for _ in range(_ROUNDS):
                matched += likelihood.scores_of(rates) - likelihood.scores_of(average(matched))
            guard = Guard(
                share, guard.intercept, likelihood.rotated(matched), float(1 - shares[halvings])
            )
    return replace(prior, guard=guard)


def _averager(training: Training, prior: TransferPrior) -> Callable[[Array], Array]:
    """From the guard's intercepts, the class rates that it gives a new task."""
    likelihood, sample = prior.likelihood, training.sample
    rows = sample.evenly(_ROWS)
    shared = likelihood.rotated(training.held_out[rows] - prior.population.centre)
    features = task_features(sample.matrix[rows], shared, sample.own_terms)
    vague = likelihood.vague(np.zeros(features.shape[1]), features.shape[2])
    variances = np.einsum("nkd,mkdd->mnk", features**2, vague.covariances)

    def average(intercepts: Array) -> Array:
        means = likelihood.rotated(intercepts) + 0 * variances
        return likelihood.predict(Scores(np.ones(means.shape[:2]), means, variances)).mean(axis=0)

    return average
