"""Widen or narrow a number's predictions, so that intervals cover as often as they claim."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from headstart.compute import Array
from headstart.inference.likelihoods.warped_normal import WarpedNormal
from headstart.inference.normal_mixtures import below
from headstart.methods.transfer.adjust.replay import draw_episodes, replay
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.parts import Adjustment, Known, Predicted
from headstart.methods.transfer.model.prior import TransferPosterior, TransferPrior
from headstart.records import stored

_LEVEL = 0.8
_KNOTS = np.log1p([0, 2, 8, 32])  # numbers of labels
_EPISODES = 2000
_PRIOR_TASKS = 15  # as many tasks as this are needed to trust half of a correction
_MOST = 0.5


@dataclass(frozen=True)
class Calibration(Adjustment):
    tag = "calibration"
    title = "calibration"

    log_widenings: Array = stored("log_widenings", len(_KNOTS), least=-1, below=1)

    def shift(self, known: Known, rows: Predicted) -> Array:
        labels = known.labelled.totals[rows.batch.owners]
        return np.outer(np.interp(np.log1p(labels), _KNOTS, self.log_widenings), [0, 1])


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    likelihood = training.likelihood
    if not isinstance(likelihood, WarpedNormal):
        return prior
    if (episodes := draw_episodes(training, _EPISODES)) is None:
        return prior

    def ranks(_: TransferPosterior, rows: Predicted) -> Array:
        ends = likelihood.targets(rows.batch).T
        return np.column_stack([below(rows.prediction, end) for end in ends])

    low, high = np.concatenate(replay(training, prior, episodes, ranks)).T
    # A rounded label has a range of ranks, in which any is as good as another.
    errors = abs(ndtri((low + training.sources.rng.random(len(low)) * (high - low)).clip(0, 1)))
    owners, order = episodes.query.owners, np.argsort(errors)
    labels, found = np.log1p(episodes.labelled.totals[owners]), np.zeros(len(_KNOTS))
    # Large tasks are asked about more often, as they will be in use.
    weights = episodes.query.weights * np.sqrt(training.sample.batch.sizes[episodes.tasks[owners]])
    for knot, hat in enumerate(np.eye(len(_KNOTS))):
        near = weights * np.interp(labels, _KNOTS, hat)
        if tasks := len(np.unique(episodes.tasks[owners[near > 0]])):
            reached = errors[order][np.searchsorted(near[order].cumsum(), _LEVEL * near.sum())]
            widening = np.log(reached / ndtri((1 + _LEVEL) / 2) + 1e-9).clip(-_MOST, _MOST)
            found[knot] = widening * tasks / (tasks + _PRIOR_TASKS)
    return prior.with_adjustment(Calibration(found))
