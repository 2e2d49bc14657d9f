"""The two ways not to transfer: ignore the sources, or ignore that tasks differ."""

from collections.abc import Callable
from dataclasses import dataclass

from headstart.errors import require_choice
from headstart.methods.base import FewShotClassifier
from headstart.methods.logistic.baselines import pooled_logistic, target_only_logistic
from headstart.methods.settings import require_positive
from headstart.methods.steps import Prior, Sources


@dataclass(repr=False, eq=False, kw_only=True)
class _Baseline(FewShotClassifier):
    model: str = "logistic"
    fit_intercept: bool = True
    standardize: bool = True
    spread: float = 1.0

    def _logistic(self, learn: Callable[..., Prior], sources: Sources) -> Prior:
        require_choice("model", self.model, ["logistic"])
        require_positive("spread", self.spread)
        return learn(sources, self.fit_intercept, self.standardize, self.spread)


class TargetOnly(_Baseline):
    """Each task learns from its own labels alone: the papers' "B-only" baseline.

    The sources only fix how columns are encoded.

    Parameters
    ----------
    model
        The learner: "logistic".
    fit_intercept, standardize
        As in `LearnedPriorLogistic`, where the parameters of all estimators are described too.
    spread
        The standard deviation of the zero-mean prior on each weight.
    """

    def _learn(self, sources: Sources) -> Prior:
        return self._logistic(target_only_logistic, sources)


class Pooled(_Baseline):
    """Each task learns from its own labels merged with all the sources': the "flat" baseline.

    The model keeps the sources' encoded rows, even after `forget`. Its parameters are those of
    `TargetOnly`.
    """

    def _learn(self, sources: Sources) -> Prior:
        return self._logistic(pooled_logistic, sources)
