"""Which tasks are held out together, what their fits may see, and how they are tested."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.settings import require_count
from headstart.encoding.cells.frames import cell_error, find_column
from headstart.encoding.cells.texts import as_ids
from headstart.errors import InputError, counted, mention, require_choice, setting_error
from headstart.evaluation.splitting import forward
from headstart.evaluation.splitting.copies import without_copies
from headstart.evaluation.splitting.splits import (
    Episodes,
    Grouped,
    feasible_shots,
    nested_episodes,
    random_episodes,
    with_whole_sets,
)
from headstart.evaluation.table import Table

_EPISODES_WANTED = 400  # so that fewer tasks get more draws each


class Fold(NamedTuple):
    """Held-out `tasks`, and the table as it was known when the first of their tests began."""

    tasks: Array
    table: Table
    dealt: Callable[[], Iterator[Episodes]]
    cutoff: float = np.inf
    siblings: Array = np.zeros(0, int)  # of the held-out tasks, which are no sources either

    def episodes(self) -> Iterator[Episodes]:
        sets = self.table.sets
        return (each if sets is None else with_whole_sets(each, sets) for each in self.dealt())

    @property
    def sources(self) -> Array:
        table = self.table
        rows = table.tasks.rows[~np.isin(table.tasks.owners, np.r_[self.tasks, self.siblings])]
        return rows if table.order is None else rows[table.order.times[rows] < self.cutoff]


class Plan(NamedTuple):
    """`skipped` has the tasks that cannot be scored, and `copies` counts rows left out of tests."""

    folds: list[Fold]
    shots: list[int]
    skipped: Array
    copies: int
    description: str


@dataclass(frozen=True)
class Protocol:
    """The settings of `evaluate` that decide its splits."""

    shots: Sequence[int] | None
    folds: int | str
    draws: int | None
    design: str
    ordered: bool
    test_rows: int
    max_tasks: int
    seed: int
    hold_out: str | int | None = None

    def __post_init__(self) -> None:
        require_choice("design", self.design, ("random", "nested"))
        if self.folds != "leave-one-out":
            subject = mention("folds") + ', unless it is "leave-one-out",'
            require_count("folds", self.folds, 2, subject)
        require_count("test_rows", self.test_rows)
        require_count("max_tasks", self.max_tasks)
        require_count("draws", 1 if self.draws is None else self.draws)
        require_count("random_state", self.seed, least=0, subject="The seed")
        if self.ordered and self.hold_out is not None:
            raise setting_error("hold_out", "cannot go with an order, whose folds follow time.")
        if self.ordered and self.design == "nested":
            raise InputError(
                "Nested training sets are random, so they cannot follow an order.", setting="design"
            )

    def plan(self, table: Table, rng: np.random.Generator) -> Plan:
        # Chance, not the labels, decides which of several equal or simultaneous rows comes first.
        chance = np.random.default_rng([self.seed, 0, 1]).random(len(table.labels))
        tasks = table.tasks.sorted_by(chance)
        if table.order is not None:
            tasks = tasks.sorted_by(table.order.times[tasks.rows])
        if table.sets is None:
            tasks = without_copies(tasks, table.timeless_values(), table.labels)
            copies = len(table.labels) - len(tasks.rows)
        else:  # a set is dealt as its chosen row
            tasks, copies = tasks.where(table.labels[tasks.rows] > 0), 0
        if table.order is None:
            tasks = table.tasks.where(np.isin(table.tasks.rows, tasks.rows))
            plan = self._at_random(table, tasks, rng, copies)
        else:
            plan = self._forward(table, tasks, rng, copies)
        if not copies:
            return plan
        copied = f" {counted(copies, 'repeated row')} did not count in held-out tasks."
        return plan._replace(description=plan.description + copied)

    def _at_random(
        self, table: Table, tasks: Grouped, rng: np.random.Generator, copies: int
    ) -> Plan:
        shots, needed = feasible_shots(tasks.sizes, self.shots)
        scored = rng.permutation(np.flatnonzero(tasks.sizes >= needed))[: self.max_tasks]
        draws = self.draws or int(np.clip(_EPISODES_WANTED // len(scored), 3, 20))

        def episodes(fold: int, held_out: Array) -> Iterator[Episodes]:
            own, rng = tasks.select(held_out), np.random.default_rng([self.seed, fold])
            if self.design == "nested":
                return nested_episodes(own, table.labels, shots, self.test_rows, rng)
            return random_episodes(own, shots, draws, self.test_rows, rng)

        whole, groups = self._groups(table)
        dealt = pd.unique(groups[scored])
        count, folds = self._fold_count(dealt), []
        for fold in range(count):
            siblings = np.flatnonzero(np.isin(groups, dealt[fold::count]))
            own = np.intersect1d(siblings, scored)
            folds.append(Fold(own, table, partial(episodes, fold, own), siblings=siblings))
        labels = f"drawn at random {counted(draws, 'time')}"
        if self.design == "nested":
            labels = "disjoint, nested, stratified sets of its rows"
        description = (
            f"Whole {whole} were held out in {counted(count, 'fold')}. A held-out task's "
            f"labels were {labels}, and it was tested on up to {self.test_rows} other rows."
        )
        return Plan(folds, shots, np.flatnonzero(tasks.sizes < needed), copies, description)

    def _forward(self, table: Table, tasks: Grouped, rng: np.random.Generator, copies: int) -> Plan:
        assert table.order is not None
        name, times = table.order.name, table.order.times
        feasible_shots(tasks.sizes, self.shots)  # small tasks are no fault of the order
        try:
            room = partial(forward.room_for_labels, tasks, times)
            shots, needed = feasible_shots(tasks.sizes, self.shots, room)
        except InputError:
            raise InputError(
                f"Too many of a task's rows share one value of {name!r}, so its labels cannot all "
                "come before its test. Give a finer order, or fewer shots.",
                column=name,
            ) from None
        begins = forward.first_tests(tasks, times, shots[-1], needed - shots[-1])
        scored = rng.permutation(np.flatnonzero(~np.isnan(begins)))[: self.max_tasks]
        # Tasks that begin together share a fold, whose sources must end before the first of them.
        scored = scored[np.argsort(begins[scored], kind="stable")]
        folds, skipped, known_at = [], np.isnan(begins), cache(table.known_at)
        for group in map(np.sort, np.array_split(scored, self._fold_count(scored))):
            own, cutoff = (tasks.select(group), times, begins[group]), begins[group].min()
            episodes = partial(forward.forward_episodes, *own, shots, self.test_rows)
            if len((fold := Fold(group, table, episodes, cutoff)).sources):
                folds.append(fold._replace(table=known_at(cutoff)))
            else:
                skipped[group] = True
        if not folds:
            raise InputError(
                f"By {name!r}, no task that can be tested has another before it.", column=name
            )
        description = (
            f"Whole tasks were held out in {counted(len(folds), 'fold')}, and tested forward in "
            f"{name!r}. A held-out task was tested on up to {self.test_rows} rows, and its labels "
            "were the rows just before those. The sources ended before the fold's first test row."
        )
        return Plan(folds, shots, np.flatnonzero(skipped), copies, description)

    def _groups(self, table: Table) -> tuple[str, Array]:
        """What is held out whole, and the number of each task's."""
        if self.hold_out is None:
            return "tasks", np.arange(len(table.names))
        name = find_column(table.frame.columns.tolist(), self.hold_out, "group", "hold_out")
        codes, groups = as_ids(table.frame[name], "group").codes, np.zeros(len(table.names), int)
        groups[table.task_of] = codes
        if (bad := groups[table.task_of] != codes).any():
            problem = "but other rows of its task do not. Only whole tasks can be held out."
            raise cell_error(table.frame[name], bad, problem, "hold_out")
        if not np.ptp(groups):
            raise setting_error("hold_out", f"needs two groups or more, and {name!r} has one.")
        return f"groups of {name!r}", groups

    def _fold_count(self, scored: Array) -> int:
        return len(scored) if isinstance(self.folds, str) else min(self.folds, len(scored))
