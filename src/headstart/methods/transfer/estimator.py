"""What the transfer classifier and regressor share: their settings, reports and learning."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.advice import Adviser
from headstart.core.chunked import per_chunk
from headstart.core.contracts import Sources
from headstart.core.settings import require_count, require_positive
from headstart.encoding.batch import Batch
from headstart.encoding.design import encoded_widths
from headstart.encoding.embedding import Embedder, TextEncoder
from headstart.encoding.opening import learn_open_schema
from headstart.encoding.schema import ONLY_TASK, Schema
from headstart.errors import InputError, require_choice
from headstart.inference.likelihoods import Likelihood
from headstart.methods.transfer.alarms import change_table, latest_changes
from headstart.methods.transfer.boosting import require_lightgbm
from headstart.methods.transfer.learning import EFFORTS, learn_prior
from headstart.methods.transfer.own_effects import own_effects
from headstart.methods.transfer.prior import TransferPrior
from headstart.methods.transfer.size import check_size
from headstart.methods.transfer.stages.changes import changes_of


@dataclass(repr=False, eq=False, kw_only=True)
class TransferEstimator(Adviser):
    """An estimator whose prior is learned in stages, under a likelihood of its choice."""

    effort: Literal["linear", "medium", "full"] = "full"
    guard: float = 0.01
    order: str | int | None = None
    text_encoder: TextEncoder | None = None
    open_columns: bool = False

    def explain(self, task: object = None) -> pd.DataFrame:
        """What the tasks share, beside what this task has learned. With no task, the prior."""
        state, shared = self._state, super().explain(task)
        if task is None and state.schema.task is None and len(self.tasks_):
            task = ONLY_TASK
        if task is None or state.schema.own is None:
            return shared
        labelled = self._store.get(self._held([task])).replicated()
        posterior = cast(TransferPrior, state.prior).condition(labelled)
        own = own_effects(posterior, state.outcome, self._store.vocabulary)
        return pd.concat([shared, *own], ignore_index=True)

    def novelty(self, tasks: object = None) -> pd.DataFrame:
        """For these tasks, or all, the chance given its labels that each is unlike the sources."""
        state = self._state
        held = self._store.get(self.tasks_ if tasks is None else self._held(tasks))
        parts = per_chunk(
            state.prior,
            self._store,
            held.window(0, 0),
            lambda posterior, _: posterior.novelty,
            self.n_jobs,
            state.prior.costs(),
        )
        novelty = np.concatenate([np.zeros(0), *parts])
        return pd.DataFrame({"task": held.names, "labels": held.sizes, "novelty": novelty})

    def changes(self, tasks: object = None, within: int = 50) -> pd.DataFrame:
        """The chance that each task changed suddenly `within` its latest labels, highest first.

        Where it is over a half, `since` is about when, and `labels_since` how many labels ago.
        """
        require_count("within", within)
        state, store = self._state, self._store
        if state.schema.order is None:
            raise InputError("Changes happen in time, so this needs a model fitted with an order.")
        held = store.get(self.tasks_ if tasks is None else self._held(tasks))
        parts = per_chunk(
            state.prior,
            store,
            held.window(0, 0),
            lambda posterior, _: latest_changes(posterior, within),
            self.n_jobs,
            state.prior.costs(),
        )
        return change_table(
            held, np.vstack([np.zeros((0, 2)), *parts]), state.schema, store.vocabulary
        )

    @property
    def stages_(self) -> list[str]:
        """The parts of the model that `fit` kept."""
        stages = cast(TransferPrior, self._state.prior).stages
        return list(dict.fromkeys(title for stage in stages for title in stage.titles))

    @abstractmethod
    def _learn_likelihood(self, sources: Sources) -> Likelihood: ...

    @property
    def _uses_blocks(self) -> bool:
        return True

    @property
    def _text_encoder(self) -> TextEncoder | None:
        return self.text_encoder

    @property
    def _order(self) -> str | int | None:
        return self.order

    def _query(self, X: Any, by_content: bool = False) -> tuple[Batch, Array]:
        query, order = super()._query(X, by_content)
        if (changes := changes_of(cast(TransferPrior, self._state.prior))) is not None:
            changes.fill_times(query, self._store.get)
        return query, order

    def _learn_schema(
        self, frame: pd.DataFrame, weights: Array, column_types: Any, embedder: Embedder | None
    ) -> Schema:
        if not isinstance(self.open_columns, bool | np.bool_):
            raise InputError(f"open_columns must be True or False, not {self.open_columns!r}.")
        learn = partial(super()._learn_schema, frame, weights, embedder=embedder)
        if self.open_columns:
            return learn_open_schema(frame, column_types, learn)
        return learn(column_types)

    def _require_libraries(self) -> None:
        if self.effort == "full":
            require_lightgbm()

    def _learn(self, sources: Sources) -> TransferPrior:
        require_choice("effort", self.effort, EFFORTS)
        require_positive("guard", self.guard, or_zero=True)
        if self.guard >= 1:
            raise InputError(f"guard is a probability below 1, not {self.guard!r}.")
        self._require_libraries()
        width = encoded_widths(sources.schema).total()
        check_size(len(sources.batch.labels), width, sources.outcome.scores)
        likelihood = self._learn_likelihood(sources)
        return learn_prior(sources, likelihood, self.effort, float(self.guard))
