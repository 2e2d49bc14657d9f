"""What a report shows: the frames that an evaluation produces."""

from dataclasses import dataclass

import pandas as pd

TARGET_ONLY, POOLED, MAJORITY = BASELINES = ("target-only", "pooled", "majority")


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """Tidy frames, and what they come to. Intervals are 95%, over tasks, and tasks count equally.

    Attributes
    ----------
    verdict
        Two or three plain sentences.
    conclusion
        The verdict in a word: "transfer", "pool", "no-gain", "hurts" or "too-few-tasks".
    best
        The compared method, baselines aside, with the lowest log loss.
    summary
        A row per `method`, averaged over the numbers of labels above zero: `log_loss`, `accuracy`,
        `labels_saved` against target-only, whether that is only a lower bound (`saved_at_least`),
        and the shares of tasks `helped`, `hurt` and `undecided`.
    curves
        A row per `method` and `shots`. `log_loss`, `accuracy`, `auc`, `brier` and
        `calibration_error` each have a `_low` and a `_high` beside them.
    comparisons
        A row per `method`, `baseline` and `shots`: the `gain` in log loss with `gain_low` and
        `gain_high`, the paired t test's `p_value`, that corrected as `p_adjusted`, and
        `p_deviance` from the analysis of deviance.
    by_task
        A row per `task`, `method` and `shots`: `log_loss`, `accuracy`, `auc` and `brier`.
    outcomes
        A row per `task` and `method` but target-only: the `gain` in log loss over target-only with
        `gain_low` and `gain_high`, and the `outcome`: "helped", "hurt" or "undecided".
    calibration
        A row per `method`, `shots` and bin: the mean `predicted` probability, the `observed` rate
        and the bin's `share` of rows. With more than two classes it is about the predicted class.
    effects
        `explain()` of a model with weights: `feature`, `level`, `class`, `shared` and `spread`.
        `typical_change` is a number's standard deviation, or 1, and makes effects comparable.
    task_map
        A sample of tasks at `x` and `y`. Near tasks predict alike. `group` numbers their clusters.
    columns
        How each `column` was `read_as`, with a `note`.
    skipped
        The `task` and `rows` of each task too small to score. They still serve as sources.
    facts
        `label`, `task`, `classes`, `rows`, `tasks`, `scored_tasks`, `folds`, `shots`, and the
        `design` in a sentence.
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
