"""`LearnedPriorLogistic`: the settings, and how they shape the prior."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from headstart.core.classifier import BayesianClassifier
from headstart.core.contracts import Sources
from headstart.core.describing.documented import with_inherited_parameters
from headstart.core.settings import require_count, require_positive
from headstart.errors import require_choice, setting_error
from headstart.methods.logistic.learning import (
    base_prior,
    learn_from_fits,
    tune_spread,
    with_intercept_spread,
    with_new_levels,
)
from headstart.methods.logistic.own_prior import override
from headstart.methods.logistic.prior import WeightPrior


@with_inherited_parameters
@dataclass(repr=False, eq=False, kw_only=True)
class LearnedPriorLogistic(BayesianClassifier):
    """Logistic regression whose prior is learned from the source tasks.

    This is section 2.2 of Marx, Rosenstein, Dietterich and Kaelbling, *Two Algorithms for Transfer
    Learning*. Each source is fitted alone. The mean and standard deviation of each weight over
    those fits are the prior for any task. So a weight on which the sources agree is held firmly,
    and one on which they differ follows the task's own labels.

    The manual gives [the details and our own choices](../other-methods.md#logistic-regression).

    Parameters
    ----------
    spread : "sources" or "tuned" or float
        The prior's standard deviation. `"sources"` learns one for each weight. A number gives all
        weights that one, around the sources' means, as Chelba and Acero do. `"tuned"` chooses that
        number.
    base_spread : float
        The spread of the zero-mean prior under which each source is fitted.
    min_spread : float
        The floor under learned spreads, so that sources that agree cannot freeze a weight. With 0,
        spreads follow the paper's equation 3, except with one source or for a level that none has.
    fit_intercept : bool
        Whether there is an intercept. The paper's experiment has none. Columns are then not
        centred, so a number's origin matters.
    intercept_spread : float, optional
        A fixed, usually wide, spread for the intercept. By default it is learned.
    standardize : bool
        Whether the spreads above count per standard deviation of a number, or per unit.
    prior_mean : float or list or dict, optional
        Your own prior means, in your columns' units. Give one number, a list in the order of
        `explain` with or without the intercept, or a dict by `"column"` or `"column=level"`. What
        you leave out is learned.
    prior_spread : float or list or dict, optional
        Your own prior spreads, given in the same way.
    max_steps : int
        The most Newton steps for one task. A fit that needs more warns, and names the task.

    Examples
    --------
    >>> import headstart as hs
    >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
    >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
    >>> model = hs.LearnedPriorLogistic(task="shop", random_state=0).fit(X, y)
    >>> model.predict_proba({"shop": "d", "price": 1}).round(1)
    array([[0.3, 0.7]])
    """

    _method = "learned-prior"

    spread: float | Literal["sources", "tuned"] = "sources"
    base_spread: float = 1.0
    min_spread: float = 0.2
    fit_intercept: bool = True
    intercept_spread: float | None = None
    standardize: bool = True
    prior_mean: Any = None
    prior_spread: Any = None
    max_steps: int = 100

    def _learn(self, sources: Sources) -> WeightPrior:
        self._check_own_settings()
        base = base_prior(sources, self.fit_intercept, self.standardize, self.base_spread)
        base = with_intercept_spread(replace(base, max_steps=self.max_steps), self.intercept_spread)
        prior = learn_from_fits(base, sources, self.min_spread)
        if self.spread != "sources":
            spread = self._one_spread(replace(base, mean=prior.mean), sources)
            prior = replace(prior, spread=np.full_like(prior.spread, spread))
        prior = with_intercept_spread(prior, self.intercept_spread)
        terms = prior.design, sources.schema
        spreads = override(prior.spread, self.prior_spread, "prior_spread", *terms)
        if self.prior_spread is not None and (spreads <= 0).any():
            problem = f"must be positive, not {self.prior_spread!r}."
            raise setting_error("prior_spread", problem, self.prior_spread)
        means = override(prior.mean, self.prior_mean, "prior_mean", *terms)
        prior = replace(prior, mean=means, spread=spreads)
        return with_new_levels(prior, sources.schema.level_slots, self.base_spread)

    def _one_spread(self, prior: WeightPrior, sources: Sources) -> float:
        if self.spread != "tuned":
            return float(self.spread)
        if len(sources.batch) == 1:
            return self.base_spread
        return tune_spread(prior, sources, self.intercept_spread)

    def _check_own_settings(self) -> None:
        if isinstance(self.spread, str):
            subject = "spread, unless it is a number,"
            require_choice("spread", self.spread, ("sources", "tuned"), subject)
        else:
            require_positive("spread", self.spread)
        require_positive("base_spread", self.base_spread)
        require_positive("min_spread", self.min_spread, or_zero=True)
        if self.intercept_spread is not None:
            require_positive("intercept_spread", self.intercept_spread)
        require_count("max_steps", self.max_steps)
