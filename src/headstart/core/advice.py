"""What transfer methods can say beyond a prediction: related sources, rows to label, intervals."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.chunked import per_chunk
from headstart.core.contracts import BayesianPosterior, Posterior
from headstart.core.estimator import FewShotClassifier
from headstart.core.relatedness import by_evidence
from headstart.core.settings import require_count, require_positive
from headstart.encoding.batch import Batch
from headstart.errors import InputError
from headstart.inference.draws import interval, most_informative

_INTERVAL_DRAWS = 1024
_SUGGESTION_DRAWS = 256
_CANDIDATES = 2000


class AdvisingClassifier(FewShotClassifier):
    """An estimator that can rank the sources for a task, and choose its next labels."""

    @abstractmethod
    def _relatedness(self, target: Batch, sources: Batch) -> Array:
        """A figure for each source, given one task's rows."""

    @abstractmethod
    def _choose(self, posterior: Any, pool: Batch, n: int) -> Array:
        """Positions in the pool of at most n rows per task."""

    def related(self, task: object) -> pd.DataFrame:
        """The sources, most related first.

        `relatedness` is 0 for a source that explains the task's labels as well as the prior does.
        It is positive for one that explains them better, and negative for one that misleads.
        """
        store = self._state.store
        target, everyone = store.gather(self._held([task])), store.everything()
        is_source = everyone.where(everyone.rows.learned).sizes > 0
        sources = everyone.select(np.flatnonzero(is_source & (everyone.names != target.names[0])))
        figures = self._relatedness(target, sources) if len(sources) else np.zeros(0)
        table = pd.DataFrame({"source": sources.names, "relatedness": figures})
        return table.sort_values("relatedness", ascending=False, kind="stable", ignore_index=True)

    def suggest(self, X: Any, n: int = 3) -> Array:
        """Positions in `X` of the `n` rows per task most worth labelling: by task, best first."""
        require_count("n", n)
        state = self._state
        pool, order = self._query(X, canonical=True)
        kept = pool.ranks < max(_CANDIDATES, n)  # canonical order makes this a fair sample
        # Chunks lose their place in the pool, so each row carries its position as its key.
        pool = Batch(pool.names, pool.starts, pool.rows._replace(keys=order)).where(kept)

        def choose(posterior: Posterior, rows: Batch) -> Array:
            return rows.rows.keys[self._choose(posterior, rows, n)]

        costs = state.prior.draw_costs(3 * _SUGGESTION_DRAWS * len(state.classes))
        parts = per_chunk(state.prior, state.store, pool, choose, self.n_jobs, costs)
        return np.concatenate([order[:0], *parts])


class BayesianClassifier(AdvisingClassifier):
    """An estimator whose prior conditions into a `BayesianPosterior`."""

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """A credible interval for each probability, shaped (rows, classes, 2): low, then high."""
        require_positive("level", level)
        if level >= 1:
            raise InputError(f"level must be between 0 and 1, such as 0.9, not {level!r}.")

        def bounds(posterior: BayesianPosterior, rows: Batch) -> Array:
            return interval(posterior.draws(rows, _INTERVAL_DRAWS), posterior.predict(rows), level)

        costs = self._state.prior.draw_costs(2 * _INTERVAL_DRAWS * len(self.classes_))
        return self._per_row(X, bounds, costs)

    def _relatedness(self, target: Batch, sources: Batch) -> Array:
        return by_evidence(self._state.prior, target, sources, self.n_jobs)

    def _choose(self, posterior: BayesianPosterior, pool: Batch, n: int) -> Array:
        return most_informative(posterior.draws(pool, _SUGGESTION_DRAWS), pool.starts, n)
