"""`VirtualInstanceKNN`: its settings, and its own `related`, `suggest` and `explain`."""

from dataclasses import dataclass, replace
from typing import Literal, cast

import pandas as pd
from scipy.special import entr

from headstart.compute import Array
from headstart.core.advice import Adviser
from headstart.core.classifier import FewShotClassifier
from headstart.core.contracts import Sources
from headstart.core.settings import require_positive
from headstart.core.views import reads
from headstart.encoding.batch import Batch
from headstart.errors import InputError, require_choice
from headstart.methods.knn.learning import neighbour_prior
from headstart.methods.knn.library import hashed
from headstart.methods.knn.neighbours import uncertain_and_apart
from headstart.methods.knn.prior import NeighbourPosterior, NeighbourPrior


@dataclass(repr=False, eq=False, kw_only=True)
class VirtualInstanceKNN(Adviser, FewShotClassifier):
    """kNN that relabels the sources' rows as virtual rows of the target (Zhang).

    Sources may have other labels, and other numbers of classes. The model keeps their encoded rows,
    even after `forget`.

    Parameters
    ----------
    task, key, column_types, categories, classes, on_unknown_task, random_state, n_jobs
        As for every estimator: see `docs/python.md`.
    n_neighbors
        k. By default it is chosen from the sources.
    threshold
        The paper's acceptance threshold on relatedness, 0.001 there. By default a Bayes factor
        decides instead, and weights the virtual rows.
    merge
        How sources that hold the same input are combined: a Bayesian "network", or an "average".
    smoothing
        Rows' worth of the task's class rates added to each table and vote.
    max_weight
        The cap on distance weights. 1 weights all neighbours equally.
    even_density
        Thin virtual rows where they are crowded.
    structural
        From 0 to 1: how much alike feature weights count towards relatedness.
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
        """The k in use."""
        return self._prior.k

    @reads
    def explain(self, task: object = None) -> pd.DataFrame:
        """Each source's P(`class` | `source_class`), whether those rows were `accepted`, the
        `trust` in the source, and its `parent` in the network."""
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
        if self.max_weight < 1 or self.structural > 1:
            raise InputError("max_weight must be at least 1, and structural at most 1.")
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
