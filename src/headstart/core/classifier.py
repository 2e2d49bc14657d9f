"""What the classifiers add to the estimator base."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from headstart.compute import Array
from headstart.core.advice import ranking
from headstart.core.advice.adviser import Adviser
from headstart.core.contracts import BayesianPosterior
from headstart.core.describing import notes
from headstart.core.estimator import FewShotEstimator
from headstart.core.probabilistic import Probabilistic
from headstart.core.serving.views import reads
from headstart.core.settings import require_level
from headstart.data.batch import Batch
from headstart.encoding.cells.texts import spell
from headstart.encoding.checks.warnings import warn_if_continuous
from headstart.errors import InputError, listing, mention
from headstart.inference.draws import SUGGESTION_DRAWS, interval, most_informative
from headstart.outcomes.classes import Classes, classes_of
from headstart.outcomes.labels import listed_label
from headstart.outcomes.outcome import is_ordered

_INTERVAL_DRAWS = 1024


@dataclass(repr=False, eq=False, kw_only=True)
class FewShotClassifier(ClassifierMixin, FewShotEstimator):
    """An estimator of classes.

    Parameters
    ----------
    classes : list, optional
        All the possible labels. Give it if `fit` does not see every one. The default for an
        ordered categorical is all its levels.
    """

    _outcomes = Classes

    classes: Sequence[Any] | None = None

    @reads
    def predict_proba(self, X: Any) -> Array:
        """Predict each row's class probabilities, from the prior and its own task's labels.

        Parameters
        ----------
        X : table
            The rows, with the task's column: a data frame, an array, a list of dicts or a dict of
            lists. A dict of single values is one row.

        Returns
        -------
        numpy.ndarray
            Shaped (rows, classes), with the classes in the order of `classes_`.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> model.predict_proba({"shop": ["a", "a"], "price": [1, 3]}).round(1)
        array([[0.1, 0.9],
               [0.9, 0.1]])

        Notes
        -----
        A task's posterior is worked out from its rows when it is needed. When a call is about a
        single task, that posterior is then cached in memory, where about 32 MB of recent ones are
        kept. The cache never gives a stale answer, and is not saved.
        """
        costs = self._state.prior.costs()
        probabilities = self._per_row(X, lambda posterior, rows: posterior.predict(rows), costs)
        return probabilities.take(self._classes.sorted_codes, axis=1)

    @reads
    def predict(self, X: Any) -> Array:
        """Predict each row's most probable class.

        Parameters
        ----------
        X : table
            The rows, with the task's column: a data frame, an array, a list of dicts or a dict of
            lists. A dict of single values is one row.

        Returns
        -------
        numpy.ndarray
            One of `classes_` for each row.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> model.predict({"shop": ["a", "a"], "price": [1, 3]}).tolist()
        [1, 0]
        """
        best = self._likeliest(X)
        return self.classes_[best]

    def _likeliest(self, X: Any, probabilities: Array | None = None) -> Array:
        """Positions in `classes_`."""
        return (self.predict_proba(X) if probabilities is None else probabilities).argmax(axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict` on labelled rows.

        Parameters
        ----------
        X : table
            The rows, with the task's column: a data frame, an array, a list of dicts or a dict of
            lists. A dict of single values is one row.
        y : array_like
            The true label of each row.
        sample_weight : array_like, optional
            How much each row counts.

        Returns
        -------
        float
            The share of rows whose most probable class is their label.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> float(model.score({"shop": ["a", "a"], "price": [1, 3]}, [1, 1]))
        0.5
        """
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
        """Find a catalogue's best rows for one task.

        Parameters
        ----------
        task : id
            The task to rank for. One without labels is treated as `on_unknown_task` says.
        catalogue : table
            The candidates. It needs no task column, and one that it has is not read. If the model
            has a `key`, rows whose key the task has labelled are left out.
        n : int
            How many rows to return.
        positive : label, optional
            The class to rank by. The default is the later of two `classes_`. With more classes it
            is required.
        explore : bool
            Whether to score all rows by one draw from the task's posterior, so that uncertain rows
            get their turn. This is Thompson sampling.
        random_state : int or numpy.random.RandomState, optional
            The seed for that draw. Without one, each call draws afresh.

        Returns
        -------
        pandas.DataFrame
            The best rows, best first, with their index and a `score`: the probability of
            `positive`. If the catalogue has a `score` already, the new column is `score_`.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> model.rank("a", {"price": [3, 1, 2]}, n=2).price.tolist()
        [1, 2]

        Notes
        -----
        A `key` alone only identifies a row. To learn who likes which item as well, also make it a
        category: `key="isbn", column_types={"isbn": "category"}`.

        The kNN methods have no posterior to draw from, so they cannot explore.
        """
        code = self._positive_code(positive)
        return ranking.rank(
            self, task, catalogue, n, lambda found: found.mean()[:, code], explore, random_state
        )

    def _positive_code(self, positive: object, use: str = "rank by") -> int:
        values = self._classes.values
        if positive is None and len(values) == 2:
            return int(self._classes.sorted_codes[1])
        if positive is None:
            asked = f"Name the class to {use} with " + mention("positive", in_python="positive=")
            raise InputError(asked + f": {listing(self.classes_)}.", setting="positive")
        if not pd.api.types.is_list_like(positive):
            with suppress(InputError):
                return int(self._classes.encode(pd.Series([positive]))[0])
        raise InputError(
            f"{positive!r} is not one of the classes: {listing(self.classes_)}.",
            setting="positive",
            value=positive,
        )

    @property
    def classes_(self) -> Array:
        """The class labels, in their own type: sorted, or in an ordered categorical's order."""
        return self._classes.values[self._classes.sorted_codes]

    @property
    def _classes(self) -> Classes:
        return cast(Classes, self._state.outcome)

    def _learn_outcome(self, labels: pd.Series, name: str | None) -> Classes:
        classes = classes_of(labels, name, self._stated)
        if is_ordered(labels):
            notes.on_class_order(classes.values)
        elif self.classes is None:
            warn_if_continuous(labels.name, classes.values, len(labels))
        elif name is None:
            _refuse_recoded(labels, classes.values)
        return classes


