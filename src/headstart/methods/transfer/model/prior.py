"""The transfer model's prior, and the posterior that it gives a batch of tasks."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from headstart.compute import Array, remembered
from headstart.core.contracts import BayesianPosterior, Prior
from headstart.core.serving.cache import recent_of
from headstart.data.batch import Batch, id_codes
from headstart.data.ledger import Book, Messages
from headstart.encoding.design import Design
from headstart.inference.compiled.gaussians import INERT
from headstart.inference.distributions import Distribution
from headstart.inference.ep import Observations, set_starts
from headstart.inference.likelihoods.likelihood import Likelihood
from headstart.inference.mixture import Mixture, Posteriors
from headstart.inference.processes.basis import MOST_ANCHORS
from headstart.inference.streams import Streams
from headstart.methods.transfer.model.changes import Changes, Conditioned
from headstart.methods.transfer.model.copies import counted
from headstart.methods.transfer.model.edges import Edges
from headstart.methods.transfer.model.guard import Guard
from headstart.methods.transfer.model.in_time import Drift, SharedShocks
from headstart.methods.transfer.model.joint import Joint, with_shocks
from headstart.methods.transfer.model.long_tasks import Filtering, state_basis
from headstart.methods.transfer.model.parts import (
    Adjustment,
    Effect,
    Grouping,
    Inputs,
    MeanTerm,
    Part,
    Predicted,
    Process,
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
        if self.edges is None:
            return Inputs(matrix, shared_scores(self.mean, values, matrix))
        found = self.edges.inputs(matrix, partial(shared_scores, self.bounded, values))
        for term in self.mean:
            if not term.is_bounded:
                found = found._replace(shared=found.shared + term.score(values, matrix))
        return found

    @cached_property
    def bounded(self) -> list[MeanTerm]:
        return [term for term in self.mean if term.is_bounded]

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
        return TransferPosterior(self, labelled)

    def streams(self, seed: int, count: int, query: Batch, labelled: Batch) -> Streams:
        streams = super().streams(seed, count, query, labelled)
        for shocks in (each for each in self.effects if isinstance(each, SharedShocks)):
            values = np.vstack([each.values[:, : shocks.slot + 1] for each in (query, labelled)])
            streams = with_shocks(streams, shocks, values, len(self.population.variances))
        return streams

    @cached_property
    def grouping(self) -> Grouping | None:
        return next((effect for effect in self.effects if isinstance(effect, Grouping)), None)

    def informed(self, rows: Batch, book: Book) -> Batch:
        return rows if self.grouping is None else self.grouping.informed(self, rows, book)

    def messages(self, held: Batch) -> Messages | None:
        return None if self.grouping is None else self.grouping.messages(self, held)

    def set_firsts(self, rows: Batch) -> Array:
        if (slot := self.likelihood.set_slot) is None:
            return super().set_firsts(rows)
        sets = set_starts(id_codes(rows.values, slot), rows.starts)[0]
        return sets[:-1].repeat(np.diff(sets))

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

    @classmethod
    def of(cls, prior: TransferPrior, labelled: Batch, inputs: Inputs) -> "TransferPosterior":
        """With other inputs than the prior would give the rows."""
        return cls(prior, labelled)._knowing(inputs=inputs)

    @remembered
    def inputs(self) -> Inputs:
        return self.prior.inputs(self.labelled.values)

    @remembered
    def bases(self) -> list[TaskBasis]:
        known = self.labelled, self.inputs
        bases = [basis for effect in self.prior.effects if (basis := effect.basis(*known))]
        for _ in range(_REVISIONS * any(basis.revised for basis in bases)):
            first = self.of(self.prior, *known)._knowing(bases=bases)
            bases = [
                b.revised(*first.group_moments(at)) if b.revised else b for b, at in first.spans
            ]
        return bases

    def predict(self, query: Batch) -> Array:
        """Rows from a long task's last label onward go to the Kalman filter."""
        if self.prior.changes is None or not self._is_long.any():
            return self._predict(query)
        filtered = query.values[:, self.prior.changes.slot] >= self._filtered_from[query.owners]
        if not filtered.any():
            return self._predict(query)
        ahead = self._filtered._predict(query.where(filtered).select(np.flatnonzero(self._is_long)))
        if filtered.all():
            return ahead
        dense = self if self._is_long[query.owners[~filtered]].any() else self._short
        found = np.empty((len(filtered), *ahead.shape[1:]))
        found[filtered], found[~filtered] = ahead, dense._predict(query.where(~filtered))
        return found

    def _predict(self, query: Batch) -> Array:
        likelihood, inputs = self.prior.likelihood, self.prior.inputs(query.values)
        features = self._features(query, inputs)
        if not self.prior.adjustments:  # so the sources' groups need not be kept apart
            prediction = likelihood.forecast(self._weights, features, query)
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
        return likelihood.expected(scores, query)

    def distribution(self, query: Batch) -> Distribution:
        return self.prior.likelihood.distribution(self.predict(query), self.labelled, query)

    def joint_draws(self, query: Batch, count: int) -> Array:
        if not any(isinstance(basis.at, Process) for basis in self.bases):
            return self.draws(query, count)
        streams = self.prior.streams(0, count, query, self.labelled)
        return self.prior.likelihood.expected(self._joint_scores(query, streams), query)

    def drawn(self, query: Batch, seed: int) -> Distribution:
        likelihood, streams = (
            self.prior.likelihood,
            self.prior.streams(seed, 1, query, self.labelled),
        )
        scores = likelihood.rotated(self._joint_scores(query, streams))[:, 0]
        return likelihood.distribution(likelihood.known(scores, query), self.labelled, query)

    def sample(self, query: Batch, streams: Streams) -> Array:
        scores = self._joint_scores(query, streams)
        return self.prior.likelihood.drawn_labels(scores, streams, self.labelled, query)

    def _joint_scores(self, query: Batch, streams: Streams) -> Array:
        prior, inputs = self.prior, self.prior.inputs(query.values)
        before = prior.mixture(self.bases), self._group_count, prior.error_covariance
        joint = Joint(*before, self._weights, self.spans, streams)
        scores, components = joint.scores(query, inputs, self._features(query, inputs))
        scores, adjusted = prior.likelihood.unrotated(scores), components < self._group_count
        for shift in self._shifts(predicted := self.predicted(query, inputs)):
            moved = prior.likelihood.shifted_draws(scores, predicted.prediction, shift)
            scores = np.where(adjusted[query.owners, :, None], moved, scores)
        return scores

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
        mean = np.einsum("mt,mtki->tki", groups.membership, means)
        return mean, np.einsum("mt,mtki->tki", groups.membership, variances + (means - mean) ** 2)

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

    def _knowing(self, **remembered: Any) -> Self:
        vars(self).update(remembered)
        return self

    @remembered
    def _is_long(self) -> Array:
        """The filter takes one row at a time, so it cannot take sets."""
        return (self.labelled.sizes > MOST_ANCHORS) & (self.prior.likelihood.set_slot is None)

    @remembered
    def _filtered_from(self) -> Array:
        assert self.prior.changes is not None
        return np.where(self._is_long, self.prior.changes.now(self.labelled), np.inf)

    @remembered
    def _short(self) -> "TransferPosterior":
        return TransferPosterior(
            self.prior, self.labelled.where(~self._is_long[self.labelled.owners])
        )

    @remembered
    def _filtered(self) -> "TransferPosterior":
        return FilteredPosterior(self.prior, self.labelled.select(np.flatnonzero(self._is_long)))


