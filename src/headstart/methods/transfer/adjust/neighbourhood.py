"""What a task's labelled rows near a query row say about each class."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headstart.compute import Array, kernel
from headstart.inference.links import probabilities
from headstart.methods.transfer.model.parts import Predicted
from headstart.records import Record, positions, stored

BANDWIDTHS = 4
LINEAR_PREDICTORS = 9 + 2 * (BANDWIDTHS + 1)
CONTEXT_PREDICTORS = 5
_FAR = 4.0
_MOST_VOTES = 256


class Predictors(NamedTuple):
    """For each query row and score: the Bayesian score, and the evidence for changing it."""

    base: Array
    linear: Array
    context: Array

    def for_trees(self) -> Array:
        both = np.concatenate([self.linear, self.context], axis=2)
        return both.reshape(-1, both.shape[2])


@dataclass(frozen=True)
class Neighbourhood(Record):
    """Distance is over `terms`, scaled so that a task's rows are about one apart."""

    terms: Array = positions("terms", None, below="terms")
    scale: float = stored("scale", least=0)
    level_slots: Array = positions("level_slots", None, below="features")

    def predictors(self, labelled: Predicted, query: Predicted) -> Predictors:
        rows = labelled.batch
        # Votes beyond any that were replayed would be trusted untested.
        weights = rows.weights / (rows.totals[rows.owners] / _MOST_VOTES).clip(1)
        seen, expected, variance, nearest = neighbour_votes(
            *self._points(labelled), rows.codes, weights, labelled.prediction, *self._points(query)
        )
        classes, scores = query.prediction.shape[1], query.inputs.shared.shape[1]
        counts = np.bincount(rows.owners * classes + rows.codes, weights, len(rows) * classes)
        counts = counts.reshape(-1, classes).repeat(query.batch.sizes, axis=0).astype(float)
        labels, met = counts.sum(axis=1, keepdims=True), counts > 0
        own = np.log(np.maximum(query.prediction, 1e-9))
        crowd, closeness = np.log(probabilities(query.inputs.shared)), np.log(nearest + 0.02)
        linear = _stacked(
            own,
            own * np.minimum(np.log1p(labels), 4) / 2,
            crowd,
            crowd / (1 + labels / 4),
            np.log((counts + 0.5) / (labels + 0.5 * classes)),
            ~met,
            closeness,
            closeness * met,
            nearest * met,
            *((seen - expected) / (variance + 1)).transpose(1, 0, 2),
            *np.log1p(10 * seen).transpose(1, 0, 2),
        )
        ranked = np.sort(nearest, axis=1)
        rival = np.where(nearest == ranked[:, :1], ranked[:, 1:2], ranked[:, :1])
        context = _stacked(labels.repeat(classes, 1), counts, nearest, rival, np.arange(classes))
        if scores == 1:
            own, linear = own[:, 1:] - own[:, :1], linear[:, 1:] - linear[:, :1]
        return Predictors(own, linear, context[:, -scores:])

    def _points(self, rows: Predicted) -> tuple[Array, Array, Array]:
        points = rows.inputs.matrix.take(self.terms, axis=1) * self.scale
        return points, rows.batch.values.take(self.level_slots, axis=1), rows.batch.starts


def _stacked(*parts: Array) -> Array:
    """`np.stack` along a last axis, which also broadcasts, and costs far less for one row."""
    stacked = np.empty((*parts[0].shape, len(parts)))
    for place, part in enumerate(parts):
        stacked[..., place] = part
    return stacked


@kernel
def neighbour_votes(
    points: Array,
    levels: Array,
    starts: Array,
    labels: Array,
    weights: Array,
    fitted: Array,
    query_points: Array,
    query_levels: Array,
    query_starts: Array,
) -> tuple[Array, Array, Array, Array]:
    """Kernel-weighted sums over each query row's own task, shaped (rows, kernels, classes).

    The sums are of the labels, of their `fitted` probabilities and of those probabilities'
    variances. The kernels are Gaussians, each a third as wide in squared distance as the last,
    then one for rows that share one of the `levels`. The last result is the squared distance to the
    nearest row of each class.
    """
    shape = len(query_points), BANDWIDTHS + 1, fitted.shape[1]
    seen, expected, variance = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    nearest = np.full((shape[0], shape[2]), _FAR)
    for task in range(len(starts) - 1):
        for query in range(query_starts[task], query_starts[task + 1]):
            for row in range(starts[task], starts[task + 1]):
                distance = shared = 0.0
                for j in range(points.shape[1]):
                    distance += (points[row, j] - query_points[query, j]) ** 2
                for j in range(levels.shape[1]):
                    if levels[row, j] >= 0 and levels[row, j] == query_levels[query, j]:
                        shared += 1.0 / levels.shape[1]
                nearest[query, labels[row]] = min(nearest[query, labels[row]], distance)
                weight = math.exp(-min(distance, 20.0))
                for band in range(BANDWIDTHS + 1):
                    weight = weight**3 if band < BANDWIDTHS else shared
                    if weight < 1e-9:
                        weight = 0.0
                        continue
                    vote = weight * weights[row]
                    seen[query, band, labels[row]] += vote
                    for k in range(shape[2]):
                        expected[query, band, k] += vote * fitted[row, k]
                        variance[query, band, k] += vote * fitted[row, k] * (1 - fitted[row, k])
    return seen, expected, variance, nearest
