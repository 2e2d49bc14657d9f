"""The guard against negative transfer: a chance that a task is unlike all the sources."""

from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.inference.likelihoods import Likelihood
from headstart.inference.mixture import Mixture, blend
from headstart.methods.transfer.stage import Stage
from headstart.methods.transfer.training import Training
from headstart.records import stored


@dataclass(frozen=True)
class Guard(Stage):
    tag = "guard"
    title = "guard"

    share: float = stored("share", least=5e-324, below=1)
    intercept: Array = stored("intercept", "own scores")

    def extend(self, mixture: Mixture, likelihood: Likelihood) -> Mixture:
        """A component that trusts only the base rates, with no weight on the shared score."""
        alone = likelihood.vague(self.intercept, mixture.means.shape[-1])
        return blend([mixture, alone], np.array([1 - self.share, self.share]))


def learn(training: Training, share: float) -> None:
    likelihood, rows = training.likelihood, training.sample.batch
    usual = likelihood.usual_scores(rows.labels, rows.weights)
    training.stages.append(Guard(share, likelihood.rotated(usual)))
