"""Split rows' scores among their columns: how far each moves a row from an average one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.own_columns import CELL_SLOTS, column_of
from headstart.encoding.schema import Schema
from headstart.methods.transfer.adjust.correction import Correction
from headstart.methods.transfer.model.parts import Inputs, Predicted, design_matrix
from headstart.methods.transfer.model.prior import TransferPosterior, TransferPrior

_Score = Callable[[Batch, Array, Array], Array]  # of rows, their matrix, and the columns removed


class Columns:
    """The columns that a query's rows use: the model's, then any that tasks brought."""

    def __init__(self, schema: Schema, query: Batch, vocabulary: Vocabulary) -> None:
        self.schema, cells = schema, query.values[:, schema.width : schema.slots : CELL_SLOTS]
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
        sums = members @ amounts.swapaxes(0, 1).reshape(len(slots), len(amounts) * amounts.shape[2])
        return sums.reshape(len(self.names), len(amounts), amounts.shape[2]).swapaxes(0, 1)

    def blank(self, column: int, values: Array) -> None:
        values[:, np.flatnonzero(self.of_slot == column)] = np.nan
        codes = [code for code, name in self._own.items() if name == self.names[column]]
        cells = values[:, self.schema.width : self.schema.slots : CELL_SLOTS]
        cells[np.isin(cells, codes)] = np.nan


def score_parts(posterior: TransferPosterior, rows: Batch, columns: Columns) -> Array:
    """Each column's part in the predicted scores, shaped (rows, columns, scores)."""
    prior, likelihood, design = posterior.prior, posterior.prior.likelihood, posterior.prior.design
    inputs, own_terms, found = (
        prior.inputs(rows.values),
        prior.population.own_terms,
        posterior._weights,
    )
    weights = np.einsum("mt,mtkd->tkd", found.membership, np.array(found.means))[rows.owners]

    shared = np.zeros((len(weights), len(columns.names), likelihood.scores))
    held, edges = inputs.matrix, prior.edges
    if edges is not None:
        held = edges.held(design_matrix(design, prior.mean, rows.values))
        excess = (inputs.matrix - held)[:, edges.terms]
        shared += columns.total(
            design.slot[edges.terms], excess[..., None] * edges.line[edges.terms]
        )
    for term in prior.mean:
        shared += columns.total(*term.parts(rows.values, held, design.slot))
    parts = likelihood.rotated(shared) * weights[:, None, :, 0]
    own = weights[..., 1 : 1 + len(own_terms)].mT * inputs.matrix[:, own_terms, None]
    parts += columns.total(design.slot[own_terms], own)

    def from_bases(rows: Batch, matrix: Array, gone: Array) -> Array:
        moved = Inputs(matrix, inputs.shared)
        added = [(b.at(rows, moved) * weights[..., at]).sum(axis=2) for b, at in posterior.spans]
        return np.sum(added, axis=0)

    if posterior.bases:
        removal = _Removal(prior, rows, inputs.matrix, columns, columns.schema.level_slots)
        parts[:, removal.order] += removal.parts(from_bases)
    scores = found.scores(posterior._features(rows, inputs), rows.starts)
    parts = likelihood.unrotated(parts) * likelihood.flattening(scores)[:, None, None]

    def from_shifts(rows: Batch, matrix: Array, gone: Array) -> Array:
        moved = Inputs(matrix, inputs.shared - shared[:, gone].sum(axis=1))
        before = likelihood.shifted(prediction, -parts[:, gone].sum(axis=1))
        return np.sum(posterior._shifts(Predicted(rows, moved, before)), axis=0)

    for near in (each.neighbourhood for each in prior.adjustments if isinstance(each, Correction)):
        removal = _Removal(prior, rows, inputs.matrix, columns, near.level_slots)
        prediction, trusted = posterior.predicted(rows, inputs).prediction, 1 - posterior.novelty
        parts[:, removal.order] += removal.parts(from_shifts) * trusted[rows.owners, None, None]
    return parts


class _Removal:
    """For what has no closed form: what is lost as each column in turn becomes average.

    The mean over an order and its reverse is the Shapley value, unless three columns interact.
    """

    def __init__(
        self, prior: TransferPrior, rows: Batch, matrix: Array, columns: Columns, slots: Array
    ) -> None:
        """It takes the columns in `slots`, and those on which tasks have weights."""
        self.rows, self.matrix, self.columns = rows, matrix, columns
        design, schema = prior.design, columns.schema
        self.of_term = columns.of_slot[design.slot]
        slots = np.r_[design.slot[prior.population.own_terms], slots]
        used = np.union1d(columns.of_slot[slots], columns.brought)
        # There is no average time, so a task's level at the row's time stays in the base.
        kept = [column for column in used[used >= 0] if columns.names[column] != schema.order]
        self.order = np.array(sorted(kept, key=columns.names.__getitem__), int)

    def parts(self, score: _Score) -> Array:
        """By row, column of `order`, and score."""
        forwards, backwards = self._losses(score, self.order), self._losses(score, self.order[::-1])
        return (forwards + backwards[:, ::-1]) / 2

    def _losses(self, score: _Score, order: Array) -> Array:
        values, matrix = self.rows.values.copy(), self.matrix.copy()
        rows = replace(self.rows, rows=self.rows.rows._replace(values=values))
        scores = [score(rows, matrix, order[:0])]
        for step, column in enumerate(order, 1):
            self.columns.blank(column, values)
            matrix[:, self.of_term == column] = 0
            scores.append(score(rows, matrix, order[:step]))
        return -np.diff(scores, axis=0).swapaxes(0, 1)
