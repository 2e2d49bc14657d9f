"""Low-rank factors for the items of a large category, on which each task has weights.

An item's factors start from its other columns, so a new item gets some too. A task's weights start
from the columns that describe it.
"""

from dataclasses import dataclass, replace

import numpy as np

from headstart.compute import Array, map_threads
from headstart.data.batch import Batch
from headstart.encoding.design import LEARNED
from headstart.methods.transfer.fit.levels import Levels, without_levels
from headstart.methods.transfer.fit.sample import LearnedTerms, Sample, numbered
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.mean.factorisation import RANK, Factorisation
from headstart.methods.transfer.model.parts import MeanTerm, inputs_of
from headstart.records import Sizes, positions, require, stored

_LEAST_TASKS = 8
_LEAST_SHARING = 3  # how many tasks must meet the item of a typical row
_MOST_TASKS = 100_000
_MOST_NUMBERS = 6_000_000  # rows times scores
_MOST_COVARIATES = 64
_STEADY = 0.02  # the most of a term's variance that may lie within items, if it describes them
_RANKS = (1, 2, 4, RANK)
_WORTHWHILE = 0.0005  # of the held-out loss, for a higher rank


@dataclass(frozen=True)
class Factors(MeanTerm):
    """It fills a term for each score, with what a typical such task makes of the item, and then a
    term for each factor.

    An item's effects and factors are `loadings` times its `item_terms`, plus its `residuals`. A
    typical task's weights are `tastes` times its `task_terms`, and `rotation` turns the factors
    into those that are kept.
    """

    tag = "factors"
    title = "item factors"

    slot: int = positions("slot", below="features")
    first_term: int = positions("first_term", below="terms")
    item_terms: Array = positions("item_terms", "item terms", below="terms")
    loadings: Array = stored("loadings", "item terms", "dimensions")
    residuals: Array = stored("residuals", None, "dimensions")
    task_terms: Array = positions("task_terms", "task terms", below="terms")
    tastes: Array = stored("tastes", "task terms", "scores", "dimensions")
    rotation: Array = stored("rotation", "dimensions", "rank")

    def check(self, sizes: Sizes) -> None:
        require(0 < len(self.residuals) == sizes["levels", self.slot], "item factors")
        require(self.first_term + sizes["scores"] + sizes["rank"] <= sizes["terms"], "item factors")

    def fill(self, values: Array, matrix: Array) -> None:
        terms = self.at(values, matrix)
        matrix[:, self.first_term : self.first_term + terms.shape[1]] = terms

    def score(self, values: Array, matrix: Array) -> Array:
        return matrix[:, self.first_term : self.first_term + self.tastes.shape[1]]

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        return np.array([self.slot]), self.score(values, matrix)[:, None]

    def at(self, values: Array, matrix: Array) -> Array:
        items = Levels(self.slot, self.residuals).at(values)
        items += matrix.take(self.item_terms, axis=1) @ self.loadings
        tastes = matrix.take(self.task_terms, axis=1) @ self.tastes.swapaxes(0, 1)
        scores = np.einsum("knd,nd->nk", tastes, items)
        return np.concatenate([scores, items @ self.rotation], axis=1)

    def row_cost(self, scores: int) -> int:
        return (scores + 2) * len(self.rotation)


def learn(training: Training) -> Training:
    for slot in training.sample.large_categories:
        if _are_items(training.sample, training.sources.batch, slot):
            training = _try_factors(training, slot)
    return training


def _are_items(sample: Sample, everyone: Batch, slot: int) -> bool:
    """Whether many tasks meet the same levels, and each meets several."""
    rows = everyone.where(everyone.values[:, slot] >= 0)
    count, codes = sample.large_categories[slot], rows.values[:, slot].astype(np.int64)
    cells = np.unique(rows.owners * count + codes)
    if len(rows) < _LEAST_TASKS or len(cells) < 2 * len(rows):
        return False
    return bool(np.median(np.bincount(cells % count)[codes]) >= _LEAST_SHARING)


