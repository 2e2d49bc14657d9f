"""Learn the groups' effects, and the variance between them at each level, from every source row.

Given the sites of expectation propagation this is a Gaussian mixed model, in which tasks have only
their intercepts. Its variances are those of restricted maximum likelihood, as in lme4.
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import cg

from headstart.compute import Array
from headstart.data.batch import Batch, id_codes
from headstart.errors import warn
from headstart.inference.variances import updated_variance
from headstart.methods.transfer.effects.groups import (
    GroupMeans,
    Groups,
    GroupTable,
    combined,
    group_keys,
)
from headstart.methods.transfer.fit.marginal import Marginal
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.mean.linear import Linear
from headstart.methods.transfer.model.parts import inputs_of

_ROUNDS, _STEPS = 6, 8  # of the sites, and of the variances for each
_DENSE_GROUPS = 400  # with more, the groups' errors are taken as independent
_USUAL_VARIANCE, _FREE, _LEAST = 0.1, 1e4, 1e-6
_ROWS_IN_A_PAIR = 2.0  # with fewer on average, the effect of two groups together is only noise
_ROWS_OF_A_NAMESAKE = 4


class _Evidence(NamedTuple):
    """By row: the sites' precision, and by score their potential on intercepts and groups."""

    precision: Array
    potential: Array


def learn(training: Training) -> Training:
    schema, rows = training.sources.schema, training.sources.batch
    slots = np.array([at.start for block, at in schema.blocks if block.part == "group"], int)
    if not len(slots):
        return training
    ids = np.column_stack([id_codes(rows.values, slot) for slot in slots.tolist()])
    for column, name in enumerate(name for name, role in schema.roles.items() if role == "group"):
        _warn_of_namesakes(rows, ids[:, column], name)
    levels, scales = _levels(ids), training.likelihood.scales
    fit = _Fit(rows, group_keys(rows.values, slots, levels), levels, scales.sloped.sum())
    own, shift = training.fit.own_variances.copy(), np.zeros(len(scales.sloped))
    fit.variances[:], fit.task_variance = _USUAL_VARIANCE, own[scales.sloped, 0].mean()
    for _ in range(_ROUNDS):
        evidence, noise_step = _evidence(training, fit, own, shift)
        fit.update(
            evidence, 1e-3 if training.likelihood.plain else 1.0, training.likelihood.newton_share
        )
        own[scales.sloped, 0], shift = fit.task_variance, shift + noise_step
    shift[scales.sloped] = fit.effects[-1]
    table = GroupTable(
        slots, levels, fit.variances, fit.keys, fit.effects[:-1], fit.errors, schema.slots
    )
    # Later steps must meet each task as it will be met in use: with what the others say.
    sample = training.sample
    left_out = fit.without_own_task(evidence, rows.names, sample.batch, table)
    sample = replace(sample, batch=table.believing(sample.batch, left_out))
    linear, *others = training.mean
    means = GroupMeans(table, sample.scores)
    added = means.score(sample.batch.values, sample.matrix) + shift
    return replace(
        training,
        sample=sample,
        fit=training.fit._replace(scores=training.fit.scores + added, own_variances=own),
        mean=[cast(Linear, linear).raised(shift), *others, means],
        held_out=training.held_out + added,
        effects=[*training.effects, Groups(table)],
    )


def _levels(ids: Array) -> Array:
    """A column that is nested in another is named with it, so its ids may later recur elsewhere.

    Two that cross also have an effect together, which is what class A of each school comes to.
    """
    table, width = pd.DataFrame(ids), ids.shape[1]
    levels, counts = np.eye(width, dtype=bool), table.nunique().to_numpy()
    for pair in combinations(range(width), 2):
        finer, coarser = sorted(pair, key=lambda column: -counts[column])
        both = table[list(pair)].dropna()
        if (pairs := len(both.drop_duplicates())) == both[finer].nunique():
            levels[finer, coarser] = True
        elif len(both) >= _ROWS_IN_A_PAIR * pairs:
            levels = np.vstack([levels, np.isin(range(width), pair)])
    return levels


