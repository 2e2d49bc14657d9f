"""Condition and predict for logistic regression with independent Gaussian priors."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from headstart.compute import Array
from headstart.core.checks import (
    check_design,
    check_numbers,
    require,
)
from headstart.core.contracts import BayesianPosterior, Prior
from headstart.core.effects import weight_table
from headstart.encoding.batch import Batch
from headstart.encoding.columns import Column
from headstart.encoding.design import Design
from headstart.encoding.schema import Schema
from headstart.errors import listing
from headstart.inference.links import probabilities, score_count
from headstart.inference.mixture import Beliefs, Mixture
from headstart.methods.logistic import laplace
from headstart.methods.logistic.newton import solve_map
from headstart.methods.transfer.empirical_bayes import diagonal


@dataclass(frozen=True)
class WeightPrior(Prior):
    """A mean and a spread for each score and term."""

    tag: ClassVar[str] = "logistic"

    design: Design
    mean: Array
    spread: Array
    max_steps: int = 100

    def __post_init__(self) -> None:
        if not self.mean.shape == self.spread.shape == (len(self.mean), len(self.design)):
            raise ValueError("the weights do not match the columns")

    def check(self, columns: list[Column], classes: int) -> None:
        check_design(self.design, columns)
        shape = score_count(classes), len(self.design)
        check_numbers(self.mean, shape, "means")
        check_numbers(self.spread, shape, "spreads", least=0)
        require(0 < self.max_steps < 2**63, "max_steps")

    def condition(self, labelled: Batch) -> "WeightPosterior":
        return WeightPosterior(self, labelled, self.solve(labelled, self.spread))

    def costs(self) -> tuple[int, int]:
        return 2 * len(self.design) + len(self.mean), self.mean.size

    def draw_costs(self, values_per_row: int) -> tuple[int, int]:
        return self.mean.size + values_per_row, 2 * self.mean.size * len(self.design)

    def solve(self, labelled: Batch, root: Array) -> Array:
        matrix = self.design.expand(labelled.values)
        weights, converged = solve_map(
            matrix, labelled.labels, labelled.starts, self.mean, root, self.max_steps
        )
        if not converged.all():
            warnings.warn(
                f"The fit did not converge for task {listing(labelled.names[~converged])}. "
                "Narrow the prior's spread, or raise max_steps.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return weights


@dataclass(frozen=True)
class WeightPosterior(BayesianPosterior):
    """Each task's most probable weights, shaped (tasks, scores, terms)."""

    prior: WeightPrior
    labelled: Batch
    weights: Array

    def predict(self, query: Batch) -> Array:
        matrix, owners = self.prior.design.expand(query.values), query.owners
        by_score = self.weights.transpose(1, 0, 2)
        scores = [np.einsum("ij,ij->i", matrix, weights[owners]) for weights in by_score]
        return probabilities(np.column_stack(scores))

    def draws(self, query: Batch, count: int) -> Array:
        return probabilities(
            self._beliefs.draw_scores(self._features(query), query.starts, count)[0]
        )

    def log_evidence(self) -> Array:
        return self._beliefs.log_evidence

    @cached_property
    def _beliefs(self) -> Beliefs:
        """With few labels the mode's curvature misjudges the posterior, so propagate instead."""
        rows = self.labelled
        gaussian = Mixture(np.ones(1), self.prior.mean[None], diagonal(self.prior.spread**2)[None])
        return gaussian.condition(self._features(rows), rows.labels, rows.starts)

    def _features(self, rows: Batch) -> Array:
        matrix = self.prior.design.expand(rows.values)
        return np.repeat(matrix[:, None], len(self.prior.mean), axis=1)

    def explain(self, schema: Schema, classes: Array) -> pd.DataFrame:
        prior, own = self.prior, self.weights[0]
        matrix = prior.design.expand(self.labelled.values)
        variances = np.diag(laplace.covariance(matrix, own, prior.spread)).reshape(own.shape)
        return weight_table(
            prior.design,
            schema,
            classes,
            shared=prior.mean,
            spread=prior.spread,
            own=own,
            own_sd=np.sqrt(variances),
        )
