"""Condition and predict for the transfer model."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.checks import (
    check_numbers,
    check_positions,
)
from headstart.core.contracts import BayesianPosterior, Prior
from headstart.core.effects import weight_table
from headstart.encoding.batch import Batch
from headstart.encoding.columns import Column
from headstart.encoding.schema import Schema
from headstart.inference.links import probabilities, score_count
from headstart.inference.mixture import Beliefs, Mixture
from headstart.methods.transfer.checks import check_correction, check_mixture, check_shared
from headstart.methods.transfer.correction import Correction, Seen
from headstart.methods.transfer.shared import Inputs, SharedEffects, rotated, task_features

_NEIGHBOURS = 256


@dataclass(frozen=True)
class TransferPrior(Prior):
    """The last component of a `guarded` mixture is the guard.

    `summary` is the linear function closest to the shared score, which `explain` reports.
    """

    tag: ClassVar[str] = "transfer"

    shared: SharedEffects
    own_terms: Array
    centre: Array
    mixture: Mixture
    guarded: bool
    summary: Array
    correction: Correction | None = None

    def __post_init__(self) -> None:
        scores = len(self.shared.weights) - bool(len(self.mixture.loadings))
        if self.mixture.means.shape[1:] != (scores, 1 + len(self.own_terms)):
            raise ValueError("the mixture does not match the columns")

    def check(self, columns: list[Column], classes: int) -> None:
        scores = score_count(classes)
        check_shared(self.shared, columns, scores)
        width = len(self.shared.design)
        check_positions(self.own_terms, (None,), width, "own terms")
        check_numbers(self.centre, (scores,), "centre")
        check_numbers(self.summary, (scores, width), "summary")
        check_mixture(self.mixture, 1 + self.guarded)
        if self.correction is not None:
            check_correction(self.correction, len(columns), width)

    def condition(self, labelled: Batch) -> "TransferPosterior":
        return self.condition_on(labelled, self.shared.inputs(labelled.values))

    def condition_on(self, labelled: Batch, inputs: Inputs) -> "TransferPosterior":
        beliefs = self.mixture.condition(self.features(inputs), labelled.labels, labelled.starts)
        return TransferPosterior(self, labelled, inputs, beliefs)

    def features(self, inputs: Inputs) -> Array:
        shared = rotated(inputs.shared - self.centre, self.mixture.loadings)
        return task_features(inputs.matrix, shared, self.own_terms)

    def costs(self) -> tuple[int, int]:
        clues = 0 if self.correction is None else 60 * len(self.centre)
        row_cost = self.shared.weights.shape[1] + self.mixture.means[0].size + clues
        return row_cost, self.mixture.covariances.size

    def stages(self) -> list[str]:
        expansion = self.shared.expansion
        kept = {
            "linear effects": True,
            "level effects": bool(self.shared.levels),
            "smooth effects": expansion is not None,
            "interactions": expansion is not None and expansion.pairs.size > 0,
            "trees": self.shared.forest is not None,
            "groups of tasks": len(self.mixture) - self.guarded > 1,
            "correction": self.correction is not None,
            "guard": self.guarded,
        }
        return [stage for stage, used in kept.items() if used]


@dataclass(frozen=True)
class TransferPosterior(BayesianPosterior):
    prior: TransferPrior
    labelled: Batch
    inputs: Inputs
    beliefs: Beliefs

    def predict(self, query: Batch) -> Array:
        inputs = self.prior.shared.inputs(query.values)
        seen = self.see(query, inputs)
        chances = seen.chances
        if self.prior.correction is not None:
            chances = probabilities(np.add(*self._corrected(seen, self.prior.correction)))
        if self.prior.guarded:
            guard = self.beliefs.components(slice(-1, None))
            alone = guard.scores(self.prior.features(inputs), query.starts).probabilities()
            chances = chances + self.novelty[query.owners, None] * (alone - chances)
        return chances.clip(1e-12, 1 - 1e-12)

    def draws(self, query: Batch, count: int) -> Array:
        inputs = self.prior.shared.inputs(query.values)
        scores, components = self.beliefs.draw_scores(
            self.prior.features(inputs), query.starts, count
        )
        if self.prior.correction is not None:
            shift = self._corrected(self.see(query, inputs), self.prior.correction)[1]
            follows = components[query.owners] < len(self._followers.means)
            scores += follows[..., None] * shift[:, None]
        return probabilities(scores)

    def log_evidence(self) -> Array:
        return self.beliefs.log_evidence

    @cached_property
    def novelty(self) -> Array:
        """Each task's posterior weight on the guard."""
        return self.beliefs.membership[-1] * self.prior.guarded

    def see(self, rows: Batch, inputs: Inputs) -> Seen:
        """What the components learned from the sources make of these rows."""
        scores = self._followers.scores(self.prior.features(inputs), rows.starts)
        return Seen(rows, inputs, scores.probabilities())

    @cached_property
    def neighbours(self) -> Seen:
        kept = self.labelled.ranks < _NEIGHBOURS
        return self.see(self.labelled.where(kept), self.inputs.take(kept))

    def explain(self, schema: Schema, classes: Array) -> pd.DataFrame:
        nothing = self.prior.condition(self.labelled.window(0, 0))
        shared, spread = self._effects(nothing._followers)
        own, own_sd = self._effects(self.beliefs)
        design = self.prior.shared.design
        return weight_table(
            design, schema, classes, shared=shared, spread=spread, own=own, own_sd=own_sd
        )

    @cached_property
    def _followers(self) -> Beliefs:
        return self.beliefs.components(slice(-1 if self.prior.guarded else None))

    def _corrected(self, query: Seen, correction: Correction) -> tuple[Array, Array]:
        clues = correction.neighbourhood.clues(self.neighbours, query)
        return clues.base, correction.shift(clues, self.labelled.sizes[query.batch.owners])

    def _effects(self, beliefs: Beliefs) -> tuple[Array, Array]:
        """A term's effect is the score of a row that has one unit of it and nothing else."""
        prior, width = self.prior, self.prior.summary.shape[1]
        centre = np.outer(np.eye(1, width), prior.centre)
        shared = rotated(prior.summary.T - centre, prior.mixture.loadings)
        features = task_features(np.eye(width), shared, prior.own_terms)
        mean, variance = beliefs.scores(features, np.array([0, width])).moments()
        return mean.T, np.sqrt(variance.T)
