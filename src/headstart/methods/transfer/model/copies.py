"""What weights mean to the transfer model: one thing, whether rows come weighted or repeated.

Equal rows of a task are first tallied into one. The sources then show which of two things a
tally is. Separate trials, such as a batter's hits, are each evidence. Mere copies, such as a kept
row that stands for eight dropped ones, say how much a row matters but are one observation.
"""

from dataclasses import replace

import numpy as np

from headstart.compute import Array
from headstart.core.contracts import Sources
from headstart.data.batch import Batch, starts_of

_ENOUGH_CELLS = 5.0  # expected to hold differing labels; with fewer, agreement may be chance
_COMMON_SHARE = 0.02  # of all cells, so that a few stray duplicates decide nothing
_MERE_COPIES = 0.1  # the share of the expected disagreement below which repeats are copies
_FREE_TRIALS = 60_000  # over all tasks: no sample of the sources is larger
_LEAST_TRIALS, _MOST_TRIALS = 64, 4_000_000  # for each task, and over all tasks
_WILD_WEIGHT = 10.0  # times that of the heaviest row, once the few heaviest are set aside
_ENOUGH_ROWS = 20  # to show what weights are usual


def counted_sources(sources: Sources) -> tuple[Sources, bool]:
    """The sources with each row as one observation, and whether their repeats were mere copies."""
    tallies, discrete = without_wild_weights(tallied(sources.batch)), sources.outcome.discrete
    # A row with a second column sums up several trials, or is one of a set. Chance repeats it.
    if (copied := False if sources.outcome.role else are_mere_copies(tallies)) is None:
        # Separate measurements at one instant would differ. As trials, they would raise alarms.
        copied = sources.schema.order is not None and not discrete
    batch = as_evidence(tallies, discrete) if copied else as_trials(tallies, sources.rng)
    return replace(sources, batch=batch), copied


def counted(labelled: Batch, copied: bool, discrete: bool) -> Batch:
    """Tasks' labelled rows, as the sources showed that repeats should count."""
    if (tallies := tallied(labelled)).weights.max(initial=0) <= 1:
        return tallies
    return as_evidence(tallies, discrete) if copied else tallies.replicated()


def tallied(batch: Batch) -> Batch:
    """Equal rows, which are neighbours in canonical order, as one row with their total weight."""
    repeats = batch.labels[1:] == batch.labels[:-1]
    if not (repeats := repeats & _same_cell(batch)).any():
        return batch
    firsts = np.r_[True, ~repeats]
    # Copies that shared a weight add up to it only within rounding.
    weights = np.add.reduceat(batch.weights, np.flatnonzero(firsts)).astype(np.float32)
    rows = batch.rows.take(firsts)._replace(weights=weights.astype(float))
    return Batch(batch.names, starts_of(firsts)[batch.starts], rows)


def are_mere_copies(tallies: Batch) -> bool | None:
    """Whether rows with equal columns agree far more than their tasks' labels would by chance.

    None means that too few rows repeat to tell.
    """
    owners, weights = tallies.owners, tallies.weights
    firsts, cells = _cells(tallies)
    agreement = np.bincount(owners, weights * _label_shares(tallies)) / np.bincount(owners, weights)
    further_rows = (np.bincount(cells, weights) - 1).clip(0)
    expected = (1 - agreement.clip(max=1)[owners[firsts]] ** further_rows).sum()
    if expected < max(_ENOUGH_CELLS, _COMMON_SHARE * len(firsts)):
        return None
    return bool((np.bincount(cells) > 1).sum() < _MERE_COPIES * expected)


def as_evidence(tallies: Batch, discrete: bool) -> Batch:
    """Mere copies' weights, each over its task's design effect.

    That keeps their proportions, and makes a task's curvature equal the variance of its gradient.
    A row of a common class has a small gradient, so its copies cost little.
    """
    owners, weights = tallies.owners, tallies.weights
    squares = weights * ((1 - _label_shares(tallies, 1.0)) ** 2 if discrete else 1.0)
    effects = np.bincount(owners, weights * squares)[owners] / np.bincount(owners, squares)[owners]
    rows = tallies.rows._replace(weights=weights / effects.clip(1))
    return Batch(tallies.names, tallies.starts, rows)


def as_trials(tallies: Batch, rng: np.random.Generator) -> Batch:
    """A row for each trial. A task with more than a prior needs keeps a random share of them."""
    trials = np.ceil(tallies.weights).astype(np.int64)
    if trials.max() == 1:
        return tallies
    free = min(max(_LEAST_TRIALS, _FREE_TRIALS / len(tallies)), _MOST_TRIALS / len(tallies))
    totals = np.bincount(tallies.owners, trials)
    shares = (np.maximum(2 * tallies.sizes, max(free, 16)) / totals).clip(max=1)
    kept = trials if shares.min() == 1 else rng.binomial(trials, shares[tallies.owners])
    rows = tallies.rows._replace(weights=tallies.weights / trials)
    rows = rows.take(np.repeat(np.arange(len(kept)), kept))
    return Batch(tallies.names, starts_of(kept)[tallies.starts], rows).filled()


def without_wild_weights(tallies: Batch) -> Batch:
    """A row far heavier than nearly all others counts as they do, or it would be all that is seen.

    Not so where other labels share its columns, since their proportions are evidence.
    """
    weights = tallies.weights
    if len(weights) < _ENOUGH_ROWS:
        return tallies
    usual = max(np.sort(weights)[-2 - int(_COMMON_SHARE * len(weights))], 1)
    if not (wild := weights > _WILD_WEIGHT * usual).any():
        return tallies
    cells = _cells(tallies)[1]
    weights = np.where(wild & (np.bincount(cells)[cells] == 1), usual, weights)
    return Batch(tallies.names, tallies.starts, tallies.rows._replace(weights=weights))


def _cells(batch: Batch) -> tuple[Array, Array]:
    """The first row of each set that shares a task and all columns, and each row's set."""
    return np.unique(batch.rows.fingerprints() + batch.owners.astype(np.uint64), True, True)[1:]


def _same_cell(batch: Batch) -> Array:
    """Whether each row but the first has the task and the columns of the row before it."""
    bits, owners = batch.values.view(np.uint32), batch.owners
    return (bits[1:] == bits[:-1]).all(axis=1) & (owners[1:] == owners[:-1])


def _label_shares(batch: Batch, smoothing: float = 0.0) -> Array:
    """The share of its task's weight that has each row's label."""
    owners, weights = batch.owners, batch.weights
    labels = np.unique(batch.labels, return_inverse=True)[1]
    groups = np.unique(owners * len(labels) + labels, return_inverse=True)[1]
    return np.bincount(groups, weights)[groups] / (np.bincount(owners, weights)[owners] + smoothing)