def _warn_of_namesakes(rows: Batch, ids: Array, name: str) -> None:
    sizes = pd.Series(ids).groupby([rows.owners, ids]).size()
    spread = sizes.groupby(level=0).size() > 1
    if spread.mean() > 0.5 and sizes.median() >= _ROWS_OF_A_NAMESAKE:
        warn(
            f"Most tasks have rows in several groups of {name!r}, and each id is taken as one task "
            "that crosses them. If groups reuse ids, as schools do for their classes, make the "
            "task's id from both columns."
        )


def _evidence(training: Training, fit: "_Fit", own: Array, shift: Array) -> tuple[_Evidence, Array]:
    """Also a Newton step for any log noise, part of which the groups have now explained."""
    sample, rows, sloped = (
        training.sample,
        training.sources.batch,
        training.likelihood.scales.sloped,
    )
    offsets, parts, noise = fit.design @ fit.effects, [], np.zeros((2, len(sloped)))
    for tasks in rows.chunks(len(sample.design) + own.size, own.size * own.shape[1]):
        chunk, known = rows.span(tasks), offsets[rows.starts[tasks.start] : rows.starts[tasks.stop]]
        matrix, shared, _ = inputs_of(sample.design, training.mean, chunk.values)
        shared = shared + shift
        shared[:, sloped] += known
        marginal = Marginal(sample, (chunk, matrix))
        found = marginal.update(shared, own, sweeps=4)
        precision = marginal.precisions[:, sloped].mean(axis=1) + 1e-12
        current = known + found.mean[:, sloped, 0][chunk.owners]
        parts.append(
            (precision, marginal.residuals(found)[:, sloped] + precision[:, None] * current)
        )
        noise += (
            found.mean[..., 0].sum(axis=0),
            (1 - found.covariance[..., 0, 0] / own[:, 0]).sum(axis=0),
        )
    # The groups' effects were fitted to these rows, and so make the noise look smaller than it is.
    spent = fit.measured / (2 * len(offsets))
    step = np.where(sloped, 0, noise[0] / noise[1].clip(1e-300) + spent).clip(-1, 1)
    return _Evidence(*map(np.concatenate, zip(*parts, strict=True))), step


def _leading(effects: Array) -> Array:
    """Along the direction in which they vary most. With ordered classes, that has nearly all."""
    return effects @ np.linalg.eigh(effects.T @ effects)[1][:, -1]


