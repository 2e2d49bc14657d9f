"""Evaluating numbers: a prediction is the mean, and then the quantiles at `LEVELS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor

from headstart.compute import Array
from headstart.core.regressor import describe_likelihood, mean_and_quantiles
from headstart.errors import InputError
from headstart.evaluation.kinds.kind import Kind, Scores, group_means, row_losses
from headstart.methods.registry import regressor_class
from headstart.outcomes.numbers import Numbers, numbers_of
from headstart.report.selection import MOST_PREDICTIONS, evenly_spaced
from headstart.report.wording import INTERVAL, NUMBER

LEVELS = (np.arange(25) + 0.5) / 25
"""The middles of equal slices. They include 0.1 and 0.9, and give a normal's CRPS to 0.2%."""

_INTERVALS = (1 - 2 * LEVELS[LEVELS < 0.5][::-1]).round(9)  # the central ones that they bound
_TIED = 1e-12  # a multiple of a step such as 0.1 differs from the label in its last digits


@dataclass(frozen=True)
class NumberKind(Kind):
    wording = NUMBER
    measures: ClassVar = ["crps", "rmse", "coverage"]
    signs: ClassVar = {"crps": -1, "rmse": -1}
    default_methods = ("transfer",)
    estimator_noun = "regressor object"
    estimator_class = staticmethod(regressor_class)

    outcome: Numbers

    @classmethod
    def of_labels(cls, labels: pd.Series, weights: Array) -> Self:
        kind = cls(numbers_of(labels, None, {}))
        if not np.ptp(numbers := kind.encode(labels)):
            raise InputError(f"Every label is {numbers[0]:g}, so there is nothing to predict.")
        return kind

    @classmethod
    def of_model(cls, model: Any) -> Self:
        return cls(model._state.outcome)

    @staticmethod
    def suits(estimator: Any) -> bool:
        return isinstance(estimator, BaseEstimator) and is_regressor(estimator)

    def encode(self, labels: pd.Series) -> Array:
        return self.outcome.encode(labels)

    def decode(self, labels: Array) -> Array | pd.Categorical:
        return self.outcome.decode(labels)

    def facts(self, model: Any) -> dict[str, Any]:
        return {"likelihood": describe_likelihood(model)}

    def guess(self, labels: Array, weights: Array) -> Array:
        rising = np.argsort(labels)
        places = np.searchsorted(weights[rising].cumsum(), LEVELS * weights.sum())
        return np.r_[np.average(labels, weights=weights), labels[rising[places]]]

    def predict(self, model: Any, X: Any) -> Array:
        return mean_and_quantiles(model, X, LEVELS.tolist())

    def predict_outside(self, model: Any, X: Any, residuals: Callable[[], Array]) -> Array:
        return np.reshape(model.predict(X), (-1, 1)) + np.r_[0, np.quantile(residuals(), LEVELS)]

    def coordinates(self, model: Any, X: Any) -> Array:
        return model.predict(X)

    def episode_measures(
        self, predicted: Array, labels: Array, episode: Array, weights: Array | None = None
    ) -> pd.DataFrame:
        per_row = {
            "crps": crps(predicted[:, 1:], labels),
            "rmse": (predicted[:, 0] - labels) ** 2,
            "coverage": covered(predicted[:, 1:], labels, np.array([INTERVAL]))[:, 0],
        }
        means = group_means(per_row, episode, weights)
        return means.assign(rmse=np.sqrt(means["rmse"]))

    def score(
        self,
        predicted: Array,
        labels: Array,
        episode: Array,
        rows: Array,
        tasks: Array,
        weights: Array,
    ) -> Scores:
        episodes = self.episode_measures(predicted, labels, episode, weights).assign(task=tasks)
        owners, quantiles = tasks[episode], predicted[:, 1:]
        low, high = quantiles[:, np.isclose(abs(2 * LEVELS - 1), INTERVAL)].T
        shown = {"actual": labels, "predicted": predicted[:, 0], "low": low, "high": high}
        scores = Scores.of(
            episodes,
            row_losses(owners, rows, crps(quantiles, labels)),
            _bins(quantiles, labels, owners, weights),
        )
        predictions = pd.DataFrame({"task": owners, "row": rows, **shown})
        return scores._replace(predictions=evenly_spaced(predictions, MOST_PREDICTIONS))


def crps(quantiles: Array, labels: Array) -> Array:
    """The continuous ranked probability score is twice the pinball loss, averaged over levels."""
    errors = labels[:, None] - quantiles
    return 2 * (errors * (LEVELS - (errors < 0))).mean(axis=1)


def covered(quantiles: Array, labels: Array, intervals: Array) -> Array:
    """How much of each label lies in each central interval, shaped (rows, intervals).

    A count or a rating that equals some quantiles spans their levels, and counts by the part of
    that span which is inside. Counting it whole would make a right forecast look too wide.
    """
    column, slack = labels[:, None], _TIED * abs(labels[:, None])
    first = (quantiles < column - slack).mean(axis=1, keepdims=True)
    last = (quantiles <= column + slack).mean(axis=1, keepdims=True)

    def share_below(level: Array) -> Array:
        return ((level - first) / np.maximum(last - first, 1e-9)).clip(0, 1)

    return share_below((1 + intervals) / 2) - share_below((1 - intervals) / 2)


def _bins(quantiles: Array, labels: Array, tasks: Array, weights: Array) -> pd.DataFrame:
    """Each interval is a bin, and all have an equal share."""
    rates = group_means(covered(quantiles, labels, _INTERVALS), tasks, weights)
    bins = rates.rename_axis("task").reset_index().melt("task", None, "bin", "observed")
    bins, share = bins.astype({"bin": int}), 1 / len(_INTERVALS)
    return bins.assign(
        share=share, predicted=share * _INTERVALS[bins["bin"]], observed=share * bins["observed"]
    )
