"""Steps, bumps and products of a task's own, once it has labels enough to show them.

The sources have no say in these, so a task can outgrow the functions that they taught.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.inference import ep
from headstart.inference.compiled import gaussians
from headstart.inference.likelihoods.likelihood import Likelihood
from headstart.methods.transfer.effects.shape_search import (
    MOST_SHAPES,
    Derivatives,
    Search,
    shape_values,
)
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.parts import Effect, Inputs, TaskBasis, task_features
from headstart.methods.transfer.model.prior import TransferPrior
from headstart.records import positions, stored

ENOUGH_LABELS = 100  # with fewer, the search costs time and seldom finds anything
_MOST_ROWS = 2000  # that are searched; all of a task's rows then fit the weights
_REACH = 4.0  # in standard deviations
_SHAPE_ERROR = 10.0  # a shape errs by as much as this many free weights would
_FREE = 100.0  # the variance of the intercept during the search


class _Found(NamedTuple):
    """One task's shapes, less the part of them that its linear terms can give.

    So the weights of those terms keep their meaning, for the prior and for `explain`. The shapes
    were picked and placed to fit these very labels, and `deviation` is their error on other rows.
    """

    shapes: list[Array]
    standard: "_Standard"
    linear_part: Array
    deviation: float

    def at(self, own: Array) -> Array:
        return shape_values(self.standard(own), self.shapes) - own @ self.linear_part


class _Standard:
    """Standardises the terms that vary in a task. They are held to the range that it has shown."""

    def __init__(self, own: Array) -> None:
        self.columns = np.flatnonzero(np.ptp(own, axis=0) > 1e-9)
        seen = own[:, self.columns]
        self.mean, self.deviation = seen.mean(axis=0), seen.std(axis=0)
        self.low = np.maximum(seen.min(axis=0), self.mean - _REACH * self.deviation)
        self.high = np.minimum(seen.max(axis=0), self.mean + _REACH * self.deviation)

    def __call__(self, own: Array) -> Array:
        return (own[:, self.columns].clip(self.low, self.high) - self.mean) / self.deviation


@dataclass(frozen=True)
class OwnShapes(Effect):
    """`terms` are those on which tasks have weights of their own, with the intercept first."""

    tag = "own shapes"

    terms: Array = positions("terms", "own terms", below="terms")
    likelihood: Likelihood = stored("likelihood")

    def basis(self, labelled: Batch, inputs: Inputs) -> TaskBasis | None:
        if not self.basis_width(labelled):
            return None
        found = {}
        for task in np.flatnonzero(labelled.sizes >= ENOUGH_LABELS):
            first, size = labelled.starts[task], labelled.sizes[task]
            rows = first + np.arange(count := min(size, _MOST_ROWS)) * size // count
            alone = Batch(labelled.names[[task]], np.array([0, count]), labelled.rows.take(rows))
            if (own := self._search(alone, inputs.take(rows))) is not None:
                found[task] = own
        if not found:
            return None
        width = 1 + max(len(own.shapes) for own in found.values())

        def at(rows: Batch, inputs: Inputs) -> Array:
            terms = np.zeros((len(inputs.matrix), 1, width))
            for task, own in found.items():
                span = slice(rows.starts[task], rows.starts[task + 1])
                terms[span, 0, : len(own.shapes)] = own.at(inputs.matrix[span, self.terms])
                # The labels cannot show that error, so only other rows have the term.
                terms[span, 0, -1] = 0 if rows is labelled else own.deviation
            return terms

        return TaskBasis(at, np.outer(np.where(self._sloped, 1.0, gaussians.INERT), np.ones(width)))

    def basis_width(self, labelled: Batch) -> int:
        enough = len(labelled.labels) >= ENOUGH_LABELS and labelled.sizes.max() >= ENOUGH_LABELS
        return 1 + MOST_SHAPES if enough else 0

    @property
    def _sloped(self) -> Array:
        """Which of a task's own scores have slopes. The log noise of a number has none."""
        own_scores = len(self.likelihood.rotated(np.zeros(self.likelihood.scores)))
        return self.likelihood.scales.sloped[:own_scores]

    def _search(self, task: Batch, inputs: Inputs) -> _Found | None:
        likelihood, own, sloped = self.likelihood, inputs.matrix[:, self.terms], self._sloped
        if not len((standard := _Standard(own)).columns):
            return None
        shared = likelihood.rotated(inputs.shared - inputs.shared.mean(axis=0))

        def refit(added: Array) -> Derivatives:
            terms = np.hstack([own, added])
            features = task_features(terms, shared, np.arange(terms.shape[1]))
            vague = likelihood.vague(np.zeros(len(sloped)), features.shape[2])
            covariance, observed = vague.covariances[0], likelihood.observe(features, task)
            covariance[sloped, 1, 1] = _FREE
            fit = ep.propagate(observed, vague.means[0], covariance, ep.blank_sites(features))
            scores = fit.cavity_mean, fit.cavity_variance
            _, gradient, curvature = ep.tilted(*likelihood.compiled, observed.targets, *scores)
            return Derivatives(gradient[:, sloped], curvature[:, sloped])

        search = Search(standard(own), task.weights)
        if not (shapes := search.run(np.hstack([own, shared[:, sloped]]), refit)):
            return None
        weighted = own.T * task.weights
        linear_part = np.linalg.solve(
            weighted @ own + np.eye(own.shape[1]), weighted @ shape_values(search.points, shapes)
        )
        curvature = refit(shape_values(search.points, shapes)).curvature
        information = task.weights @ curvature.mean(axis=1)
        deviation = np.sqrt(_SHAPE_ERROR * len(shapes) / information)
        return _Found(shapes, standard, linear_part, float(deviation))


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    """Rows in time are not independent, and the search would take their drift for a shape."""
    sample = training.sample
    if sample.order is not None or len(sample.own_terms) < 2:
        return prior
    return prior.with_effect(OwnShapes(sample.own_terms, prior.likelihood))