class FilteredPosterior(TransferPosterior):
    """It answers only for rows that are no earlier than their task's last label."""

    @remembered
    def bases(self) -> list[TaskBasis]:
        return self._still.bases + [state_basis(drift, self.labelled) for drift in self._drifts]

    @remembered
    def conditioned(self) -> Conditioned:
        prior, rows, still = self.prior, self.labelled, self._still
        assert prior.changes is not None
        added = [basis.at(rows, still.inputs) for basis in still.bases]

        def features(at: Array) -> tuple[Array, Array]:
            inputs = still.inputs.take(at) if added else prior.inputs(rows.values[at])
            found = with_basis_features(prior.common_features(inputs), [each[at] for each in added])
            return found, inputs.matrix

        # Other bases change with every label, and would put a checkpoint out of date.
        checkpoints = recent_of(prior) if len(rows) == 1 and not added else None
        filtering = Filtering(
            self._drifts, prior.mixture(self.bases), prior.changes.hazard, features, checkpoints
        )
        observed = prior.likelihood.observe(np.zeros((0, 0, 0)), rows)
        return Conditioned(filtering.condition(rows, observed, prior.changes.slot), np.ones(0))

    @remembered
    def neighbours(self) -> Predicted:
        assert self.prior.changes is not None
        rows = self.labelled
        order = np.lexsort((-rows.values[:, self.prior.changes.slot], rows.owners))
        latest = replace(rows, rows=rows.rows.take(order)).where(rows.ranks < MOST_ANCHORS)
        return TransferPosterior(self.prior, latest).neighbours

    @property
    def _drifts(self) -> list[Drift]:
        return [effect for effect in self.prior.effects if isinstance(effect, Drift)]

    @remembered
    def _still(self) -> TransferPosterior:
        """Under the effects that do not move in time."""
        effects = [each for each in self.prior.effects if not isinstance(each, Drift)]
        if not any(effect.basis_width(self.labelled) for effect in effects):
            return TransferPosterior(self.prior, self.labelled)._knowing(bases=[])
        return TransferPosterior(replace(self.prior, effects=effects), self.labelled)
