"""A learned correction to the Bayesian scores, from a task's labelled rows near the query.

Weights of a task's own capture smooth departures. This captures local ones: that a speaker's
vowels lie close together, or that a customer repeats a choice. It treats every class alike, so
what it learns on one class serves them all.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.encoding.batch import Batch
from headstart.inference.links import probabilities
from headstart.methods.transfer.forest import Forest
from headstart.methods.transfer.shared import Inputs
from headstart.methods.transfer.votes import neighbour_votes


class Seen(NamedTuple):
    """Rows, with the Bayesian model's class probabilities for them."""

    batch: Batch
    inputs: Inputs
    chances: Array


class Clues(NamedTuple):
    """For each query row and score: the Bayesian score, and the evidence for changing it."""

    base: Array
    linear: Array
    context: Array

    def for_trees(self) -> Array:
        both = np.concatenate([self.linear, self.context], axis=2)
        return both.reshape(-1, both.shape[2])


@dataclass(frozen=True)
class Neighbourhood:
    """Distance is over `terms`, scaled so that a task's rows are about one apart."""

    terms: Array
    scale: float
    level_slots: Array

    def clues(self, labelled: Seen, query: Seen) -> Clues:
        seen, expected, variance, nearest = neighbour_votes(
            *self._points(labelled), labelled.batch.labels, labelled.chances, *self._points(query)
        )
        classes, scores = query.chances.shape[1], query.inputs.shared.shape[1]
        counts = np.zeros((len(labelled.batch), classes))
        np.add.at(counts, (labelled.batch.owners, labelled.batch.labels), 1)
        counts = counts[query.batch.owners]
        labels = counts.sum(axis=1, keepdims=True)
        own, crowd = np.log(query.chances.clip(1e-9)), np.log(probabilities(query.inputs.shared))
        closeness = np.log(nearest + 0.02)
        linear = np.stack(
            [
                own,
                own * np.log1p(labels).clip(max=4) / 2,
                crowd,
                crowd / (1 + labels / 4),
                np.log((counts + 0.5) / (labels + 0.5 * classes)),
                counts == 0,
                closeness,
                closeness * (counts > 0),
                nearest * (counts > 0),
                *((seen - expected) / (variance + 1)).transpose(1, 0, 2),
                *np.log1p(10 * seen).transpose(1, 0, 2),
            ],
            axis=2,
        )
        first, second = np.hsplit(np.sort(nearest, axis=1)[:, :2], 2)
        rival = np.where(nearest == first, second, first)
        context = np.broadcast_arrays(labels, counts, nearest, rival, np.arange(classes))
        if scores == 1:
            own, linear = np.diff(own, axis=1), np.diff(linear, axis=1)
        return Clues(own, linear, np.stack(context, axis=2)[:, -scores:])

    def _points(self, rows: Seen) -> tuple[Array, Array, Array]:
        points = np.take(rows.inputs.matrix, self.terms, axis=1) * self.scale
        return points, np.take(rows.batch.values, self.level_slots, axis=1), rows.batch.starts


@dataclass(frozen=True)
class Correction:
    neighbourhood: Neighbourhood
    weights: Array
    forest: Forest | None
    most_labels: int

    def __post_init__(self) -> None:
        if self.forest is not None and not self.forest.fits(len(self.weights) + 5, 1):
            raise ValueError("the correction's trees do not match its clues")

    def shift(self, clues: Clues, labels: Array) -> Array:
        """What to add to the scores. It fades for tasks with far more labels than it learned on."""
        shift = clues.linear @ self.weights
        if self.forest is not None:
            shift += self.forest.predict(clues.for_trees()).reshape(shift.shape)
        return shift * (2 * self.most_labels / labels.clip(2 * self.most_labels))[:, None]
