"""Split rows' scores among their columns: how far each moves a row from an average one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from headstart.compute import Array
from headstart.encoding.batch import UNSEEN, Batch
from headstart.encoding.own_columns import CELL_SLOTS, column_of
from headstart.encoding.schema import Schema
from headstart.encoding.vocabulary import Vocabulary
from headstart.methods.transfer.prior import TransferPosterior
from headstart.methods.transfer.stage import Inputs


class Columns:
    """The columns that a query's rows use: the model's, then any that tasks brought."""

    def __init__(self, schema: Schema, query: Batch, vocabulary: Vocabulary) -> None:
        self.schema, cells = schema, query.values[:, schema.width :: CELL_SLOTS]
        self._own = {
            code: column_of(code, vocabulary)[0] for code in np.unique(cells[~np.isnan(cells)])
        }
        used = {feature.name for feature in schema.features}
        self.names = [name for name in schema.names if name in used]
        self.names += sorted(set(self._own.values()))
        places = {name: place for place, name in enumerate(self.names)}
        # The intercept's slot is -1, and belongs to no column.
        self.of_slot = np.array([*(places[feature.name] for feature in schema.features), -1])
        self.brought = np.arange(len(used), len(self.names))

    def total(self, slots: Array, amounts: Array) -> Array:
        """From amounts by row, part and score, those by row, column and score."""
        places = self.of_slot[slots]
        parts = np.flatnonzero(places >= 0)
        shape = len(self.names), len(slots)
        members = sparse.csr_array((np.ones(len(parts)), (places[parts], parts)), shape)
        sums = members @ amounts.swapaxes(0, 1).reshape(len(slots), -1)
        return sums.reshape(len(self.names), len(amounts), amounts.shape[2]).swapaxes(0, 1)

    def blank(self, column: int, values: Array) -> None:
        values[:, np.flatnonzero(self.of_slot == column)] = np.nan
        codes = [code for code, name in self._own.items() if name == self.names[column]]
        cells = values[:, self.schema.width :: CELL_SLOTS]
        cells[np.isin(cells, codes)] = np.nan


def score_parts(posterior: TransferPosterior, rows: Batch, columns: Columns) -> Array:
    """Each column's part in the posterior mean of the scores, shaped (rows, columns, scores)."""
    prior, likelihood, design = posterior.prior, posterior.prior.likelihood, posterior.prior.design
    inputs, own_terms = prior.inputs(rows.values), prior.effects.own_terms
    found = posterior._weights
    weights = np.einsum("mt,mtkd->tkd", found.membership, np.array(found.means))[rows.owners]

    shared = np.zeros((len(weights), len(columns.names), likelihood.scores))
    for stage in prior.stages:
        if (split := stage.parts(rows.values, inputs.matrix, design.slot)) is not None:
            shared += columns.total(*split)
    parts = likelihood.rotated(shared) * weights[:, None, :, 0]
    own = weights[..., 1 : 1 + len(own_terms)].mT * inputs.matrix[:, own_terms, None]
    parts += columns.total(design.slot[own_terms], own)

    def from_bases(rows: Batch, inputs: Inputs) -> Array:
        added = ((b.at(rows, inputs) * weights[..., at]).sum(axis=2) for b, at in posterior.spans)
        return np.sum(list(added), axis=0)

    if posterior.bases:
        slots = columns.schema.level_slots
        new = slots[(rows.values[:, slots] <= UNSEEN).any(axis=0)]
        used = np.union1d(columns.of_slot[np.r_[design.slot[own_terms], new]], columns.brought)
        used = np.array(
            [c for c in used if c >= 0 and columns.names[c] != columns.schema.order], int
        )
        terms = columns.of_slot[design.slot]
        for order in (used, used[::-1]):
            parts[:, order] += _removing(from_bases, rows, inputs, order, columns, terms) / 2
    return likelihood.unrotated(parts)


def _removing(
    score: Callable[[Batch, Inputs], Array],
    rows: Batch,
    inputs: Inputs,
    order: Array,
    columns: Columns,
    of_term: Array,
) -> Array:
    """What is lost as each column in turn becomes average.

    The mean over an order and its reverse is the Shapley value, unless three columns interact.
    """
    values, matrix = rows.values.copy(), inputs.matrix.copy()
    rows, inputs = replace(rows, rows=rows.rows._replace(values=values)), Inputs(matrix, inputs[1])
    scores = [score(rows, inputs)]
    for column in order:
        columns.blank(column, values)
        matrix[:, of_term == column] = 0
        scores.append(score(rows, inputs))
    return -np.diff(scores, axis=0).swapaxes(0, 1)
