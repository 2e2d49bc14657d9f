"""Judge stages forward in time: learn them from the sources' early rows, and score the late ones.

Held-out tasks cannot do this alone. They lived through the same weeks, so a stage that memorises
those weeks helps them too.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import cast

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.marginal import MarginalLoss
from headstart.methods.transfer.residuals import residuals
from headstart.methods.transfer.sample import Sample
from headstart.methods.transfer.shocks import shared_shocks
from headstart.methods.transfer.stage import inputs_of
from headstart.methods.transfer.stages import linear
from headstart.methods.transfer.training import Training, Trial, clear_gain

_EARLY_SHARE = 0.7

Step = Callable[[Training], None]


def begin(training: Training) -> None:
    """Start the trial. Its first use is to judge the trend that all tasks share."""
    whole = training.sample
    if whole.order is None or not training.can_bend:
        return
    times = whole.batch.values[:, whole.order]
    if _trend_may_be_chance(training, times):
        _drop_trend(training)
        whole = training.sample
    early = times <= np.quantile(times, _EARLY_SHARE, method="lower")
    if early.all() or (sample := whole.where(early)).fold_count < 2:
        return
    linear.learn(first := Training(training.sources, sample, training.likelihood))
    training.trial = Trial(first, whole, early)
    if clear_gain(
        _late_losses(training.trial) - _late_losses(flat := _after(training.trial, _drop_trend))
    ):
        training.trial = flat
        _drop_trend(training)


def judged(step: Step) -> Step:
    """The same step, left out if it clearly harms late rows when it learns from early ones."""

    def guarded(training: Training) -> None:
        if (trial := training.trial) is not None:
            if clear_gain(_late_losses(tried := _after(trial, step)) - _late_losses(trial)):
                return
            training.trial = tried
        step(training)

    return guarded


def _after(trial: Trial, step: Step) -> Trial:
    training = copy(trial.training)
    training.stages = [*training.stages]
    step(training)
    return trial._replace(training=training)


def _trend_may_be_chance(training: Training, times: Array) -> bool:
    """Whether the shared shocks, as a random walk, would go as far as the trend does."""
    sample, by_score = training.sample, residuals(training)
    shocks = [shared_shocks(each, sample.batch.owners, sample.periods, times) for each in by_score]
    trend = cast(
        Array, training.stages[0].score(sample.batch.values, sample.matrix * ~sample.timeless)
    )
    walked = sum(each.diffusion for each in shocks) * np.ptp(times)
    return bool((np.ptp(trend, axis=0)[: len(shocks)] ** 2).sum() < walked)


def _drop_trend(training: Training) -> None:
    sample = training.sample
    design = replace(sample.design, gain=sample.design.gain * sample.timeless)
    training.sample = replace(sample, design=design, matrix=sample.matrix * sample.timeless)
    linear.learn(training)


def _late_losses(trial: Trial) -> Array:
    """For each task with late rows, minus their log probability given its early ones."""
    training, whole, early = trial
    shared = inputs_of(training.sample.design, training.stages, whole.batch.values).shared

    def losses(sample: Sample, scores: Array) -> Array:
        return MarginalLoss(sample, scores, training.fit.own_variances).review()

    early_rows, late = whole.batch.where(early).sizes, losses(whole, shared)
    late[early_rows > 0] -= losses(training.sample, shared[early])
    return late[early_rows < whole.batch.sizes]
