"""Judge steps forward in time: learn from the sources' early rows, and score the late ones.

Held-out tasks cannot do this alone. They lived through the same weeks, so a step that memorises
those weeks helps them too.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.effects.process.residuals import residuals
from headstart.methods.transfer.effects.process.shocks import shared_shocks
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import Training, Trial, clear_gain
from headstart.methods.transfer.mean.linear import fit_linear
from headstart.methods.transfer.model.parts import inputs_of

_EARLY_SHARE = 0.7

Step = Callable[[Training], Training]


def begin(training: Training) -> Training:
    """Start the trial. Its first use is to judge the trend that all tasks share."""
    if training.sample.order is None or not training.allows_curves:
        return training
    times = training.sample.batch.values[:, training.sample.order]
    if _trend_may_be_chance(training, times):
        training = _without_trend(training)
    whole, early = training.sample, times <= np.quantile(times, _EARLY_SHARE, method="lower")
    if early.all() or (sample := whole.where(early)).fold_count < 2:
        return training
    trial = Trial(Training.of(training.sources, sample, fit_linear(sample)), whole, early)
    flat = _after(trial, _without_trend)
    if clear_gain(_late_losses(trial) - _late_losses(flat)):
        return replace(_without_trend(training), trial=flat)
    return replace(training, trial=trial)


def judged(step: Step) -> Step:
    """The same step, left out if it clearly harms late rows when it learns from early ones."""

    def guarded(training: Training) -> Training:
        if (trial := training.trial) is None:
            return step(training)
        harmful = clear_gain(_late_losses(tried := _after(trial, step)) - _late_losses(trial))
        return training if harmful else step(replace(training, trial=tried))

    return guarded


def _after(trial: Trial, step: Step) -> Trial:
    return trial._replace(training=step(trial.training))


def _trend_may_be_chance(training: Training, times: Array) -> bool:
    """Whether the shared shocks, as a random walk, would go as far as the trend does."""
    sample, by_score = training.sample, residuals(training)
    shocks = [shared_shocks(each, sample.batch.owners, sample.periods, times) for each in by_score]
    trend = training.mean[0].score(sample.batch.values, sample.matrix * ~sample.timeless)
    walked = sum(each.diffusion for each in shocks) * np.ptp(times)
    return bool((np.ptp(trend, axis=0)[: len(shocks)] ** 2).sum() < walked)


def _without_trend(training: Training) -> Training:
    sample = training.sample
    design = replace(sample.design, gain=sample.design.gain * sample.timeless)
    sample = replace(sample, design=design, matrix=sample.matrix * sample.timeless)
    return training.with_fit(sample, fit_linear(sample))


def _late_losses(trial: Trial) -> Array:
    """For each task with late rows, minus their log probability given its early ones."""
    training, whole, early = trial
    shared = inputs_of(training.sample.design, training.mean, whole.batch.values).shared

    def losses(sample: Sample, scores: Array) -> Array:
        return MarginalLoss(sample, scores, training.fit.own_variances).review()

    early_rows, late = whole.batch.where(early).sizes, losses(whole, shared)
    late[early_rows > 0] -= losses(training.sample, shared[early])
    return late[early_rows < whole.batch.sizes]
