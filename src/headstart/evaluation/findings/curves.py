"""Learning curves, with intervals over tasks."""

import numpy as np
import pandas as pd

from headstart.evaluation.kinds.kind import Scores
from headstart.evaluation.kinds.rare import ranking_curves
from headstart.evaluation.statistics.significance import mean_interval, t_interval

_RESAMPLES = 500
_AT_MOST_ONE = ["accuracy_high", "auc_high", "coverage_high", "average_precision_high"]


def learning_curves(
    by_task: pd.DataFrame, scores: Scores, measures: list[str], rng: np.random.Generator
) -> pd.DataFrame:
    groups = by_task.groupby(["method", "shots"], sort=False)
    means = [pd.DataFrame(mean_interval(name, groups[name])) for name in measures]
    curves = pd.concat(means, axis="columns").join(_calibration_errors(scores.bins, rng))
    if len(scores.ranks):
        curves = curves.join(ranking_curves(scores.ranks, rng))
    curves = curves.clip(lower=0)
    bounded = curves.columns.intersection(_AT_MOST_ONE)
    curves[bounded] = curves[bounded].clip(upper=1)
    return curves.reset_index()


def _calibration_errors(bins: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """This measure is no mean over tasks, so its standard error comes from resampling them."""
    tasks, rows = bins["task"].nunique(), {}
    resamples = rng.multinomial(tasks, np.full(tasks, 1 / tasks), _RESAMPLES) / tasks
    for key, own in bins.eval("gap = predicted - observed").groupby(["method", "shots"]):
        gaps = own.pivot(index="task", columns="bin", values="gap").fillna(0).to_numpy()
        error = abs(resamples @ gaps).sum(axis=1).std() * np.sqrt(tasks / max(tasks - 1, 1))
        rows[key] = t_interval("calibration_error", abs(gaps.mean(axis=0)).sum(), error, tasks)
    return pd.DataFrame(rows).T.rename_axis(["method", "shots"])


def reliability(bins: pd.DataFrame) -> pd.DataFrame:
    totals = bins.groupby(["method", "shots", "bin"]).sum()
    means = totals[["predicted", "observed"]].div(totals["share"], axis="index")
    means["share"] = totals["share"] / bins["task"].nunique()
    return means.droplevel("bin").reset_index()


def labels_saved(curve: pd.Series, baseline: pd.Series) -> tuple[float, bool]:
    """How many fewer labels reach a baseline's best loss, and whether that is a lower bound.

    Both series hold losses by shots. A method that never gets there has a negative saving.
    """
    most = float(curve.index[-1])
    if curve.min() > baseline.min():
        return _labels_to_reach(baseline, curve.min()) - most, False
    return most - _labels_to_reach(curve, baseline.min()), bool(curve.iloc[0] < baseline.min())


def _labels_to_reach(curve: pd.Series, loss: float) -> float:
    best = curve.cummin().drop_duplicates()
    return float(np.interp(-loss, -best.to_numpy(), best.index))
