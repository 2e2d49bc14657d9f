"""Run an evaluation: fit once per fold, adapt per episode, and gather the findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from headstart.compute import Array, map_threads
from headstart.core.settings import require_count
from headstart.errors import InputError, counted, require_choice
from headstart.evaluation import contestants, splits
from headstart.evaluation.comparisons import compare, summarise, task_outcomes
from headstart.evaluation.curves import TaskBootstrap, learning_curves, reliability
from headstart.evaluation.measures import MEAN_MEASURES, Marks, mark
from headstart.evaluation.portrait import portrait
from headstart.evaluation.table import Table
from headstart.evaluation.verdict import decide
from headstart.methods.logistic import LearnedPriorLogistic
from headstart.methods.transfer import TransferClassifier
from headstart.report.findings import Findings

_EPISODES_WANTED = 400


@dataclass(frozen=True)
class Plan:
    shots: Sequence[int] | None
    folds: int | Literal["leave-one-out"]
    draws: int | None
    design: str
    ordered: bool
    test_rows: int
    max_tasks: int
    seed: int
    n_jobs: int | None

    def __post_init__(self) -> None:
        require_choice("design", self.design, ("random", "nested"))
        if self.folds != "leave-one-out":
            require_count('folds, unless it is "leave-one-out",', self.folds, least=2)
        for name in ("test_rows", "max_tasks", *(["draws"] if self.draws is not None else [])):
            require_count(name, getattr(self, name))
        require_count("The seed", self.seed, least=0)
        if self.ordered and self.design == "nested":
            raise InputError("Nested training sets are random, so they cannot follow an order.")


def run_study(table: Table, methods: Any, plan: Plan) -> Findings:
    estimators = contestants.gather(methods, table, plan.seed)
    rng, sizes = np.random.default_rng(plan.seed), table.tasks.sizes
    shots, needed = splits.affordable(sizes, plan.shots)
    scored = rng.permutation(np.flatnonzero(sizes >= needed))[: plan.max_tasks]
    count = len(scored) if isinstance(plan.folds, str) else min(plan.folds, len(scored))
    folds = [np.sort(scored[fold::count]) for fold in range(count)]
    draws = (
        1 if plan.ordered else plan.draws or int(np.clip(_EPISODES_WANTED // len(scored), 3, 20))
    )
    marks = _play(table, estimators, folds, shots, draws, plan)

    by_task = marks.episodes.groupby(["method", "shots", "task"], sort=False)[MEAN_MEASURES].mean()
    by_task = by_task.reset_index()[["task", "method", "shots", *MEAN_MEASURES]]
    bootstrap = TaskBootstrap(len(scored), rng)
    curves, outcomes = learning_curves(by_task, marks.bins, bootstrap), task_outcomes(marks.rows)
    summary = summarise(curves, outcomes)
    verdict = decide(by_task, summary)
    effects, task_map = portrait(_with_weights(estimators, verdict.best, table, plan), table, rng)
    return Findings(
        *verdict,
        summary=summary,
        curves=curves,
        comparisons=compare(by_task, marks.episodes, bootstrap),
        by_task=by_task.assign(task=table.names[by_task["task"]]),
        outcomes=outcomes.assign(task=table.names[outcomes["task"]]),
        calibration=reliability(marks.bins),
        effects=effects,
        task_map=task_map,
        columns=table.schema.describe(),
        skipped=pd.DataFrame({"task": table.names[sizes < needed], "rows": sizes[sizes < needed]}),
        facts={
            "label": table.label,
            "task": table.schema.task,
            "classes": table.classes.tolist(),
            "rows": len(table.labels),
            "tasks": len(sizes),
            "scored_tasks": len(scored),
            "folds": count,
            "shots": shots,
            "design": _describe(plan, count, draws),
        },
    )


def _play(
    table: Table,
    estimators: dict[str, Any],
    folds: list[Array],
    shots: list[int],
    draws: int,
    plan: Plan,
) -> Marks:
    def episodes_of(fold: int) -> Iterator[splits.Episodes]:
        tasks, rng = table.tasks.select(folds[fold]), np.random.default_rng([plan.seed, fold])
        if plan.design == "nested":
            return splits.nested(tasks, table.labels, shots, plan.test_rows, rng)
        return splits.drawn(tasks, shots, draws, plan.test_rows, None if plan.ordered else rng)

    def play(job: tuple[str, int]) -> list[Marks]:
        method, fold = job
        sources = table.tasks.rows[~np.isin(table.tasks.owners, folds[fold])]
        predict, results = contestants.fit(estimators[method], table, sources), []
        for episodes in episodes_of(fold):
            test, tasks = episodes.test, folds[fold][episodes.task]
            marks = mark(predict(episodes), table.labels[test.rows], test.owners, test.rows, tasks)
            results.append(Marks(*(m.assign(method=method, shots=episodes.shots) for m in marks)))
        return results

    jobs = [(method, fold) for method in estimators for fold in range(len(folds))]
    played = [marks for job in map_threads(play, jobs, plan.n_jobs, "Evaluating") for marks in job]
    return Marks(*(pd.concat(parts, ignore_index=True) for parts in zip(*played, strict=True)))


def _with_weights(estimators: dict[str, Any], best: str, table: Table, plan: Plan) -> Any:
    """The best method if it has effects to show, and otherwise a quick one that does."""
    if isinstance(estimators[best], TransferClassifier | LearnedPriorLogistic):
        return estimators[best].set_params(n_jobs=plan.n_jobs)
    return TransferClassifier(**table.settings(), effort="linear", random_state=plan.seed)


def _describe(plan: Plan, folds: int, draws: int) -> str:
    if plan.design == "nested":
        labels = "disjoint, nested, class-stratified sets of its rows"
    else:
        labels = (
            "its earliest rows" if plan.ordered else f"drawn at random {counted(draws, 'time')}"
        )
    return (
        f"Whole tasks were held out in {counted(folds, 'fold')}. A held-out task's labels were "
        f"{labels}, and it was tested on up to {plan.test_rows} other rows."
    )
