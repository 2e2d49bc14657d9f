"""`HierarchicalNaiveBayes`: its settings and its sampler's diagnostics."""

from dataclasses import dataclass
from typing import cast

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from headstart.compute import Array
from headstart.core.advice.relatedness import by_prediction
from headstart.core.classifier import BayesianClassifier
from headstart.core.contracts import Sources
from headstart.core.describing.documented import with_inherited_parameters
from headstart.core.serving.views import reads
from headstart.core.settings import require_count, require_positive
from headstart.data.batch import Batch
from headstart.errors import warn
from headstart.methods.naive_bayes.hyperprior import Sampler
from headstart.methods.naive_bayes.learning import learn_hierarchy
from headstart.methods.naive_bayes.prior import DirichletPrior

_WORST_R_HAT = 1.05
_FEWEST_EFFECTIVE = 100


@with_inherited_parameters
@dataclass(repr=False, eq=False, kw_only=True)
class HierarchicalNaiveBayes(BayesianClassifier):
    """A naive Bayes model for each task, tied to the others by a shared prior.

    This is section 2.1 of Marx, Rosenstein, Dietterich and Kaelbling, *Two Algorithms for Transfer
    Learning*, with the groups that their section 3.4 proposes. It suits features that are
    categorical, roughly independent and often blank, and it shows which probabilities tasks share.
    For predictions alone, prefer `TransferClassifier`.

    The manual gives [the details and our own choices](../other-methods.md#naive-bayes).

    Parameters
    ----------
    clustered : bool
        Whether to look for groups of sources, and give each its own prior. `n_groups_` says how
        many were found.
    concentration : float
        A first guess at how alike tasks are: the number of rows that the shared prior is worth. It
        is then learned for each class and feature. Held fixed, a huge value pools all tasks, and a
        tiny one leaves each to its own unsmoothed counts.
    concentration_spread : float
        The doubt in that guess, as the standard deviation of its logarithm. Near 0, it holds the
        guess fixed.
    bins : int
        The number of quantile bins for each numeric column. All tasks share them.
    chains : int
        The number of chains that the sampler runs.
    draws : int
        The number of draws in each chain, after warm-up. `fit` warns if there were too few: see
        `diagnostics_`.

    Examples
    --------
    >>> import headstart as hs
    >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
    >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
    >>> model = hs.HierarchicalNaiveBayes(task="shop", random_state=0).fit(X, y)
    >>> model.predict_proba({"shop": "d", "price": 1}).round(1)
    array([[0.2, 0.8]])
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
        """How well the sampler mixed, as a data frame with a row for each class and feature.

        It gives the worst split `r_hat` and `effective_size`. `fit` warns if the first is above
        1.05, or the second is under 100.
        """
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
