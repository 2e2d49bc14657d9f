"""What the transfer classifier and regressor share: their settings, reports and learning."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.advice import Adviser
from headstart.core.chunked import per_chunk, per_row
from headstart.core.contracts import Sources
from headstart.core.estimator import Query
from headstart.core.settings import require_count, require_level, require_positive
from headstart.core.views import reads
from headstart.encoding.batch import Batch
from headstart.encoding.design import encoded_widths
from headstart.encoding.embedding import Embedder, TextEncoder
from headstart.encoding.opening import learn_open_schema
from headstart.encoding.schema import Schema
from headstart.errors import InputError, require_choice
from headstart.inference.likelihoods import Likelihood
from headstart.methods.transfer.alarms import change_table, latest_changes, watchful
from headstart.methods.transfer.boosting import require_lightgbm
from headstart.methods.transfer.contributions import Columns, score_parts
from headstart.methods.transfer.effects import effect_table
from headstart.methods.transfer.evidence import contrast_table, evidence_of
from headstart.methods.transfer.expectation import against_expectation, expectation_table
from headstart.methods.transfer.learning import EFFORTS, learn_prior
from headstart.methods.transfer.own_effects import own_effects
from headstart.methods.transfer.prior import TransferPosterior, TransferPrior
from headstart.methods.transfer.size import check_size
from headstart.methods.transfer.stages.changes import changes_of

_MEAN_COST = 300  # numbers per row, for the parts of a predicted distribution


@dataclass(repr=False, eq=False, kw_only=True)
class TransferEstimator(Adviser):
    """An estimator whose prior is learned in stages, under a likelihood of its choice."""

    effort: Literal["linear", "medium", "full"] = "full"
    guard: float = 0.01
    order: str | int | None = None
    text_encoder: TextEncoder | None = None
    open_columns: bool = False

    @reads
    def explain(self, task: object = None) -> pd.DataFrame:
        """What the tasks share, beside what this task has learned. With no task, the prior.

        `shared_sd` is the standard error of `shared`. `spread_low` and `spread_high` are a 90%
        interval for how much the sources differ: they clearly do only if the first is above zero.
        """
        state, posterior = self._state, self._posterior_of(task)
        shared = effect_table(posterior, state.schema, state.outcome, evidence_of(posterior.prior))
        own = own_effects(posterior, state.outcome, self._store.vocabulary)
        return pd.concat([shared, *own], ignore_index=True)

    @reads
    def contrasts(
        self, task: object = None, *, reference: Mapping[Any, Any] | None = None, level: float = 0.9
    ) -> pd.DataFrame:
        """Each level against its column's `reference`, and one unit more of each number.

        They are odds ratios, or differences in the mean outcome, with intervals: `shared` for a
        typical task, and `own` for this one. The default reference is the commonest level, or the
        lowest of an ordered column.
        """
        require_level(level)
        state = self._state
        return contrast_table(
            self._posterior_of(task), state.schema, state.outcome, reference, level
        )

    def _posterior_of(self, task: object) -> TransferPosterior:
        return cast(TransferPosterior, super()._posterior_of(task))

    def _compare_tasks(
        self, mean: Callable[[Array], Array], outcome: Callable[[Array], Array], level: float
    ) -> pd.DataFrame:
        """`mean` takes predictions, and `outcome` stored labels, to the quantity compared."""
        require_level(level)
        prior, held = self._state.prior, self._store.scan()
        parts = per_chunk(
            prior,
            held,
            held.window(0, 0),
            lambda posterior, _: against_expectation(posterior, mean, level),
            self.n_jobs,
            prior.draw_costs(_MEAN_COST),
        )
        table = expectation_table(held, outcome(held.labels), np.vstack([np.zeros((0, 4)), *parts]))
        table.attrs = {"label": self.label_name_, "level": float(level)}  # for `plot_tasks`
        return table

    def _contributions(
        self, X: Any, split: Callable[[TransferPosterior, Batch, Array], tuple[Array, Array]]
    ) -> pd.DataFrame:
        """`split` takes the scores' parts to each row's whole answer, and its parts by column."""
        state, (query, order, held) = self._state, self._query(X)
        prior = cast(TransferPrior, state.prior)
        columns = Columns(state.schema, query, self._store.vocabulary)

        def ask(posterior: TransferPosterior, rows: Batch) -> Array:
            whole, parts = split(posterior, rows, score_parts(posterior, rows, columns))
            return np.column_stack([parts, whole - parts.sum(axis=1)])

        found = np.empty((len(order), len(columns.names) + 1))
        if len(order):
            costs = prior.draw_costs(_MEAN_COST + 3 * len(prior.design) * state.outcome.scores)
            found[order] = per_row(prior, held, query, ask, self.n_jobs, costs)
        base = "base"
        while base in columns.names:
            base += "_"
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(found, index, [*columns.names, base])

    @reads
    def novelty(self, tasks: object = None) -> pd.DataFrame:
        """For these tasks, or all, the chance given its labels that each is unlike the sources."""
        state = self._state
        held = self._rows_of(tasks)
        parts = per_chunk(
            state.prior,
            held,
            held.window(0, 0),
            lambda posterior, _: posterior.novelty,
            self.n_jobs,
            state.prior.costs(),
        )
        novelty = np.concatenate([np.zeros(0), *parts])
        return pd.DataFrame({"task": held.names, "labels": held.sizes, "novelty": novelty})

    @reads
    def changes(self, tasks: object = None, within: int = 50) -> pd.DataFrame:
        """The chance that each task changed suddenly `within` its latest labels, highest first.

        Where it is over a half, `since` is about when, and `labels_since` how many labels ago.
        """
        require_count("within", within)
        state, store = self._state, self._store
        if state.schema.order is None:
            raise InputError("Changes happen in time, so this needs a model fitted with an order.")
        held = self._rows_of(tasks)
        parts = per_chunk(
            watchful(cast(TransferPrior, state.prior)),
            held,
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

    def _query(self, X: Any, by_content: bool = False) -> Query:
        query = super()._query(X, by_content)
        if (changes := changes_of(cast(TransferPrior, self._state.prior))) is not None:
            changes.fill_times(query.rows, query.held)
        return query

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