def _try_factors(training: Training, slot: int) -> Training:
    """The rank is chosen on held-out tasks, whose rows had no part in the factors."""
    sample, fit = training.sample, training.fit
    others = without_levels(training.mean, slot)
    terms = _item_terms(sample, slot), _task_terms(sample)
    model = _factorise(training, others, slot, *terms)
    rotation, variances = _principal_factors(model)

    def factors(fitted: Factorisation) -> Factors:
        return _factors_of(fitted, slot, len(sample.design), *terms, rotation)

    def without(fold: int) -> Array:
        left_out = np.isin(model.rows.names, sample.batch.names[sample.folds == fold])
        fitted = model.without(left_out) if fold < sample.fold_count else model
        return factors(fitted).at(sample.batch.values, sample.matrix)

    folds, n_jobs = range(sample.fold_count + 1), training.sources.n_jobs
    by_fold = np.array(map_threads(without, folds, n_jobs, "Learning items' factors"))
    held_out = sample.held_out(by_fold)

    def proposal(rank: int) -> Sample:
        names = [*numbered("item score", sample.scores), *(f"factor {n + 1}" for n in range(rank))]
        own = np.r_[np.zeros(sample.scores), variances[:rank]]
        return sample.with_terms(LearnedTerms(slot, names, held_out[:, : len(names)], own))

    scores = fit.scores - fit.level_scores.get(slot, 0.0) + by_fold[..., : sample.scores]
    base = sample.held_out(scores)
    losses = np.array([training.loss_with(proposal(rank), base) for rank in _RANKS])
    rank = _RANKS[int(np.argmax(losses <= min(losses) + _WORTHWHILE * abs(min(losses))))]
    kept = replace(factors(model), rotation=rotation[:, :rank].copy())
    return training.if_better([*others, kept], proposal(rank), scores)


def _factorise(
    training: Training, mean: list[MeanTerm], slot: int, item_terms: Array, task_terms: Array
) -> Factorisation:
    """A sample is enough for the weights, but a rare item needs every row that it has."""
    sample, rows = training.sample, training.sources.batch
    rows = rows.where(rows.values[:, slot] >= 0)
    order = training.sources.rng.permutation(np.flatnonzero(rows.sizes))[:_MOST_TASKS]
    before = rows.sizes[order].cumsum() - rows.sizes[order]
    rows = rows.select(order[before * sample.scores < _MOST_NUMBERS])
    codes = rows.values[:, slot].astype(np.int64)
    base = np.empty((len(codes), sample.scores))
    by_item = np.zeros((sample.large_categories[slot], len(item_terms)))
    by_task, by_item[:, 0] = np.empty((len(rows), len(task_terms))), 1
    for tasks in rows.chunks(len(sample.design), 0):
        chunk, at = rows.span(tasks), slice(rows.starts[tasks.start], rows.starts[tasks.stop])
        matrix, base[at], _ = inputs_of(sample.design, mean, chunk.values)
        by_item[codes[at]] = matrix[:, item_terms]
        by_task[tasks] = matrix[chunk.starts[:-1, None], task_terms]
    return Factorisation(sample.likelihood, rows, codes, base, by_task, by_item).fit(
        training.seed()
    )


def _item_terms(sample: Sample, slot: int) -> Array:
    """The intercept, and the terms that hardly vary among an item's rows."""
    codes = sample.batch.values[:, slot]
    order = np.argsort(codes, kind="stable")
    pairs = np.flatnonzero(np.diff(codes[order]) == 0)
    changes = sample.matrix[order[pairs]] - sample.matrix[order[pairs + 1]]
    steady = (changes**2).sum(axis=0) < 2 * _STEADY * len(pairs) * sample.within_variance
    return _covariates(sample, steady & (sample.design.slot != slot))


def _task_terms(sample: Sample) -> Array:
    return _covariates(sample, sample.within_variance == 0)


def _covariates(sample: Sample, allowed: Array) -> Array:
    variances = sample.matrix.var(axis=0) * allowed * (sample.design.rule != LEARNED)
    largest = np.argsort(-variances, kind="stable")[:_MOST_COVARIATES]
    return np.r_[0, np.sort(largest[variances[largest] > 1e-12])]


def _principal_factors(model: Factorisation) -> tuple[Array, Array]:
    """A map to factors of unit variance, on which tasks' weights are independent and in order."""
    scores, counts = len(model.tasks), np.bincount(model.codes, minlength=len(model.items.means))
    sides = [side for side, rank in zip(model.tasks, model.ranks, strict=True) if rank]
    root = np.linalg.cholesky(np.mean([side.prior_covariance[1:, 1:] for side in sides], axis=0))
    factors = model.items.means[:, scores:] @ root
    variances, directions = np.linalg.eigh((factors.T * counts) @ factors / counts.sum())
    variances, directions = variances[::-1].clip(1e-9), directions[:, ::-1]
    directions = directions * np.where(directions[0] < 0, -1, 1)
    return np.pad(root @ directions / np.sqrt(variances), ((scores, 0), (0, 0))), variances


def _factors_of(
    model: Factorisation,
    slot: int,
    first_term: int,
    item_terms: Array,
    task_terms: Array,
    rotation: Array,
) -> Factors:
    items, scores = model.items, len(model.tasks)
    tastes = np.zeros((len(task_terms), scores, scores + RANK))
    for score, (side, rank) in enumerate(zip(model.tasks, model.ranks, strict=True)):
        tastes[0, score, score] = 1
        tastes[:, score, scores : scores + rank] = side.coefficients[:, 1:]
    residuals = items.means - items.covariates @ items.coefficients
    learned = item_terms, items.coefficients, residuals, task_terms, tastes
    return Factors(slot, first_term, *learned, rotation)
