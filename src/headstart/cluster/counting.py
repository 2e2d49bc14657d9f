"""Count the rows of the tasks that come first in hash order, in bounded memory.

A task that is past the row budget in one partition is past it in the whole frame too. So each
partition and each merge can drop it, and the counts of the tasks that remain are exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from headstart.cluster.frames import id_hashes
from headstart.compute import Array
from headstart.outcomes.classes import Classes
from headstart.outcomes.outcome import Outcome, Stated

_MERGED_AT_ONCE = 8
_FEWEST_TASKS = 200
_FEWEST_ROWS_PER_TASK = 64


@dataclass(frozen=True)
class Plan:
    task: str
    key: str | None
    label: str
    max_rows: int
    seed: int
    outcomes: type[Outcome] = Classes
    stated: Stated = field(default_factory=dict)

    @property
    def rows_per_task(self) -> int:
        """A cap that stops a few large tasks from using up the budget."""
        return min(self.max_rows, max(_FEWEST_ROWS_PER_TASK, self.max_rows // _FEWEST_TASKS))


@dataclass(frozen=True)
class Counts:
    """The leading tasks' ascending `hashes` and their `sizes`, and a census of all `labels`."""

    hashes: Array
    sizes: Array
    labels: pd.Series


def count_tasks(partitions: Sequence[Delayed], plan: Plan) -> Counts:
    counts = [dask.delayed(_count)(partition, plan) for partition in partitions]
    while len(counts) > 1:
        starts = range(0, len(counts), _MERGED_AT_ONCE)
        counts = [dask.delayed(_merge)(counts[at : at + _MERGED_AT_ONCE], plan) for at in starts]
    return counts[0].compute()


def _count(rows: pd.DataFrame, plan: Plan) -> Counts:
    hashes, sizes = np.unique(id_hashes(rows[plan.task], seed=plan.seed), return_counts=True)
    return _leading(hashes, sizes, rows[plan.label], plan)


def _merge(counts: Sequence[Counts], plan: Plan) -> Counts:
    hashes, owners = np.unique(np.concatenate([c.hashes for c in counts]), return_inverse=True)
    sizes = np.zeros(len(hashes), np.int64)
    np.add.at(sizes, owners, np.concatenate([c.sizes for c in counts]))
    return _leading(hashes, sizes, pd.concat([c.labels for c in counts]), plan)


def _leading(hashes: Array, sizes: Array, labels: pd.Series, plan: Plan) -> Counts:
    capped = np.minimum(sizes, plan.rows_per_task)
    # The task that crosses the budget stays, so that later merges still see it crossed.
    kept = np.cumsum(capped) - capped <= plan.max_rows
    census = plan.outcomes.kind_for(labels, plan.stated).census(labels, plan.stated)
    return Counts(hashes[kept], sizes[kept], census)
