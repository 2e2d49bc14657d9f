"""The columns that the command line and the cluster add to each row that they predict."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from headstart.core.estimator import FewShotEstimator
from headstart.core.regressor import FewShotRegressor, mean_and_quantiles, quantile_levels
from headstart.errors import InputError, listing

_INTERVAL = {"low_90": 0.05, "high_90": 0.95}


@dataclass(frozen=True)
class Answers(ABC):
    names: list[str]

    def of(self, model: FewShotEstimator, rows: pd.DataFrame) -> dict[str, Any]:
        return dict(zip(self.names, self._columns(model, rows), strict=True))

    def require_room(self, table: Any, remedy: str) -> None:
        if clashes := [name for name in self.names if name in table.columns]:
            raise InputError(
                f"The table already has a column named {listing(clashes)}. "
                f"Rename the new columns with {remedy}."
            )

    @abstractmethod
    def _columns(self, model: Any, rows: pd.DataFrame) -> list[Any]: ...


class ClassAnswers(Answers):
    def _columns(self, model: Any, rows: pd.DataFrame) -> list[Any]:
        probabilities = model.predict_proba(rows)
        # The type comes from the classes, so that an empty table has the same one as any other.
        classes = pd.Series(model.classes_).infer_objects().array
        return [classes.take(probabilities.argmax(axis=1)), *probabilities.T]


@dataclass(frozen=True)
class NumberAnswers(Answers):
    levels: list[float]

    def _columns(self, model: Any, rows: pd.DataFrame) -> list[Any]:
        return list(mean_and_quantiles(model, rows, self.levels).T)


def answers_for(model: Any, prefix: str, quantiles: Sequence[float] | None) -> Answers:
    if isinstance(model, FewShotRegressor):
        asked = [] if quantiles is None else quantile_levels(quantiles, "quantiles").tolist()
        levels = _INTERVAL | {f"q_{level}": level for level in asked}
        return NumberAnswers(
            [prefix + name for name in ("prediction", *levels)], [*levels.values()]
        )
    if quantiles is not None:
        raise InputError("This model predicts classes, which have no quantiles.")
    return ClassAnswers([f"{prefix}prediction", *(f"{prefix}p_{each}" for each in model.classes_)])
