"""Evaluating the outcomes that have a second column: counts, censored times and choices."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.texts import as_texts
from headstart.encoding.encoders.roles import Event
from headstart.errors import InputError, require_choice
from headstart.evaluation.kinds.classes import ClassKind, calibration_bins, even_bins
from headstart.evaluation.kinds.kind import Kind, Scores, group_means, row_losses
from headstart.evaluation.kinds.numbers import NumberKind
from headstart.methods.transfer import TransferClassifier
from headstart.methods.transfer.baselines import PooledChoices, TargetOnlyChoices
from headstart.outcomes.classes import classes_of
from headstart.outcomes.numbers import numbers_of
from headstart.report.wording import CHOICES, COUNTS, POOLED, TARGET_ONLY, TIMES

_CUTS = np.arange(1, 5) / 5  # quantiles of the events' times
_SUREST = 1e-7


@dataclass(frozen=True)
class _Beside:
    """Only our own estimators know what the column means. The naive one is pooled, and blind."""

    role: str
    column: str
    default_methods = ("transfer",)
    is_guessed = False
    estimator_noun = "headstart estimator that takes this second column"

    def suits(self, estimator: Any) -> bool:
        return hasattr(estimator, self.role) and not isinstance(estimator, type)


@dataclass(frozen=True)
class CountKind(_Beside, NumberKind):  # type: ignore[misc]
    wording = COUNTS

    def settings(self) -> dict[str, Any]:
        return {self.role: self.column}


@dataclass(frozen=True)
class TimeKind(CountKind):
    """A prediction is whether the row's event came, and then its probability by each of `cuts`."""

    wording = TIMES
    measures: ClassVar = ["log_loss"]

    cuts: Array

    def facts(self, model: Any) -> dict[str, Any]:
        return super().facts(model) | {"cuts": self.cuts.tolist()}

    def predict(self, model: Any, X: Any) -> Array:
        (events,) = Event(self.column).encode(X[self.column])
        return np.hstack([events, self.coordinates(model, X)])

    def coordinates(self, model: Any, X: Any) -> Array:
        return model.predict_cdf(X, self.cuts)

    def episode_measures(
        self, predicted: Array, labels: Array, episode: Array, weights: Array | None = None
    ) -> pd.DataFrame:
        return group_means({"log_loss": self._losses(predicted, labels)}, episode, weights)

    def score(
        self,
        predicted: Array,
        labels: Array,
        episode: Array,
        rows: Array,
        tasks: Array,
        weights: Array,
    ) -> Scores:
        hazards, came, known = self._periods(predicted, labels)
        at = np.nonzero(known)[0]
        return Scores.of(
            self.episode_measures(predicted, labels, episode, weights).assign(task=tasks),
            row_losses(tasks[episode], rows, self._losses(predicted, labels)),
            _bins(hazards[known], came[known], tasks[episode][at], weights[at]),
        )

    def _losses(self, predicted: Array, labels: Array) -> Array:
        hazards, came, known = self._periods(predicted, labels)
        return -(np.log(np.where(came, hazards, 1 - hazards)) * known).sum(axis=1)

    def _periods(self, predicted: Array, times: Array) -> tuple[Array, Array, Array]:
        """By row and period: the hazard, whether the event came then, and whether that is known."""
        had_event, left = (
            predicted[:, :1] > 0,
            np.pad(1 - predicted[:, 1:], ((0, 0), (1, 0)), constant_values=1),
        )
        hazards = (1 - left[:, 1:] / left[:, :-1].clip(_SUREST)).clip(_SUREST, 1 - _SUREST)
        came = had_event & (np.searchsorted(self.cuts, times)[:, None] == np.arange(len(self.cuts)))
        lasted = np.where(had_event, times[:, None] > self.cuts, times[:, None] >= self.cuts)
        return hazards, came, came | lasted


@dataclass(frozen=True)
class ChoiceKind(_Beside, ClassKind):  # type: ignore[misc]
    """A prediction is a row's probability, and its share in being the likeliest of its set."""

    wording = CHOICES
    measures: ClassVar = ["log_loss", "accuracy"]

    @staticmethod
    def estimator_class(method: str) -> Any:
        kinds = {
            "transfer": TransferClassifier,
            TARGET_ONLY: TargetOnlyChoices,
            POOLED: PooledChoices,
        }
        require_choice("method", method, kinds, "The method for choices")
        return kinds[method]

    def settings(self) -> dict[str, Any]:
        return {"classes": self.classes.tolist(), self.role: self.column}

    def predict(self, model: Any, X: Any) -> Array:
        shares = pd.Series(model.predict_proba(X)[:, 1])
        sets = [as_texts(X[name]).codes for name in (model.task, self.column)]
        top = shares.round(9) == shares.round(9).groupby(sets).transform("max")
        return np.column_stack([shares, top / top.groupby(sets).transform("sum")])

    def coordinates(self, model: Any, X: Any) -> Array:
        return super().coordinates(model, X.assign(**{self.column: 0}))

    def episode_measures(
        self, predicted: Array, labels: Array, episode: Array, weights: Array | None = None
    ) -> pd.DataFrame:
        per_row = {"log_loss": -np.log(predicted[:, 0].clip(_SUREST)), "accuracy": predicted[:, 1]}
        return group_means(per_row, episode, labels * (1.0 if weights is None else weights))

    def score(
        self,
        predicted: Array,
        labels: Array,
        episode: Array,
        rows: Array,
        tasks: Array,
        weights: Array,
    ) -> Scores:
        chosen, shares = labels > 0, predicted[:, 0]
        return Scores.of(
            self.episode_measures(predicted, labels, episode, weights).assign(task=tasks),
            row_losses(tasks[episode][chosen], rows[chosen], -np.log(shares[chosen].clip(_SUREST))),
            _bins(shares, chosen, tasks[episode], weights),
        )

    def further_tests(self, pair: pd.DataFrame) -> dict[str, float]:
        return {}


def kind_beside(role: str, column: pd.Series, labels: pd.Series) -> Kind:
    name = str(column.name)
    if role == "choice":
        return ChoiceKind(classes_of(labels, None, {role: name}).values, role, name)
    outcome = numbers_of(labels, None, {role: name})
    if role != "event":
        return CountKind(outcome, role, name)
    if not len(times := outcome.encode(labels)[Event(name).encode(column)[0][:, 0] > 0]):
        raise InputError(f"No row has had its event in {name!r}.", column=name)
    return TimeKind(outcome, role, name, np.unique(np.quantile(times, _CUTS)))


def _bins(probabilities: Array, happened: Array, tasks: Array, weights: Array) -> pd.DataFrame:
    return calibration_bins(probabilities, happened, even_bins(probabilities), tasks, weights)
