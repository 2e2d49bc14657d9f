"""The transfer model's prior, and the posterior that it gives a batch of tasks."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from headstart.compute import Array, remembered
from headstart.core.contracts import BayesianPosterior, Prior
from headstart.data.batch import Batch
from headstart.encoding.design import Design
from headstart.inference.compiled.gaussians import INERT
from headstart.inference.distributions import Distribution
from headstart.inference.ep import Observations
from headstart.inference.likelihoods.likelihood import Likelihood
from headstart.inference.mixture import Mixture, Posteriors, Scores
from headstart.methods.transfer.model.changes import Changes, Conditioned
from headstart.methods.transfer.model.copies import counted
from headstart.methods.transfer.model.edges import Edges
from headstart.methods.transfer.model.guard import Guard
from headstart.methods.transfer.model.parts import (
    Adjustment,
    Effect,
    Inputs,
    MeanTerm,
    Part,
    Predicted,
    TaskBasis,
    design_matrix,
    shared_scores,
    task_features,
    with_basis_features,
)
from headstart.methods.transfer.model.population import Population
from headstart.methods.transfer.model.standard_errors import StandardErrors
from headstart.records import Sizes, require, stored

_NEIGHBOURS = 256
_REVISIONS = 2  # of bases whose variances depend on the labels; more change little


@dataclass(frozen=True)
class TransferPrior(Prior):
    """A row's score is its task's weights times the shared score and the row's own terms.

    The `mean` gives the shared score, and holds it within the `edges`. The weights come from the
    `population`, widened by the `error_covariance` of its estimate, or else from the `guard`.
    `effects` add weights, and `adjustments` come last. `copied` says whether repeated rows are mere
    copies.
    """

    tag = "transfer"

    likelihood: Likelihood = stored("likelihood")
    design: Design = stored("design")
    mean: list[MeanTerm] = stored("mean")
    population: Population = stored("population")
    effects: list[Effect] = stored("effects")
    adjustments: list[Adjustment] = stored("adjustments")
    edges: Edges | None = stored("edges", default=None)
    error_covariance: Array | None = stored(
        "error_covariance", "own scores", None, None, default=None
    )
    guard: Guard | None = stored("guard", default=None)
    changes: Changes | None = stored("changes", default=None)
    standard_errors: StandardErrors | None = stored("standard_errors", default=None)
    copied: bool = stored("copied", default=False)

    def check(self, sizes: Sizes) -> None:
        require(self.mean, "mean")
        if self.error_covariance is not None:
            require(
                self.error_covariance.shape == self.population.mixture.covariances.shape[1:],
                "error_covariance",
            )
            self._groups.check(sizes)

    @property
    def titles(self) -> list[str]:
        """Of the parts in use, as `stages_` lists them."""
        first: list[Part] = [*self.mean, *self.effects]
        before = [title for part in first for title in part.titles]
        after = [title for part in self.adjustments for title in part.titles]
        last = ["guard"] * (self.guard is not None) + ["sudden changes"] * bool(self.changes)
        return list(dict.fromkeys([*before, *self.population.titles, *after, *last]))

    def with_effect(self, effect: Effect) -> Self:
        return replace(self, effects=[*self.effects, effect])

    def with_adjustment(self, adjustment: Adjustment) -> Self:
        return replace(self, adjustments=[*self.adjustments, adjustment])

    def inputs(self, values: Array) -> Inputs:
        matrix = design_matrix(self.design, self.mean, values)
        score = partial(shared_scores, self.mean, values)
        return self.edges.inputs(matrix, score) if self.edges else Inputs(matrix, score(matrix))

    @property
    def common_width(self) -> int:
        """How many weights every task has, before those of its bases."""
        return self._groups.means.shape[2]

    def common_features(self, inputs: Inputs) -> Array:
        """Those of `task_features`, then how far the row is beyond the sources' edges."""
        rotated, terms = self.likelihood.rotated, self.population.own_terms
        shared = rotated(inputs.shared - self.population.centre)
        features = task_features(inputs.matrix, shared, terms, self.edges is not None)
        if inputs.untested is not None:
            features[..., -1] = np.copysign(inputs.untested[:, :1], rotated(inputs.untested))
        return features

    def condition(self, labelled: Batch) -> "TransferPosterior":
        labelled = counted(labelled, self.copied, self.likelihood.alike_scores)
        return TransferPosterior.of(self, labelled, self.inputs(labelled.values))

    def complete(self, query: Batch, labelled: Batch) -> None:
        if self.changes is not None:
            self.changes.fill_times(query, labelled)

    def mixture(self, bases: list[TaskBasis]) -> Mixture:
        """The prior of a task's weights: the sources' groups first, then any other components."""
        if not bases:
            return self._mixture
        groups = self._groups
        variances = [groups.basis_scales[:, None, None] ** b.relative * b.variances for b in bases]
        spread = [np.broadcast_to(v, (*groups.means.shape[:2], v.shape[2])) for v in variances]
        return self._extended(groups.widened(np.concatenate(spread, axis=2)))

    def costs(self) -> tuple[int, int]:
        return self._costs

    @cached_property
    def _costs(self) -> tuple[int, int]:
        parts: list[Part] = [*self.mean, *self.effects, *self.adjustments]
        row_cost = len(self.design) + self._mixture.means[0].size
        row_cost += sum(part.row_cost(self.likelihood.scores) for part in parts)
        return row_cost, self._mixture.covariances.size

    def basis_cost(self, labelled: Batch) -> int:
        components, scores, terms = self._mixture.means.shape
        added = sum(effect.basis_width(labelled) for effect in self.effects)
        return components * scores * ((terms + added) ** 2 - terms**2)

    @cached_property
    def _mixture(self) -> Mixture:
        return self._extended(self._groups)

    @cached_property
    def _groups(self) -> Mixture:
        groups = self.population.mixture
        if self.error_covariance is not None:
            groups = replace(groups, covariances=groups.covariances + self.error_covariance)
        if self.edges is None:
            return groups
        sloped = self.likelihood.scales.sloped[: groups.means.shape[1]]
        return groups.widened(np.tile(np.where(sloped, 1.0, INERT)[:, None], (len(groups), 1, 1)))

    def _extended(self, groups: Mixture) -> Mixture:
        return groups if self.guard is None else self.guard.extend(groups, self.likelihood)


