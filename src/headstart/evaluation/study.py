"""`evaluate`: fit once per fold, adapt per episode, and gather the findings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, product
from typing import Any, Literal

import numpy as np
import pandas as pd

from headstart.compute import Array, map_threads
from headstart.core.settings import require_count
from headstart.encoding.embedding import TextEncoder
from headstart.encoding.frames import as_frame
from headstart.encoding.labels import as_labels
from headstart.errors import InputError, counted, require_choice
from headstart.evaluation.comparisons import compare, summarise, task_outcomes
from headstart.evaluation.curves import learning_curves, reliability
from headstart.evaluation.heterogeneity import describe_tasks, fit_whole_table
from headstart.evaluation.kind import Scores
from headstart.evaluation.kinds import choose_kind
from headstart.evaluation.predictors import (
    fit_predictor,
    named_estimators,
    named_methods,
    share_text_encoder,
)
from headstart.evaluation.result import Evaluation
from headstart.evaluation.splits import Episodes, feasible_shots, nested_episodes, random_episodes
from headstart.evaluation.table import Table, prepare
from headstart.evaluation.verdict import decide
from headstart.report.selection import sampled_predictions

_EPISODES_WANTED = 400  # so that fewer tasks get more draws each


def evaluate(
    X: Any,
    y: Any,
    task: str | int,
    *,
    outcome: Literal["classes", "number"] | None = None,
    methods: Any = None,
    shots: Sequence[int] | None = None,
    folds: int | Literal["leave-one-out"] = 5,
    draws: int | None = None,
    order: str | int | None = None,
    design: Literal["random", "nested"] = "random",
    test_rows: int = 100,
    max_tasks: int = 10_000,
    column_types: Mapping[Any, str] | None = None,
    categories: Mapping[Any, Sequence[Any]] | None = None,
    text_encoder: TextEncoder | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Does transfer help on this table? Hold out whole tasks, and draw learning curves.

    Parameters
    ----------
    outcome
        What the label is. By default it is a number if it has fractions or too many values to be
        classes, or if a method is a regressor. Give "number" for ratings and small counts.
    methods
        Names, estimators or scikit-learn estimators, in a list or a dict by name. The default is
        "transfer", and for classes "learned-prior" too. "target-only", "pooled" and "majority"
        ("overall" for a number) are always added; a dict entry with one of those names replaces
        that baseline.
    shots
        The numbers of labels per new task. The default is 0, 2, 4, 8, 16 and 32, as far as most
        tasks' sizes allow.
    folds
        How many groups of tasks to hold out in turn, or "leave-one-out".
    draws
        Random choices of labels per task. The default is 3 to 20, and more for fewer tasks.
    order
        A column of dates or numbers. A task's earliest rows are then its labels.
    design
        "nested" is Marx et al.'s: a fixed test set, and disjoint training sets stratified by label.
    test_rows, max_tasks
        The most rows tested per task and draw, and the most tasks scored.
    text_encoder
        For the transfer methods that have none of their own. Each text is embedded only once.
    column_types, categories, random_state, n_jobs
        As for the estimators.
    """
    ordered = order is not None
    _check_settings(folds, draws, design, ordered, test_rows, max_tasks, random_state)
    frame = as_frame(X)
    labels = as_labels(y, frame)
    chosen = choose_kind(outcome, labels, named_methods(methods).values())
    table = prepare(frame, labels, chosen, task, order, column_types, categories)
    kind, wording = table.kind, table.kind.wording
    estimators = named_estimators(methods, table, random_state)
    share_text_encoder(estimators.values(), text_encoder)
    rng, sizes = np.random.default_rng(random_state), table.tasks.sizes
    shots, needed = feasible_shots(sizes, shots)
    scored = rng.permutation(np.flatnonzero(sizes >= needed))[:max_tasks]
    folds = len(scored) if isinstance(folds, str) else min(folds, len(scored))
    held_out = [np.sort(scored[fold::folds]) for fold in range(folds)]
    draws = 1 if ordered else draws or int(np.clip(_EPISODES_WANTED // len(scored), 3, 20))

    def episodes_of(fold: int) -> Iterator[Episodes]:
        tasks, rng = table.tasks.select(held_out[fold]), np.random.default_rng([random_state, fold])
        if design == "nested":
            return nested_episodes(tasks, table.labels, shots, test_rows, rng)
        return random_episodes(tasks, shots, draws, test_rows, None if ordered else rng)

    scores = _cross_validate(table, estimators, held_out, episodes_of, n_jobs)
    by_task = scores.episodes.groupby(["task", "method", "shots"], sort=False)[kind.measures].mean()
    by_task = by_task.reset_index()
    curves = learning_curves(by_task, scores.bins, kind.measures, rng)
    outcomes, predictions = task_outcomes(scores.rows), sampled_predictions(scores.predictions)
    summary = summarise(curves, outcomes, wording)
    verdict, conclusion, best = decide(by_task, summary, wording)
    model = fit_whole_table(estimators[best], table, random_state, n_jobs)
    effects, task_map = describe_tasks(model, table, rng)
    return Evaluation(
        verdict,
        conclusion,
        best,
        summary=summary,
        curves=curves,
        comparisons=compare(by_task, scores.episodes, kind),
        by_task=by_task.assign(task=table.names[by_task["task"]]),
        outcomes=outcomes.assign(task=table.names[outcomes["task"]]),
        calibration=reliability(scores.bins),
        predictions=predictions.assign(task=table.names[predictions["task"]]),
        effects=effects,
        task_map=task_map,
        columns=table.schema.describe(),
        skipped=pd.DataFrame({"task": table.names[sizes < needed], "rows": sizes[sizes < needed]}),
        facts={
            "label": table.label,
            "task": table.schema.task,
            "outcome": wording.outcome,
            **kind.facts(model),
            "rows": len(table.labels),
            "tasks": len(sizes),
            "scored_tasks": len(scored),
            "folds": folds,
            "shots": shots,
            "design": _describe(design, ordered, folds, draws, test_rows),
        },
    )


def _check_settings(
    folds: object, draws: object, design: str, ordered: bool, test_rows: int, tasks: int, seed: int
) -> None:
    require_choice("design", design, ("random", "nested"))
    if folds != "leave-one-out":
        require_count('folds, unless it is "leave-one-out",', folds, least=2)
    require_count("test_rows", test_rows)
    require_count("max_tasks", tasks)
    require_count("draws", 1 if draws is None else draws)
    require_count("The seed", seed, least=0)
    if ordered and design == "nested":
        raise InputError("Nested training sets are random, so they cannot follow an order.")


def _cross_validate(
    table: Table,
    estimators: dict[str, Any],
    held_out: list[Array],
    episodes_of: Callable[[int], Iterator[Episodes]],
    n_jobs: int | None,
) -> Scores:
    def score_fold(job: tuple[str, int]) -> list[list[pd.DataFrame]]:
        method, fold = job
        sources = table.tasks.rows[~np.isin(table.tasks.owners, held_out[fold])]
        predict, results = fit_predictor(estimators[method], table, sources), []
        for episodes in episodes_of(fold):
            test, tasks = episodes.test, held_out[fold][episodes.task]
            labels = table.labels[test.rows]
            parts = table.kind.score(predict(episodes), labels, test.owners, test.rows, tasks)
            results.append([part.assign(method=method, shots=episodes.shots) for part in parts])
        return results

    jobs = list(product(estimators, range(len(held_out))))
    results = chain(*map_threads(score_fold, jobs, n_jobs, "Evaluating"))
    return Scores(*(pd.concat(parts, ignore_index=True) for parts in zip(*results, strict=True)))


def _describe(design: str, ordered: bool, folds: int, draws: int, test_rows: int) -> str:
    labels = "its earliest rows" if ordered else f"drawn at random {counted(draws, 'time')}"
    if design == "nested":
        labels = "disjoint, nested, stratified sets of its rows"
    return (
        f"Whole tasks were held out in {counted(folds, 'fold')}. A held-out task's labels were "
        f"{labels}, and it was tested on up to {test_rows} other rows."
    )
