"""What has been learned of the shared score so far. Each step returns a new one."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from headstart.compute import Array
from headstart.core.contracts import Sources
from headstart.inference.likelihoods.likelihood import Likelihood
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.model.parts import Effect, MeanTerm

_ENOUGH_ROWS = 100


class MixedFit(NamedTuple):
    """Shared effects that were fitted together, with tasks' own weights integrated out.

    `scores` is indexed by the fold left out, and its last entry leaves none out. The variances are
    of tasks' own weights, of the design's shared weights, and of large categories' levels by slot.
    Each is by score first. `level_scores` are each such category's part of `scores`.
    `errors` is the posterior covariance of the design's weights, or its diagonal if they are many.
    """

    mean: list[MeanTerm]
    scores: Array
    own_variances: Array
    term_variances: Array
    level_variances: dict[int, Array]
    level_scores: dict[int, Array]
    errors: Array

    @property
    def weight_variances(self) -> Array:
        """Of the errors in the shared weights, by score and term."""
        return self.errors if self.errors.ndim == 2 else np.einsum("kii->ki", self.errors)


@dataclass(frozen=True)
class Training:
    """`mean` is the `fit`'s, and any trees after it.

    `held_out` has each sampled row's shared scores, from fits that never saw its task. A `trial`
    repeats the training on early rows alone.
    """

    sources: Sources
    sample: Sample
    fit: MixedFit
    mean: list[MeanTerm]
    held_out: Array
    effects: list[Effect] = field(default_factory=list)
    trial: "Trial | None" = None

    @classmethod
    def of(cls, sources: Sources, sample: Sample, fit: MixedFit) -> Self:
        return cls(sources, sample, fit, fit.mean, sample.held_out(fit.scores))

    @property
    def likelihood(self) -> Likelihood:
        return self.sample.likelihood

    @property
    def allows_curves(self) -> bool:
        """Whether there is enough to learn anything but a straight line from."""
        return len(self.sample.matrix) >= _ENOUGH_ROWS and len(self.sample.design) > 1

    def with_fit(self, sample: Sample, fit: MixedFit) -> Self:
        held_out = sample.held_out(fit.scores)
        return replace(self, sample=sample, fit=fit, mean=fit.mean, held_out=held_out)

    def if_better(self, mean: list[MeanTerm], sample: Sample, scores: Array) -> Self:
        """With a mean that has learned terms, if its `scores` by fold are clearly better."""
        fit = self.fit._replace(mean=mean, scores=scores, own_variances=self._own_variances(sample))
        gains = held_out_loss(self.sample, self.fit) - held_out_loss(sample, fit)
        return self.with_fit(sample, fit) if clear_gain(gains) else self

    def loss_with(self, richer: Sample, held_out: Array) -> float:
        return float(MarginalLoss(richer, held_out, self._own_variances(richer)).review().sum())

    def _own_variances(self, richer: Sample) -> Array:
        """Those that were fitted, and first guesses for the terms that were learned since."""
        known = self.fit.own_variances
        return np.hstack([known, richer.hyperprior().variance[:, known.shape[1] :]])

    def seed(self) -> int:
        return int(self.sources.rng.integers(2**30))


class Trial(NamedTuple):
    """A training on the rows of `whole` that are marked as `early`."""

    training: Training
    whole: Sample
    early: Array


def held_out_loss(sample: Sample, fit: MixedFit) -> Array:
    """Minus each task's log evidence, under the shared effects that were fitted without it."""
    return MarginalLoss(sample, sample.held_out(fit.scores), fit.own_variances).review()


def clear_gain(gains: Array, errors: float = 1.0) -> bool:
    """Whether tasks' gains add up to more than so many standard errors."""
    return len(gains) > 1 and bool(gains.mean() > errors * gains.std(ddof=1) / np.sqrt(len(gains)))
