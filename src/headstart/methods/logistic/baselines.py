"""Logistic regression on a task's own rows alone, or merged with all the sources'."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from headstart.compute import Array
from headstart.core.checks import (
    check_numbers,
    check_rows,
)
from headstart.core.contracts import Prior, Sources
from headstart.encoding.batch import Batch, Rows
from headstart.encoding.columns import Column
from headstart.encoding.schema import Schema
from headstart.methods.logistic import laplace
from headstart.methods.logistic.learning import base_prior
from headstart.methods.logistic.prior import WeightPosterior, WeightPrior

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
        precision = laplace.curvature(base.design.expand(rows.values), weights)
        lower = np.linalg.cholesky(precision + np.eye(weights.size) / spread**2)
        root = solve_triangular(lower, np.eye(weights.size), lower=True).T[None].copy()
    return PooledPrior(base, rows, weights, root)


@dataclass(frozen=True)
class PooledPrior(Prior):
    """The sources' rows, their joint fit, and a square root of that fit's covariance.

    A few labels barely move a fit on many rows. For them the sources' loss is replaced by its
    second-order expansion, which spares a pass over all the rows for every task.
    """

    tag: ClassVar[str] = "pooled-logistic"

    base: WeightPrior
    rows: Rows
    weights: Array
    root: Array | None

    def check(self, columns: list[Column], classes: int) -> None:
        self.base.check(columns, classes)
        check_rows(self.rows, columns, classes)
        check_numbers(self.weights, self.base.mean.shape, "pooled weights")
        if self.root is not None:
            check_numbers(self.root, (1, self.weights.size, self.weights.size), "pooled covariance")

    def condition(self, labelled: Batch) -> "PooledPosterior":
        own = labelled.where(~labelled.rows.learned)
        fitted = replace(self.base, mean=self.weights)
        weights = np.repeat(self.weights[None], len(own), axis=0)
        refit = own.sizes > 0
        if self.root is not None:
            few = np.flatnonzero(refit & (own.sizes <= _SUMMARY_SHARE * len(self.rows.labels)))
            weights[few], refit[few] = fitted.solve(own.select(few), self.root), False
        # Each of these fits is as large as all the sources, so they run one at a time.
        for task in np.flatnonzero(refit):
            weights[task] = self.base.condition(self.merged(own.select(np.array([task])))).weights[
                0
            ]
        return PooledPosterior(fitted, own, weights, self)

    def costs(self) -> tuple[int, int]:
        return self.base.costs()

    def merged(self, task: Batch) -> Batch:
        return Batch(task.names, np.array([0, len(self.rows.labels)]), self.rows).joined(task)


@dataclass(frozen=True)
class PooledPosterior(WeightPosterior):
    pooled: PooledPrior

    def explain(self, schema: Schema, classes: Array) -> pd.DataFrame:
        merged = WeightPosterior(self.prior, self.pooled.merged(self.labelled), self.weights)
        return merged.explain(schema, classes).assign(spread=0.0)
