"""Values that stand far apart from all the others, so that no scale should be learned from them."""

import numpy as np

from headstart.compute import Array

_STRAY_SHARE = 0.005  # of the rows, at each end, besides one task's
_GAP = 1.5  # in widths of the rest's range: about 10 standard deviations of a normal
_ENOUGH_ROWS, _ENOUGH_TASKS = 20, 8  # with fewer, the rest's range says too little


def is_wild(values: Array, owners: Array) -> Array:
    """Marks those far beyond the range that is left without a few rows and one task at each end."""
    filled = ~np.isnan(values)
    present, tasks = values[filled], owners[filled]
    if len(present) < _ENOUGH_ROWS:
        return np.zeros(len(values), bool)
    low, high = -_usual_top(-present, tasks), _usual_top(present, tasks)
    reach = _GAP * (high - low) if high > low else np.inf  # a rare indicator is no slip
    return (values < low - reach) | (values > high + reach)


def is_stray(marked: Array, owners: Array) -> bool:
    """Whether the marked rows are so few, or of one task among so many, that they show no rule."""
    if len(marked) < _ENOUGH_ROWS:
        return not marked.any()
    tasks = owners[marked]
    one_task = (tasks == tasks[:1]).all() and np.count_nonzero(np.bincount(owners)) >= _ENOUGH_TASKS
    return bool(len(tasks) <= max(1, _STRAY_SHARE / 2 * len(marked)) or one_task)


def _usual_top(values: Array, owners: Array) -> float:
    if np.count_nonzero(np.bincount(owners)) >= _ENOUGH_TASKS:
        values = values[owners != owners[values.argmax()]]
    place = max(len(values) - 2 - int(_STRAY_SHARE * len(values)), 0)
    return float(np.partition(values, place)[place])
