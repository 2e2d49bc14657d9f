"""Tell accidental copies of a row from the repeats that a table of few categories has."""

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import Rows
from headstart.evaluation.splitting.splits import Grouped

_LIKELY = 0.5  # chance repeats of a row within its task, from which a repeat is no surprise
_ABUNDANT = 0.5  # of the rows: where fewer repeat, leaving them out costs little
_DISAGREEING = 0.1  # of the usual rate of different labels: copies never disagree


def without_copies(tasks: Grouped, values: Array, labels: Array) -> Grouped:
    """Only the first of each set of copies, so that no split can part them.

    Rows are matched by their features alone. Matching labels too would keep just the repeats that
    disagree, and so punish a method for remembering.
    """
    owners = tasks.owners
    hashes = Rows.unlabelled(values).fingerprints()[tasks.rows]
    sets = _joint(owners, hashes)
    later = pd.Index(sets).duplicated()
    if not later.any() or _are_observations(sets, owners, labels[tasks.rows]):
        return tasks
    return tasks.where(~later | _likely_by_chance(tasks, values, np.bincount(sets)[sets], later))


def _are_observations(sets: Array, owners: Array, labels: Array) -> bool:
    """Most rows repeat, with labels of their own, as when people meet the same few items often."""
    if (np.bincount(sets)[sets] > 1).mean() <= _ABUNDANT:
        return False
    return _disagreement(sets, labels) >= _DISAGREEING * _disagreement(owners, labels)


def _disagreement(groups: Array, labels: Array) -> float:
    """The share of the pairs within a group whose labels differ."""
    sizes, alike = np.bincount(groups), np.bincount(_joint(groups, labels))
    return float(1 - alike @ (alike - 1.0) / (sizes @ (sizes - 1.0)))


def _likely_by_chance(tasks: Grouped, values: Array, repeats: Array, asked: Array) -> Array:
    """Whether the task's other rows would repeat each row, were their columns independent."""
    owners = tasks.owners
    sizes = tasks.sizes[owners]
    expected, others = asked * (sizes - 1.0), sizes - repeats
    for column in values.T:
        if not (expected >= _LIKELY).any():
            break
        cells = _joint(owners, column[tasks.rows].view(np.uint32))
        sharing = np.bincount(cells)[cells] - repeats
        expected *= np.divide(sharing, others, out=np.ones(len(others)), where=others > 0)
    return expected >= _LIKELY


def _joint(groups: Array, values: Array) -> Array:
    """A code for each pair of a group and a value."""
    codes, distinct = pd.factorize(values)
    return pd.factorize(groups * len(distinct) + codes)[0]
