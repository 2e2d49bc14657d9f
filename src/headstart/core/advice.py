"""What transfer methods can say beyond a prediction: related sources, and rows to label."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.chunked import per_chunk
from headstart.core.contracts import Posterior
from headstart.core.estimator import FewShotEstimator
from headstart.core.relatedness import by_evidence
from headstart.core.settings import require_count
from headstart.core.views import reads
from headstart.encoding.batch import Batch
from headstart.inference.draws import SUGGESTION_DRAWS

_CANDIDATES = 2000


class Adviser(FewShotEstimator):
    """An estimator that can rank the sources for a task, and choose its next labels."""

    def _relatedness(self, target: Batch, sources: Batch) -> Array:
        """A figure for each source, given one task's rows."""
        return by_evidence(self._state.prior, target, sources, self.n_jobs)

    @abstractmethod
    def _choose(self, posterior: Any, pool: Batch, n: int) -> Array:
        """Positions in the pool of at most n rows per task."""

    @reads
    def related(self, task: object) -> pd.DataFrame:
        """The sources, most related first.

        `relatedness` is 0 for a source that explains the task's labels as well as the prior does.
        It is positive for one that explains them better, and negative for one that misleads.
        """
        target = self._store.get(self._held([task])).replicated()
        names, figures = [target.names[:0]], [np.zeros(0)]
        for page, _ in self._store.pages():
            is_source = (page.where(page.rows.learned).sizes > 0) & (page.names != target.names[0])
            sources = page.select(np.flatnonzero(is_source)).replicated()
            names.append(sources.names)
            figures.append(self._relatedness(target, sources) if len(sources) else np.zeros(0))
        table = pd.DataFrame({"source": np.hstack(names), "relatedness": np.hstack(figures)})
        return table.sort_values("relatedness", ascending=False, kind="stable", ignore_index=True)

    @reads
    def suggest(self, X: Any, n: int = 3) -> Array:
        """Positions in `X` of the `n` rows per task most worth labelling: by task, best first."""
        require_count("n", n)
        state = self._state
        pool, order, held = self._query(X, by_content=True)
        kept = pool.ranks < max(_CANDIDATES, n)  # canonical order makes this a fair sample
        # Chunks lose their place in the pool, so each row carries its position as its key.
        pool = Batch(pool.names, pool.starts, pool.rows._replace(keys=order)).where(kept)

        def choose(posterior: Posterior, rows: Batch) -> Array:
            return rows.rows.keys[self._choose(posterior, rows, n)]

        costs = state.prior.draw_costs(3 * SUGGESTION_DRAWS * len(state.outcome))
        parts = per_chunk(state.prior, held, pool, choose, self.n_jobs, costs)
        return np.concatenate([order[:0], *parts])
