"""The papers' summaries of accuracies."""

import pandas as pd

import headstart as hs


def curve_table(accuracies: pd.DataFrame) -> pd.DataFrame:
    """From `by_task`: each mean, and the paired t test that it is above target-only's."""
    rows = [
        (
            method,
            shots,
            tasks[method].mean(),
            hs.evaluation.paired_t_test(tasks[method], tasks["target-only"]),
        )
        for method in accuracies
        for shots, tasks in accuracies.groupby("shots")
    ]
    return pd.DataFrame(rows, columns=["method", "shots", "accuracy", "p_value"])


def summarise_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Zhang's last rows. The interval is the normal one, as there."""
    interval = 1.96 * trials.sem()
    return pd.DataFrame({"mean": trials.mean(), "sd": trials.std(), "interval": interval}).T
