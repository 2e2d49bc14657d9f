"""The two ways not to transfer: ignore the sources, or ignore that tasks differ."""

from dataclasses import dataclass
from typing import Literal

from headstart.core.classifier import FewShotClassifier
from headstart.core.contracts import Prior, Sources
from headstart.core.describing.documented import with_inherited_parameters
from headstart.core.settings import require_count, require_positive
from headstart.errors import require_choice
from headstart.methods.knn.learning import neighbour_prior
from headstart.methods.logistic.baselines import pooled_logistic
from headstart.methods.logistic.learning import base_prior, with_new_levels
from headstart.methods.naive_bayes.learning import flat_prior


@dataclass(repr=False, eq=False, kw_only=True)
class _Baseline(FewShotClassifier):
    """What the two baselines for classes share.

    Parameters
    ----------
    model : {"logistic", "naive-bayes", "knn"}
        The learner. Naive Bayes matches scikit-learn's `CategoricalNB`, except that class rates are
        smoothed too.
    fit_intercept : bool
        For `"logistic"`: whether there is an intercept. Without one, columns are not centred.
    standardize : bool
        For `"logistic"`: whether `spread` counts per standard deviation of a number, or per unit.
    spread : float
        For `"logistic"`: the standard deviation of the prior on each weight, whose mean is zero.
    smoothing : float
        For `"naive-bayes"`: the count added to every level and class. For `"knn"`: how many rows'
        worth of the task's class rates are added to each vote.
    bins : int
        For `"naive-bayes"`: the number of quantile bins for each numeric column.
    n_neighbors : int, optional
        For `"knn"`: how many neighbours vote. By default it is chosen on held-out rows of the
        sources.
    """

    model: Literal["logistic", "naive-bayes", "knn"] = "logistic"
    fit_intercept: bool = True
    standardize: bool = True
    spread: float = 1.0
    smoothing: float = 1.0
    bins: int = 5
    n_neighbors: int | None = None

    def _learn(self, sources: Sources) -> Prior:
        require_choice("model", self.model, ("logistic", "naive-bayes", "knn"))
        require_positive("spread", self.spread)
        require_positive("smoothing", self.smoothing, or_zero=True)
        require_count("bins", self.bins, least=2)
        pools = self._method == "pooled"
        if self.model == "knn":
            use = "pooled" if pools else "none"
            return neighbour_prior(sources, use, self.n_neighbors, self.smoothing)
        if self.model == "naive-bayes":
            return flat_prior(sources, self.bins, self.smoothing, pools)
        settings = sources, self.fit_intercept, self.standardize, self.spread
        if pools:
            return pooled_logistic(*settings)
        return with_new_levels(base_prior(*settings), sources.schema.level_slots, self.spread)

    @property
    def _counts_rows(self) -> bool:
        return self.model != "logistic"


@with_inherited_parameters
class TargetOnly(_Baseline):
    """A baseline for classes that ignores the sources: the papers' "B-only".

    Each task learns from its own labels alone. The sources only fix how columns are encoded.

    Examples
    --------
    With no labels of its own, a new shop learns nothing from the others.

    >>> import headstart as hs
    >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
    >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
    >>> model = hs.TargetOnly(task="shop", random_state=0).fit(X, y)
    >>> model.predict_proba({"shop": "d", "price": 1}).round(1)
    array([[0.5, 0.5]])
    """

    _method = "target-only"


@with_inherited_parameters
class Pooled(_Baseline):
    """A baseline for classes that ignores that tasks differ: the papers' "flat".

    Each task learns from its own labels, merged with all the sources'. Tasks added by `adapt` do
    not see each other's rows.

    Examples
    --------
    A new shop gets the prediction of all the others together.

    >>> import headstart as hs
    >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
    >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
    >>> model = hs.Pooled(task="shop", random_state=0).fit(X, y)
    >>> model.predict_proba({"shop": "d", "price": 1}).round(1)
    array([[0.1, 0.9]])

    Notes
    -----
    The model keeps the sources' encoded rows or counts, even after `forget`, and gives a new level
    no weight. Both last until `refresh`.

    The logistic learner does not always refit the sources for each task. If they have 500 rows or
    more, the model has at most 2,000 coefficients, and the task adds at most 5% to their rows'
    weight, it replaces their loss by its second-order expansion.
    """

    _method = "pooled"
