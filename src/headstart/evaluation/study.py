"""`evaluate`: fit once per fold, adapt per episode, and gather the findings."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, product
from typing import Any, Literal

import numpy as np
import pandas as pd

from headstart.compute import map_threads
from headstart.encoding.embedding import TextEncoder
from headstart.encoding.frames import as_frame
from headstart.encoding.labels import as_labels
from headstart.errors import InputError
from headstart.evaluation.comparisons import compare, summarise, task_outcomes
from headstart.evaluation.curves import learning_curves, reliability
from headstart.evaluation.gains import Gains
from headstart.evaluation.heterogeneity import describe_tasks, fit_whole_table
from headstart.evaluation.kind import Scores
from headstart.evaluation.kinds import choose_kind
from headstart.evaluation.plan import Fold, Protocol
from headstart.evaluation.predictors import (
    fit_predictor,
    named_estimators,
    named_methods,
    note_unused_blocks,
    open_their_columns,
    share_text_encoder,
)
from headstart.evaluation.result import Evaluation
from headstart.evaluation.table import prepare
from headstart.evaluation.verdict import judge, verdict
from headstart.report.selection import sampled_predictions


def evaluate(
    X: Any,
    y: Any,
    task: str | int,
    *,
    outcome: Literal["classes", "number"] | None = None,
    sample_weight: Any = None,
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
    open_columns: bool = False,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Does transfer help on this table? Hold out whole tasks, and draw learning curves.

    Parameters
    ----------
    outcome
        What the label is. By default it is a number if it has fractions or too many values to be
        classes, or if a method is a regressor. Give "number" for ratings and small counts.
    sample_weight
        How much each row counts, in every fit and within its task's score. Zero drops the row.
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
        A column of numbers, dates, times or ordered categories, for a forward test: every source
        row and label is then earlier than the rows that it helps to predict.
    design
        "nested" is Marx et al.'s: a fixed test set, and disjoint training sets stratified by label.
    test_rows, max_tasks
        The most rows tested per task and draw, and the most tasks scored.
    text_encoder
        For the transfer methods that have none of their own. Each text is embedded only once.
    open_columns
        Lets the transfer methods' tasks lack columns, or bring their own.
    column_types, categories, random_state, n_jobs
        As for the estimators.
    """
    protocol = Protocol(
        shots, folds, draws, design, order is not None, test_rows, max_tasks, random_state
    )
    if not isinstance(open_columns, bool | np.bool_):
        raise InputError(f"open_columns must be True or False, not {open_columns!r}.")
    frame = as_frame(X)
    choose = partial(choose_kind, outcome, methods=named_methods(methods).values())
    columns = task, order, column_types, categories, open_columns
    table = prepare(frame, as_labels(y, frame), sample_weight, choose, *columns)
    kind, wording = table.kind, table.kind.wording
    estimators = named_estimators(methods, table, random_state)
    share_text_encoder(estimators.values(), text_encoder)
    if open_columns:
        open_their_columns(estimators.values())
    rng = np.random.default_rng(random_state)
    plan = protocol.plan(table, rng)
    note_unused_blocks(estimators, table)

    scores = _cross_validate(estimators, plan.folds, n_jobs)
    rows = scores.rows.assign(weight=table.weights[scores.rows["row"]])
    by_task = scores.episodes.groupby(["task", "method", "shots"], sort=False)[kind.measures].mean()
    by_task = by_task.reset_index()
    gains = Gains(by_task, wording.loss, rows, None if table.order is None else table.order.times)
    found = judge(gains, wording)
    curves = learning_curves(by_task, scores, kind.measures, rng)
    outcomes = task_outcomes(rows, found.rival, rare=bool(len(scores.ranks)))
    summary = summarise(curves, outcomes, found, wording)
    predictions = sampled_predictions(scores.predictions)
    if len(predictions):
        predictions["row"] = table.places[predictions["row"]]
    model = fit_whole_table(estimators[found.best], table, random_state, n_jobs)
    effects, task_map = describe_tasks(model, table, rng)
    facts = {
        "label": table.label,
        "task": table.schema.task,
        "outcome": wording.outcome,
        **kind.facts(model),
        "rows": len(table.labels),
        "tasks": len(table.names),
        "scored_tasks": gains.tasks,
        **kind.tested(table.labels[rows["row"].unique()]),
        "copies": plan.copies,
        "folds": len(plan.folds),
        "shots": plan.shots,
        "baseline": found.rival,
        **({} if table.order is None else {"order": table.order.name, "periods": gains.periods}),
        "design": plan.description,
    }
    skipped = {"task": table.names[plan.skipped], "rows": table.tasks.sizes[plan.skipped]}
    return Evaluation(
        verdict(found, summary, facts, wording),
        found.conclusion,
        found.best,
        summary=summary,
        curves=curves,
        comparisons=compare(gains, scores.episodes, kind),
        by_task=by_task.assign(task=table.names[by_task["task"]]),
        outcomes=outcomes.assign(task=table.names[outcomes["task"]]),
        calibration=reliability(scores.bins),
        predictions=predictions.assign(task=table.names[predictions["task"]]),
        effects=effects,
        task_map=task_map,
        columns=table.schema.describe(),
        skipped=pd.DataFrame(skipped),
        facts=facts,
    )


def _cross_validate(estimators: dict[str, Any], folds: list[Fold], n_jobs: int | None) -> Scores:
    def score_fold(job: tuple[str, Fold]) -> list[list[pd.DataFrame]]:
        method, fold = job
        table, results = fold.table, []
        predict = fit_predictor(estimators[method], table, fold.sources)
        for episodes in fold.episodes():
            test, tasks = episodes.test, fold.tasks[episodes.task]
            truth = table.labels[test.rows], test.owners, test.rows, tasks, table.weights[test.rows]
            parts = table.kind.score(predict(episodes), *truth)
            results.append([part.assign(method=method, shots=episodes.shots) for part in parts])
        return results

    results = chain(
        *map_threads(score_fold, list(product(estimators, folds)), n_jobs, "Evaluating")
    )
    return Scores(*(pd.concat(parts, ignore_index=True) for parts in zip(*results, strict=True)))
