"""A shared weight on each term of the design: the fixed effects of a linear mixed model."""

from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.mixed_model import Terms, fit_mixed_model
from headstart.methods.transfer.sample import Sample
from headstart.methods.transfer.stage import Stage
from headstart.methods.transfer.training import Training
from headstart.records import stored

# For the intercept, for terms that vary within tasks, and for terms that describe the task. The
# last is tight because each task tests such a term only once.
_VARIANCES = np.array([4.0, 0.25, 0.02])


@dataclass(frozen=True)
class Linear(Stage):
    tag = "linear"
    title = "linear effects"

    weights: Array = stored("weights", "scores", "terms")

    def score(self, values: Array, matrix: Array) -> Array:
        return matrix @ self.weights.T


def propose(sample: Sample) -> Terms:
    family = np.where(sample.design.slot < 0, 0, np.where(sample.within_variance > 0, 1, 2))
    return Terms(sample.matrix, _VARIANCES[family], sample.design.slot + 1, family, Linear)


def learn(training: Training) -> None:
    training.start_from(fit_mixed_model(training.sample, [propose(training.sample)]))
