"""The shocks that tasks will share after the sources end are like those that the sources shared."""

from dataclasses import replace

import numpy as np

from headstart.inference.processes.time_kernels import TURN
from headstart.methods.transfer.effects.process.residuals import residuals
from headstart.methods.transfer.fit.timeline import Timeline
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.in_time import Drift, SharedShocks
from headstart.methods.transfer.model.prior import TransferPrior

_NEGLIGIBLE = 0.002  # of a steady task's own variance. It is small, since shocks add up over tasks.
_STEADY = 0.1  # a quantile
_HORIZON = 0.25  # as a share of the sources' span


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    if (timeline := timeline_of(training)) is None or timeline.kernel is None:
        return prior
    times, scales = training.sample.batch.values[:, timeline.slot], training.likelihood.scales
    gaps, noise = np.array([0, _HORIZON * np.ptp(times)]), residuals(training)[0].noise
    errors = timeline.kernel.where(timeline.kernel.shapes != TURN)
    kernels = [errors, *(each.kernel for each in prior.effects if isinstance(each, Drift))]
    shared, *own = (-np.diff(kernel.profiles(gaps).sum(axis=0))[0] for kernel in kernels)
    if shared < _NEGLIGIBLE * np.quantile(noise + sum(own) * training.sample.scales**2, _STEADY):
        return prior
    none, used = np.zeros(0, int), scales.sloped[: len(prior.population.variances)] * 1.0
    level = np.zeros(1, int), np.ones(1)
    shocks = SharedShocks(
        timeline.slot, timeline.kernel, *level, none, none, used, float(times.max())
    )
    return replace(prior, effects=[*prior.effects, shocks])


def timeline_of(training: Training) -> Timeline | None:
    return next((term for term in training.mean if isinstance(term, Timeline)), None)
