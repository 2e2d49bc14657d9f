"""Learning curves, with intervals from resampling whole tasks."""

import numpy as np
import pandas as pd
from scipy import stats

from headstart.compute import Array
from headstart.evaluation.measures import MEAN_MEASURES

_RESAMPLES = 500


class TaskBootstrap:
    """The same resamples of the tasks serve every figure."""

    def __init__(self, tasks: int, rng: np.random.Generator) -> None:
        self.counts = rng.multinomial(tasks, np.full(tasks, 1 / tasks), _RESAMPLES).astype(float)

    def mean(self, per_task: Array) -> tuple[float, float, float]:
        """The mean over the tasks that have a figure, and its interval."""
        known = ~np.isnan(per_task)
        if not known.any():
            return np.nan, np.nan, np.nan
        sizes = self.counts @ known
        means = (self.counts @ np.nan_to_num(per_task))[sizes > 0] / sizes[sizes > 0]
        return _interval(float(per_task[known].mean()), means, int(known.sum()))

    def calibration_error(self, gaps: Array) -> tuple[float, float, float]:
        """`gaps` is predicted less observed, by task and bin."""
        errors = abs(self.counts @ gaps).sum(axis=1) / len(gaps)
        return _interval(float(abs(gaps.mean(axis=0)).sum()), errors, len(gaps))


def _interval(estimate: float, resampled: Array, tasks: int) -> tuple[float, float, float]:
    """Percentiles would be too narrow with few tasks, so widen the spread as Student's t does."""
    if tasks < 2:
        return estimate, np.nan, np.nan
    half = stats.t.ppf(0.975, tasks - 1) * resampled.std() * np.sqrt(tasks / (tasks - 1))
    return estimate, estimate - half, estimate + half


def learning_curves(
    by_task: pd.DataFrame, bins: pd.DataFrame, bootstrap: TaskBootstrap
) -> pd.DataFrame:
    rows, bins_of = [], bins.groupby(["method", "shots"])
    for (method, shots), tasks in by_task.groupby(["method", "shots"], sort=False):
        own = bins_of.get_group((method, shots)).eval("gap = predicted - observed")
        gaps = own.pivot(index="task", columns="bin", values="gap").fillna(0).to_numpy()
        figures = {name: bootstrap.mean(tasks[name].to_numpy()) for name in MEAN_MEASURES}
        figures["calibration_error"] = bootstrap.calibration_error(gaps)
        row = {"method": method, "shots": shots}
        for name, values in figures.items():
            bounded = np.clip(values, 0, 1 if name in ("accuracy", "auc") else None)
            row |= dict(zip([name, f"{name}_low", f"{name}_high"], bounded, strict=True))
        rows.append(row)
    return pd.DataFrame(rows)


def reliability(bins: pd.DataFrame) -> pd.DataFrame:
    totals = bins.drop(columns="task").groupby(["method", "shots", "bin"], sort=False).sum()
    totals[["predicted", "observed"]] = totals[["predicted", "observed"]].div(
        totals["share"], axis=0
    )
    totals["share"] /= bins["task"].nunique()
    return totals.sort_index().reset_index()[["method", "shots", "predicted", "observed", "share"]]


def labels_saved(curve: pd.Series, alone: pd.Series) -> tuple[float, bool]:
    """How many fewer labels reach target-only's best loss, and whether that is a lower bound.

    Both series hold losses by shots. A method that never gets there has a negative saving.
    """
    most = float(curve.index[-1])
    if curve.min() > alone.min():
        return _labels_to_reach(alone, curve.min()) - most, False
    return most - _labels_to_reach(curve, alone.min()), bool(curve.iloc[0] < alone.min())


def _labels_to_reach(curve: pd.Series, loss: float) -> float:
    best = curve.cummin().drop_duplicates()
    return float(np.interp(-loss, -best.to_numpy(), best.index))
