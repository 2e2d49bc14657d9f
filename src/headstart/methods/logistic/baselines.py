"""Logistic regression on a task's own rows alone, or merged with all the sources'."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from headstart.compute import Array
from headstart.core.contracts import Prior, Sources
from headstart.data.batch import Batch
from headstart.encoding.schema import Schema
from headstart.methods.logistic import laplace
from headstart.methods.logistic.learning import base_prior
from headstart.methods.logistic.prior import WeightPosterior, WeightPrior
from headstart.records import Sizes, require, stored
from headstart.storage.tasks import SavedTasks

_SUMMARY_ROWS = 500
_SUMMARY_SHARE = 0.05
_SUMMARY_WEIGHTS = 2000


def pooled_logistic(
    sources: Sources, intercept: bool, standardize: bool, spread: float
) -> "PooledPrior":
    base = base_prior(sources, intercept, standardize, spread)
    rows = sources.batch.rows._replace(keys=np.zeros_like(sources.batch.rows.keys))
    everyone = Batch(np.array(["(all sources)"], object), np.array([0, len(rows.labels)]), rows)
    weights = base.condition(everyone).weights[0]
    root = None
    if len(rows.labels) >= _SUMMARY_ROWS and weights.size <= _SUMMARY_WEIGHTS:
        precision = laplace.curvature(base.design.expand(rows.values), rows.weights, weights)
        lower = np.linalg.cholesky(precision + np.eye(weights.size) / spread**2)
        root = solve_triangular(lower, np.eye(weights.size), lower=True).T[None].copy()
    held = SavedTasks(everyone.names, everyone.starts, *rows.encoded, new_levels={})
    return PooledPrior(base, held, weights, root)


@dataclass(frozen=True)
class PooledPrior(Prior):
    """The sources' rows, their joint fit, and a square root of that fit's covariance.

    A few labels barely move a fit on many rows. For them the sources' loss is replaced by its
    second-order expansion, which spares a pass over all the rows for every task.
    """

    tag = "pooled-logistic"

    base: WeightPrior = stored("base")
    sources: SavedTasks = stored("sources")
    weights: Array = stored("weights", "scores", "terms")
    root: Array | None = stored("root", 1, None, None)

    def check(self, sizes: Sizes) -> None:
        require(self.root is None or self.root.shape[1:] == (self.weights.size,) * 2, "root")
        require(len(self.sources.names) == 1 and self.base.new_levels is None, "sources")
        require(np.isin(self.sources.labels, np.arange(sizes["classes"])).all(), "labels")

    def condition(self, labelled: Batch) -> "PooledPosterior":
        own = labelled.where(~labelled.rows.learned)
        return PooledPosterior(replace(self.base, mean=self.weights), own, self)

    def costs(self) -> tuple[int, int]:
        return self.base.costs()


@dataclass(frozen=True)
class PooledPosterior(WeightPosterior):
    pooled: PooledPrior

    @cached_property
    def weights(self) -> Array:
        pooled, own = self.pooled, self.labelled
        weights, refit = np.repeat(pooled.weights[None], len(own), axis=0), own.sizes > 0
        if pooled.root is not None:
            totals = np.bincount(own.owners, own.weights, len(own))
            few = np.flatnonzero(refit & (totals <= _SUMMARY_SHARE * pooled.sources.weights.sum()))
            rows, refit[few] = own.select(few), False
            weights[few] = self.prior.solve(self._matrix(rows), rows, pooled.weights, pooled.root)
        # Each of these fits is as large as all the sources, so they run one at a time.
        for task in np.flatnonzero(refit):
            weights[task] = pooled.base.condition(self._merged(task)).weights[0]
        return weights

    def explain(self, schema: Schema, outcome: Any) -> pd.DataFrame:
        return self._table(self._merged(0), schema, outcome).assign(spread=0.0)

    def _merged(self, task: int | np.integer) -> Batch:
        own = self.labelled.select(np.array([task]))
        return replace(self.pooled.sources.batch, names=own.names).joined(own)
