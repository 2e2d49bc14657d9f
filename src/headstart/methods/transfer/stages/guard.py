"""The guard against negative transfer: a chance that a task is unlike all the sources."""

from dataclasses import dataclass

import numpy as np

from headstart.inference.mixture import Mixture, blend
from headstart.methods.transfer.stage import Stage
from headstart.records import stored

_INTERCEPT_VARIANCE = 2.0


@dataclass(frozen=True)
class Guard(Stage):
    tag = "guard"
    title = "guard"

    share: float = stored("share", least=5e-324, below=1)

    def extend(self, mixture: Mixture) -> Mixture:
        """A component that trusts nothing: zero means, even on the shared score."""
        _, scores, terms = mixture.means.shape
        variances = np.r_[1.0, _INTERCEPT_VARIANCE, np.ones(terms - 2)]
        alone = Mixture.gaussian(np.zeros((scores, terms)), variances)
        return blend([mixture, alone], np.array([1 - self.share, self.share]))
