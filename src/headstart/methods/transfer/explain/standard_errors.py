"""Measure the standard errors of shared effects, and intervals for their spreads.

The fit shrinks effects and spreads towards defaults, which helps predictions but is no evidence.
So both are measured again here, with next to no prior.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from headstart.compute import Array
from headstart.encoding.design import BLANK, EQUALS, Design
from headstart.inference.compiled.gaussians import INERT
from headstart.methods.transfer.effects.groups import Groups, GroupTable
from headstart.methods.transfer.explain.information import information
from headstart.methods.transfer.explain.spreads import spread_interval
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.population import closest_linear
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.prior import TransferPrior
from headstart.methods.transfer.model.standard_errors import StandardErrors

_MOST_WEIGHTS = 600  # scores times terms, since the work is cubic in them
_WORK = 3e9  # bounds the tasks that are used, by their matrices' cost
_MOST_TASKS = 3000
_VAGUE = 4.0  # the prior variance of a shared weight, which matters only if no row measures it


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    """One source says nothing of what tasks share."""
    sample, fit = _whole_tasks(training.sample), training.fit
    scores = int(sample.likelihood.scales.sloped.sum())
    if sample.lone_source or scores * len(sample.own_terms) > _MOST_WEIGHTS:
        return prior
    base = training.held_out
    if not sample.design.learned:  # those fit their own rows far too well
        # A fold's error in the shared weights would pass for a difference between tasks.
        base = base + fit.scores[-1] - sample.held_out(fit.scores)
    sources = _Sources(sample, base, fit.own_variances, scores)
    groups = prior.grouping.table if isinstance(prior.grouping, Groups) else None
    pairs, errors = sources.errors(_reported(prior)[:scores], groups)
    found = StandardErrors(pairs, errors, sample.own_terms, sources.spreads)
    return replace(prior, standard_errors=found)


def _whole_tasks(sample: Sample) -> Sample:
    """Windows of one task are not independent witnesses."""
    batch = sample.batch
    firsts = np.flatnonzero(np.r_[True, batch.names[1:] != batch.names[:-1]])
    joined = replace(batch, names=batch.names[firsts], starts=batch.starts[np.r_[firsts, -1]])
    return replace(
        sample,
        batch=joined,
        folds=sample.folds[firsts],
        basis=sample.basis[:, :0],
        scales=sample.scales**0,
    )


def _reported(prior: TransferPrior) -> Array:
    """The shared weights that `explain` gives, by score and term."""
    population, likelihood = prior.population, prior.likelihood
    mean = np.tensordot(population.mixture.weights, population.mixture.means, 1)
    shared = population.summary.T.copy()
    shared[0] -= population.centre
    weights = likelihood.rotated(shared) * mean[:, 0]
    weights[population.own_terms] += mean[:, 1:].T
    return likelihood.unrotated(weights).T


class _Sources:
    """The sampled tasks, with the likelihood taken as Gaussian around their posteriors."""

    def __init__(self, sample: Sample, base: Array, variances: Array, scores: int) -> None:
        self.intercept_variance = variances[:scores, 0].mean()
        self.sample, self.base, self.scores = sample, base[:, :scores], scores
        (loss := MarginalLoss(sample, base, variances)).review()
        fit, own = loss.marginal.update(base, variances, 2), loss.marginal.own
        self.residuals = loss.marginal.residuals(fit)[:, :scores]
        self.row_precisions = loss.marginal.precisions[:, :scores].mean(axis=1).clip(0)
        self.centring = sample.likelihood.centring[:scores, :scores]
        self.levels = level_centring(sample.design)
        within = self.levels[sample.own_terms][:, sample.own_terms].toarray()
        combinations, prior = np.kron(self.centring, within), variances[:scores].ravel()

        self.narrow = scores * len(sample.design) <= _MOST_WEIGHTS
        matrix = sample.matrix if self.narrow else sample.matrix[:, :1]
        cost = len(prior) * (len(prior) + scores * matrix.shape[1]) ** 2
        tasks = min(len(sample.batch), _MOST_TASKS, max(30, int(_WORK / cost)))
        starts = sample.batch.starts[: tasks + 1]
        rows = slice(starts[-1])
        curvatures = sample.likelihood.curvatures(
            loss.marginal.precisions[rows].clip(0), fit.cavity_mean[rows]
        )[:, :scores, :scores]
        centred = loss.marginal.centred
        found = information(
            centred(matrix)[rows], centred(own)[rows], curvatures, starts, prior, combinations
        )
        self.information = found.shared * len(sample.batch) / tasks

        # Dividing a posterior by its prior leaves what the task's own labels say.
        means = fit.mean[:tasks, :scores].reshape(tasks, -1) @ combinations.T
        before, after = (combinations**2 @ prior).clip(INERT), found.variances.clip(INERT)
        excess = _overdispersion(loss, own, scores).ravel()
        self.precisions = (1 / after - 1 / before) * (after < before * (1 - 1e-9)) / excess
        found_spreads = map(spread_interval, self.precisions.T, (means / after / excess).T)
        low, self.likeliest, high = np.array(list(found_spreads)).T
        self.spreads, self.assumed = np.array([low, high]).reshape(2, scores, -1), before

    def errors(self, reported: Array, groups: GroupTable | None) -> tuple[Array, Array]:
        """Sampling variance, plus the square of how far the fit shrank each weight."""
        sample, scores, terms = self.sample, self.scores, len(self.sample.design)
        if not self.narrow:
            return np.zeros((2, 0), np.int64), np.zeros((scores, scores, 0))
        covariance = np.linalg.inv(self.information + np.eye(scores * terms) / _VAGUE)
        start = closest_linear(sample.matrix, self.base).ravel()
        potential = (self.residuals.T @ sample.matrix).ravel() + self.information @ start
        centring = sparse.kron(self.centring, self.levels, "csr")
        shrinkage = centring @ (covariance @ potential - reported.ravel())
        centred = centring @ covariance
        sampling = centring @ centred.T
        widening = self._widening(centred, np.diag(sampling))
        errors = sampling * np.outer(widening, widening) + np.outer(shrinkage, shrinkage)
        if groups is not None:
            errors += centred @ np.kron(np.eye(scores), self._pull_of(groups)) @ centred.T
        pairs = np.array(np.nonzero(sample.design.slot[:, None] == sample.design.slot))
        errors = errors.reshape(scores, terms, scores, terms).transpose(0, 2, 1, 3)
        return pairs, np.ascontiguousarray(errors[..., pairs[0], pairs[1]])

    def _pull_of(self, groups: GroupTable) -> Array:
        """The covariance that groups' effects add to the gradient in the shared weights."""
        rows, weights = self.sample.batch, self.row_precisions[:, None]
        sums, totals = (
            np.add.reduceat(x, rows.starts[:-1]) for x in (weights * self.sample.matrix, weights)
        )
        seen = pd.DataFrame(
            weights
            * (self.sample.matrix - (sums / (totals + 1 / self.intercept_variance))[rows.owners])
        )
        pulls = (
            seen.groupby(keys).sum().to_numpy() for keys in groups.cells(rows.values)[0].groups.T
        )
        freedom = max(
            min(len(np.unique(keys)) for keys in groups.cells(rows.values)[0].groups.T) - 1, 3
        )
        covariances = [
            variance * pull.T @ pull for variance, pull in zip(groups.variances, pulls, strict=True)
        ]
        return np.sum(covariances, axis=0) * freedom / (freedom - 1.5)

    def _widening(self, influence: Array, variances: Array) -> Array:
        """For few tasks, as in Student's t, and for spreads that are not those of the fit.

        Where tasks have no weight of their own, it compares with the cluster-robust variance.
        """
        sample, starts = self.sample, self.sample.batch.starts[:-1]
        task_gradients = [
            np.add.reduceat(sample.matrix * r[:, None], starts) for r in self.residuals.T
        ]
        moves = np.hstack(task_gradients) @ influence.T
        robust = len(starts) * moves.var(axis=0, ddof=1) / variances.clip(INERT)
        # Drift moves a task's mean level too, which the variance of its intercept leaves out.
        lacking = (sample.within_variance > 0) | (sample.order is not None)
        lacking[sample.own_terms] = False
        freedom = max(len(starts) - 1, 3)
        ratio = np.where(np.tile(lacking, self.scores), robust.clip(1), 1)
        own = (sample.own_terms + len(sample.design) * np.arange(self.scores)[:, None]).ravel()
        ratio[own] = self._at_measured_spreads(variances[own])
        return np.sqrt(ratio * freedom / (freedom - 1.5))

    def _at_measured_spreads(self, variances: Array) -> Array:
        """What multiplies the variance of a weighted mean over tasks, if they vary as measured."""
        weights = self.precisions / (1 + self.precisions * self.assumed)
        scale = len(self.sample.batch) / len(weights)
        total = scale * weights.sum(axis=0) + INERT
        added = (self.likeliest**2 - self.assumed) * scale * (weights**2).sum(axis=0) / total**2
        ratio = 1 + added / np.maximum(variances, 1 / total)
        return np.where(np.isfinite(self.spreads[1].ravel()), ratio, 1)


def level_centring(design: Design) -> sparse.csr_array:
    """Only differences between a category's levels can be measured, so each is from their mean."""
    centring = sparse.eye_array(len(design), format="lil")
    indicators = np.isin(design.rule, (EQUALS, BLANK)) & (design.mean > 0) & (design.mean < 1)
    for slot in np.unique(design.slot[design.rule == EQUALS]):
        terms = np.flatnonzero(indicators & (design.slot == slot))
        if abs(design.mean[terms].sum() - 1) < 1e-9:
            centring[np.ix_(terms, terms)] = np.eye(len(terms)) - 1 / len(terms)
    return centring.tocsr()


def _overdispersion(loss: MarginalLoss, own: Array, scores: int) -> Array:
    """By score and term, how much noisier than the likelihood says are the rows that measure it."""
    gradients, curvatures = (each[:, :scores] for each in loss.derivatives(0.0, slice(None)))
    squares = gradients**2 / loss.marginal.batch.weights[:, None]
    return (squares.T @ own**2 / (curvatures.T @ own**2 + INERT)).clip(1)
