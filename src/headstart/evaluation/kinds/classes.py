"""Evaluating classes: a prediction is a probability for each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.evaluation.kinds.kind import Kind, Scores, group_means, row_losses
from headstart.evaluation.kinds.rare import rank_bins
from headstart.evaluation.statistics.deviance import analysis_of_deviance
from headstart.inference.links import log_loss
from headstart.methods.registry import estimator_class
from headstart.outcomes.classes import Classes, OrderedClasses, classes_of
from headstart.outcomes.outcome import is_ordered
from headstart.report.wording import CLASSES, RARE

BINS = 10
_RARE = 0.1  # below this share, always naming the usual class is hard to beat on accuracy


@dataclass(frozen=True)
class ClassKind(Kind):
    """An encoded label is a position in `classes`."""

    wording = CLASSES
    measures: ClassVar = ["log_loss", "accuracy", "auc", "brier"]
    signs: ClassVar = {"log_loss": -1, "accuracy": 1, "auc": 1, "brier": -1}
    default_methods = ("transfer", "learned-prior")
    estimator_noun = "classifier object with predict_proba"
    estimator_class = staticmethod(estimator_class)

    classes: Array
    ordered: bool = field(default=False, kw_only=True)

    @classmethod
    def of_labels(cls, labels: pd.Series, weights: Array) -> "ClassKind":
        kind = ClassKind(classes_of(labels, None, {}).values, ordered=is_ordered(labels))
        shares = np.bincount(kind.encode(labels), weights) / weights.sum()
        usual, rate = int(shares.argmax()), round(float(1 - shares.max()), 12)
        return RareKind(kind.classes, usual, rate, ordered=kind.ordered) if rate < _RARE else kind

    @classmethod
    def of_model(cls, model: Any) -> Self:
        return cls(model.classes_)

    @staticmethod
    def suits(estimator: Any) -> bool:
        return not isinstance(estimator, type) and hasattr(estimator, "predict_proba")

    def encode(self, labels: pd.Series) -> Array:
        return Classes(None, self.classes).encode(labels).astype(int)

    def decode(self, labels: Array) -> Array | pd.Categorical:
        return (OrderedClasses if self.ordered else Classes)(None, self.classes).decode(labels)

    def settings(self) -> dict[str, Any]:
        return {"classes": self.classes.tolist()}

    def facts(self, model: Any) -> dict[str, Any]:
        return self.settings()

    def guess(self, labels: Array, weights: Array) -> Array:
        counts = np.bincount(labels, weights / weights.mean(), len(self.classes)) + 0.5
        return counts / counts.sum()

    def predict(self, model: Any, X: Any) -> Array:
        return model.predict_proba(X)

    def predict_outside(self, model: Any, X: Any, residuals: Callable[[], Array]) -> Array:
        proba = np.zeros((len(X), len(self.classes)))
        proba[:, model.classes_] = model.predict_proba(X)
        return proba

    def coordinates(self, model: Any, X: Any) -> Array:
        return np.sqrt(model.predict_proba(X))  # for Hellinger distances

    def episode_measures(
        self, predicted: Array, labels: Array, episode: Array, weights: Array | None = None
    ) -> pd.DataFrame:
        truth = labels[:, None] == np.arange(len(self.classes))
        best = predicted == predicted.max(axis=1, keepdims=True)
        scored = slice(1, None) if len(self.classes) == 2 else slice(None)
        per_row = {
            "log_loss": log_loss(predicted, labels),
            # A tie gets the credit that a coin would, whatever the classes are called.
            "accuracy": (best & truth).sum(axis=1) / best.sum(axis=1),
            "brier": ((predicted - truth)[:, scored] ** 2).sum(axis=1),
        }
        weights = np.ones(len(labels)) if weights is None else weights
        pairs = zip(predicted.T[scored], truth.T[scored], strict=True)
        aucs = pd.DataFrame([_auc(*pair, episode, weights) for pair in pairs])
        means = group_means(per_row, episode, weights)
        return means.assign(auc=aucs.mean(), trials=pd.Series(np.bincount(episode)))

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
        episodes["correct"] = (episodes["accuracy"] * episodes["trials"]).round()
        return Scores.of(
            episodes,
            row_losses(tasks[episode], rows, log_loss(predicted, labels)),
            calibration_bins(*self._calibration(predicted, labels), tasks[episode], weights),
        )

    def further_tests(self, pair: pd.DataFrame) -> dict[str, float]:
        sets = pair.groupby(["task", "episode"]).ngroup()
        test = analysis_of_deviance(pair["correct"], pair["trials"], pair["method"], sets)
        return {"p_deviance": test.p_value}

    def _calibration(self, proba: Array, labels: Array) -> tuple[Array, Array, Array]:
        """Each row's probability, whether that came true, and its bin."""
        if proba.shape[1] == 2:
            predicted, observed = proba[:, 1], labels == 1
        else:
            predicted, observed = proba.max(axis=1), labels == proba.argmax(axis=1)
        return predicted, observed, even_bins(predicted)


@dataclass(frozen=True)
class RareKind(ClassKind):
    """Nearly all rows have the `usual` class. The others, a share `rate`, are the cases to find."""

    wording = RARE

    usual: int
    rate: float

    def facts(self, model: Any) -> dict[str, Any]:
        rare = np.delete(self.classes, self.usual).tolist()
        return self.settings() | {"rare": rare, "rare_rate": self.rate}

    def tested(self, labels: Array) -> dict[str, int]:
        return super().tested(labels) | {"tested_cases": int((labels != self.usual).sum())}

    def score(
        self,
        predicted: Array,
        labels: Array,
        episode: Array,
        rows: Array,
        tasks: Array,
        weights: Array,
    ) -> Scores:
        scores = super().score(predicted, labels, episode, rows, tasks, weights)
        risk, cases, _ = self._calibration(predicted, labels)
        return scores._replace(ranks=rank_bins(risk, cases, tasks[episode], weights))

    def _calibration(self, proba: Array, labels: Array) -> tuple[Array, Array, Array]:
        """Bins double in width about the base rate, since even ones would put all in the first."""
        risk = 1 - proba[:, self.usual]
        edges = self.rate * 2.0 ** (np.arange(BINS - 1) - 2.5)
        return risk, labels != self.usual, np.searchsorted(edges, risk)


def even_bins(probabilities: Array) -> Array:
    return np.minimum(probabilities * BINS, BINS - 1).astype(int)


def calibration_bins(
    predicted: Array, observed: Array, bins: Array, tasks: Array, weights: Array
) -> pd.DataFrame:
    rows = pd.DataFrame({"share": 1, "predicted": predicted, "observed": observed})
    rows = rows.mul(weights / np.bincount(tasks, weights)[tasks], axis="index")
    return rows.assign(task=tasks, bin=bins).groupby(["task", "bin"], as_index=False).sum()


def _auc(proba: Array, truth: Array, episode: Array, weights: Array) -> Array:
    """Within each episode, one class against the rest. NaN if its rows are of one class."""
    levels, ranks = np.unique(proba.round(12), return_inverse=True)
    cells, ties = np.unique(episode * len(levels) + ranks, return_inverse=True)
    owners = cells // len(levels)
    cases, others = np.bincount(ties, weights * truth), np.bincount(ties, weights * ~truth)
    below = pd.Series(others).groupby(owners).cumsum().to_numpy() - others / 2
    pairs = np.bincount(owners, cases) * np.bincount(owners, others)
    return np.bincount(owners, cases * below) / np.where(pairs > 0, pairs, np.nan)
