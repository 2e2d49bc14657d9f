"""How tasks' own weights are distributed: one Gaussian, or one for each group of tasks.

Covariances are full, and pulled towards a diagonal. With 3 to 8 classes, tasks' weights act on
learned contrasts of the classes, so that ordered classes can vary together.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import null_space
from scipy.special import logsumexp, softmax
from sklearn.linear_model import Ridge

from headstart.compute import Array, map_threads
from headstart.data.batch import ranges, starts_of
from headstart.inference.ep import Observations
from headstart.inference.likelihoods.likelihood import Likelihood, Softmax
from headstart.inference.mixture import Mixture, blend
from headstart.methods.transfer.fit import empirical_bayes
from headstart.methods.transfer.fit.empirical_bayes import Hyperprior
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.parts import (
    Inputs,
    inputs_of,
    task_features,
    with_basis_features,
)
from headstart.methods.transfer.model.population import Population
from headstart.methods.transfer.model.prior import TransferPrior

_MAX_TASKS = 3000
_TASKS_PER_GROUP = 4
_TASKS_PER_VARIANCE = 2
_FEW_TASKS = 8  # with fewer, restricted likelihood often puts their spread at 0
_SPENT_ROWS = 3
_FIXED = 1e-5  # a plain model's tasks all follow the shared score with a weight of one
_MAX_LOADED_CLASSES = 8  # loadings make a prediction cost the cube of the classes
_JUDGING_ROWS = 100
_ROWS_WITH_BASES = 40  # a task's own basis grows with its rows, and the work with their cube
_FEW_SHOTS = 24
_MANY_TASKS = 100
_RUNG, _MOST_RUNGS = 0.6, 7  # the step between log scales
_SCALE_REACH = 2.0  # in their standard deviations
_WORTHWHILE = 0.001  # as a share of the held-out loss


def learn(training: Training, groups: Sequence[int] = ()) -> TransferPrior:
    """The first whole prior. `groups` are the numbers of groups to try besides one."""
    sample = training.sample
    fitted = inputs_of(sample.design, training.mean, sample.batch.values)
    centre = fitted.shared.mean(axis=0)
    tasks = _Tasks(training, training.likelihood, centre)
    loaded = isinstance(training.likelihood, Softmax) and sample.scores <= _MAX_LOADED_CLASSES
    if loaded and not sample.lone_source:
        directions = _class_directions(tasks.chosen(_first_tasks(sample)), tasks.assumed)
        tasks = _Tasks(training, Softmax(sample.scores, directions), centre)
    log_scales = np.log(sample.scales[sample.batch.starts[:-1]])
    mixture, grouped = _learn_mixture(training, tasks, () if log_scales.any() else groups)
    if log_scales.any():
        mixture = _by_scale(mixture, log_scales)
    if not training.likelihood.alike_scores and not is_restricted(training):
        # Maximum likelihood forgets the rows that it spent on the mean and the spreads.
        mixture.means[:, 1, 1] += _SPENT_ROWS / (2 * sample.batch.weights.sum())
    summary = closest_linear(fitted.matrix, fitted.shared)
    population = Population(sample.own_terms, centre, summary, mixture, grouped)
    return TransferPrior(
        tasks.likelihood, sample.design, training.mean, population, training.effects, []
    )


def _by_scale(single: Mixture, log_scales: Array) -> Mixture:
    """A component for each rung of a ladder of scales, which multiply both drift and noise."""
    centre, spread = log_scales.mean(), log_scales.std()
    reach = min(round(_SCALE_REACH * spread / _RUNG), _MOST_RUNGS // 2)
    points = np.linspace(-_SCALE_REACH, _SCALE_REACH, 2 * reach + 1) if reach else np.zeros(1)
    rungs, shares = centre + spread * points, softmax(-(points**2) / 2)
    means, covariances = (
        each.repeat(len(rungs), axis=0) for each in (single.means, single.covariances)
    )
    means[:, 1, 1] += rungs
    gap = 2 * _SCALE_REACH * spread / max(2 * reach, 1)
    covariances[:, 1, 1, 1] += gap**2 / 12  # a task's scale lies anywhere between two rungs
    return Mixture(shares, means, covariances, single.basis_scales * np.exp(2 * rungs))


def _first_tasks(sample: Sample) -> Array:
    return np.arange(min(len(sample.batch), _MAX_TASKS))


def is_restricted(training: Training) -> bool:
    """With enough tasks for each covariance, a plain model needs no help from a hyperprior."""
    needed = max(_TASKS_PER_VARIANCE * len(training.sample.own_terms) ** 2, _FEW_TASKS)
    return training.likelihood.plain and len(training.sample.batch) >= needed


class _Tasks:
    """The sources under held-out shared scores, since they lie too close to their own fit."""

    def __init__(self, training: Training, likelihood: Likelihood, centre: Array) -> None:
        sample, self.likelihood = training.sample, likelihood
        self.restricted = is_restricted(training)
        scores = training.fit.scores[-1] if self.restricted else training.held_out
        shared = likelihood.rotated(scores + sample.scale_offsets - centre)
        rows, inputs, scales = sample.batch, Inputs(sample.matrix, scores), sample.scales
        if any(effect.basis_width(rows) for effect in training.effects):
            kept = rows.ranks < _ROWS_WITH_BASES
            rows, inputs, shared = rows.where(kept), inputs.take(kept), shared[kept]
            scales = scales[kept]
        features = task_features(inputs.matrix, shared, sample.own_terms)
        bases = [basis for effect in training.effects if (basis := effect.basis(rows, inputs))]
        added = [b.at(rows, inputs) * np.sqrt(b.variances) * scales[:, None, None] for b in bases]
        self.everyone = likelihood.observe(with_basis_features(features, added), rows)
        # A task follows the shared score with a weight near one. Its intercept undoes the centring.
        own, mean = sample.hyperprior(), np.zeros(features.shape[1:])
        mean[:, 0], mean[:, 1] = 1, likelihood.rotated(centre)
        ones = np.full((len(mean), 1), _FIXED if likelihood.plain else 1.0)
        mean_variance = np.hstack([0.02 * ones, own.mean_variance[: len(mean)]])
        variance = np.hstack([0.05 * ones, own.variance[: len(mean)]])
        # A free weight on the shared log noise would raise a row's noise to a power.
        noise = ~likelihood.scales.sloped[: len(mean)]
        variance[noise, 0] = mean_variance[noise, 0] = _FIXED**2
        self.assumed = Hyperprior(mean, mean_variance, variance, np.r_[-1, own.family], own.tied)

    def chosen(self, chosen: Array, most_rows: int | None = None) -> Observations:
        starts = self.everyone.starts
        sizes = np.diff(starts)[chosen].clip(0, most_rows)
        return self.everyone.taken(ranges(starts[chosen], sizes), starts_of(sizes))

    def single(self, tasks: Observations) -> Mixture:
        independent = empirical_bayes.learn_independent(tasks, self.assumed)
        if self.restricted:
            free = np.arange(1, len(self.assumed.family))
            return empirical_bayes.learn_restricted(tasks, independent, free)
        strength = 10 + len(self.assumed.family)
        return empirical_bayes.learn_correlated(tasks, independent, self.assumed, strength)

    def split(self, tasks: Observations, single: Mixture, groups: int) -> Mixture:
        if groups == 1:
            return single
        return empirical_bayes.learn_groups(tasks, single, groups, 15 + len(self.assumed.family))


def _learn_mixture(
    training: Training, sources: _Tasks, groups: Sequence[int]
) -> tuple[Mixture, bool]:
    """The mixture, and whether it has groups."""
    sample, n_jobs = training.sample, training.sources.n_jobs
    if sample.lone_source:
        # It cannot show how tasks differ, but its held-out scores show how far to trust them.
        whole = sources.everyone._replace(starts=sources.everyone.starts[[0, -1]])
        mean = empirical_bayes.learn_independent(whole, sources.assumed).means[0]
        return Mixture.gaussian(mean, sources.assumed.variance), False
    chosen = _first_tasks(sample)
    sizes = [1, *(n for n in groups if len(chosen) >= _TASKS_PER_GROUP * n)]
    shares = np.full(len(sizes), 1 / len(sizes))
    # A person's few choices say too little to judge by, so there every number gets its share.
    if len(sizes) > 1 and sources.likelihood.set_slot is None:
        shares = _judge(sources, chosen, sizes, n_jobs)
    tasks, kept = sources.chosen(chosen), np.flatnonzero(shares > 0.15)
    single = sources.single(tasks)
    parts = map_threads(
        lambda at: sources.split(tasks, single, sizes[at]), kept.tolist(), n_jobs, "Grouping"
    )
    learned = blend(parts, shares[kept] / shares[kept].sum())
    return learned, len(learned) > 1


def _log_evidence(prior: Mixture, tasks: Observations) -> Array:
    return empirical_bayes.with_bases(prior, tasks).condition(tasks).log_evidence


def closest_linear(matrix: Array, scores: Array) -> Array:
    """Least squares, with just enough of a ridge to split an effect among redundant terms."""
    ridge = Ridge(alpha=1e-6 * len(matrix), fit_intercept=False).fit(matrix, scores)
    return ridge.coef_.reshape(scores.shape[1], -1).copy()


def _class_directions(tasks: Observations, assumed: Hyperprior) -> Array:
    """The contrasts of classes along which tasks differ independently.

    With ordered classes, for one, a task that has more of the highest has fewer of the lowest.
    """
    prior = empirical_bayes.with_bases(empirical_bayes.learn_independent(tasks, assumed), tasks)
    own = prior.condition(tasks).means[0] - prior.means[0]
    owners = np.repeat(np.arange(len(own)), np.diff(tasks.starts))
    contrasts = null_space(np.ones((1, own.shape[1])))
    deviations = np.einsum("nkd,nkd->nk", tasks.features, own[owners]) @ contrasts
    directions = contrasts @ np.linalg.eigh(deviations.T @ deviations)[1]
    return directions * np.where(directions[0] < 0, -1, 1)


def _judge(sources: _Tasks, chosen: Array, sizes: list[int], n_jobs: int | None) -> Array:
    """Each number of groups' share, by how well it predicts a few labels of held-out tasks."""
    folds = 2 if len(chosen) >= _MANY_TASKS else 4

    def held_out_evidence(fold: int) -> Array:
        known = sources.chosen(chosen[chosen % folds != fold], _JUDGING_ROWS)
        new, single = sources.chosen(chosen[fold::folds], _JUDGING_ROWS), sources.single(known)
        # A long task counts as several new ones, since the prior matters for the first labels.
        cuts = np.union1d(new.starts, new.starts[:-1, None] + _few_shot_cuts(np.diff(new.starts)))
        mixtures = [sources.split(known, single, groups) for groups in sizes]
        return np.array([_log_evidence(mix, new._replace(starts=cuts)) for mix in mixtures])

    evidence = np.hstack(map_threads(held_out_evidence, range(folds), n_jobs, "Looking for groups"))
    shares = np.full(len(sizes), 1 / len(sizes))
    for _ in range(100):
        counts = softmax(evidence + np.log(shares)[:, None], axis=0).sum(axis=1) + 0.5
        shares = counts / counts.sum()
    # Every component costs a pass at prediction, so groups must earn theirs where we can tell.
    gain = (logsumexp(evidence + np.log(shares)[:, None], axis=0) - evidence[0]).sum()
    idle = len(chosen) >= _MANY_TASKS and gain < _WORTHWHILE * abs(evidence[0].sum())
    return np.eye(len(sizes))[0] if idle else shares


def _few_shot_cuts(sizes: Array) -> Array:
    offsets = np.arange(0, _JUDGING_ROWS, _FEW_SHOTS)
    return np.where(offsets < sizes[:, None] - _FEW_SHOTS // 2, offsets, 0)
