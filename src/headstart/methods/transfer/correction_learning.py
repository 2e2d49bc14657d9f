"""Learn the correction by replaying the sources as new tasks with few labels."""

from dataclasses import dataclass

import numpy as np

from headstart.compute import Array, map_threads
from headstart.core.contracts import Sources
from headstart.encoding.batch import Batch
from headstart.inference.links import log_loss, probabilities
from headstart.methods.transfer.boosting import Growth, boost, clear_gain
from headstart.methods.transfer.correction import Clues, Correction, Neighbourhood
from headstart.methods.transfer.prior import TransferPrior
from headstart.methods.transfer.sample import Sample
from headstart.methods.transfer.shared import Inputs

_SHOTS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])
_QUERIES = 8
_EPISODES = 5000
_RIDGE = 10.0
_ENOUGH_TASKS = 4
_ENOUGH_ROWS = 200
_TREES = {
    "num_leaves": 16,
    "learning_rate": 0.1,
    "lambda_l2": 50,
    "min_data_in_leaf": 50,
    "extra_trees": True,
    "feature_fraction": 0.5,
    "max_bin": 63,
}


@dataclass(frozen=True)
class _Loss:
    """Log loss of episodes' query rows. Trees see a row once per score."""

    base: Array
    labels: Array
    tasks: Array
    task_count: int
    weight: float

    def review(self, added: Array) -> Array:
        losses = log_loss(probabilities(self.base + added.reshape(self.base.shape)), self.labels)
        return self.weight * np.bincount(self.tasks, losses, self.task_count)

    def derivatives(self, added: Array, rows: Array) -> tuple[Array, Array]:
        scores = self.base.shape[1]
        rows = rows[::scores] // scores
        chances = probabilities(self.base[rows] + added.reshape(-1, scores))
        errors = chances - (self.labels[rows, None] == np.arange(chances.shape[1]))
        curvature = chances * (1 - chances)
        return self.weight * errors[:, -scores:], self.weight * curvature[:, -scores:]


def learn_correction(
    prior: TransferPrior, sample: Sample, held_out: Array, sources: Sources
) -> Correction | None:
    """The correction, or None if it does not help on source tasks that it was not fitted to."""
    if sample.lone_source or len(sample.batch) < _ENOUGH_TASKS or len(held_out) < _ENOUGH_ROWS:
        return None
    terms = sample.own_terms[1:]
    scale = float(2 * sample.within_variance[terms].sum() + 1e-12) ** -0.5
    neighbourhood = Neighbourhood(terms, scale, np.array(list(sample.large_categories), np.int64))
    labelled, query, tasks = _episodes(sample, sources.rng)
    clues = _replay(prior, neighbourhood, labelled, query, Inputs(sample.matrix, held_out), sources)
    tasks = tasks[query.owners]
    # A source row is queried many times, but is only one observation.
    weight = min(1.0, len(held_out) / len(tasks))

    def loss(weights: Array) -> _Loss:
        base = clues.base + clues.linear @ weights
        return _Loss(base, query.labels, tasks, len(sample.batch), weight)

    def without(fold: int) -> Array:
        return _fit_linear(clues, query.labels, sample.folds[tasks] != fold, weight)

    folds = range(sample.fold_count + 1)
    by_fold = np.array(map_threads(without, folds, sources.n_jobs, "Learning a correction"))
    uncorrected = loss(0 * by_fold[0])
    shifts = np.einsum("nkd,nd->nk", clues.linear, by_fold[sample.folds[tasks]])
    if not clear_gain(uncorrected.review(0 * shifts) - uncorrected.review(shifts)):
        return None
    boosted = boost(
        clues.for_trees(),
        np.repeat(tasks, sample.scores),
        sample.folds,
        1,
        lambda fold: loss(by_fold[fold]),
        Growth(depth=4, rounds=200, settings=_TREES),
        int(sources.rng.integers(2**30)),
        sources.n_jobs,
    )
    forest = None if boosted is None else boosted.forest
    return Correction(neighbourhood, by_fold[-1], forest, max(int(labelled.sizes.max()), 1))


def _episodes(sample: Sample, rng: np.random.Generator) -> tuple[Batch, Batch, Array]:
    """Labelled rows, query rows and each episode's task. Rows' keys say where they are from."""
    batch = sample.batch
    count = min(int(_EPISODES / np.sqrt(sample.scores)), len(batch.values) // 2)
    tasks = np.sort(np.arange(count) % len(batch))
    numbered = Batch(
        batch.names, batch.starts, batch.rows._replace(keys=np.arange(batch.starts[-1]))
    )
    numbered = numbered.where(numbered.ranks < 8 * _SHOTS[-1])
    episodes = numbered.select(tasks).shuffled(rng)
    shots = _SHOTS[rng.integers(np.searchsorted(_SHOTS, episodes.sizes))][episodes.owners]
    asked = (episodes.ranks >= shots) & (episodes.ranks < shots + _QUERIES)
    return episodes.where(episodes.ranks < shots), episodes.where(asked), tasks


def _replay(
    prior: TransferPrior,
    neighbourhood: Neighbourhood,
    labelled: Batch,
    query: Batch,
    inputs: Inputs,
    sources: Sources,
) -> Clues:
    def replay(episodes: slice) -> Clues:
        known, asked = labelled.span(episodes), query.span(episodes)
        posterior = prior.condition_on(known, inputs.take(known.rows.keys))
        seen = posterior.see(asked, inputs.take(asked.rows.keys))
        return neighbourhood.clues(posterior.neighbours, seen)

    parts = map_threads(
        replay, labelled.chunks(*prior.costs()), sources.n_jobs, "Replaying sources"
    )
    return Clues(*map(np.concatenate, zip(*parts, strict=True)))


def _fit_linear(clues: Clues, labels: Array, rows: Array, weight: float) -> Array:
    """Damped Newton steps for a ridge-penalised softmax whose classes share their weights."""
    base, features, labels = clues.base[rows], clues.linear[rows], labels[rows]
    _, scores, width = features.shape
    flat, weights = features.reshape(-1, width), np.zeros(width)
    truth = (labels[:, None] == np.arange(max(scores, 2)))[:, -scores:]
    for size in (0.6, 0.6, 0.6, 1, 1, 1, 1):
        chances = probabilities(base + features @ weights)[:, -scores:]
        average = np.einsum("nk,nkd->nd", chances, features)
        curvature = (flat.T * chances.ravel()) @ flat - average.T @ average
        descent = weight * (truth - chances).ravel() @ flat - _RIDGE * weights
        weights += size * np.linalg.solve(weight * curvature + _RIDGE * np.eye(width), descent)
    return weights
