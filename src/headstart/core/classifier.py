"""What the classifiers add to the estimator base."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from headstart.compute import Array
from headstart.core.advice import Adviser
from headstart.core.contracts import BayesianPosterior
from headstart.core.estimator import FewShotEstimator
from headstart.core.saving import Fitted
from headstart.core.settings import require_level
from headstart.encoding.batch import Batch
from headstart.encoding.classes import Classes, learn_classes
from headstart.encoding.text import spell
from headstart.encoding.warnings import warn_if_continuous
from headstart.errors import InputError, listing
from headstart.inference.draws import SUGGESTION_DRAWS, interval, most_informative

_INTERVAL_DRAWS = 1024


@dataclass(repr=False, eq=False, kw_only=True)
class FewShotClassifier(ClassifierMixin, FewShotEstimator):
    """An estimator of classes. `classes` lists all the labels, if `fit` does not see every one."""

    classes: Sequence[Any] | None = None

    def predict_proba(self, X: Any) -> Array:
        """Each row's class probabilities under its own task, in the order of `classes_`."""
        costs = self._state.prior.costs()
        probabilities = self._per_row(X, lambda posterior, rows: posterior.predict(rows), costs)
        return np.take(probabilities, np.argsort(self._classes.values), axis=1)

    def predict(self, X: Any) -> Array:
        """Each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def classes_(self) -> Array:
        """The sorted class labels."""
        return np.sort(self._classes.values)

    @property
    def _classes(self) -> Classes:
        return cast(Classes, self._state.outcome)

    def _learn_outcome(self, labels: pd.Series, name: str | None, before: Any = None) -> Classes:
        declared = self.classes
        if before is not None:
            # Classes that no row has any more go, unless too few would be left.
            few = labels.nunique() < 2
            kept = before.values if few or declared is not None else None
            return Classes(name, learn_classes(labels, kept))
        classes = learn_classes(labels, declared)
        if declared is None:
            warn_if_continuous(labels.name, classes, len(labels))
        elif name is None:
            _refuse_recoded(labels, classes)
        return Classes(name, classes)

    def _ready_for(self, labels: pd.Series) -> Fitted:
        state = self._state
        if state.prior.with_classes(len(self._classes)) is None:
            return state
        classes = self._classes.extended(labels)
        prior = state.prior.with_classes(len(classes)) or state.prior
        return replace(state, outcome=classes, prior=prior)


class BayesianClassifier(Adviser, FewShotClassifier):
    """A classifier whose prior conditions into a `BayesianPosterior`."""

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """A credible interval for each probability, shaped (rows, classes, 2): low, then high."""
        require_level(level)

        def bounds(posterior: BayesianPosterior, rows: Batch) -> Array:
            return interval(posterior.draws(rows, _INTERVAL_DRAWS), posterior.predict(rows), level)

        costs = self._state.prior.draw_costs(2 * _INTERVAL_DRAWS * len(self._classes))
        return self._per_row(X, bounds, costs)

    def _choose(self, posterior: BayesianPosterior, pool: Batch, n: int) -> Array:
        return most_informative(posterior.draws(pool, SUGGESTION_DRAWS), pool.starts, n)


def _refuse_recoded(labels: pd.Series, classes: Array) -> None:
    """We cannot undo scikit-learn's recoding, as its numbers skip any class that `y` lacks."""
    if labels.dtype.kind != "i" or classes.dtype.kind == "b":
        return
    codes = np.unique(labels)
    if codes[0] >= 0 and codes[-1] < len(classes) and set(spell(codes)) - set(spell(classes)):
        raise InputError(
            f"y holds {listing(codes)}, but the known classes are {listing(classes)}. "
            "scikit-learn's cross_val_predict and stacking renumber the sorted labels from 0. "
            f"With those, leave classes out, or give classes={list(range(len(classes)))}."
        )
