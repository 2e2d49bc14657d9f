"""Marx et al.'s design as a table, for experiments that `evaluate` does not cover."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from headstart.encoding.cells.texts import as_ids
from headstart.errors import InputError
from headstart.evaluation.splitting import splits


def nested_sets(
    tasks: Any,
    y: Any,
    shots: Sequence[int] | None = None,
    *,
    test_rows: int = 100,
    random_state: int = 0,
) -> pd.DataFrame:
    """Split each task's rows as Marx et al. did, for experiments of your own.

    Each task has one fixed test set. Its other rows are dealt into training sets that do not
    overlap and are stratified by label. The sets of one size are split to make those of the next
    smaller size. A small task keeps one training set of the largest size, and is tested on the
    rest. A task that is too small even for that is left out.

    Parameters
    ----------
    tasks, y : array
        Each row's task id and class.
    shots : list of int, optional
        The sizes of the training sets. Each must divide the next. The default is 2, 4, 8, 16 and
        32, as far as the tasks' sizes allow.
    test_rows : int, default=100
        The most rows in a task's test set.
    random_state : int, default=0
        Seeds the split.

    Returns
    -------
    DataFrame
        A row for each member of each training `set` and of its test set: the `task`, the set's
        size as `shots`, the position of the `row` in the input, and whether it is a `test` row.

    Examples
    --------
    >>> from headstart.evaluation import nested_sets
    >>> sets = nested_sets(["ann"] * 12, [0, 1] * 6, shots=[2, 4], test_rows=4)
    >>> sets.groupby("shots")["set"].nunique().to_dict()  # eight rows are left to train on
    {2: 4, 4: 2}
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
