"""Everything in an evaluation that depends on whether the outcome is classes or a number."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.report.wording import Wording


class Scores(NamedTuple):
    """`episodes` has each `episode`'s `task` and measures, and `rows` each `row`'s mean `loss`.

    `bins` has each task's `share` of each `bin` of calibration, and that share of what was
    `predicted` and `observed`. `predictions` is a sample for plots, and `ranks` has a rare
    outcome's bins of rank.
    """

    episodes: pd.DataFrame
    rows: pd.DataFrame
    bins: pd.DataFrame
    predictions: pd.DataFrame
    ranks: pd.DataFrame

    @classmethod
    def of(cls, episodes: pd.DataFrame, rows: pd.DataFrame, bins: pd.DataFrame) -> Self:
        """With no predictions or ranks. `episodes` is indexed by episode."""
        episodes = episodes.rename_axis("episode").reset_index()
        return cls(episodes, rows, bins, episodes[["task"]][:0], episodes[["task"]][:0])


class Kind(ABC):
    """A kind of outcome. Labels are encoded as one array, and predictions as a row for each."""

    wording: ClassVar[Wording]
    measures: ClassVar[list[str]]  # those that are means over episodes
    signs: ClassVar[dict[str, int]]  # of the measures that can rank models: 1 if higher is better
    default_methods: ClassVar[tuple[str, ...]]
    estimator_noun: ClassVar[str]
    is_guessed: ClassVar[bool] = True  # whether one prediction can suit all rows

    @classmethod
    @abstractmethod
    def of_labels(cls, labels: pd.Series, weights: Array) -> "Kind": ...

    @classmethod
    @abstractmethod
    def of_model(cls, model: Any) -> Self: ...

    @staticmethod
    @abstractmethod
    def estimator_class(method: str) -> Any: ...

    @staticmethod
    @abstractmethod
    def suits(estimator: Any) -> bool: ...

    @abstractmethod
    def encode(self, labels: pd.Series) -> Array: ...

    @abstractmethod
    def decode(self, labels: Array) -> Array | pd.Categorical: ...

    def settings(self) -> dict[str, Any]:
        """What an estimator must be told, since a part of the table may not show it."""
        return {}

    @abstractmethod
    def facts(self, model: Any) -> dict[str, Any]:
        """What the report says of the outcome, given a model of the whole table."""

    @abstractmethod
    def guess(self, labels: Array, weights: Array) -> Array:
        """The one prediction that suits all these labels."""

    @abstractmethod
    def predict(self, model: Any, X: Any) -> Array: ...

    @abstractmethod
    def predict_outside(self, model: Any, X: Any, residuals: Callable[[], Array]) -> Array:
        """With a scikit-learn estimator. `residuals` gives its errors on held-out sources."""

    @abstractmethod
    def coordinates(self, model: Any, X: Any) -> Array:
        """Predictions as points, which are near where the predictions are alike."""

    @abstractmethod
    def episode_measures(
        self, predicted: Array, labels: Array, episode: Array, weights: Array | None = None
    ) -> pd.DataFrame: ...

    @abstractmethod
    def score(
        self,
        predicted: Array,
        labels: Array,
        episode: Array,
        rows: Array,
        tasks: Array,
        weights: Array,
    ) -> Scores:
        """`tasks` gives each episode's task; the other arrays have an entry per test row."""

    def tested(self, labels: Array) -> dict[str, int]:
        """What the verdict rests on, given the labels of the rows that were tested."""
        return {"tested_rows": len(labels)}

    def further_tests(self, pair: pd.DataFrame) -> dict[str, float]:
        """The p values of any tests but the t test, from two methods' episodes."""
        return {}


def group_means(columns: Any, groups: Array, weights: Array | None) -> pd.DataFrame:
    weights = np.ones(len(groups)) if weights is None else weights
    shares = weights / np.bincount(groups, weights)[groups]
    return pd.DataFrame(columns).mul(shares, axis="index").groupby(groups).sum()


def row_losses(tasks: Array, rows: Array, losses: Array) -> pd.DataFrame:
    table = pd.DataFrame({"task": tasks, "row": rows, "loss": losses})
    return table.groupby(["task", "row"], as_index=False).mean()
