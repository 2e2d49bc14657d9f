"""The guard against negative transfer: a chance that a task is unlike all the sources."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, rel_entr

from headstart.compute import Array
from headstart.inference.likelihoods import Likelihood
from headstart.inference.mixture import Mixture, Scores, blend
from headstart.methods.transfer.stage import Stage, task_features
from headstart.methods.transfer.stages.random_effects import random_effects_of
from headstart.methods.transfer.training import Training
from headstart.records import stored

_TOLERATED = 0.001  # what the guard may add to the loss of the class rates, as a share of it
_MOST_LOG_ODDS = 2.0
_MOST_HALVINGS = 10
_ROWS = 500
_ROUNDS = 30


@dataclass(frozen=True)
class Guard(Stage):
    """Wide spreads around a rare class's log odds make it far commoner on average.

    Where that matters, `matched_share` of the guard has an intercept that undoes it. The rest
    stays, since it is quicker to follow a task in which the class is common.
    """

    tag = "guard"
    title = "guard"

    share: float = stored("share", least=5e-324, below=1)
    intercept: Array = stored("intercept", "own scores")
    matched_intercept: Array | None = stored("matched_intercept", "own scores", default=None)
    matched_share: float = stored("matched_share", least=0.5, below=1, default=0.5)

    def extend(self, mixture: Mixture, likelihood: Likelihood) -> Mixture:
        """Components that trust only the base rates, with no weight on the shared score."""
        alone = likelihood.vague(self.intercept, terms := mixture.means.shape[-1])
        if self.matched_intercept is not None:
            matched = likelihood.vague(self.matched_intercept, terms)
            alone = blend([alone, matched], np.array([1 - self.matched_share, self.matched_share]))
        return likelihood.guarded(blend([mixture, alone], np.array([1 - self.share, self.share])))


def learn(training: Training, share: float) -> None:
    likelihood, rows = training.likelihood, training.sample.batch
    usual = likelihood.usual_scores(rows.labels, rows.weights)
    guard = Guard(share, likelihood.rotated(usual))
    if training.sources.outcome.discrete:
        # From a rare class's own log odds, a task that always has it would be out of reach.
        start = usual * min(1.0, _MOST_LOG_ODDS / (abs(usual).max() + 1e-12))
        guard = Guard(share, likelihood.rotated(start))
        rates, average = likelihood.inverse_link(usual[None])[0], _averager(training)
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
    training.stages.append(guard)


def _averager(training: Training) -> Callable[[Array], Array]:
    """From the guard's intercepts, the class rates that it gives a new task."""
    likelihood, sample = training.likelihood, training.sample
    rows = sample.evenly(_ROWS)
    shared = likelihood.rotated(training.held_out[rows] - random_effects_of(training.stages).centre)
    features = task_features(sample.matrix[rows], shared, sample.own_terms)
    vague = likelihood.vague(np.zeros(features.shape[1]), features.shape[2])
    variances = np.einsum("nkd,mkdd->mnk", features**2, vague.covariances)

    def average(intercepts: Array) -> Array:
        means = likelihood.rotated(intercepts) + 0 * variances
        return likelihood.predict(Scores(np.ones(means.shape[:2]), means, variances)).mean(axis=0)

    return average
