"""The two ways not to transfer: ignore the sources, or ignore that tasks differ."""

from dataclasses import dataclass
from typing import Literal

from headstart.core.classifier import FewShotClassifier
from headstart.core.contracts import Prior, Sources
from headstart.core.settings import require_count, require_positive
from headstart.errors import require_choice
from headstart.methods.knn.learning import neighbour_prior
from headstart.methods.logistic.baselines import pooled_logistic
from headstart.methods.logistic.learning import base_prior, with_new_levels
from headstart.methods.naive_bayes.learning import flat_prior


@dataclass(repr=False, eq=False, kw_only=True)
class _Baseline(FewShotClassifier):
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


class TargetOnly(_Baseline):
    """Each task learns from its own labels alone: the papers' "B-only" baseline.

    The sources only fix how columns are encoded.

    Parameters
    ----------
    task, key, column_types, categories, classes, on_unknown_task, random_state, n_jobs
        As for every estimator: see `docs/python.md`.
    model
        The learner: "logistic", "naive-bayes" or "knn".
    fit_intercept, standardize, spread
        For "logistic", as in `LearnedPriorLogistic`. The prior's means are zero.
    smoothing, bins
        For "naive-bayes": the count added to every level and class, and bins per numeric column.
    n_neighbors, smoothing
        For "knn", as in `VirtualInstanceKNN`.
    """

    _method = "target-only"


class Pooled(_Baseline):
    """Each task learns from its own labels merged with all the sources': the "flat" baseline.

    The model keeps the sources' encoded rows or counts, even after `forget`. Its parameters are
    those of `TargetOnly`.
    """

    _method = "pooled"
