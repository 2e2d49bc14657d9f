"""A ridge on very many terms, such as words, fitted once with each fold of tasks left out."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from headstart.compute import Array, map_threads
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import MixedFit

# A weight's prior variance, where rows have unit length, in units of a row's own noise.
_VARIANCES = 0.02 * 2.5 ** np.arange(11)
_NEWTON_STEPS = 2
_CONJUGATE_STEPS = 25
_WORTHWHILE = 0.005  # of the gain so far, for a looser penalty


class RidgeFit(NamedTuple):
    """Weights by the fold left out, term and score, where the last fold is none, as in `MixedFit`.

    `variance` is their prior's, by score.
    """

    weights: Array
    variance: Array


def fit_ridge(
    terms: csr_array | Array,
    sample: Sample,
    base: MixedFit,
    judge: Callable[[Array], float],
    n_jobs: int | None,
) -> RidgeFit | None:
    """Loosen the penalty while the `judge`'s loss for the folds' weights falls, if it ever does."""
    row_folds, folds = sample.folds[sample.batch.owners], range(sample.fold_count + 1)
    losses = [MarginalLoss(sample, scores, base.own_variances) for scores in base.scores]
    for loss in losses:
        loss.review()
    paths = [_path(terms, row_folds != fold, sample, losses[fold]) for fold in folds]
    start = least = judge(np.zeros((sample.fold_count, terms.shape[1], sample.scores)))
    best, steps = np.zeros(0), 0
    for _ in _VARIANCES:
        found = map_threads(next, paths[:-1], n_jobs, "Weighing words")
        weights = np.array([each.weights for each in found])
        if (loss_now := judge(weights)) >= least - _WORTHWHILE * (start - least):
            break
        best, least, steps = weights, loss_now, steps + 1
    if not steps:
        return None
    whole = [next(paths[-1]) for _ in range(steps)][-1]
    return RidgeFit(np.array([*best, whole.weights]), whole.variance)


def _path(
    terms: csr_array | Array, kept: Array, sample: Sample, loss: MarginalLoss
) -> Iterator[RidgeFit]:
    """One fold's weights at each penalty, by Newton steps from those at the last."""
    likelihood, rows = sample.likelihood, np.flatnonzero(kept)
    seen, weights = terms[rows], np.zeros((terms.shape[1], sample.scores))
    curvature = loss.derivatives(0.0, rows)[1]
    trust = _trust(curvature, sample.batch.owners[rows], sample.batch.weights[rows])
    usual = (trust * curvature).mean(axis=0)
    for variance in _VARIANCES:
        for _ in range(_NEWTON_STEPS):
            gradient, curvature = trust * np.array(loss.derivatives(seen @ weights, rows))
            for k in np.flatnonzero(likelihood.scales.sloped):
                penalty = usual[k] / variance
                descent = -(seen.T @ gradient[:, k]) - penalty * weights[:, k]
                step = _solve(seen, curvature[:, k], penalty, descent)
                weights[:, k] += likelihood.newton_share * step
        yield RidgeFit(weights.copy(), variance / usual.clip(1e-12))


def _trust(curvature: Array, owners: Array, weights: Array) -> Array:
    """No task outweighs the median one. A rater who always says 0 would otherwise mute the rest."""
    totals = (
        np.bincount(owners, curvature.sum(axis=1))[owners] / np.bincount(owners, weights)[owners]
    )
    return (np.median(totals) / totals).clip(max=1)[:, None]


def _solve(terms: csr_array | Array, curvature: Array, penalty: float, descent: Array) -> Array:
    transposed = terms.T

    def times(weights: Array) -> Array:
        return transposed @ (curvature * (terms @ weights)) + penalty * weights

    system = LinearOperator((len(descent), len(descent)), times, dtype=float)
    return cg(system, descent, rtol=0.02, maxiter=_CONJUGATE_STEPS)[0]
