"""`VirtualInstanceKNN`: its settings, and its own `related`, `suggest` and `explain`."""

from dataclasses import dataclass, replace
from typing import Literal, cast

import pandas as pd
from scipy.special import entr

from headstart.compute import Array
from headstart.core.advice.adviser import Adviser
from headstart.core.classifier import FewShotClassifier
from headstart.core.contracts import Sources
from headstart.core.describing.documented import with_inherited_parameters
from headstart.core.serving.views import reads
from headstart.core.settings import require_positive
from headstart.data.batch import Batch
from headstart.errors import require_choice, setting_error
from headstart.methods.knn.learning import neighbour_prior
from headstart.methods.knn.library import hashed
from headstart.methods.knn.neighbours import uncertain_and_apart
from headstart.methods.knn.prior import NeighbourPosterior, NeighbourPrior


@with_inherited_parameters
@dataclass(repr=False, eq=False, kw_only=True)
class VirtualInstanceKNN(Adviser, FewShotClassifier):
    """Nearest neighbours that relabel the sources' rows for the new task.

    This is Zhang's *Knowledge Transfer Using Bayesian Belief Network*. Use it when the sources
    answer a different question about the same kind of rows, with other labels or another number of
    classes. Where tasks share their labels, `TransferClassifier` needs far fewer.

    The manual gives [the details and our own choices](../other-methods.md#nearest-neighbours).

    Parameters
    ----------
    n_neighbors : int, optional
        How many neighbours vote, k. The default best predicts held-out rows within the sources. A
        task's own rows then use at most the square root of their number.
    threshold : float, optional
        Accept sources by the paper's threshold on relatedness, which is 0.001 there. By default a
        Bayes factor decides instead.
    merge : {"network", "average"}
        How to combine sources that hold the same input: by a Bayesian network, or by the plain
        average that the paper replaces.
    smoothing : float
        How many rows' worth of the task's class rates are added to each table and vote.
    max_weight : float
        With 1, all neighbours count equally. Above 1, a neighbour's weight is the k-th neighbour's
        distance divided by its own, up to this cap.
    even_density : bool
        Whether to thin the virtual rows, so that they are at least their median spacing apart.
    structural : float
        From 0 to 1: how much it adds to relatedness if two tasks weigh the features alike.

    Examples
    --------
    The source calls simulated points low or high. The new task calls them small or large.

    >>> import headstart as hs
    >>> X = {"task": ["level"] * 40, "x": [i / 4 for i in range(40)]}
    >>> y = ["low"] * 20 + ["high"] * 20
    >>> model = hs.VirtualInstanceKNN(task="task", random_state=0).fit(X, y)
    >>> new = {"task": ["size"] * 6, "x": [0.1, 2.1, 3.9, 6.1, 7.9, 9.4]}
    >>> model = model.adapt(new, ["small"] * 3 + ["large"] * 3)
    >>> model.predict({"task": ["size", "size"], "x": [1.1, 8.6]}).tolist()
    ['small', 'large']
    """

    _method = "knn"

    n_neighbors: int | None = None
    threshold: float | None = None
    merge: Literal["network", "average"] = "network"
    smoothing: float = 1.0
    max_weight: float = 1.0
    even_density: bool = False
    structural: float = 0.0

    @property
    def n_neighbors_(self) -> int:
        """How many neighbours vote: `n_neighbors`, or the number that `fit` chose."""
        return self._prior.k

    @reads
    def explain(self, task: object = None) -> pd.DataFrame:
        """Show how each source's classes translate into a task's.

        Parameters
        ----------
        task : id, optional
            A task that has labels. Without one, each class translates into itself.

        Returns
        -------
        pandas.DataFrame
            For each `source`, the `probability` of the task's `class` given the `source_class`.
            Also whether that source class's rows were `accepted`, the `trust` in the source, and
            its `parent` in the network.

        Examples
        --------
        The source calls simulated points low or high. The new task calls them small or large.

        >>> import headstart as hs
        >>> X = {"task": ["level"] * 40, "x": [i / 4 for i in range(40)]}
        >>> y = ["low"] * 20 + ["high"] * 20
        >>> model = hs.VirtualInstanceKNN(task="task", random_state=0).fit(X, y)
        >>> new = {"task": ["size"] * 6, "x": [0.1, 2.1, 3.9, 6.1, 7.9, 9.4]}
        >>> model = model.adapt(new, ["small"] * 3 + ["large"] * 3)
        >>> likely = model.explain("size").query("probability > 0.5")
        >>> dict(sorted(zip(likely.source_class, likely["class"])))
        {'high': 'large', 'low': 'small'}
        """
        table = super().explain(task)
        names = dict(zip(hashed(self.tasks_), self.tasks_, strict=True)) | {0: ""}
        ids = {c: table[c].map(names).fillna("(forgotten)") for c in ("source", "parent")}
        return table.assign(**ids)

    @property
    def _prior(self) -> NeighbourPrior:
        return cast(NeighbourPrior, self._state.prior)

    @property
    def _counts_rows(self) -> bool:
        return True

    def _learn(self, sources: Sources) -> NeighbourPrior:
        require_choice("merge", self.merge, ("network", "average"))
        require_positive("max_weight", self.max_weight)
        require_positive("structural", self.structural, or_zero=True)
        if self.threshold is not None:
            require_positive("threshold", self.threshold, or_zero=True)
        if self.max_weight < 1:
            raise setting_error("max_weight", "must be at least 1.", self.max_weight)
        if self.structural > 1:
            raise setting_error("structural", "must be at most 1.", self.structural)
        even = bool(self.even_density)
        return replace(
            neighbour_prior(sources, "virtual", self.n_neighbors, self.smoothing, even),
            cap=float(self.max_weight),
            threshold=self.threshold,
            network=self.merge == "network",
            structural=float(self.structural),
        )

    def _relatedness(self, target: Batch, sources: Batch) -> Array:
        places = pd.Index(self._prior.library.ids).get_indexer(hashed(sources.names))
        return self._prior.condition(target).relabelling.log_odds[0, places]

    def _choose(self, posterior: NeighbourPosterior, pool: Batch, n: int) -> Array:
        points, own = self._prior.library.design.expand(pool.values), posterior.own
        entropy = entr(posterior.predict(pool)).sum(axis=1)
        return uncertain_and_apart(points, pool.starts, entropy, own.points, own.starts, n)
