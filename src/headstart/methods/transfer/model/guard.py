"""The guard against negative transfer: a chance that a task is unlike all the sources."""

from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.inference.likelihoods.likelihood import Likelihood
from headstart.inference.mixture import Mixture, blend
from headstart.records import Record, stored


@dataclass(frozen=True)
class Guard(Record):
    """Wide spreads around a rare class's log odds make it far commoner on average.

    Where that matters, `matched_share` of the guard has an intercept that undoes it. The rest
    stays, since it is quicker to follow a task in which the class is common.
    """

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
