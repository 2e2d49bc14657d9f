"""Which rows of each held-out task are its labels, and which its test."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.core.settings import require_count
from headstart.data.batch import ranges, starts_of
from headstart.errors import InputError

SHOTS = (0, 2, 4, 8, 16, 32)
_LEAST_SHARE = 0.6  # of tasks that must have the rows for a default number of labels
_TEST_ROWS = 4  # fewer make a task's score mostly noise


class Grouped(NamedTuple):
    """Positions in the table, grouped by task."""

    rows: Array
    sizes: Array

    @property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def ranks(self) -> Array:
        return ranges(np.zeros_like(self.sizes), self.sizes)

    def select(self, tasks: Array) -> "Grouped":
        sizes = self.sizes[tasks]
        return Grouped(self.rows[ranges(starts_of(self.sizes)[tasks], sizes)], sizes)

    def where(self, kept: Array) -> "Grouped":
        return Grouped(self.rows[kept], np.bincount(self.owners[kept], None, len(self.sizes)))

    def sorted_by(self, key: Array) -> "Grouped":
        return Grouped(self.rows[np.lexsort((key, self.owners))], self.sizes)


class Episodes(NamedTuple):
    """Each episode treats one task as new, with `shots` labels. `repeat` counts within a task."""

    shots: int
    task: Array
    repeat: Array
    labelled: Grouped
    test: Grouped


def with_whole_sets(episodes: Episodes, sets: Array) -> Episodes:
    """Each row stands for its set, and is replaced by all the set's rows."""
    members = Grouped(np.argsort(sets, kind="stable"), np.bincount(sets))

    def whole(rows: Grouped) -> Grouped:
        found = members.select(sets[rows.rows])
        return Grouped(
            found.rows, np.bincount(rows.owners, found.sizes, len(rows.sizes)).astype(int)
        )

    return episodes._replace(labelled=whole(episodes.labelled), test=whole(episodes.test))


def feasible_shots(
    sizes: Array, wanted: Sequence[int] | None, room: Callable[[int], Array] | None = None
) -> tuple[list[int], int]:
    """The numbers of labels to try, and the rows that a task needs in order to be scored.

    `room` gives the labels that each task can have beside so many test rows, if not all the rest.
    """
    wanted = [] if wanted is None else list(wanted)
    for shots in wanted:
        require_count("shots", shots, least=0, subject="Each number of shots")
    for spare in (_TEST_ROWS, 1):
        most = sizes - spare if room is None else room(spare)
        shares = {int(n): (most >= n).mean() for n in sorted(wanted or SHOTS)}
        kept = [n for n, share in shares.items() if share >= _LEAST_SHARE or (wanted and share)]
        if any(kept):
            return kept, kept[-1] + spare
    raise InputError(
        f"The tasks are too small to evaluate: the median has {np.median(sizes):g} rows, and a "
        "task needs a label and one more row to test. Check the task column and the shots."
    )


def random_episodes(
    tasks: Grouped, shots: list[int], draws: int, test_rows: int, rng: np.random.Generator
) -> Iterator[Episodes]:
    """A task's labels are drawn at random. Every number of them is tested on the same rows."""
    task, repeat = np.divmod(np.arange(len(tasks.sizes) * draws), draws)
    rows = _shuffled_copies(tasks, draws, shots[-1] + test_rows, rng)
    test = rows.where((rows.ranks >= shots[-1]) & (rows.ranks < shots[-1] + test_rows))
    for count in shots:
        yield Episodes(count, task, repeat, rows.where(rows.ranks < count), test)


def nested_episodes(
    tasks: Grouped, labels: Array, shots: list[int], test_rows: int, rng: np.random.Generator
) -> Iterator[Episodes]:
    """Marx et al.'s design: one test set, and disjoint, nested, class-stratified training sets."""
    most, smaller = shots[-1], [count for count in shots if count]
    if any(np.array(smaller[1:], int) % smaller[:-1]):
        raise InputError(
            f"Nested sets need each number of shots to divide the next: {shots}.",
            setting="shots",
            value=shots,
        )
    rows = tasks.sorted_by(rng.random(len(tasks.rows)))
    tested = np.minimum(test_rows, tasks.sizes - most)
    usable = (tasks.sizes - tested) // most * most
    test = rows.where(rows.ranks < tested[rows.owners])
    pool = rows.where(rows.ranks >= (tasks.sizes - usable)[rows.owners])
    pool = pool.sorted_by(labels[pool.rows])
    for count in shots:
        sets = usable // count if count else np.ones_like(usable)
        task, repeat = np.repeat(np.arange(len(sets)), sets), ranges(0 * sets, sets)
        # Dealing class-sorted rows in turn stratifies the sets, and twice the sets splits each one.
        dealt = pool.sorted_by(pool.ranks % sets[pool.owners]).rows[: count * len(task)]
        labelled = Grouped(dealt, np.full(len(task), count))
        yield Episodes(count, task, repeat, labelled, test.select(task))


def _shuffled_copies(tasks: Grouped, draws: int, kept: int, rng: np.random.Generator) -> Grouped:
    """One draw at a time, so that large tasks are never held many times over."""
    first = tasks.ranks < kept
    copies = [tasks.sorted_by(rng.random(len(tasks.rows))).where(first) for _ in range(draws)]
    by_draw = Grouped(*map(np.concatenate, zip(*copies, strict=True)))
    return by_draw.select(np.arange(len(by_draw.sizes)).reshape(draws, -1).T.ravel())
