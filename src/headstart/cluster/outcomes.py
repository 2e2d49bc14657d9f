"""What a sample must know of the whole frame's labels, for classes and for numbers."""

from abc import ABC, abstractmethod
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from headstart.core.estimator import FewShotEstimator
from headstart.core.regressor import FewShotRegressor
from headstart.encoding.cells.limits import MAX_CLASSES, check_classes
from headstart.encoding.cells.texts import as_ids
from headstart.outcomes.classes import Classes, classes_of, learn_classes
from headstart.outcomes.numbers import Numbers
from headstart.outcomes.outcome import is_ordered


class Census(ABC):
    @abstractmethod
    def summary(self, labels: pd.Series) -> pd.Series:
        """Check some labels, and keep the few that matter. Summaries can be summarised again."""

    @abstractmethod
    def settings(self, model: Any, summary: pd.Series, sampled: pd.Series) -> dict[str, Any]:
        """What makes a fit on the sampled labels allow for all the others."""


class ClassCensus(Census):
    def summary(self, labels: pd.Series) -> pd.Series:
        if len(labels):
            check_classes(len(as_ids(labels, "label").distinct), labels.name)
        return labels.drop_duplicates().astype(object)

    def settings(self, model: Any, summary: pd.Series, sampled: pd.Series) -> dict[str, Any]:
        if is_ordered(sampled):  # its type has every level
            classes_of(sampled, None, model.classes).encode(summary)
            return {}
        classes = learn_classes(labels := summary.infer_objects(), model.classes)
        Classes(None, classes).encode(labels)  # an undeclared class is an error, sampled or not
        lacking = model.classes is None and sampled.nunique() < len(classes)
        return {"classes": classes.tolist()} if lacking else {}


class NumberCensus(Census):
    """Only the least and the greatest label matter, which a declared likelihood may refuse."""

    def summary(self, labels: pd.Series) -> pd.Series:
        if is_ordered(labels):  # its type has every level
            as_ids(labels, "label")
            return labels.iloc[:0].astype(object)
        rising = Numbers(None).encode(labels).argsort()
        return labels.iloc[np.r_[rising[:1], rising[-1:]]].astype(object)

    def settings(self, model: Any, summary: pd.Series, sampled: pd.Series) -> dict[str, Any]:
        if not is_ordered(sampled):
            model._require_in_bounds(summary, Numbers(None).encode(summary))
        return {}


def census_for(model: FewShotEstimator) -> Census:
    return NumberCensus() if isinstance(model, FewShotRegressor) else ClassCensus()


def distinct_labels(labels: dd.Series) -> pd.Series:
    """Enough of them to tell classes from numbers."""
    parts = dask.compute(*map(dask.delayed(_distinct), labels.to_delayed()))
    return pd.concat(parts).infer_objects()


def _distinct(labels: pd.Series) -> pd.Series:
    return labels.dropna().drop_duplicates().iloc[: MAX_CLASSES + 1].astype(object)
