"""Judge steps forward in time: learn from the sources' early rows, and score the late ones.

Held-out tasks cannot do this alone. They lived through the same weeks, so a step that memorises
those weeks helps them too.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import Training, Trial
from headstart.methods.transfer.mean.linear import fit_linear
from headstart.methods.transfer.model.parts import inputs_of

_EARLY_SHARE = 0.7

Step = Callable[[Training], Training]


def begin(training: Training) -> Training:
    """Start the trial."""
    if training.sample.order is None or not training.allows_curves:
        return training
    times = training.sample.batch.values[:, training.sample.order]
    whole, early = training.sample, times <= np.quantile(times, _EARLY_SHARE, method="lower")
    if early.all() or (sample := whole.where(early)).fold_count < 2:
        return training
    trial = Trial(Training.of(training.sources, sample, fit_linear(sample)), whole, early)
    return replace(training, trial=trial)


def judged(step: Step) -> Step:
    """The same step, left out if it harms late rows when it learns from early ones."""

    def guarded(training: Training) -> Training:
        if (trial := training.trial) is None:
            return step(training)
        harmful = _late_losses(tried := _after(trial, step)).sum() > _late_losses(trial).sum()
        return training if harmful else step(replace(training, trial=tried))

    return guarded


def _after(trial: Trial, step: Step) -> Trial:
    return trial._replace(training=step(trial.training))


def _late_losses(trial: Trial) -> Array:
    """For each task with late rows, minus their log probability given its early ones."""
    training, whole, early = trial
    shared = inputs_of(training.sample.design, training.mean, whole.batch.values).shared

    def losses(sample: Sample, scores: Array) -> Array:
        return MarginalLoss(sample, scores, training.fit.own_variances).review()

    early_rows, late = whole.batch.where(early).sizes, losses(whole, shared)
    late[early_rows > 0] -= losses(training.sample, shared[early])
    return late[early_rows < whole.batch.sizes]
