"""Learn how tasks' own weights are distributed, and add the guard to that."""

import numpy as np

from headstart.compute import Array, map_threads
from headstart.inference.empirical_bayes import (
    Hyperprior,
    Tasks,
    diagonal,
    learn_correlated,
    learn_groups,
    learn_independent,
)
from headstart.inference.mixture import Mixture, blend
from headstart.methods.transfer.sample import Sample

_MAX_TASKS = 3000
_GROUPS = (2, 4)
_TASKS_PER_GROUP = 4
_TASKS_TO_JUDGE_GROUPS = 60


def learn_population(
    sample: Sample, features: Array, centre: Array, grouped: bool, n_jobs: int | None
) -> Mixture:
    """`features` must hold held-out shared scores, or tasks would seem closer to them than they are."""
    assumed = _assumptions(sample, centre)
    if sample.lone_source:
        covariance = diagonal(np.broadcast_to(assumed.variance, assumed.mean.shape))
        return Mixture(np.ones(1), assumed.mean[None], covariance[None])
    count = min(len(sample.batch), _MAX_TASKS)
    tasks = Tasks(features, sample.batch.labels, sample.batch.starts).span(0, count)
    if grouped and count >= _TASKS_TO_JUDGE_GROUPS:
        halves = tasks.span(0, count // 2), tasks.span(count // 2, count)

        def gain(half: int) -> float:
            parts, held_out = _candidates(halves[half], assumed, True, None), halves[1 - half]
            evidence = [mix.condition(*held_out).log_evidence for mix in (_even(parts), parts[0])]
            return float((evidence[0] - evidence[1]).sum())

        grouped = sum(map_threads(gain, [0, 1], n_jobs, "Looking for groups of tasks")) > 0
    return _even(_candidates(tasks, assumed, grouped, n_jobs))


def with_guard(population: Mixture, weight: float) -> Mixture:
    """Append a component that ignores the sources: no shared score, zero means, unit spreads."""
    _, scores, terms = population.means.shape
    variances = np.tile(np.r_[0.0, 2.0, np.ones(terms - 2)], (1, scores, 1))
    guard = Mixture(np.ones(1), np.zeros((1, scores, terms)), diagonal(variances))
    return blend([population, guard], np.array([1 - weight, weight]))


def _assumptions(sample: Sample, centre: Array) -> Hyperprior:
    """A task follows the shared score with a weight near one. Its intercept undoes the centring."""
    own = sample.deviations()
    return Hyperprior(
        np.column_stack([np.ones(sample.scores), centre, own.mean[:, 1:]]),
        np.r_[0.02, own.mean_variance],
        np.r_[0.05, own.variance],
        np.r_[-1, own.family],
    )


def _candidates(
    tasks: Tasks, assumed: Hyperprior, grouped: bool, n_jobs: int | None
) -> list[Mixture]:
    """One Gaussian, then mixtures that split it."""
    terms, count = tasks.features.shape[2], len(tasks.starts) - 1
    independent = learn_independent(tasks, assumed)
    single = learn_correlated(tasks, independent, assumed, 10 + terms)

    def split(groups: int) -> Mixture:
        return learn_groups(tasks, single, groups, 15 + terms)

    sizes = [groups for groups in _GROUPS if grouped and count >= _TASKS_PER_GROUP * groups]
    return [single, *map_threads(split, sizes, n_jobs, "Grouping tasks")]


def _even(parts: list[Mixture]) -> Mixture:
    return blend(parts, np.full(len(parts), 1 / len(parts)))