@dataclass(frozen=True)
class TransferPosterior(BayesianPosterior):
    prior: TransferPrior
    labelled: Batch
    inputs: Inputs
    bases: list[TaskBasis]

    @classmethod
    def of(cls, prior: TransferPrior, labelled: Batch, inputs: Inputs) -> "TransferPosterior":
        bases = [basis for effect in prior.effects if (basis := effect.basis(labelled, inputs))]
        for _ in range(_REVISIONS * any(basis.revised for basis in bases)):
            first = cls(prior, labelled, inputs, bases)
            bases = [
                b.revised(*first.group_moments(at)) if b.revised else b for b, at in first.spans
            ]
        return cls(prior, labelled, inputs, bases)

    def predict(self, query: Batch) -> Array:
        likelihood, inputs = self.prior.likelihood, self.prior.inputs(query.values)
        features = self._features(query, inputs)
        if not self.prior.adjustments:  # so the sources' groups need not be kept apart
            prediction = likelihood.predict(self._weights.scores(features, query.starts))
            return likelihood.mixed([prediction], [np.ones(len(prediction))])
        prediction = likelihood.predict(self._groups.scores(features, query.starts))
        first, *others = self._shifts(Predicted(query, inputs, prediction))
        prediction = likelihood.shifted(prediction, sum(others, first))
        predictions, novelty = [prediction], self.novelty[query.owners]
        if self._others.means:
            predictions.append(likelihood.predict(self._others.scores(features, query.starts)))
        return likelihood.mixed(predictions, [1 - novelty, novelty][: len(predictions)])

    def draws(self, query: Batch, count: int) -> Array:
        likelihood, inputs = self.prior.likelihood, self.prior.inputs(query.values)
        features, common = self._features(query, inputs), self.prior.common_width
        scores, components = self._weights.draw_scores(features, query.starts, count, common)
        scores = likelihood.unrotated(scores)
        for shift in self._shifts(self.predicted(query, inputs)):
            scores += (components[query.owners] < self._group_count)[..., None] * shift[:, None]
        return likelihood.inverse_link(scores)

    def distribution(self, query: Batch) -> Distribution:
        return self.prior.likelihood.distribution(self.predict(query), self.labelled, query)

    def drawn(self, query: Batch, seed: int) -> Distribution:
        likelihood, inputs = self.prior.likelihood, self.prior.inputs(query.values)
        component, weights = self._weights.draw(np.random.default_rng(seed))
        scores = np.einsum("nkd,kd->nk", self._features(query, inputs), weights)[None]
        prediction = likelihood.predict(Scores(np.ones(scores.shape[:2]), scores, 0 * scores))
        if component < self._group_count:
            for shift in self._shifts(self.predicted(query, inputs)):
                prediction = likelihood.shifted(prediction, shift)
        return likelihood.distribution(prediction, self.labelled, query)

    def log_evidence(self) -> Array:
        return self._weights.log_evidence

    @remembered
    def novelty(self) -> Array:
        """Each task's posterior weight on the components that no source shaped."""
        return self._weights.membership[self._group_count :].sum(axis=0).clip(max=1)

    def predicted(self, rows: Batch, inputs: Inputs) -> Predicted:
        scores = self._groups.scores(self._features(rows, inputs), rows.starts)
        return Predicted(rows, inputs, self.prior.likelihood.predict(scores))

    @remembered
    def neighbours(self) -> Predicted:
        """The labelled rows that adjustments may compare a query with."""
        kept = self.conditioned.current > 0.5
        if len(kept) <= _NEIGHBOURS and kept.all():
            return self.predicted(self.labelled, self.inputs)
        # Evenly spaced, since a heavy row's copies stand together.
        current = self.labelled.where(kept)
        sizes = current.sizes[current.owners]
        kept[kept] = current.ranks * _NEIGHBOURS % sizes < _NEIGHBOURS
        return self.predicted(self.labelled.where(kept), self.inputs.take(kept))

    @property
    def spans(self) -> list[tuple[TaskBasis, slice]]:
        """Each basis, with the place of its weights."""
        spans, start = [], self.prior.common_width
        for basis in self.bases:
            spans.append((basis, slice(start, start := start + basis.variances.shape[1])))
        return spans

    def group_moments(self, span: slice) -> tuple[Array, Array]:
        """Some weights' means and variances if tasks are like the sources, by task and score."""
        groups = self._groups
        means = np.array([mean[..., span] for mean in groups.means])
        variances = [np.einsum("tkii->tki", each)[..., span] for each in groups.covariances]
        mean, variance = (
            np.einsum("mt,mtki->tki", groups.membership, x) for x in (means, variances)
        )
        return mean, variance

    @property
    def observed(self) -> Observations:
        features = self._features(self.labelled, self.inputs)
        return self.prior.likelihood.observe(features, self.labelled)

    @remembered
    def conditioned(self) -> Conditioned:
        mixture, observed = self.prior.mixture(self.bases), self.observed
        if self.prior.changes is not None:
            return self.prior.changes.condition(mixture, observed, self.labelled)
        return Conditioned(mixture.condition(observed), np.ones(len(observed.weights)))

    @property
    def _weights(self) -> Posteriors:
        return self.conditioned.weights

    @property
    def _group_count(self) -> int:
        return len(self.prior.population.mixture)

    @remembered
    def _groups(self) -> Posteriors:
        return self._weights.components(slice(self._group_count))

    @remembered
    def _others(self) -> Posteriors:
        return self._weights.components(slice(self._group_count, None))

    def _features(self, rows: Batch, inputs: Inputs) -> Array:
        common = self.prior.common_features(inputs)
        return with_basis_features(common, [basis.at(rows, inputs) for basis in self.bases])

    def _shifts(self, rows: Predicted) -> list[Array]:
        return [adjustment.shift(self, rows) for adjustment in self.prior.adjustments]
