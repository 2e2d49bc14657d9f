"""Evaluating classes: a prediction is a probability for each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.classes import Classes, learn_classes
from headstart.evaluation.deviance import analysis_of_deviance
from headstart.evaluation.kind import Kind, Scores, row_losses
from headstart.inference.links import log_loss
from headstart.methods.registry import estimator_class
from headstart.report.wording import CLASSES

BINS = 10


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

    @classmethod
    def of_labels(cls, labels: pd.Series) -> Self:
        return cls(learn_classes(labels, None))

    @classmethod
    def of_model(cls, model: Any) -> Self:
        return cls(model.classes_)

    @staticmethod
    def suits(estimator: Any) -> bool:
        return not isinstance(estimator, type) and hasattr(estimator, "predict_proba")

    def encode(self, labels: pd.Series) -> Array:
        return Classes(None, self.classes).encode(labels).astype(int)

    def decode(self, labels: Array) -> Array:
        return self.classes[labels]

    def settings(self) -> dict[str, Any]:
        return {"classes": self.classes.tolist()}

    def facts(self, model: Any) -> dict[str, Any]:
        return self.settings()

    def guess(self, labels: Array) -> Array:
        counts = np.bincount(labels, None, len(self.classes)) + 0.5
        return counts / counts.sum()

    def predict(self, model: Any, X: Any) -> Array:
        return model.predict_proba(X)

    def predict_outside(self, model: Any, X: Any, residuals: Callable[[], Array]) -> Array:
        proba = np.zeros((len(X), len(self.classes)))
        proba[:, model.classes_] = model.predict_proba(X)
        return proba

    def coordinates(self, model: Any, X: Any) -> Array:
        return np.sqrt(model.predict_proba(X))  # for Hellinger distances

    def episode_measures(self, predicted: Array, labels: Array, episode: Array) -> pd.DataFrame:
        truth = labels[:, None] == np.arange(len(self.classes))
        best = predicted == predicted.max(axis=1, keepdims=True)
        scored = slice(1, None) if len(self.classes) == 2 else slice(None)
        per_row = {
            "log_loss": log_loss(predicted, labels),
            # A tie gets the credit that a coin would, whatever the classes are called.
            "accuracy": (best & truth).sum(axis=1) / best.sum(axis=1),
            "brier": ((predicted - truth)[:, scored] ** 2).sum(axis=1),
        }
        groups = pd.DataFrame(per_row).groupby(episode)
        return groups.mean().assign(
            auc=_auc(predicted[:, scored], truth[:, scored], episode), trials=groups.size()
        )

    def score(
        self, predicted: Array, labels: Array, episode: Array, rows: Array, tasks: Array
    ) -> Scores:
        episodes = self.episode_measures(predicted, labels, episode).assign(task=tasks)
        episodes["correct"] = (episodes["accuracy"] * episodes["trials"]).round()
        return Scores(
            episodes.rename_axis("episode").reset_index(),
            row_losses(tasks[episode], rows, log_loss(predicted, labels)),
            _bins(predicted, labels, tasks[episode]),
            pd.DataFrame({"task": tasks[:0]}),
        )

    def further_tests(self, pair: pd.DataFrame) -> dict[str, float]:
        sets = pair.groupby(["task", "episode"]).ngroup()
        test = analysis_of_deviance(pair["correct"], pair["trials"], pair["method"], sets)
        return {"p_deviance": test.p_value}


def _bins(proba: Array, labels: Array, tasks: Array) -> pd.DataFrame:
    if proba.shape[1] == 2:
        predicted, observed = proba[:, 1], labels == 1
    else:
        predicted, observed = proba.max(axis=1), labels == proba.argmax(axis=1)
    bins = pd.DataFrame({"share": 1, "predicted": predicted, "observed": observed})
    bins = bins.div(np.bincount(tasks)[tasks], axis="index")
    bins = bins.assign(task=tasks, bin=np.minimum(predicted * BINS, BINS - 1).astype(int))
    return bins.groupby(["task", "bin"], as_index=False).sum()


def _auc(proba: Array, truth: Array, episode: Array) -> pd.Series:
    """Within each episode, each class against the rest. NaN if its rows are of one class."""
    ranks = pd.DataFrame(proba.round(12)).groupby(episode).rank()
    groups = pd.DataFrame(truth).groupby(episode)
    positives = groups.sum()
    pairs = positives * positives.rsub(groups.size(), axis="index")
    ordered = (ranks * truth).groupby(episode).sum() - positives * (positives + 1) / 2
    return (ordered / pairs.where(pairs > 0)).mean(axis="columns")
