"""`evaluate`: fit once per fold, adapt per episode, and gather the findings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import Any, Literal

import numpy as np
import pandas as pd

from headstart.compute import map_threads
from headstart.core.settings import require_flag
from headstart.encoding.cells.frames import as_frame
from headstart.encoding.text.embedding import TextEncoder
from headstart.evaluation.findings.comparisons import compare, summarise, task_outcomes
from headstart.evaluation.findings.curves import learning_curves, reliability
from headstart.evaluation.findings.gains import Gains
from headstart.evaluation.findings.verdict import judge, verdict
from headstart.evaluation.forecasts import by_horizon, by_rule, horizon_means, rules_for
from headstart.evaluation.heterogeneity import describe_tasks, fit_whole_table
from headstart.evaluation.kinds.choice import choose_kind
from headstart.evaluation.kinds.kind import Scores
from headstart.evaluation.plan import Fold, Protocol
from headstart.evaluation.predictors import (
    Predictor,
    fit_predictor,
    named_estimators,
    named_methods,
    note_unused_blocks,
    open_their_columns,
    share_groups,
    share_text_encoder,
)
from headstart.evaluation.result import Evaluation
from headstart.evaluation.table import Table, prepare
from headstart.outcomes.labels import as_labels
from headstart.outcomes.outcome import named_roles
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
    choice: str | int | None = None,
    trials: str | int | None = None,
    exposure: str | int | None = None,
    event: str | int | None = None,
    groups: Sequence[str | int] | None = None,
    hold_out: str | int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Find out whether transfer helps on a table, by holding out whole tasks as if they were new.

    Each method is fitted on the other tasks, which are called the sources. It is then given a few
    labels of each held-out task, and scored on more of that task's rows. Three baselines are
    always scored too:

    - `target-only` learns from the new task's own labels alone.
    - `pooled` treats all tasks as one.
    - `majority` ignores the columns, and predicts the sources' class rates. For a number it is
      called `overall`, and predicts the distribution of the sources' labels.

    A number with an `order` also gets `last-value`, and `last-season` if its dates have a season.

    The manual gives [the splits, the measures and the rules of the verdict](../evaluation.md).

    Parameters
    ----------
    X : table
        The features and the task column, as for an estimator's `fit`.
    y : array
        A label for each row.
    task : str or int
        The name or position of the column of task ids.
    outcome : "classes" or "number", optional
        What the label is. By default it is a number if it has fractions or over 1,000 different
        values, or if one of `methods` is a regressor. Ratings and small counts look like classes,
        so give "number" for them.
    sample_weight : array, optional
        How much each row counts, in every fit and within its task's score. Zero drops the row. An
        estimator that takes no weights is then refused.
    methods : list or dict or str or estimator, optional
        What to compare: names of methods, headstart's estimators or scikit-learn's. A dict gives
        each a name, and an entry that is named like a baseline replaces that baseline. The default
        is "transfer", and for classes "learned-prior" too.
    shots : list of int, optional
        The numbers of labels to give a new task. All are tested on the same rows. The default is
        0, 2, 4, 8, 16 and 32, stopping at the largest that leaves four test rows in 60% of the
        tasks. Smaller tasks are listed in `skipped`, and still serve as sources.
    folds : int or "leave-one-out", default=5
        How many groups of tasks to hold out in turn. Each method is fitted once per fold.
    draws : int, optional
        How many times each task's labels are drawn at random. The default is 3 to 20, with more
        draws where there are fewer tasks.
    order : str or int, optional
        A column of numbers, dates, times or ordered categories that says when each row happened.
        The test then runs [forward in time](../evaluation.md#forward-in-time).
    design : "random" or "nested", default="random"
        How a task's labels are chosen. "nested" is the design of Marx et al., which
        [`nested_sets`][headstart.evaluation.nested_sets] describes. It cannot follow an `order`.
    test_rows : int, default=100
        The most rows to test in each task and draw.
    max_tasks : int, default=10000
        The most tasks to score. Beyond that, they are chosen at random.
    column_types, categories : dict, optional
        Types and levels by column, as for the estimators. An estimator's own settings win.
    text_encoder : str or path or callable, optional
        Embeds text for the transfer models that have no encoder of their own. Each text is
        embedded only once.
    open_columns : bool, default=False
        Lets the transfer models' tasks lack columns, or bring their own.
    choice, trials, exposure, event : str or int, optional
        A column that goes with the label, as for the estimators. Each has
        [its own score and baselines](../evaluation.md#a-second-column), and settles `outcome`.
    groups : list, optional
        Columns of groups, for the transfer models. Other methods see them as ordinary columns.
    hold_out : str or int, optional
        A column whose groups are held out whole, such as schools with all their pupils.
    random_state : int, default=0
        Seeds the splits, and the methods that are given by name.
    n_jobs : int, optional
        The number of threads, as for the estimators.

    Returns
    -------
    Evaluation
        The verdict and the figures behind it.

    Examples
    --------
    Twelve simulated shops sell the same goods, some far more than others:

    >>> import numpy as np
    >>> import pandas as pd
    >>> import headstart as hs
    >>> rng = np.random.default_rng(0)
    >>> shop, price = np.arange(360) // 30, rng.uniform(1, 3, 360)
    >>> sales = 50 + 4 * shop - 10 * price + rng.normal(0, 2, 360)
    >>> X = pd.DataFrame({"shop": shop, "price": price})
    >>> result = hs.evaluate(X, sales, "shop", shots=[0, 2], folds=2)
    >>> result.conclusion
    'transfer'
    >>> result.summary["method"].tolist()
    ['transfer', 'target-only', 'pooled', 'overall']
    """
    protocol = Protocol(
        shots, folds, draws, design, order is not None, test_rows, max_tasks, random_state, hold_out
    )
    require_flag("open_columns", open_columns)
    frame = as_frame(X)
    choose = partial(choose_kind, outcome, methods=named_methods(methods).values())
    roles = named_roles({"choice": choice, "trials": trials, "exposure": exposure, "event": event})
    columns = task, order, column_types, categories, open_columns, roles
    table = prepare(frame, as_labels(y, frame), sample_weight, choose, *columns)
    kind, rules = table.kind, rules_for(table)
    wording = replace(kind.wording, rules=tuple(rules))
    estimators = named_estimators(methods, table, random_state)
    share_text_encoder(estimators.values(), text_encoder)
    share_groups(estimators.values(), groups)
    if open_columns:
        open_their_columns(estimators.values())
    rng = np.random.default_rng(random_state)
    plan = protocol.plan(table, rng)
    note_unused_blocks(estimators, table)

    scores, horizons = _cross_validate(
        estimators | {rule: rule for rule in rules}, table, plan.folds, n_jobs
    )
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
        **({"rules": rules} if rules else {}),
        "design": plan.description,
    }
    skipped = {"task": table.names[plan.skipped], "rows": table.tasks.sizes[plan.skipped]}
    return Evaluation(
        verdict(found, summary, facts, wording),
        found.conclusion,
        found.best,
        summary=summary,
        curves=curves,
        comparisons=compare(gains, scores.episodes, kind, wording),
        by_task=by_task.assign(task=table.names[by_task["task"]]),
        outcomes=outcomes.assign(task=table.names[outcomes["task"]]),
        calibration=reliability(scores.bins),
        predictions=predictions.assign(task=table.names[predictions["task"]]),
        effects=effects,
        task_map=task_map,
        columns=table.schema.describe(),
        skipped=pd.DataFrame(skipped),
        facts=facts,
        horizons=horizon_means(horizons),
    )


