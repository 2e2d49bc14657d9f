"""The state that stages read and add to while the prior is learned."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.core.contracts import Sources
from headstart.inference.likelihoods import Likelihood
from headstart.methods.transfer.sample import Sample
from headstart.methods.transfer.stage import Stage

_ENOUGH_ROWS = 100


class MixedFit(NamedTuple):
    """Shared effects that were fitted together, with tasks' own weights integrated out.

    `scores` is indexed by the fold left out, and its last entry leaves none out. The variances are
    of tasks' own weights, of the design's shared weights, and of large categories' levels by slot.
    Each is by score first.
    """

    stages: list[Stage]
    scores: Array
    own_variances: Array
    term_variances: Array
    level_variances: dict[int, Array]


@dataclass
class Training:
    """`held_out` has each sampled row's shared scores, from fits that never saw its task.

    `fillers` are the stages that fill learned terms, which every later fit keeps.
    """

    sources: Sources
    sample: Sample
    likelihood: Likelihood
    stages: list[Stage] = field(default_factory=list)
    fillers: list[Stage] = field(default_factory=list)
    level_variances: dict[int, Array] = field(default_factory=dict)
    fit: MixedFit = field(init=False)
    held_out: Array = field(init=False)

    @property
    def can_bend(self) -> bool:
        """Whether there is enough to learn anything but a straight line from."""
        return len(self.sample.matrix) >= _ENOUGH_ROWS and len(self.sample.design) > 1

    def start_from(self, fit: MixedFit) -> None:
        self.fit, self.held_out = fit, self.sample.held_out(fit.scores)
        self.stages = [*self.fillers, *fit.stages]
        self.level_variances |= fit.level_variances

    def use(self, likelihood: Likelihood) -> None:
        self.likelihood, self.sample = likelihood, replace(self.sample, likelihood=likelihood)

    def seed(self) -> int:
        return int(self.sources.rng.integers(2**30))


def clear_gain(gains: Array) -> bool:
    """Whether tasks' gains add up to more than their standard error."""
    return len(gains) > 1 and bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))
