"""Describe the tasks, from a model fitted to them all: what they share, and which are alike."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import silhouette_score

from headstart.compute import Array
from headstart.evaluation.fitting import fit_on
from headstart.evaluation.table import Table
from headstart.methods.transfer import TransferClassifier, TransferRegressor

_MAPPED_TASKS = 600
_PROBE_ROWS = 100
_CLEAR_GROUPS = 0.45


def fit_whole_table(estimator: Any, table: Table, seed: int, n_jobs: int | None) -> Any:
    """A quick model stands in for one that cannot say how sure its effects are."""
    if not isinstance(estimator, TransferClassifier | TransferRegressor):
        transfer = table.kind.estimator_class("transfer")
        estimator = transfer(None, **table.kind.settings(), effort="linear", random_state=seed)
    model = clone(estimator).set_params(n_jobs=n_jobs)
    return fit_on(model, table, table.tasks.rows, table.tasks.owners)


def describe_tasks(
    model: Any, table: Table, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The effects, and the map of tasks."""
    effects = model.explain().filter(regex="^(?!own)")
    change = effects["feature"].map(table.scales()).where(effects["level"] == "").fillna(1.0)
    return effects.assign(typical_change=change), _task_map(model, table, rng)


def _task_map(model: Any, table: Table, rng: np.random.Generator) -> pd.DataFrame:
    """Ask every task about the same rows, and keep the two main ways in which answers differ."""
    tasks = np.sort(rng.permutation(len(table.names))[:_MAPPED_TASKS])
    probe = rng.permutation(table.tasks.rows)[:_PROBE_ROWS]
    rows = table.rows(np.tile(probe, len(tasks)), tasks.repeat(len(probe)))
    answers = table.kind.coordinates(model, rows).reshape(len(tasks), -1) / np.sqrt(len(probe))
    left, sizes, _ = np.linalg.svd(answers - answers.mean(axis=0), full_matrices=False)
    x, y = points = (left * sizes)[:, :2].T
    return pd.DataFrame({"task": table.names[tasks], "x": x, "y": y, "group": _groups(points.T)})


def _groups(points: Array) -> Array:
    """Clusters if they stand clearly apart, and otherwise one group."""
    best, best_score = np.zeros(len(points), int), _CLEAR_GROUPS
    for count in range(2, min(5, len(points) // 4) + 1):
        groups = AgglomerativeClustering(count).fit_predict(points)
        # Cutting one cloud in two scores about 0.55, so two groups must do better than that.
        score = silhouette_score(points, groups) - 0.5 / count + 0.1
        if score > best_score:
            best, best_score = groups, score
    return best + 1