def _cross_validate(
    estimators: dict[str, Any], whole: Table, folds: list[Fold], n_jobs: int | None
) -> tuple[Scores, pd.DataFrame]:
    """The scores, and any sums by horizon. A rule of thumb stands for itself, by its name."""

    def score_fold(job: tuple[str, Fold]) -> list[list[pd.DataFrame]]:
        method, fold = job
        table, estimator, results = fold.table, estimators[method], []
        predict: Predictor = partial(by_rule, method, table, fold.sources, whole)
        if not isinstance(estimator, str):
            predict = fit_predictor(estimator, table, fold.sources)
        for episodes in fold.episodes():
            test, tasks, predicted = episodes.test, fold.tasks[episodes.task], predict(episodes)
            truth = table.labels[test.rows], test.owners, test.rows, tasks, table.weights[test.rows]
            horizons = pd.DataFrame() if table.order is None else by_horizon(table, predicted, test)
            parts = *table.kind.score(predicted, *truth), horizons
            results.append([part.assign(method=method, shots=episodes.shots) for part in parts])
        return results

    jobs = list(product(estimators, folds))
    results = chain(*map_threads(score_fold, jobs, n_jobs, "Evaluating"))
    *scores, horizons = (
        pd.concat(parts, ignore_index=True) for parts in zip(*results, strict=True)
    )
    return Scores(*scores), horizons
