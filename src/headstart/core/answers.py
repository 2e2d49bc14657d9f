"""The columns that the command line and the cluster add to each row that they predict."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from headstart.core.estimator import FewShotEstimator
from headstart.core.regressor import FewShotRegressor, mean_and_quantiles, quantile_levels
from headstart.core.settings import require_count, require_level
from headstart.errors import InputError, listing

_USUAL_LEVEL = 0.9
_MOST_REASONS = 100  # each is two more columns


@dataclass(frozen=True)
class Answers(ABC):
    names: list[str]

    def of(self, model: FewShotEstimator, rows: pd.DataFrame) -> dict[str, Any]:
        return dict(zip(self.names, self._columns(model, rows), strict=True))

    def require_room(self, table: Any, remedy: str) -> None:
        if clashes := [name for name in self.names if name in table.columns]:
            raise InputError(
                f"The table already has a column named {listing(clashes)}. "
                f"Rename the new columns with {remedy}.",
                column=clashes[0],
            )

    @abstractmethod
    def _columns(self, model: Any, rows: pd.DataFrame) -> list[Any]: ...


class ClassAnswers(Answers):
    def _columns(self, model: Any, rows: pd.DataFrame) -> list[Any]:
        probabilities = model.predict_proba(rows)
        # The type comes from the classes, so that an empty table has the same one as any other.
        classes = pd.Series(model.classes_).infer_objects().array
        return [classes.take(model._likeliest(rows, probabilities)), *probabilities.T]


@dataclass(frozen=True)
class NumberAnswers(Answers):
    levels: list[float]

    def _columns(self, model: Any, rows: pd.DataFrame) -> list[Any]:
        return list(mean_and_quantiles(model, rows, self.levels).T)


@dataclass(frozen=True)
class ProbabilityIntervals(Answers):
    level: float

    def _columns(self, model: Any, rows: pd.DataFrame) -> list[Any]:
        return list(np.concatenate(model.predict_interval(rows, self.level).transpose(1, 2, 0)))


class Reasons(Answers):
    """Pairs of a column's name and its contribution, the largest first."""

    def _columns(self, model: Any, rows: pd.DataFrame) -> list[Any]:
        count, parts = len(self.names) // 2, model.contributions(rows).iloc[:, :-1]
        names = np.array([*parts.columns, *[None] * count], object)
        amounts = np.pad(parts.to_numpy(float), ((0, 0), (0, count)))
        columns = []
        for place in np.argsort(-abs(amounts), axis=1, kind="stable")[:, :count].T:
            amount = amounts[np.arange(len(place)), place]
            name = pd.array(np.where(amount == 0, None, names[place]), "string")
            columns += [name, np.where(amount == 0, np.nan, amount)]
        return columns


@dataclass(frozen=True)
class Joined(Answers):
    parts: list[Answers]

    def _columns(self, model: Any, rows: pd.DataFrame) -> list[Any]:
        return [column for part in self.parts for column in part._columns(model, rows)]


def answers_for(
    model: Any,
    prefix: str,
    quantiles: Sequence[float] | None,
    interval: float | None = None,
    reasons: int | None = None,
) -> Answers:
    if interval is not None:
        require_level(interval, "interval")
    kind = _of_numbers if isinstance(model, FewShotRegressor) else _of_classes
    parts = kind(model, quantiles, interval)
    if reasons is not None:
        require_count("reasons", reasons)
        if not hasattr(model, "contributions"):
            raise InputError("Only the transfer method gives reasons.", setting="reasons")
        if reasons > _MOST_REASONS:
            raise InputError(
                f"A row gets at most {_MOST_REASONS} reasons, not {reasons}.",
                setting="reasons",
                value=reasons,
            )
        pairs = ((f"reason_{n}", f"contribution_{n}") for n in range(1, reasons + 1))
        parts.append(Reasons([name for pair in pairs for name in pair]))
    return Joined([prefix + name for part in parts for name in part.names], parts)


def _of_numbers(
    model: Any, quantiles: Sequence[float] | None, interval: float | None
) -> list[Answers]:
    level = interval or _USUAL_LEVEL
    asked = [] if quantiles is None else quantile_levels(quantiles, "quantiles").tolist()
    levels = dict(zip(_ends(level), ((1 - level) / 2, (1 + level) / 2), strict=True))
    levels |= {f"q_{each}": each for each in asked}
    return [NumberAnswers(["prediction", *levels], [*levels.values()])]


def _of_classes(
    model: Any, quantiles: Sequence[float] | None, interval: float | None
) -> list[Answers]:
    if quantiles is not None:
        raise InputError(
            "This model predicts classes, which have no quantiles.", setting="quantiles"
        )
    usual = ClassAnswers(["prediction", *(f"p_{each}" for each in model.classes_)])
    if interval is None:
        return [usual]
    if not hasattr(model, "predict_interval"):
        raise InputError(
            "This method gives no interval for a probability. Use transfer.", setting="interval"
        )
    names = [f"{end}_{each}" for each in model.classes_ for end in _ends(interval)]
    return [usual, ProbabilityIntervals(names, interval)]


def _ends(level: float) -> list[str]:
    return [f"{end}_{100 * level:g}" for end in ("low", "high")]
