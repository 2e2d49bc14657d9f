"""Marx et al.'s design as a table, for experiments that `evaluate` does not cover."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from headstart.encoding.text import as_ids
from headstart.errors import InputError
from headstart.evaluation import splits


def nested_sets(
    tasks: Any,
    y: Any,
    shots: Sequence[int] | None = None,
    *,
    test_rows: int = 100,
    random_state: int = 0,
) -> pd.DataFrame:
    """For each task, a fixed test set and disjoint, nested, class-stratified training sets.

    Each row of the result gives a training `set`, its `task` and `shots`, the position of a `row`
    in the input, and whether that is a `test` row for the set. Tasks too small are left out.
    """
    if len(tasks) != len(y):
        raise InputError(f"There are {len(tasks):,} task ids, but {len(y):,} labels.")
    ids = as_ids(pd.Series(np.asarray(tasks), name="tasks"), "task id")
    labels = as_ids(pd.Series(np.asarray(y), name="y"), "label").codes
    counts, needed = splits.feasible_shots(ids.counts(), shots)
    kept = np.flatnonzero(ids.counts() >= needed)
    grouped = splits.Grouped(np.argsort(ids.codes, kind="stable"), ids.counts()).select(kept)
    counts, parts, first = [count for count in counts if count], [], 0
    rng = np.random.default_rng(random_state)
    for episodes in splits.nested_episodes(grouped, labels, counts, test_rows, rng):
        for test, rows in ((False, episodes.labelled), (True, episodes.test)):
            names = ids.distinct[kept[episodes.task[rows.owners]]]
            columns = {"task": names, "shots": episodes.shots, "row": rows.rows, "test": test}
            parts.append(pd.DataFrame({"set": first + rows.owners, **columns}))
        first += len(episodes.task)
    return pd.concat(parts, ignore_index=True)
