"""Condition and predict for logistic regression with independent Gaussian priors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from headstart.compute import Array
from headstart.core.contracts import BayesianPosterior, Prior
from headstart.core.describing.effects import weight_table
from headstart.data.batch import Batch
from headstart.data.vocabulary import NewLevelTerms, most_new_levels
from headstart.encoding.design import Design
from headstart.encoding.schema import Schema
from headstart.errors import counted, warn
from headstart.inference.likelihoods.likelihood import for_classes
from headstart.inference.links import probabilities
from headstart.inference.mixture import Mixture, Posteriors
from headstart.methods.logistic import laplace
from headstart.methods.logistic.newton import solve_map
from headstart.records import Record, positions, stored


@dataclass(frozen=True)
class NewLevels(Record):
    """For each category, the prior spread of a weight on a level that `fit` did not meet."""

    slots: Array = positions("slots", "categories", below="features")
    spreads: Array = stored("spreads", "categories", least=0)


@dataclass(frozen=True)
class WeightPrior(Prior):
    """A mean and a spread for each score and term."""

    tag = "logistic"

    design: Design = stored("design")
    mean: Array = stored("mean", "scores", "terms")
    spread: Array = stored("spread", "scores", "terms", least=0)
    max_steps: int = stored("max_steps", least=1, below=2**63, default=100)
    new_levels: NewLevels | None = stored("new_levels", default=None)

    def condition(self, labelled: Batch) -> "WeightPosterior":
        return WeightPosterior(self, labelled)

    def basis_cost(self, labelled: Batch) -> int:
        added = most_new_levels(labelled, self.new_levels.slots) if self.new_levels else 0
        return added * (added + 2 * len(self.design)) * len(self.mean)

    def costs(self) -> tuple[int, int]:
        return 2 * len(self.design) + len(self.mean), self.mean.size

    def draw_costs(self, values_per_row: int) -> tuple[int, int]:
        return self.mean.size + values_per_row, 2 * self.mean.size * len(self.design)

    def solve(self, matrix: Array, labelled: Batch, mean: Array, root: Array) -> Array:
        rows = labelled.codes, labelled.weights, labelled.starts
        weights, converged = solve_map(matrix, *rows, mean, root, self.max_steps)
        if not converged.all():
            warn(
                f"The fit did not converge for {counted(int((~converged).sum()), 'task')}. "
                "Narrow the prior's spread, or raise max_steps.",
                ConvergenceWarning,
            )
        return weights


@dataclass(frozen=True)
class WeightPosterior(BayesianPosterior):
    """Each task has a weight on each term of the design, then on each of its new levels."""

    prior: WeightPrior
    labelled: Batch

    @cached_property
    def weights(self) -> Array:
        """The most probable, shaped (tasks, scores, terms)."""
        return self.prior.solve(self._matrix(self.labelled), self.labelled, *self._moments)

    def predict(self, query: Batch) -> Array:
        matrix, owners = self._matrix(query), query.owners
        by_score = self.weights.transpose(1, 0, 2)
        scores = [np.einsum("ij,ij->i", matrix, weights[owners]) for weights in by_score]
        return probabilities(np.column_stack(scores))

    def draws(self, query: Batch, count: int) -> Array:
        features, common = self._features(query), len(self.prior.design)
        return probabilities(self._propagated.draw_scores(features, query.starts, count, common)[0])

    def log_evidence(self) -> Array:
        return self._propagated.log_evidence

    def explain(self, schema: Schema, outcome: Any) -> pd.DataFrame:
        return self._table(self.labelled, schema, outcome)

    def _table(self, rows: Batch, schema: Schema, outcome: Any) -> pd.DataFrame:
        own, (mean, spread) = self.weights[0], self._moments
        own_sd = np.sqrt(laplace.variances(self._matrix(rows), rows.weights, own, spread))
        figures = {"shared": mean, "spread": spread, "own": own, "own_sd": own_sd}
        design = self.prior.design
        return weight_table(
            design, schema, outcome, **{name: f[:, : len(design)] for name, f in figures.items()}
        )

    @cached_property
    def _new_terms(self) -> NewLevelTerms:
        new = self.prior.new_levels
        return NewLevelTerms(self.labelled, new.slots if new else np.zeros(0, int))

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The prior's means and spreads. A new level's spread is in the height of its term."""
        added = np.ones((len(self.prior.mean), self._new_terms.width))
        return np.hstack([self.prior.mean, 0 * added]), np.hstack([self.prior.spread, added])

    @cached_property
    def _propagated(self) -> Posteriors:
        """With few labels the mode's curvature misjudges the posterior, so propagate instead."""
        (mean, spread), rows = self._moments, self.labelled
        observed = for_classes(max(len(mean), 2)).observe(self._features(rows), rows)
        return Mixture.gaussian(mean, spread**2).condition(observed)

    def _matrix(self, rows: Batch) -> Array:
        matrix, new = self.prior.design.expand(rows.values), self.prior.new_levels
        if new is None or not self._new_terms.width:
            return matrix
        return np.hstack([matrix, self._new_terms.at(rows, new.spreads[:, None])[:, 0]])

    def _features(self, rows: Batch) -> Array:
        return np.repeat(self._matrix(rows)[:, None], len(self.prior.mean), axis=1)
