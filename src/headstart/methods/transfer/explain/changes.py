"""The table of which tasks have lately changed."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.encoding.schema import Schema
from headstart.inference.likelihoods.noisy import Noisy
from headstart.methods.transfer.model.changes import Changes
from headstart.methods.transfer.model.in_time import Drift
from headstart.methods.transfer.model.prior import TransferPosterior, TransferPrior
from headstart.storage.observations import as_given


def watchful(prior: TransferPrior) -> TransferPrior:
    """Classes say so little that drift would explain a reversal away, so their slopes stand still.

    Numbers keep their drift, since their noise was learned beside it.
    """
    if isinstance(prior.likelihood, Noisy):
        return prior
    effects = [
        each.with_still_slopes() if isinstance(each, Drift) else each for each in prior.effects
    ]
    return replace(prior, effects=effects)


def latest_changes(posterior: TransferPosterior, within: int) -> Array:
    """For each task, the chance of a change among its latest labels, and its median time."""
    labelled, slot = posterior.labelled, cast(Changes, posterior.prior.changes).slot
    latest_first = np.lexsort((-labelled.values[:, slot], labelled.owners))
    times, current = (
        labelled.values[latest_first, slot],
        posterior.conditioned.current[latest_first],
    )
    changed = 1 - current[labelled.starts[:-1] + np.minimum(labelled.sizes - 1, within)]
    after = labelled.where(current >= 1 - changed[labelled.owners] / 2 - 1e-9).sizes
    return np.column_stack([changed.clip(0, 1), times[labelled.starts[:-1] + after - 1]])


def change_table(held: Batch, found: Array, schema: Schema) -> pd.DataFrame:
    changed, times = found.T
    waited = held.values[:, schema.order_slot] - times[held.owners]
    firsts = np.flatnonzero(waited == 0)
    firsts = firsts[np.unique(held.owners[firsts], return_index=True)[1]]
    table = pd.DataFrame({"task": held.names, "labels": held.sizes, "changed": changed})
    since = as_given(held.rows.take(firsts)).reindex(columns=[schema.order])[schema.order]
    table["since"] = since.where(changed > 0.5)
    table["labels_since"] = pd.Series(held.where(waited >= 0).sizes, dtype="Int64").where(
        changed > 0.5
    )
    return table.sort_values("changed", ascending=False, kind="stable", ignore_index=True)
