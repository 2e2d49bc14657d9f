"""How well a model predicted the labels that have come since its prior was learned.

Each of the latest labels is predicted again from its task's earlier ones, so `adapt` pays nothing
for this, and a forgotten label leaves no trace in it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from headstart.compute import Array
from headstart.core.model import Model
from headstart.core.saving import Fitted
from headstart.core.serving.chunked import in_sets, label_ranks, per_chunk, per_row
from headstart.data.batch import Batch
from headstart.storage.observations import ARRIVAL, as_given
from headstart.storage.store import Store

_JUDGED, _LATEST = 5000, 500  # so many of the latest rows are judged, and fewer again on their own
_FALSE_ALARM = 0.0005  # for each of the four tests
_FEWEST_WITNESSES = 8
_MATERIAL_FOR_CLASSES, _MATERIAL_FOR_NUMBERS = 0.04, 0.15  # mean surprises, in nats
_BINS = 10
_COST = 300  # numbers per row, for the parts of its distribution


def status(model: Model, state: Fitted, store: Store) -> dict[str, Any]:
    count, names, earliest = _latest(store)
    held, order = in_sets(state.schema, store.get(names, observed=True))
    arrivals = _arrivals(held)
    # A set arrives as one, and so is judged whole.
    arrivals = pd.Series(arrivals).groupby(state.prior.set_firsts(held)).transform("min").to_numpy()
    order = np.lexsort((arrivals, held.owners))
    held, arrivals = replace(held, rows=held.rows.take(order)), arrivals[order]
    judged = (arrivals >= earliest) & ~held.rows.learned
    found: dict[str, Any] = {
        "labels": count,
        "sources": state.source_rows,
        "judged": int(judged.sum()),
    }
    found |= dict.fromkeys(["loss", "prior_loss", "baseline_loss"])
    found |= {"calibration_error" if state.outcome.discrete else "coverage": None}
    found |= {"new_tasks": 0, "novel_share": None, "refresh_due": False}
    if not judged.any():
        return found
    rows, live = held.where(judged), model.informed(held)
    # Runs of 1, 1, 2, 4 and more labels, each predicted from all that its task had before it.
    runs, checks = np.full(len(judged), -1), np.zeros((len(judged), 4))
    runs[judged] = np.log2(label_ranks(state.prior, rows) + 0.5) + 1
    for run in range(runs.max() + 1):
        checks[runs == run] = _checked(
            state, live.where(runs < run), live.where(runs == run), model
        )
    checks, alone = checks[judged], _checked(state, rows.window(0, 0), rows, model)
    labels = rows.weights @ (state.prior.set_firsts(rows) == np.arange(len(rows.labels)))
    losses = checks[:, 0], alone[:, 0], state.outcome.naive_losses(rows, state.schema)
    for name, loss in zip(("loss", "prior_loss", "baseline_loss"), losses, strict=True):
        found[name] = None if np.isnan(loss).any() else float(rows.weights @ loss / labels)
    claimed, came = checks[:, 2:].T
    if state.outcome.discrete:
        gaps = np.bincount((claimed * _BINS).astype(int), rows.weights * (claimed - came))
        found["calibration_error"] = float(abs(gaps).sum() / rows.weights.sum())
    else:
        found["coverage"] = float(np.average(came, weights=rows.weights))
    material = _MATERIAL_FOR_CLASSES if state.outcome.discrete else _MATERIAL_FOR_NUMBERS
    material *= labels / rows.weights.sum()
    since = np.sort(arrivals[judged])[-_LATEST:][0]
    tests = (checks[:, 1], rows.owners * 64 + runs[judged]), (alone[:, 1], rows.owners)
    found["refresh_due"] = any(
        _exceeds(surprises[window], witnesses[window], material)
        for surprises, witnesses in tests[: 1 if state.has_groups else 2]
        for window in (arrivals[judged] >= since, slice(None))
    )
    return found | _novelty(
        state, live.select(np.flatnonzero(held.where(held.rows.learned).sizes == 0))
    )


def _latest(store: Store) -> tuple[int, Array, float]:
    """How many labels are new, the tasks that have the latest, and when those began."""
    count, names, arrivals = 0, np.zeros(0, object), np.zeros(0)
    for page, _ in store.pages():
        fresh = page.where(~page.rows.learned)
        names, arrivals = np.r_[names, fresh.names[fresh.owners]], np.r_[arrivals, _arrivals(fresh)]
        kept = np.argsort(arrivals, kind="stable")[-_JUDGED:]
        count, names, arrivals = count + len(fresh.labels), names[kept], arrivals[kept]
    return count, np.unique(names), arrivals.min(initial=np.inf)


def _arrivals(rows: Batch) -> Array:
    """The sources come first. Rows that were stored without a time follow, in their order."""
    fresh, found = ~rows.rows.learned, np.full(len(rows.labels), -1.0)
    given = as_given(rows.rows.take(fresh), stamped=True).reindex(
        range(fresh.sum()), columns=[ARRIVAL]
    )
    stamps = given[ARRIVAL].to_numpy(float)
    found[fresh] = np.where(np.isnan(stamps), rows.ranks[fresh], stamps)
    return found


def _checked(state: Fitted, known: Batch, asked: Batch, model: Model) -> Array:
    """By row: the loss, and the distribution's three checks."""

    def ask(posterior: Any, rows: Batch) -> Array:
        found = posterior.distribution(rows)
        uniforms = np.random.default_rng(rows.rows.fingerprints().sum()).random(len(rows.labels))
        return np.column_stack([found.loss(rows.labels), *found.checks(rows.labels, uniforms)])

    tasks = np.flatnonzero(asked.sizes)
    both = known.select(tasks), asked.select(tasks)
    return per_row(state.prior, *both, ask, model.method.n_jobs, state.prior.draw_costs(_COST))


def _exceeds(surprises: Array, witnesses: Array, material: float) -> bool:
    """Whether the mean is material, and clearly above 0. A witness's rows may all err together."""
    witnesses, mean = np.unique(witnesses, return_inverse=True)[1], surprises.mean()
    if (count := witnesses.max() + 1) < _FEWEST_WITNESSES:
        return False
    error = np.sqrt((np.bincount(witnesses, surprises - mean) ** 2).sum() * count / (count - 1))
    return bool(mean > material and surprises.sum() > stdtrit(count - 1, 1 - _FALSE_ALARM) * error)


def _novelty(state: Fitted, new: Batch) -> dict[str, Any]:
    def novel(posterior: Any, _: Batch) -> Array:
        return getattr(posterior, "novelty", np.zeros(0)) > 0.5

    asked = new.window(0, 0)
    found = np.concatenate([[], *per_chunk(state.prior, new, asked, novel, 1, state.prior.costs())])
    return {"new_tasks": len(new), "novel_share": float(found.mean()) if len(found) else None}
