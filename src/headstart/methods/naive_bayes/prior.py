"""Condition and predict for naive Bayes with a Dirichlet hyperprior, or a mixture of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from headstart.compute import Array
from headstart.core.contracts import BayesianPosterior, Prior
from headstart.data.batch import Batch
from headstart.encoding.schema import Schema
from headstart.methods.naive_bayes import dirichlet
from headstart.methods.naive_bayes.cells import Cells
from headstart.outcomes.classes import Classes
from headstart.records import Record, Sizes, require, stored


@dataclass(frozen=True)
class Group(Record):
    """Draws of a hyperprior: Dirichlet `parameters` by cell, and `weights` by block."""

    share: float = stored("share", least=5e-324, below=2)
    parameters: Array = stored("parameters", "cells", "draws", least=5e-324)
    weights: Array = stored("weights", "blocks", "draws", least=0)

    def check(self, sizes: Sizes) -> None:
        require(self.weights.any(axis=1).all(), "draws")


@dataclass(frozen=True)
class DirichletPrior(Prior):
    """`diagnostics` has each block's R-hat and effective sample size.

    A `pooled` prior holds the sources' counts themselves, so their rows are not counted again.
    """

    tag = "naive-bayes"

    cells: Cells = stored("cells")
    groups: list[Group] = stored("groups")
    diagnostics: Array | None = stored("diagnostics", "blocks", 2, least=None, default=None)
    pooled: bool = stored("pooled", default=False)

    @cached_property
    def totals(self) -> list[Array]:
        return [np.add.reduceat(group.parameters, self.cells.edges[:-1]) for group in self.groups]

    def check(self, sizes: Sizes) -> None:
        require(self.groups, "groups")

    def condition(self, labelled: Batch) -> "DirichletPosterior":
        if self.pooled:
            labelled = labelled.where(~labelled.rows.learned)
        cells = self.cells.of(labelled.values, labelled.codes)
        need_evidence = len(self.groups) > 1  # it serves only to choose between groups
        rows = cells, labelled.rows.learned, labelled.starts, need_evidence
        fits = [
            dirichlet.reweight(group.parameters, totals, group.weights, self.cells.block_of, *rows)
            for group, totals in zip(self.groups, self.totals, strict=True)
        ]
        joint = np.log([[group.share] for group in self.groups]) + [fit[2] for fit in fits]
        log_shares = joint - logsumexp(joint, axis=0)
        return DirichletPosterior(self, labelled, fits[0][0], [fit[1] for fit in fits], log_shares)

    def costs(self) -> tuple[int, int]:
        task_cost = sum(group.weights.size + 2 * len(group.parameters) for group in self.groups)
        return 3 * len(self.cells.edges), task_cost

    def draw_costs(self, values_per_row: int) -> tuple[int, int]:
        row_cost, task_cost = self.costs()
        return row_cost + values_per_row, task_cost + 1024 * int(self.cells.edges[-1])


@dataclass(frozen=True)
class DirichletPosterior(BayesianPosterior):
    prior: DirichletPrior
    labelled: Batch
    counts: Array
    weights: list[Array]
    log_shares: Array

    def predict(self, query: Batch) -> Array:
        """Blocks are independent, so averaging over the draws means multiplying mean rates."""
        cells, owners = self._cells(query), query.owners
        log_rates = np.pad(np.log(self._moments[:, 0]), ((0, 0), (0, 0), (0, 1)))  # -1 reads a zero
        joint = log_rates[:, owners[:, None, None], cells].sum(axis=3)
        return _normalised(logsumexp(joint + self.log_shares[:, owners, None], axis=0))

    def draws(self, query: Batch, count: int) -> Array:
        edges, owners = self.prior.cells.edges, query.owners
        rates = np.zeros((len(self.counts), edges[-1] + 1, count))
        ends = np.exp(self.log_shares).cumsum(axis=0)[:-1, :, None]
        chosen = ((np.arange(count) + 0.5) / count > ends).sum(axis=0)
        for place, (group, weights) in enumerate(zip(self.prior.groups, self.weights, strict=True)):
            wanted = chosen == place
            dirichlet.draw_log_rates(rates, wanted, group.parameters, edges, self.counts, weights)
        cells = self._cells(query).transpose(2, 0, 1)
        joint = np.zeros((len(owners), self.prior.cells.classes, count))
        for feature in cells:
            joint += rates[owners[:, None], feature]
        return _normalised(joint.transpose(0, 2, 1))

    def explain(self, schema: Schema, outcome: Classes) -> pd.DataFrame:
        """Probabilities of a level given the class. A high `concentration` means tasks share it."""
        cells = self.prior.cells
        shared, spread = self.prior.condition(self.labelled.window(0, 0))._summary()
        own, own_sd = self._summary()
        log_alpha = [
            (weights[0] * np.log(totals)).sum(axis=1)
            for weights, totals in zip(self.weights, self.prior.totals, strict=True)
        ]
        concentration = np.exp(np.exp(self.log_shares[:, 0]) @ log_alpha)[cells.block_of]
        return cells.describe(schema, outcome.values).assign(
            shared=shared, spread=spread, own=own, own_sd=own_sd, concentration=concentration
        )

    def _cells(self, query: Batch) -> Array:
        """A level with no rows is left out, as a blank is. Its rates would undo the class rates."""
        cells, empty = self.prior.cells.under_each_class(query.values), self.prior.cells.empty
        if empty.size:
            silent = np.zeros((len(self.counts), self.prior.cells.edges[-1] + 1), bool)
            silent[:, empty] = ~self.counts[:, empty].any(axis=1, keepdims=True)
            cells[silent[query.owners[:, None, None], cells]] = -1
        return cells

    @cached_property
    def _moments(self) -> Array:
        """Indexed by group, first or second moment, task and cell."""
        prior, edges, moments = self.prior, self.prior.cells.edges, []
        for group, totals, weights in zip(prior.groups, prior.totals, self.weights, strict=True):
            moments.append(dirichlet.moments(group.parameters, totals, edges, self.counts, weights))
        return np.array(moments)

    def _summary(self) -> tuple[Array, Array]:
        mean, square = np.tensordot(np.exp(self.log_shares[:, 0]), self._moments[:, :, 0], 1)
        return mean, np.sqrt((square - mean**2).clip(0))


def _normalised(log_joint: Array) -> Array:
    return softmax(log_joint, axis=-1).clip(1e-12, 1 - 1e-12)
