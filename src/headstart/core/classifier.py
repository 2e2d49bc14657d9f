"""What the classifiers add to the estimator base."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from headstart.compute import Array
from headstart.core import ranking
from headstart.core.advice import Adviser
from headstart.core.contracts import BayesianPosterior
from headstart.core.estimator import FewShotEstimator
from headstart.core.saving import Fitted
from headstart.core.settings import require_level
from headstart.core.views import reads
from headstart.encoding.batch import Batch
from headstart.encoding.classes import Classes, learn_classes
from headstart.encoding.labels import listed_label
from headstart.encoding.text import spell
from headstart.encoding.warnings import warn_if_continuous
from headstart.errors import InputError, listing
from headstart.inference.draws import SUGGESTION_DRAWS, interval, most_informative

_INTERVAL_DRAWS = 1024


@dataclass(repr=False, eq=False, kw_only=True)
class FewShotClassifier(ClassifierMixin, FewShotEstimator):
    """An estimator of classes. `classes` lists all the labels, if `fit` does not see every one."""

    classes: Sequence[Any] | None = None

    @reads
    def predict_proba(self, X: Any) -> Array:
        """Each row's class probabilities under its own task, in the order of `classes_`."""
        costs = self._state.prior.costs()
        probabilities = self._per_row(X, lambda posterior, rows: posterior.predict(rows), costs)
        return probabilities.take(self._classes.sorted_codes, axis=1)

    @reads
    def predict(self, X: Any) -> Array:
        """Each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose most probable class is their label."""
        return super().score(X, listed_label(y), listed_label(sample_weight))

    @reads
    def rank(
        self,
        task: object,
        catalogue: Any,
        n: int = 10,
        *,
        positive: object = None,
        explore: bool = False,
        random_state: ranking.Seed = None,
    ) -> pd.DataFrame:
        """The catalogue's `n` best rows for a task, best first, but none whose `key` it has.

        Their `score` is the probability of the class `positive`: by default, the later of two
        `classes_`. `explore` scores by one draw from the posterior, which `random_state` seeds.
        """
        code = self._positive_code(positive)
        return ranking.rank(
            self, task, catalogue, n, lambda found, *_: found[:, code], explore, random_state
        )

    def _positive_code(self, positive: object, use: str = "rank by") -> int:
        values = self._classes.values
        if positive is None and len(values) == 2:
            return int(np.argsort(values)[1])
        if positive is None:
            raise InputError(f"Name the class to {use} with positive=: {listing(self.classes_)}.")
        if not pd.api.types.is_list_like(positive):
            with suppress(InputError):
                return int(self._classes.encode(pd.Series([positive]))[0])
        raise InputError(f"{positive!r} is not one of the classes: {listing(self.classes_)}.")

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

    def _ready_for(self, state: Fitted, labels: pd.Series) -> Fitted:
        if state.prior.with_classes(len(state.outcome)) is None:
            return state
        classes = cast(Classes, state.outcome).extended(labels)
        if len(classes) == len(state.outcome):
            return state
        prior = state.prior.with_classes(len(classes)) or state.prior
        return replace(state, outcome=classes, prior=prior)


class BayesianClassifier(Adviser, FewShotClassifier):
    """A classifier whose prior conditions into a `BayesianPosterior`."""

    @reads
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
