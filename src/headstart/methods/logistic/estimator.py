"""`LearnedPriorLogistic`: the settings, and how they shape the prior."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from headstart.core.classifier import BayesianClassifier
from headstart.core.contracts import Sources
from headstart.core.settings import require_count, require_positive
from headstart.errors import InputError, require_choice
from headstart.methods.logistic.learning import (
    base_prior,
    learn_from_fits,
    tune_spread,
    with_intercept_spread,
    with_new_levels,
)
from headstart.methods.logistic.own_prior import override
from headstart.methods.logistic.prior import WeightPrior


@dataclass(repr=False, eq=False, kw_only=True)
class LearnedPriorLogistic(BayesianClassifier):
    """Logistic regression whose prior is learned from source tasks (Marx et al., section 2.2).

    Each source is fitted alone. The mean and standard deviation of each weight over those fits are
    the prior under which any task's weights are then fitted.

    Parameters
    ----------
    task, key, column_types, categories, classes, on_unknown_task, random_state, n_jobs
        As for every estimator: see `docs/python.md`.
    spread
        "sources" learns one per weight. A number, or "tuned" on held-out labels of the sources,
        gives all weights the same one, as Chelba and Acero do.
    base_spread
        The spread under which sources are fitted, and which stays where they teach nothing.
    min_spread
        The floor under learned spreads, so that sources that agree cannot freeze a weight.
    fit_intercept
        Without an intercept, columns are not centred either.
    intercept_spread
        A fixed, usually wide, spread for the intercept.
    standardize
        Whether the spreads above count per standard deviation of a number, or per unit.
    prior_mean, prior_spread
        Your own prior, in your columns' units: a number, a list in the order of `explain`, or a
        dict by "column" or "column=level". What you leave out is learned.
    max_steps
        The most Newton steps for one task.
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
            raise InputError(f"prior_spread must be positive, not {self.prior_spread!r}.")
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
            require_choice("spread, unless it is a number,", self.spread, ("sources", "tuned"))
        else:
            require_positive("spread", self.spread)
        require_positive("base_spread", self.base_spread)
        require_positive("min_spread", self.min_spread, or_zero=True)
        if self.intercept_spread is not None:
            require_positive("intercept_spread", self.intercept_spread)
        require_count("max_steps", self.max_steps)
