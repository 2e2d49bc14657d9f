"""`HierarchicalNaiveBayes`: its settings and its sampler's diagnostics."""

from dataclasses import dataclass
from typing import cast

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from headstart.compute import Array
from headstart.core.classifier import BayesianClassifier
from headstart.core.contracts import Sources
from headstart.core.relatedness import by_prediction
from headstart.core.settings import require_count, require_positive
from headstart.core.views import reads
from headstart.encoding.batch import Batch
from headstart.errors import warn
from headstart.methods.naive_bayes.hyperprior import Sampler
from headstart.methods.naive_bayes.learning import learn_hierarchy
from headstart.methods.naive_bayes.prior import DirichletPrior

_WORST_R_HAT = 1.05
_FEWEST_EFFECTIVE = 100


@dataclass(repr=False, eq=False, kw_only=True)
class HierarchicalNaiveBayes(BayesianClassifier):
    """A naive Bayes model per task, coupled by a hyperprior (Marx et al., section 2.1).

    Parameters
    ----------
    task, key, column_types, categories, classes, on_unknown_task, random_state, n_jobs
        As for every estimator: see `docs/python.md`.
    clustered
        Give each group of sources its own hyperprior. The number of groups is learned.
    concentration, concentration_spread
        The prior on how alike tasks are: the median number of rows that the hyperprior is worth,
        and the standard deviation of its logarithm. It is then learned per class and feature.
    bins
        Quantile bins per numeric column.
    chains, draws
        The number of chains, and the draws in each after warm-up.
    """

    _method = "naive-bayes"

    clustered: bool = False
    concentration: float = 20.0
    concentration_spread: float = 1.5
    bins: int = 5
    chains: int = 4
    draws: int = 500

    @property
    @reads
    def diagnostics_(self) -> pd.DataFrame:
        """For each class and feature, the worst split `r_hat` and `effective_size`."""
        state, prior = self._state, cast(DirichletPrior, self._state.prior)
        cells = prior.cells.describe(state.schema, self._classes.values)
        table = pd.DataFrame(prior.diagnostics, columns=["r_hat", "effective_size"])
        blocks = cells[["feature", "class"]].iloc[prior.cells.edges[:-1]]
        return blocks.reset_index(drop=True).join(table)

    @property
    def n_groups_(self) -> int:
        """How many groups of sources were found."""
        return max(len(cast(DirichletPrior, self._state.prior).groups) - 1, 1)

    @property
    def _counts_rows(self) -> bool:
        return True

    def _learn(self, sources: Sources) -> DirichletPrior:
        require_positive("concentration", self.concentration)
        require_positive("concentration_spread", self.concentration_spread)
        for name, least in (("bins", 2), ("chains", 1), ("draws", 8)):
            require_count(name, getattr(self, name), least)
        sampler = Sampler(self.concentration, self.concentration_spread, self.chains, self.draws)
        prior = learn_hierarchy(sources, self.bins, sampler, self.clustered)
        r_hat, effective = cast(Array, prior.diagnostics).T
        if r_hat.max() > _WORST_R_HAT or effective.min() < _FEWEST_EFFECTIVE:
            warn(
                f"The chains mixed poorly (R-hat {r_hat.max():.2f}, {effective.min():.0f} "
                f"effective draws). Fit again with draws={4 * self.draws}, or see diagnostics_.",
                ConvergenceWarning,
            )
        return prior

    def _relatedness(self, target: Batch, sources: Batch) -> Array:
        return by_prediction(self._state.prior, target, sources, self.n_jobs)
