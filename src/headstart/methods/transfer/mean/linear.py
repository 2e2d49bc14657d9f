"""A shared weight on each term of the design: the fixed effects of a linear mixed model."""

from dataclasses import dataclass, replace

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.mixed_model import Terms, fit_mixed_model
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import MixedFit, clear_gain, held_out_loss
from headstart.methods.transfer.model.parts import MeanTerm
from headstart.records import stored

# For the intercept, for terms that vary within tasks, and for terms that describe the task. The
# last is tight because each task tests such a term only once.
_VARIANCES = np.array([4.0, 0.25, 0.02])
# A few rows cannot correct a first guess, so it bounds the variance that all terms add together.
_EXPLAINED_PER_ROW, _FEW_ROWS = 0.025, 16
_WIDE_VARIANCE = 1.0
_CLEARLY = 2.0  # standard errors, since the ridge already shrinks what is not there


@dataclass(frozen=True)
class Linear(MeanTerm):
    tag = "linear"
    title = "linear effects"

    weights: Array = stored("weights", "scores", "plain terms")

    def score(self, values: Array, matrix: Array) -> Array:
        return matrix[:, : self.weights.shape[1]] @ self.weights.T

    def raised(self, offset: Array) -> "Linear":
        return Linear(self.weights + np.outer(offset, np.eye(1, self.weights.shape[1])))

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        count = self.weights.shape[1]
        return slots[:count], matrix[:, :count, None] * self.weights.T


def propose(sample: Sample) -> Terms:
    family = np.where(sample.design.slot < 0, 0, np.where(sample.within_variance > 0, 1, 2))
    variances = _VARIANCES[family]
    explained = _EXPLAINED_PER_ROW * max(len(sample.matrix), _FEW_ROWS)
    variances[1:] /= max(1.0, variances[1:] @ sample.matrix[:, 1:].var(axis=0) / explained)
    terms = Terms(sample.matrix, variances, sample.design.slot + 1, family, Linear)
    return _in_row_space(terms) if sample.is_wide else terms


def _in_row_space(terms: Terms) -> Terms:
    """The same ridge with one learned penalty, on the directions that the rows span."""
    scaled = terms.matrix[:, 1:] * np.sqrt(terms.variance[1:])
    values, vectors = np.linalg.eigh(scaled @ scaled.T)
    kept = values > 1e-9 * values[-1]
    directions = (vectors[:, kept] / np.sqrt(values[kept])).T @ scaled
    matrix = np.column_stack([terms.matrix[:, 0], vectors[:, kept] * np.sqrt(values[kept])])
    block = np.sign(np.arange(matrix.shape[1]))
    # Together the terms start with the variance of a few ordinary ones.
    start = min(1.0, _WIDE_VARIANCE / (scaled**2).sum(axis=1).mean(dtype=float).clip(1e-9))

    def weighted(weights: Array) -> Linear:
        slopes = weights[:, 1:] @ directions * np.sqrt(terms.variance[1:])
        return Linear(np.column_stack([weights[:, 0], slopes]))

    def in_terms(variances: Array) -> Array:
        return np.hstack([variances[:, :1], variances[:, -1:] * terms.variance[1:]])

    return Terms(
        matrix, np.where(block, start, terms.variance[0]), block, block, weighted, in_terms
    )


def fit_linear(sample: Sample) -> MixedFit:
    """The effects are dropped if an intercept alone is clearly better on held-out tasks."""
    first, others = np.zeros(1, int), len(sample.design) - 1
    intercept = Terms(
        np.ones((len(sample.matrix), 1)),
        _VARIANCES[:1],
        first,
        first,
        lambda weights: Linear(np.pad(weights, ((0, 0), (0, others)))),
        lambda variances: np.pad(variances, ((0, 0), (0, others))),
    )
    fit = fit_mixed_model(sample, [propose(sample)])
    loss = held_out_loss(sample, fit)
    usual = sample.likelihood.usual_scores(sample.batch.labels, sample.batch.weights)
    plain = MarginalLoss(sample, usual + 0 * fit.scores[0], fit.own_variances).review()
    if not loss.sum() < plain.sum():  # the cheap test flatters the intercept, so fit it properly
        baseline = fit_mixed_model(replace(sample, large_categories={}), [intercept])
        if not np.isfinite(loss).all() or clear_gain(
            loss - held_out_loss(sample, baseline), _CLEARLY
        ):
            return baseline
    return fit
