"""How well a rare outcome is ranked: average precision and lift, over all tasks' rows together.

One task has too few cases for either. Rows are ranked within their fold, since each fold has its
own model, and then counted in bins of rank so that tasks can be resampled.
"""

from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.evaluation.statistics.significance import t_interval
from headstart.report.wording import TOP

_BINS_PER_HALVING = 12  # of the share of rows ranked higher: the top needs the finest bins
_RESAMPLES = 200


def rank_bins(scores: Array, cases: Array, tasks: Array, weights: Array) -> pd.DataFrame:
    """Each task's `share` of each `bin`, highest scores first, and the share that were `cases`."""
    shares = weights / np.bincount(tasks, weights)[tasks]
    ties = np.unique(-scores.round(12), return_inverse=True)[1]
    sizes = np.bincount(ties, shares) / shares.sum()
    middles = (np.cumsum(sizes) - sizes / 2)[ties]
    bins = np.rint(np.log2(middles) * _BINS_PER_HALVING).astype(int)
    rows = pd.DataFrame({"task": tasks, "bin": bins, "share": shares, "cases": shares * cases})
    return rows.groupby(["task", "bin"], as_index=False).sum()


def ranking_curves(ranks: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Both measures by method and shots, with intervals from resampling tasks."""
    tasks = ranks["task"].nunique()
    rows: dict[Any, dict[str, float]] = {}
    counts = np.vstack([np.ones(tasks), rng.multinomial(tasks, [1 / tasks] * tasks, _RESAMPLES)])
    for key, own in ranks.groupby(["method", "shots"]):
        wide = own.pivot(index="task", columns="bin", values=["share", "cases"]).fillna(0)
        found = _measures(counts @ wide["share"].to_numpy(), counts @ wide["cases"].to_numpy())
        rows[key] = {}
        for name, values in found.items():
            error = pd.Series(values[1:]).std() * np.sqrt(tasks / max(tasks - 1, 1))
            rows[key] |= t_interval(name, values[0], error, tasks)
    return pd.DataFrame(rows).T.rename_axis(["method", "shots"])


def _measures(shares: Array, cases: Array) -> dict[str, Array]:
    """From bins in each resample. NaN where no case was tested."""
    total, tiny = cases.sum(axis=1), np.finfo(float).tiny
    total, passed = np.where(total > 0, total, np.nan), shares.cumsum(axis=1)
    precision = cases.cumsum(axis=1) / np.maximum(passed, tiny)
    inside = (TOP * passed[:, -1:] - (passed - shares)).clip(0, shares) / np.maximum(shares, tiny)
    return {
        "average_precision": (precision * cases).sum(axis=1) / total,
        "lift": (inside * cases).sum(axis=1) / total / TOP,
    }
