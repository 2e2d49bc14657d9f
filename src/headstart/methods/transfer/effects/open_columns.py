"""Weights on the columns that a task brings itself.

Some columns matter and most do not, so a column's variance is uncertain: one of `_VARIANCES`,
with shares that are learned from the other columns. A task's labels then say which is likely.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.encoding.design import AT_LEAST, EQUALS, NUMBER
from headstart.encoding.own_columns import CELL_SLOTS, OWN_SLOTS
from headstart.inference.compiled.gaussians import INERT
from headstart.methods.transfer.effects.column_terms import MOST_TERMS, OwnTerms
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.parts import Effect, Inputs, TaskBasis
from headstart.methods.transfer.model.prior import TransferPosterior, TransferPrior
from headstart.records import Sizes, positions, require, stored

_VARIANCES = 4.0 ** np.arange(-6, 3)  # from no effect to one that decides the label
_USUAL_SHARES = np.array([0.35, 0.1, 0.1, 0.1, 0.1, 0.08, 0.07, 0.06, 0.04])
_USUAL_COLUMNS = 4  # how many of the table's columns the usual shares are worth
_LEAST_USUAL = 0.25  # a task brings a column for a reason, however dull the others are
_ROUNDS = 20
_MOST_TASKS, _MOST_ROWS = 200, 64  # enough to learn a few shares from


@dataclass(frozen=True)
class OpenColumns(Effect):
    """`used` is 1 for each score that has slopes, and all but 0 for any other."""

    tag = "open columns"
    title = "tasks' own columns"

    first_slot: int = positions("first_slot", below="slots")
    shares: Array = stored("shares", len(_VARIANCES), least=1e-12, below=1)
    used: Array = stored("used", "own scores", least=5e-324, below=2)

    def check(self, sizes: Sizes) -> None:
        require(self.first_slot + OWN_SLOTS == sizes["slots"], "own columns")

    @property
    def variance(self) -> float:
        """Of a weight, before any labels."""
        return float(self.shares @ _VARIANCES)

    def basis(self, labelled: Batch, inputs: Inputs) -> TaskBasis | None:
        if not self.basis_width(labelled):
            return None
        if not (terms := OwnTerms(labelled, self.first_slot)).width:
            return None
        return OwnBasis(self, terms, np.full(len(terms.freedom), self.variance)).basis

    def basis_width(self, labelled: Batch) -> int:
        cells = labelled.values[:, self.first_slot :][:, :OWN_SLOTS:CELL_SLOTS]
        return min(int((~np.isnan(cells)).sum()), MOST_TERMS)


@dataclass(frozen=True)
class OwnBasis:
    """The weights have a variance of one. The terms' scales carry those of the tasks' columns."""

    effect: OpenColumns
    terms: OwnTerms
    variances: Array

    @property
    def basis(self) -> TaskBasis:
        variances = np.outer(self.effect.used, np.ones(self.terms.width))
        return TaskBasis(self, variances, revised=self.revised)

    @property
    def scales(self) -> Array:
        return np.sqrt(self.variances)[self.terms.groups]

    def __call__(self, rows: Batch, inputs: Inputs) -> Array:
        terms = self.terms.at(rows) * self.terms.spread_out(self.scales, len(rows))[rows.owners]
        return terms[:, None] * (self.effect.used == 1)[:, None]

    def evidence(self, means: Array, variances: Array) -> tuple[Array, Array]:
        """From the weights' posterior: each column's log likelihood and precision.

        The first is by candidate variance. A column's directions count as equally well measured.
        """
        terms, used = self.terms, self.effect.used == 1
        squares, measured = (
            np.bincount(terms.groups, each[terms.tasks, :, terms.places][:, used].sum(axis=1))
            for each in (means**2, 1 - variances)
        )
        freedom = terms.freedom * used.sum()
        left = (1 - measured / freedom).clip(1e-9, 1)
        precision = ((1 / left - 1) / self.variances)[:, None]
        z_squared, widening = (
            (squares / (self.variances * left**2))[:, None],
            1 + _VARIANCES * precision,
        )
        return (
            z_squared * _VARIANCES / widening - freedom[:, None] * np.log(widening)
        ) / 2, precision

    def revised(self, means: Array, variances: Array) -> TaskBasis:
        """Each column gets the one variance that shrinks it as much as the mixture would."""
        fit, precision = self.evidence(means, variances)
        weights = softmax(fit + np.log(self.effect.shares), axis=1) / (1 + _VARIANCES * precision)
        return replace(self, variances=weights @ _VARIANCES / weights.sum(axis=1)).basis


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    if (schema := training.sources.schema).own is None:
        return prior
    scores = prior.population.variances.shape[0]
    used = np.where(training.likelihood.scales.sloped[:scores], 1, INERT)
    effect = OpenColumns(schema.width, _USUAL_SHARES, used)
    ordinary = _of_ordinary_columns(training.sample, prior, used == 1)
    fits = np.vstack([ordinary, _of_own_columns(training.sample, prior, effect)])
    shares, usual = _USUAL_SHARES, max(_USUAL_COLUMNS, len(fits) * _LEAST_USUAL)
    for _ in range(_ROUNDS):
        counts = softmax(fits + np.log(shares), axis=1).sum(axis=0) + usual * _USUAL_SHARES
        shares = counts / counts.sum()
    return prior.with_effect(replace(effect, shares=shares))


def _of_ordinary_columns(sample: Sample, prior: TransferPrior, used: Array) -> Array:
    """Each one's log likelihood by variance, for the effect that it has in a typical task."""
    population = prior.population
    design, terms = sample.design, population.own_terms
    shared = prior.likelihood.rotated(population.summary.T).T
    squares = (shared[:, terms] ** 2 + population.variances[:, 1:])[used].mean(axis=0)
    plain = np.isin(design.rule[terms], (NUMBER, EQUALS, AT_LEAST))
    slots = design.slot[terms]
    filled = (~np.isnan(sample.batch.values[:, slots[plain]])).mean(axis=0).clip(1e-9)
    explained = (squares * sample.within_variance[terms])[plain] / filled
    by_column = np.bincount(np.unique(slots[plain], return_inverse=True)[1], explained)[:, None]
    return -(by_column / _VARIANCES + np.log(_VARIANCES)) / 2


def _of_own_columns(sample: Sample, prior: TransferPrior, effect: OpenColumns) -> Array:
    """The same for the columns that the sources brought."""
    prior = prior.with_effect(effect)
    fits, (row_cost, task_cost) = [np.zeros((0, len(_VARIANCES)))], prior.costs()
    filled = ~np.isnan(sample.batch.values[:, effect.first_slot])
    batch = sample.batch.where(filled & (sample.batch.ranks < _MOST_ROWS))
    batch = batch.select(np.flatnonzero(batch.sizes)[:_MOST_TASKS])
    for tasks in batch.chunks(row_cost, task_cost + prior.basis_cost(batch)):
        if found := own_basis(posterior := prior.condition(batch.span(tasks))):
            basis, span = found
            fits.append(basis.evidence(*posterior.group_moments(span))[0])
    return np.vstack(fits)


def own_basis(posterior: TransferPosterior) -> tuple[OwnBasis, slice] | None:
    """The basis of the tasks' own columns, and where its weights stand."""
    found = ((b.at, span) for b, span in posterior.spans if isinstance(b.at, OwnBasis))
    return next(found, None)
