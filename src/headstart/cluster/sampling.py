"""Bring a bounded sample of whole tasks to the client."""

from bisect import bisect_right
from collections.abc import Sequence

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from headstart.cluster.counting import Counts, Plan
from headstart.cluster.frames import id_hashes
from headstart.compute import Array


def draw_sample(partitions: Sequence[Delayed], counts: Counts, plan: Plan) -> pd.DataFrame:
    shares = dask.delayed(_shares(counts, plan), traverse=False)
    drawn = [dask.delayed(_draw)(rows, at, shares, plan) for at, rows in enumerate(partitions)]
    parts = dask.compute(*drawn)
    filled = [part for part in parts if len(part)] or list(parts[:1])
    sample = pd.concat(filled)
    # Partitions whose categories differ are joined as plain values, which could read as numbers.
    categorical = filled[0].select_dtypes("category").columns
    return sample.astype(dict.fromkeys(categorical, "category"))


def _shares(counts: Counts, plan: Plan) -> tuple[Array, Array]:
    """The chosen tasks' hashes, and the share of its rows that each keeps."""
    chosen = np.cumsum(np.minimum(counts.sizes, plan.rows_per_task)) <= plan.max_rows
    sizes, cap = counts.sizes[chosen], plan.rows_per_task
    if chosen.all():
        # Every task is in, so what is left of the budget goes to the large ones.
        caps = range(cap, plan.max_rows + 1)
        cap = caps[bisect_right(caps, plan.max_rows, key=lambda c: np.minimum(sizes, c).sum()) - 1]
    return counts.hashes[chosen], np.minimum(cap / sizes, 1)


def _draw(rows: pd.DataFrame, number: int, chosen: tuple[Array, Array], plan: Plan) -> pd.DataFrame:
    hashes, shares = chosen
    own = id_hashes(rows[plan.task], seed=plan.seed)
    places = np.searchsorted(hashes, own).clip(max=len(hashes) - 1)
    if plan.key is None:
        uniform = np.random.default_rng([plan.seed, number]).random(len(rows))
    else:
        # A row and its replacement must stay or go together.
        uniform = ((id_hashes(rows[plan.key], "key", plan.seed + 1) ^ own) >> 11) / 2.0**53
    return rows[(hashes[places] == own) & (uniform < shares[places])]