class BayesianClassifier(Adviser, Probabilistic, FewShotClassifier):
    """A classifier whose prior conditions into a `BayesianPosterior`."""

    @reads
    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Give a credible interval for each predicted probability.

        Parameters
        ----------
        X : table
            The rows, with the task's column: a data frame, an array, a list of dicts or a dict of
            lists. A dict of single values is one row.
        level : float
            The chance that the interval should cover, between 0 and 1.

        Returns
        -------
        numpy.ndarray
            Shaped (rows, classes, 2): the low end, then the high end.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> low, high = model.predict_interval({"shop": "d", "price": 2})[0, 1]
        >>> bool(low < 0.5 < high)  # a new shop could go either way
        True

        Notes
        -----
        The ends are quantiles of 1,024 fixed draws from the task's posterior. In the transfer
        model they cover doubt about the shared linear effects too. An interval is widened if it
        would miss the prediction.
        """
        require_level(level)

        def bounds(posterior: BayesianPosterior, rows: Batch) -> Array:
            return interval(posterior.draws(rows, _INTERVAL_DRAWS), posterior.predict(rows), level)

        costs = self._state.prior.draw_costs(2 * _INTERVAL_DRAWS * len(self._classes))
        return self._per_row(X, bounds, costs)

    def _choose(self, posterior: BayesianPosterior, pool: Batch, n: int) -> Array:
        return most_informative(posterior.joint_draws(pool, SUGGESTION_DRAWS), pool.starts, n)


def _refuse_recoded(labels: pd.Series, classes: Array) -> None:
    """We cannot undo scikit-learn's recoding, as its numbers skip any class that `y` lacks."""
    if labels.dtype.kind != "i" or classes.dtype.kind == "b":
        return
    codes = np.unique(labels)
    if codes[0] >= 0 and codes[-1] < len(classes) and set(spell(codes)) - set(spell(classes)):
        raise InputError(
            f"y holds {listing(codes)}, but the known classes are {listing(classes)}. "
            "scikit-learn's cross_val_predict and stacking renumber the sorted labels from 0. "
            f"With those, leave classes out, or give classes={list(range(len(classes)))}.",
            setting="classes",
        )
