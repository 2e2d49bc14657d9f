"""Learn a prior from separate fits of the source tasks (Marx et al., equation 3)."""

from dataclasses import replace

import numpy as np

from headstart.compute import Array, map_threads
from headstart.core.contracts import Sources
from headstart.encoding.bulk import clipped_to_bulk
from headstart.encoding.design import BLANK, INTERCEPT, learn_design
from headstart.inference.links import log_loss, score_count
from headstart.methods.logistic.prior import NewLevels, WeightPrior

_CANDIDATE_SPREADS = np.geomspace(1 / 32, 4, 15)
_TUNING_TASKS = 500
_TUNING_SHOTS = (2, 4, 8, 16, 32)


def base_prior(sources: Sources, intercept: bool, standardize: bool, spread: float) -> WeightPrior:
    """The prior that knows nothing of the sources' labels: zero means and one spread."""
    values = clipped_to_bulk(sources.schema.features, sources.batch.values, sources.batch.weights)
    design = learn_design(sources.schema, values, intercept=intercept, standardize=standardize)
    shape = score_count(sources.classes), len(design)
    return WeightPrior(design, np.zeros(shape), np.full(shape, float(spread)))


def with_intercept_spread(prior: WeightPrior, spread: float | None) -> WeightPrior:
    if spread is None:
        return prior
    return replace(prior, spread=np.where(prior.design.rule == INTERCEPT, spread, prior.spread))


def with_new_levels(prior: WeightPrior, slots: Array, otherwise: float) -> WeightPrior:
    """A new level's variance is that between its column's levels, plus that between tasks."""

    def spread(slot: int) -> float:
        terms = (prior.design.slot == slot) & (prior.design.rule != BLANK)
        squares = prior.mean[:, terms] ** 2 + prior.spread[:, terms] ** 2
        return float(np.sqrt(squares.mean())) if terms.any() else otherwise

    return replace(prior, new_levels=NewLevels(slots, np.array(list(map(spread, slots)), float)))


def learn_from_fits(base: WeightPrior, sources: Sources, min_spread: float) -> WeightPrior:
    """The mean and the sample standard deviation of the sources' weights. Each counts once."""
    batch = sources.batch

    def moments(tasks: slice) -> Array:
        chunk = batch.span(tasks)
        weights = base.condition(chunk).weights
        used = np.broadcast_to(base.design.expand(chunk.values).any(axis=0), base.mean.shape)
        return np.array([weights.sum(axis=0), (weights**2).sum(axis=0), used])

    parts = map_threads(moments, batch.chunks(*base.costs()), sources.n_jobs, "Fitting the sources")
    total, squares, used = np.sum(parts, axis=0)
    count = len(batch)
    mean = total / count
    if count == 1:
        return replace(base, mean=mean)
    deviation = np.sqrt((squares - count * mean**2).clip(0) / (count - 1))
    return replace(base, mean=mean, spread=np.where(used, deviation.clip(min_spread), base.spread))


def tune_spread(prior: WeightPrior, sources: Sources, intercept_spread: float | None) -> float:
    """The one spread that best predicts the sources' held-out labels from a few others.

    Each source is left out of the mean that it starts from: its own share would favour spreads that
    are too narrow. Sources are dealt into groups for that, so that a group is one batched solve.
    """
    batch, rng = sources.batch, sources.rng
    sample = batch.select(rng.permutation(len(batch))[:_TUNING_TASKS]).shuffled(rng)
    fits = replace(prior, mean=0 * prior.mean).condition(sample).weights
    losses = np.zeros(len(_CANDIDATE_SPREADS))
    for held in np.array_split(np.arange(len(sample)), min(len(sample), 5)):
        mean = (len(batch) * prior.mean - fits[held].sum(axis=0)) / (len(batch) - len(held))
        episodes = sample.select(np.repeat(held, len(_TUNING_SHOTS)))
        shots = np.minimum(np.tile(_TUNING_SHOTS, len(held)), episodes.sizes // 2)[episodes.owners]
        labelled = episodes.where(episodes.ranks < shots)
        query = episodes.where((episodes.ranks >= shots) & (episodes.ranks < shots + 50))
        for position, spread in enumerate(_CANDIDATE_SPREADS):
            trial = replace(prior, mean=mean, spread=np.full_like(mean, spread))
            posterior = with_intercept_spread(trial, intercept_spread).condition(labelled)
            losses[position] += log_loss(posterior.predict(query), query.codes) @ query.weights
    return float(_CANDIDATE_SPREADS[losses.argmin()])
