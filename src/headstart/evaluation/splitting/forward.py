"""Splits in time. Each task's rows must be sorted by `times`, and a tie is never parted."""

from collections.abc import Iterator

import numpy as np

from headstart.compute import Array
from headstart.data.batch import starts_of
from headstart.evaluation.splitting.splits import Episodes, Grouped

PERIODS = 8  # few enough that a shock seldom spans two, and enough to estimate their variance
_HISTORY = 0.5  # of the rows come before any test, so that the sources have something to teach
_PASSED_OVER = 0.25  # the most tasks that may end too early for that


def room_for_labels(tasks: Grouped, times: Array, spare: int) -> Array:
    """How many rows each task has that are earlier than all of its last `spare`."""
    return tasks.where(times[tasks.rows] < _latest(tasks, times, spare)[tasks.owners]).sizes


def first_tests(tasks: Grouped, times: Array, most: int, spare: int) -> Array:
    """When each task's test begins: after `most` labels and enough history. NaN if it cannot."""
    when, owners, latest = times[tasks.rows], tasks.owners, _latest(tasks, times, spare)
    able = room_for_labels(tasks, times, spare) >= most
    opening = min(
        np.quantile(when, _HISTORY, method="higher"),
        np.quantile(latest[able], _PASSED_OVER, method="lower"),
    )
    last_label = _at_rank(tasks, times, most - 1)
    before = tasks.where((when < opening) | (when <= last_label[owners])).sizes
    return np.where(able & (latest >= opening), _at_rank(tasks, times, before), np.nan)


def forward_episodes(
    tasks: Grouped, times: Array, begins: Array, shots: list[int], test_rows: int
) -> Iterator[Episodes]:
    """A task's labels are its last rows before its test `begins`."""
    past = times[tasks.rows] < begins[tasks.owners]
    known, test = tasks.where(past), _next_rows(tasks.where(~past), times, test_rows)
    task, age = np.arange(len(begins)), known.sizes[known.owners] - known.ranks
    for count in shots:
        yield Episodes(count, task, 0 * task, known.where(age <= count), test)


def contemporaries(episodes: Episodes, times: Array) -> Array:
    """Number the fewest groups of episodes in which every label is earlier than every test row."""
    last_label = _at_rank(episodes.labelled, times, episodes.labelled.sizes - 1)
    first_test = _at_rank(episodes.test, times, 0)
    groups, group, cutoff = np.empty(len(first_test), int), -1, -np.inf
    for episode in np.argsort(first_test, kind="stable"):
        if last_label[episode] >= cutoff:
            group, cutoff = group + 1, first_test[episode]
        groups[episode] = group
    return groups


def periods_of(times: Array) -> Array:
    """Number up to `PERIODS` stretches of time, with about as many rows in each."""
    earlier = np.searchsorted(np.sort(times), times)
    return np.unique(earlier * PERIODS // len(times), return_inverse=True)[1]


def _next_rows(later: Grouped, times: Array, most: int) -> Grouped:
    """Where many rows share a time, they are thinned so that the test still spans several."""
    steps = np.cumsum(np.diff(times[later.rows], prepend=np.nan) != 0)
    steps -= steps[starts_of(later.sizes)[later.owners]]
    window = later.where((later.ranks < most) | (steps < min(PERIODS, most)))
    return window.where(window.ranks * most % window.sizes[window.owners] < most)


def _latest(tasks: Grouped, times: Array, spare: int) -> Array:
    return _at_rank(tasks, times, tasks.sizes - spare)


def _at_rank(tasks: Grouped, times: Array, rank: Array | int) -> Array:
    starts = starts_of(tasks.sizes)[: len(tasks.sizes)]
    return times[tasks.rows[starts + np.clip(rank, 0, tasks.sizes - 1)]]