class _Fit:
    """The `effects` are those of the groups with these `keys`, and last a free intercept."""

    def __init__(self, rows: Batch, groups: Array, levels: Array, scores: int) -> None:
        self.keys, places = np.unique(np.where(groups, groups, 1), return_inverse=True)
        self.owners, self.places, count = rows.owners, places.reshape(groups.shape), len(groups)
        self.level = np.zeros(len(self.keys), int)
        self.level[self.places] = np.arange(len(levels))
        columns = np.column_stack([self.places, np.full(count, len(self.keys))]).ravel()
        entries = np.column_stack([groups > 0, np.ones(count)]).ravel()
        self.design = sparse.csr_array(
            (entries, (np.arange(count).repeat(len(levels) + 1), columns))
        )
        self.tasks = sparse.csr_array((np.ones(count), (rows.owners, np.arange(count))))
        self.cells = np.unique(combined(groups, 0), return_index=True, return_inverse=True)[1:]
        self.pairs = np.unique(self.cells[1] * len(rows) + rows.owners, True, True)[1:]
        self.rivals = ~(levels[:, None] >= levels).all(
            axis=2
        )  # the levels that do not contain each
        self.effects, self.errors = np.zeros((len(self.keys) + 1, scores)), np.zeros(len(self.keys))
        self.variances, self.task_variance, self.measured = np.zeros(len(levels)), 0.0, 0.0

    def update(self, evidence: _Evidence, strength: float, share: float) -> None:
        precision, potential = evidence
        weighted = sparse.diags_array(precision) @ self.design
        own, cross, totals = self.design.T @ weighted, self.tasks @ weighted, self.tasks @ precision
        by_task, before = self.tasks @ potential, self.effects
        for _ in range(_STEPS):
            prior, kept = (
                np.r_[self.variances[self.level], _FREE],
                1 / (totals + 1 / self.task_variance),
            )
            system = (
                own - cross.T @ sparse.diags_array(kept) @ cross + sparse.diags_array(1 / prior)
            )
            wanted = self.design.T @ potential - cross.T @ (kept[:, None] * by_task)
            self.errors = 1 / (self._passed(precision)[0] + 1 / prior[:-1])
            if len(prior) <= _DENSE_GROUPS:
                covariance = np.linalg.inv(system.toarray())
                self.effects, errors = covariance @ wanted, covariance.diagonal()[:-1]
                shaken = cross.multiply(cross @ covariance).sum(axis=1)
            else:
                scaling = sparse.diags_array(1 / system.diagonal())
                starts = zip(wanted.T, self.effects.T, strict=True)
                self.effects = np.column_stack(
                    [cg(system, b, x, M=scaling, maxiter=200)[0] for b, x in starts]
                )
                errors, shaken = self.errors, cross.power(2) @ np.r_[self.errors, 0]
            self.intercepts = kept[:, None] * (by_task - cross @ self.effects)
            measured = np.bincount(self.level, 1 - errors / prior[:-1], len(self.variances)).clip(0)
            scatter = np.bincount(self.level, _leading(self.effects[:-1]) ** 2, len(measured))
            self.variances = updated_variance(scatter, measured, _USUAL_VARIANCE, strength).clip(
                _LEAST
            )
            tasks = (1 - (kept + kept**2 * shaken) / self.task_variance).clip(0).sum()
            scatter = (self.intercepts**2).mean(axis=1).sum()
            self.task_variance = max(
                float(updated_variance(scatter, tasks, _USUAL_VARIANCE, strength)), _LEAST
            )
        self.effects, self.measured = before + share * (self.effects - before), measured.sum()

    def _passed(self, precision: Array) -> tuple[Array, Array]:
        """Each group's precision, and by level each pair of a task and a cell's part in it."""
        firsts, pair_of = self.pairs
        own, cells = np.bincount(pair_of, precision), self.cells[1][firsts]
        own -= own**2 / (self.tasks @ precision + 1 / self.task_variance)[self.owners[firsts]]
        totals, rivals = np.bincount(cells, own)[:, None], self.rivals @ self.variances
        passed, others = totals / (1 + totals * rivals), totals[cells] - own[:, None]
        named = self.places[self.cells[0]].ravel()
        return np.bincount(named, passed.ravel(), len(self.keys)), passed[cells] - others / (
            1 + others * rivals
        )

    def without_own_task(
        self, evidence: _Evidence, names: Array, rows: Batch, table: GroupTable
    ) -> Array:
        """The beliefs of some of the rows, had their own task been no source."""
        firsts, pair_of = self.pairs
        fitted = self.design @ self.effects + self.intercepts[self.owners]
        gradients = (
            pd.DataFrame(evidence.potential - evidence.precision[:, None] * fitted)
            .groupby(pair_of)
            .sum()
        )
        places, parts = self.places[firsts], self._passed(evidence.precision)[1]
        errors = (1 / np.maximum(1 / self.errors[places] - parts, 1 / self.variances)).sum(axis=1)
        means = (
            (self.design @ self.effects)[firsts]
            - self.effects[-1]
            - errors[:, None] * gradients.to_numpy()
        )
        keys = combined(self.keys[places] * (self.keys[places] > 1), 0)
        tasks = pd.Index(names).get_indexer(pd.Index(rows.names))[rows.owners]
        asked = pd.Index(table.cells(rows.values)[0].keys + 1j * tasks)
        return np.column_stack([means, errors])[
            pd.Index(keys + 1j * self.owners[firsts]).get_indexer(asked)
        ]
