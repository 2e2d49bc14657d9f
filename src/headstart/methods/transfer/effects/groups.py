"""The effects of groups that tasks lie in or across, which every label informs at once.

The prior has each group as the sources showed it. What other tasks have said since comes from the
ledger, and travels after a row's stored slots: the mean by score and the variance of their sum.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data import ledger
from headstart.data.batch import Batch, group, id_codes, starts_of
from headstart.data.ledger import Book, Cells, Messages
from headstart.inference.compiled.gaussians import INERT
from headstart.inference.streams import Streams
from headstart.methods.transfer.model.parts import Grouping, Inputs, MeanTerm, TaskBasis
from headstart.records import Record, Sizes, positions, require, stored

_MOST_CELLS = 64  # of a task, that have weights of their own
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class GroupTable(Record):
    """Each row of `levels` marks the columns whose ids together name a group, and has a variance.

    The sources' groups have sorted `keys`, with their effects' `means` and `errors` as variances.
    A row's beliefs follow its first `width` slots.
    """

    slots: Array = positions("slots", "group columns", below="slots")
    levels: Array = stored("levels", "group levels", "group columns", dtype=np.bool_, least=None)
    variances: Array = stored("variances", "group levels", least=5e-324)
    keys: Array = stored("keys", "groups", least=0, below=2.0**53)
    means: Array = stored("means", "groups", "grouped scores")
    errors: Array = stored("errors", "groups", least=5e-324)
    width: int = stored("width", least=2)

    def check(self, sizes: Sizes) -> None:
        require(self.width == sizes["slots"] > self.slots.max() + 1, "groups")
        require(len(self.keys) and 0 < self.means.shape[1] <= sizes["scores"], "groups")

    def cells(self, values: Array) -> tuple[Cells, Array]:
        """Each row's cell, and its groups' means by score. A blank id gives the key 0."""
        groups = group_keys(values, self.slots, self.levels)
        places = np.searchsorted(self.keys, groups).clip(max=len(self.keys) - 1)
        known = self.keys[places] == groups
        errors = np.where(known, self.errors[places], self.variances)
        return Cells(combined(groups, 0), groups, errors), self.means[places] * known[..., None]

    def beliefs(self, values: Array) -> Array:
        if values.shape[1] > self.width:
            return values[:, self.width :].astype(float)
        cells, means = self.cells(values)
        return np.column_stack([means.sum(axis=1), cells.variances.sum(axis=1)])

    def believing(self, rows: Batch, beliefs: Array) -> Batch:
        values = np.full((len(beliefs), self.width + beliefs.shape[1]), np.nan, np.float32)
        width = min(rows.values.shape[1], self.width)
        values[:, :width], values[:, self.width :] = rows.values[:, :width], beliefs
        return replace(rows, rows=rows.rows._replace(values=values))


def group_keys(values: Array, slots: Array, levels: Array) -> Array:
    ids = np.column_stack([id_codes(values, slot) for slot in slots.tolist()])
    keys = [combined(np.nan_to_num(ids[:, used]), at + 1) for at, used in enumerate(levels)]
    return np.column_stack(keys) * ~(np.isnan(ids) @ levels.T)


def combined(codes: Array, seed: int) -> Array:
    """A hash of each row of whole numbers, which a float holds exactly."""
    state = np.full(len(codes), seed, np.uint64)
    for column in codes.astype(np.uint64).T:
        state = (state * _ODD ^ column) * _ODD
        state ^= state >> np.uint64(32)
    return (state >> np.uint64(12)).astype(float)


@dataclass(frozen=True)
class GroupMeans(MeanTerm):
    tag = "group means"
    title = "group effects"
    is_bounded = False

    table: GroupTable = stored("table")
    scores: int = stored("scores", least=1)

    def check(self, sizes: Sizes) -> None:
        require(self.scores == sizes["scores"], "groups")

    def score(self, values: Array, matrix: Array) -> Array:
        means, scores = self.table.beliefs(values)[:, :-1], np.zeros((len(values), self.scores))
        scores[:, : means.shape[1]] = means
        return scores

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        """They are no features, and so count towards the base."""
        return np.zeros(0, int), np.zeros((len(values), 0, self.scores))


@dataclass(frozen=True)
class Groups(Grouping):
    """To one task, what is unknown of a cell's effect is a weight of its own.

    The first term stands for the cells in which the task has no label.
    """

    tag = "groups"

    table: GroupTable = stored("table")

    def basis(self, labelled: Batch, inputs: Inputs) -> TaskBasis:
        (known, owners, _, places), width = self._distinct(labelled), self.basis_width(labelled)
        index = pd.Index(known.keys + 1j * owners)

        def columns(rows: Batch) -> tuple[Cells, Array, Array]:
            cells, deviations = (
                self.table.cells(rows.values)[0],
                self.table.beliefs(rows.values)[:, -1] ** 0.5,
            )
            found = np.r_[places + 1, 0][index.get_indexer(pd.Index(cells.keys + 1j * rows.owners))]
            return cells, found * (found < width), deviations

        def at(rows: Batch, inputs: Inputs) -> Array:
            _, found, deviations = columns(rows)
            terms = np.zeros((len(found), 1, width))
            terms[np.arange(len(found)), 0, found] = deviations * (
                (found > 0) | (rows is not labelled)
            )
            return terms

        def tied(task: int, rows: Batch, streams: Streams, scores: int) -> tuple[Array, Array]:
            cells, found, deviations = columns(rows)
            own, normals = (
                np.flatnonzero((owners == task) & (places + 1 < width)),
                np.zeros((scores, width, streams.count)),
            )
            normals[:, 1 + places[own]] = _drawn(known.take(own), streams, scores)
            return normals, _drawn(cells, streams, scores) * (deviations * (found == 0))[:, None]

        has_noise = self.table.means.shape[1] < inputs.shared.shape[1]
        used = np.array([1.0, INERT]) if has_noise else np.ones(1)
        return TaskBasis(at, np.outer(used, np.ones(width)), tied=tied)

    def basis_width(self, labelled: Batch) -> int:
        ids, owners = labelled.values[:, self.table.slots].view(np.uint32), labelled.owners
        moves = (ids[1:] != ids[:-1]).any(axis=1) & (owners[1:] == owners[:-1])
        return 2 + min(int(np.bincount(owners[1:], moves).max(initial=0)), _MOST_CELLS - 1)

    def scores(self, prior: Any) -> int:
        """How many of a task's own scores the groups act on."""
        return min(self.table.means.shape[1], len(prior.population.mixture.means[0]))

    def informed(self, prior: Any, rows: Batch, book: Book) -> Batch:
        cells, means = self.table.cells(rows.values)
        _, firsts, places = np.unique(cells.keys + 1j * rows.owners, True, True)
        asked = rows.names, rows.owners[firsts], cells.take(firsts)
        shifts, variances = ledger.heard(book, *asked, self.scores(prior))
        shifts, variances = prior.likelihood.unrotated(shifts), variances.mean(axis=1)
        return self.table.believing(
            rows, np.column_stack([means.sum(axis=1) + shifts[places], variances[places]])
        )

    def messages(self, prior: Any, held: Batch) -> Messages:
        """What all a task's rows say, less what those say that the prior has already learned."""
        fresh = held.where(~held.rows.learned)
        cells, owners, _, _ = self._distinct(fresh)
        named, index = cells.groups.all(axis=1), pd.Index(cells.keys + 1j * owners)
        figures = np.zeros((len(owners) + 1, 1 + 2 * (scores := self.scores(prior))))
        held = held.where((fresh.sizes > 0)[held.owners])
        for sign, rows in ((1, held), (-1, held.where(held.rows.learned))):
            for pairs, said in self._said(prior, rows):
                figures[index.get_indexer(pd.Index(pairs)), 1:] += sign * said
        figures[:, 0], figures[:, 1 : 1 + scores] = 1, figures[:, 1 : 1 + scores].clip(0)
        kept = np.flatnonzero(named)
        return Messages(owners[kept], cells.take(kept), figures[kept])

    def _said(self, prior: Any, rows: Batch) -> Iterator[tuple[Array, Array]]:
        """A task with more cells than it has weights speaks as several, a chunk at a time."""
        _, owners, cell_of, places = self._distinct(rows)
        pieces, piece_of = np.unique(
            (places // _MOST_CELLS * len(rows) + owners)[cell_of], return_inverse=True
        )
        tasks = pieces % len(rows)
        rows = group(rows.names[tasks], piece_of, rows.rows, 0 * rows.rows.keys)[0]
        row_cost, task_cost = prior.costs()
        for chunk in rows.chunks(row_cost, task_cost + prior.basis_cost(rows)):
            posterior = prior.condition(rows.span(chunk).replicated())
            cells, owners, _, places = self._distinct(posterior.labelled)
            span = next(span for basis, span in posterior.spans if basis.tied)
            count = self.scores(prior)
            mean, variance = (
                each[owners, :count, 1 + places] for each in posterior.group_moments(span)
            )
            deviations, variance = (
                cells.variances.sum(axis=1, keepdims=True) ** 0.5,
                variance.clip(1e-9, 1),
            )
            precision = 1 / variance - 1
            potential = mean / variance
            # A task that is unlike all the sources says nothing of its groups.
            said = (
                np.hstack([precision / deviations, potential])
                / deviations
                * (1 - posterior.novelty[owners, None])
            )
            yield cells.keys + 1j * tasks[chunk][owners], said

    def _distinct(self, rows: Batch) -> tuple[Cells, Array, Array, Array]:
        """Each task's cells, their tasks, each row's cell, and each cell's place in its task."""
        cells = self.table.cells(rows.values)[0]
        _, firsts, cell_of = np.unique(rows.owners + 1j * cells.keys, True, True)
        owners = rows.owners[firsts]
        places = np.arange(len(firsts)) - starts_of(np.bincount(owners, None, len(rows)))[owners]
        return cells.take(firsts), owners, cell_of, places


def _drawn(cells: Cells, streams: Streams, scores: int) -> Array:
    """Standard normals by score, cell and draw, which are alike as far as cells share groups."""
    keys, places = np.unique(cells.groups, return_inverse=True)
    normals = np.reshape(
        [
            streams.shared(f"group {key}").standard_normal((scores, streams.count))
            for key in keys.tolist()
        ],
        (len(keys), scores, streams.count),
    )
    shares = cells.variances / cells.variances.sum(axis=1, keepdims=True)
    return np.einsum("cl,clkd->kcd", shares**0.5, normals[places.reshape(shares.shape)])
