"""Whether a refreshed prior is fit to replace the one in use."""

from contextlib import suppress
from typing import NoReturn

import numpy as np

from headstart.compute import Array
from headstart.core.contracts import Posterior
from headstart.core.saving import Fitted
from headstart.core.serving.chunked import in_sets, label_ranks, per_row
from headstart.core.upkeep.learning import Method, refit
from headstart.core.upkeep.translating import MisfitError, Translation
from headstart.data.batch import Batch
from headstart.data.vocabulary import Vocabulary
from headstart.errors import InputError, counted, mention
from headstart.storage.repository import Encoded, Repository

_FAR_FEWER = 4  # a prior from so many times fewer rows is refused
_UNKNOWN_ROWS = 1000  # assumed where a prior does not say, and none of its rows is held
_FEWEST_TASKS, _MOST_TASKS = 10, 300  # that a comparison is made on
_SHOWN, _ASKED = 4, 20  # the most rows of a task. A prior matters most for the first few labels.
_WORSE = 0.05  # a share of the loss. A change of seed alone moves it by a hundredth or two.
_CLEARLY = 3.0  # standard errors


def require_enough_rows(sample: Encoded, repository: Repository) -> None:
    """The sample may be only a part of the rows that are held."""
    rows = sample.batch.rows
    before = sample.state.source_rows or int(rows.learned.sum()) or _UNKNOWN_ROWS
    if _FAR_FEWER * len(rows.labels) >= before:
        return
    with repository.reading() as view:
        held = int(view.store.sizes(view.store.names()).sum())
    if _FAR_FEWER * held < before:
        source = f"{before:,}" if sample.state.source_rows else "more"
        _refuse(f"The model holds {counted(held, 'row')}, but its prior was learned from {source}.")


def require_no_worse(method: Method, sample: Encoded, new: Fitted) -> None:
    """Compare on rows that have come since the old prior was learned.

    The new prior has seen them all, which flatters it. So where there are enough, half are kept
    from a prior that is learned for the purpose.
    """
    batch, rng = sample.batch, np.random.default_rng(0)
    fresh, sets = ~batch.rows.learned, sample.state.schema.role_slots.get("choice")
    tasks = rng.permutation(np.flatnonzero(batch.where(fresh).sizes))
    if len(tasks) < _FEWEST_TASKS:
        return
    _compare(sample, new, batch.where(fresh).select(tasks[:_MOST_TASKS]).shuffled(rng, sets))
    if len(tasks := tasks[: min(len(tasks) // 2, _MOST_TASKS)]) < _FEWEST_TASKS:
        return
    kept = ~(fresh & np.isin(batch.owners, tasks))
    with suppress(MisfitError):  # the rows left may lack a class, which is no fault of the prior
        trial = refit(method, sample._replace(batch=batch.where(kept).filled())).state
        _compare(sample, trial, batch.where(fresh).select(tasks).shuffled(rng, sets))


def _compare(sample: Encoded, new: Fitted, rows: Batch) -> None:
    """Each task comes as a new one, shows a few labels, and is asked about its next."""
    ranks = label_ranks(sample.state.prior, rows)
    shown = np.minimum((ranks[rows.starts[1:] - 1] + 1) // 3, _SHOWN)[rows.owners]
    known, asked = (
        rows.where(ranks < shown),
        rows.where((ranks >= shown) & (ranks < shown + _ASKED)),
    )
    translate, vocabulary = Translation(rows.window(0, 0), new), Vocabulary()
    query = translate(sample._replace(batch=asked), vocabulary)
    labelled = query.window(0, 0)
    if len(known.labels):
        labelled = translate(sample._replace(batch=known), vocabulary)
    before, after = (
        np.bincount(each.owners, each.weights * _losses(state, given, each)) / each.totals
        for state, given, each in ((sample.state, known, asked), (new, labelled, query))
    )
    # Ranks, so that one task's wild label can neither raise the alarm nor silence it.
    harm = np.sign(after - before) * (1 + abs(after - before).argsort().argsort())
    clear = harm.sum() > _CLEARLY * np.sqrt((harm**2).sum())
    if not np.isfinite(after).all() or (clear and after.sum() > (1 + _WORSE) * before.sum()):
        _refuse(
            f"On recent labels of {len(rows):,} tasks, the new prior's loss is {after.mean():.3g}, "
            f"and that of the one in use is {before.mean():.3g}."
        )


def _losses(state: Fitted, labelled: Batch, query: Batch) -> Array:
    def ask(posterior: Posterior, rows: Batch) -> Array:
        return posterior.distribution(rows).loss(rows.labels)

    (rows, order), losses = in_sets(state.schema, query), np.empty(len(query.labels))
    losses[order] = per_row(state.prior, labelled, rows, ask, 1, state.prior.costs())
    return losses


def _refuse(reason: str) -> NoReturn:
    raise InputError(
        f"{reason} So the prior was not refreshed, and forgotten tasks keep their share in it. "
        "To replace it anyway, use " + mention("force", True) + "."
    )
