"""Learn how tasks' own weights are distributed, and add the guard to that."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space
from scipy.special import logsumexp, softmax

from headstart.compute import Array, map_threads
from headstart.encoding.batch import ranges, starts_of
from headstart.inference import ep
from headstart.inference.mixture import Mixture, blend
from headstart.methods.transfer import empirical_bayes
from headstart.methods.transfer.empirical_bayes import Hyperprior, Tasks, diagonal
from headstart.methods.transfer.sample import Sample
from headstart.methods.transfer.shared import rotated, task_features

_MAX_TASKS = 3000
_GROUPS = (2, 4)
_TASKS_PER_GROUP = 4
_MAX_LOADED_CLASSES = 8  # loadings make a prediction cost the cube of the classes
_JUDGING_ROWS = 100
_FEW_SHOTS = 24
_MANY_TASKS = 100
_WORTHWHILE = 0.001  # as a share of the held-out loss


@dataclass(frozen=True)
class _Population:
    sample: Sample
    features: Array
    loadings: Array
    assumed: Hyperprior

    def tasks(self, chosen: Array, most_rows: int | None = None) -> Tasks:
        batch = self.sample.batch
        sizes = batch.sizes[chosen].clip(0, most_rows)
        rows = ranges(batch.starts[chosen], sizes)
        return Tasks(self.features[rows], batch.labels[rows], starts_of(sizes), self.loadings)

    def single(self, tasks: Tasks) -> Mixture:
        independent = empirical_bayes.learn_independent(tasks, self.assumed)
        strength = 10 + self.features.shape[2]
        return empirical_bayes.learn_correlated(tasks, independent, self.assumed, strength)

    def split(self, tasks: Tasks, single: Mixture, groups: int) -> Mixture:
        if groups == 1:
            return single
        return empirical_bayes.learn_groups(tasks, single, groups, 15 + self.features.shape[2])


def learn_population(
    sample: Sample, held_out: Array, centre: Array, grouped: bool, n_jobs: int | None
) -> Mixture:
    """It takes held-out shared scores: tasks would seem too close to ones fitted to them."""
    population = _describe(sample, held_out, centre, ep.NO_LOADINGS)
    if sample.lone_source:
        mean, variance = population.assumed.mean, population.assumed.variance
        return Mixture(
            np.ones(1), mean[None], diagonal(np.broadcast_to(variance, mean.shape))[None]
        )
    chosen = np.arange(min(len(sample.batch), _MAX_TASKS))
    if 2 < sample.scores <= _MAX_LOADED_CLASSES:
        loadings = _class_directions(population.tasks(chosen), population.assumed)
        population = _describe(sample, held_out, centre, loadings)
    sizes = [1, *(n for n in _GROUPS if grouped and len(chosen) >= _TASKS_PER_GROUP * n)]
    shares = _judge(population, chosen, sizes, n_jobs) if len(sizes) > 1 else np.ones(1)
    tasks, kept = population.tasks(chosen), np.flatnonzero(shares > 0.15)
    single = population.single(tasks)
    parts = map_threads(
        lambda at: population.split(tasks, single, sizes[at]), kept.tolist(), n_jobs, "Grouping"
    )
    return blend(parts, shares[kept] / shares[kept].sum())


def with_guard(population: Mixture, weight: float) -> Mixture:
    """Append a component that trusts nothing: zero means, even on the shared score."""
    _, scores, terms = population.means.shape
    variances = np.tile(np.r_[1.0, 2.0, np.ones(terms - 2)], (1, scores, 1))
    guard = Mixture(np.ones(1), np.zeros((1, scores, terms)), diagonal(variances))
    return blend([population, guard], np.array([1 - weight, weight]))


def _describe(sample: Sample, held_out: Array, centre: Array, loadings: Array) -> _Population:
    """A task follows the shared score with a weight near one. Its intercept undoes the centring."""
    features = task_features(sample.matrix, rotated(held_out - centre, loadings), sample.own_terms)
    own, mean = sample.deviations(), np.zeros(features.shape[1:])
    mean[:, 0], mean[:, 1] = 1, rotated(centre, loadings)
    assumed = Hyperprior(
        mean, np.r_[0.02, own.mean_variance], np.r_[0.05, own.variance], np.r_[-1, own.family]
    )
    return _Population(sample, features, loadings, assumed)


def _class_directions(tasks: Tasks, assumed: Hyperprior) -> Array:
    """The contrasts of classes along which tasks differ independently.

    With ordered classes, for one, a task that has more of the highest has fewer of the lowest.
    """
    prior = empirical_bayes.learn_independent(tasks, assumed)
    own = prior.condition(*tasks[:3]).means[0] - prior.means[0]
    owners = np.repeat(np.arange(len(own)), np.diff(tasks.starts))
    contrasts = null_space(np.ones((1, own.shape[1])))
    departures = np.einsum("nkd,nkd->nk", tasks.features, own[owners]) @ contrasts
    directions = contrasts @ np.linalg.eigh(departures.T @ departures)[1]
    return directions * np.where(directions[0] < 0, -1, 1)


def _judge(population: _Population, chosen: Array, sizes: list[int], n_jobs: int | None) -> Array:
    """Each number of groups' share, by how well it predicts a few labels of held-out tasks."""
    folds = 2 if len(chosen) >= _MANY_TASKS else 4

    def held_out_evidence(fold: int) -> Array:
        known = population.tasks(chosen[chosen % folds != fold], _JUDGING_ROWS)
        new, single = population.tasks(chosen[fold::folds], _JUDGING_ROWS), population.single(known)
        # A long task counts as several new ones, since the prior matters for the first labels.
        cuts = np.union1d(new.starts, new.starts[:-1, None] + _few_shot_cuts(np.diff(new.starts)))
        mixtures = [population.split(known, single, groups) for groups in sizes]
        return np.array([mix.condition(*new[:2], cuts).log_evidence for mix in mixtures])

    evidence = np.hstack(map_threads(held_out_evidence, range(folds), n_jobs, "Looking for groups"))
    shares = np.full(len(sizes), 1 / len(sizes))
    for _ in range(100):
        counts = softmax(evidence + np.log(shares)[:, None], axis=0).sum(axis=1) + 0.5
        shares = counts / counts.sum()
    # Every component costs a pass at prediction, so groups must earn theirs where we can tell.
    gain = (logsumexp(evidence + np.log(shares)[:, None], axis=0) - evidence[0]).sum()
    idle = len(chosen) >= _MANY_TASKS and gain < -_WORTHWHILE * evidence[0].sum()
    return np.eye(len(sizes))[0] if idle else shares


def _few_shot_cuts(sizes: Array) -> Array:
    offsets = np.arange(0, _JUDGING_ROWS, _FEW_SHOTS)
    return np.where(offsets < sizes[:, None] - _FEW_SHOTS // 2, offsets, 0)
