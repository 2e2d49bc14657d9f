"""What a report shows: the frames that an evaluation produces."""

from dataclasses import dataclass, field

import pandas as pd

from headstart.report.wording import RARE, WORDINGS, Wording


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """Tidy frames, and what they come to. Intervals are 95%, over tasks, and tasks count equally.

    For classes the loss is `log_loss`, and the other measures are `accuracy`, `auc` and `brier`.
    For a number it is `crps`, and they are `rmse` and the `coverage` of 80% intervals.
    For a rare outcome, `summary` and `curves` add `average_precision` and `lift`.

    Attributes
    ----------
    verdict
        A few plain sentences, which end with what they rest on.
    conclusion
        The verdict in a word: "transfer", "pool", "no-gain", "hurts" or "too-few-tasks".
    best
        The compared method, baselines aside, with the lowest loss.
    summary
        A row per `method`, averaged over the numbers of labels above zero: the loss, `accuracy` or
        `rmse` and `coverage`, `labels_saved` against the baselines, whether that is only a lower
        bound (`saved_at_least`), and the shares of tasks `helped`, `hurt` and `undecided`.
    curves
        A row per `method` and `shots`. The measures and `calibration_error` each have a `_low` and
        a `_high` beside them.
    comparisons
        A row per `method`, `baseline` and `shots`: the `gain` in loss with `gain_low` and
        `gain_high`, the paired t test's `p_value`, that corrected as `p_adjusted`, and for
        classes `p_deviance` from the analysis of deviance.
    by_task
        A row per `task`, `method` and `shots`, with the measures.
    outcomes
        A row per `task` and `method` but the strongest baseline: the `gain` in loss over it with
        `gain_low` and `gain_high`, and the `outcome`: "helped", "hurt" or "undecided".
    calibration
        A row per `method`, `shots` and bin: the mean `predicted` probability, the `observed` rate
        and the bin's `share` of rows. With more than two classes it is about the predicted class.
        For a number, `predicted` is a central interval's level, and `observed` its coverage.
    effects
        `explain()` of a transfer model of the whole table: `feature`, `level`, any `class`,
        `shared` with `shared_sd`, and `spread` with `spread_low` and `spread_high`.
        `typical_change` is a number's standard deviation, or 1, and makes effects comparable.
    task_map
        A sample of tasks at `x` and `y`. Near tasks predict alike. `group` numbers their clusters.
    columns
        How each `column` was `read_as`, with a `note`.
    skipped
        The `task` and `rows` of each task too small or too early to score. They still
        serve as sources.
    facts
        `label`, `task`, `outcome`, its `classes` or `likelihood`, `rows`, `tasks`, `scored_tasks`,
        `tested_rows`, `copies`, `folds`, `shots`, the strongest `baseline`, and the `design` in
        words. A forward test adds its `order` and `periods`. A rare outcome adds the `rare`
        classes, their `rare_rate` and `tested_cases`. A `note` that you add heads the report.
    predictions
        For a number, up to 150 test rows per `method` and `shots`: the `task`, the `row`'s position
        in the table, its `actual` label, the `predicted` mean, and the 80% interval's `low` and
        `high`. It is empty for classes.
    """

    verdict: str
    conclusion: str
    best: str
    summary: pd.DataFrame
    curves: pd.DataFrame
    comparisons: pd.DataFrame
    by_task: pd.DataFrame
    outcomes: pd.DataFrame
    calibration: pd.DataFrame
    effects: pd.DataFrame
    task_map: pd.DataFrame
    columns: pd.DataFrame
    skipped: pd.DataFrame
    facts: dict[str, object]
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)


def wording_of(findings: Findings) -> Wording:
    if "rare" in findings.facts:
        return RARE
    return WORDINGS[str(findings.facts.get("outcome", "classes"))]
