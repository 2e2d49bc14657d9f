"""From labelled rows to a state and a store. A refresh is a fit on the rows that are held."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from headstart.compute import Array, serial_blas
from headstart.core.contracts import Prior, Sources
from headstart.core.describing import notes
from headstart.core.saving import Fitted
from headstart.data.batch import MOST_COPIES, Batch, Rows, canonical
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.cells.frames import as_frame, has_names
from headstart.encoding.cells.texts import Texts
from headstart.encoding.checks.ranges import Ranges
from headstart.encoding.open_schema import with_common_columns
from headstart.encoding.schema import Schema
from headstart.encoding.text.embedding import Embedder, TextEncoder, embedding_once
from headstart.errors import InputError
from headstart.outcomes.labels import name_of, weighted_rows
from headstart.outcomes.outcome import Given, Outcome, Stated
from headstart.storage.memory import MemoryStore
from headstart.storage.observations import as_given, observed_in, snapshot
from headstart.storage.repository import Encoded, View

_MOST_REPLICATED_ROWS = 4_000_000  # bounds the memory that weights can cost at fit


class Method(Protocol):
    """What a model needs of its estimator."""

    categories: Any
    on_unknown_task: Any
    random_state: Any
    n_jobs: int | None

    @property
    def _counts_rows(self) -> bool: ...

    @property
    def _uses_blocks(self) -> bool: ...

    @property
    def _text_encoder(self) -> TextEncoder | None: ...

    @property
    def _stated(self) -> Stated: ...

    def _reads(self, column: str) -> bool: ...

    def _learn_schema(
        self, frame: pd.DataFrame, weights: Array, embedder: Embedder | None
    ) -> Schema: ...

    def _learn_outcome(self, labels: pd.Series, name: str | None) -> Outcome: ...

    def _check_size(self, schema: Schema, outcome: Any) -> None: ...

    def _learn(self, sources: Sources) -> Prior: ...


def fit(method: Method, X: Any, y: Any, sample_weight: Any) -> View:
    notes.require_content(frame := as_frame(X, method._reads))
    frame, labels, weights = weighted_rows(frame, y, sample_weight, method._counts_rows)
    if not len(frame):
        raise InputError(
            "Every weight is zero, so there are no rows to learn from.", setting="sample_weight"
        )
    with embedding_once(method._text_encoder) as embedder:
        schema = method._learn_schema(frame, weights, embedder)
        outcome = method._learn_outcome(labels, name_of(y))
        method._check_size(schema, outcome)
        values = schema.encode_into(frame, vocabulary := Vocabulary())
    encoded = values, outcome.admit(labels, frame), weights, schema.keys(frame)
    rows = Rows.of(*encoded, learned=np.ones(len(frame), bool))
    outcome.check_rows(Given(labels, rows, (tasks := schema.tasks(frame)).codes, schema))
    rows = observed_in(rows, snapshot(schema.observed(frame), len(frame)))
    batch = _in_order(tasks, rows, schema, outcome)
    notes.on_sources(schema, batch, outcome)
    notes.on_text_encoder(schema, embedder)
    if not method._uses_blocks:
        notes.on_unused_blocks(schema, type(method).__name__)
    given, learned = (name_of(sample_weight), has_names(X)), _learn(method, batch, schema, outcome)
    return View(Fitted(schema, outcome, *given, **learned), MemoryStore(batch, vocabulary))


def refit(method: Method, sample: Encoded) -> View:
    """Columns keep their types, and no label that is already held is refused."""
    old, held, vocabulary = sample.state, sample.batch, Vocabulary()
    if not len(held):
        raise InputError("The model holds no labelled rows to learn from. Adapt or fit first.")
    frame, labels = observations(sample)
    with embedding_once(method._text_encoder) as embedder:
        schema = old.schema.relearn(frame, held.weights, method.categories, embedder)
        schema = with_common_columns(schema, frame, held.owners, held.weights)
        outcome = old.outcome.relearn(labels, method._stated)
        method._check_size(schema, outcome)
        values, learned = schema.encode_into(frame, vocabulary), np.ones(len(frame), bool)
    rows = held.rows._replace(values=values, labels=outcome.encode(labels), learned=learned)
    # A new origin lets go of the old ones, which may hold forgotten rows.
    batch = _in_order(Texts(held.owners, held.names), observed_in(rows, frame), schema, outcome)
    state = replace(old, schema=schema, outcome=outcome, **_learn(method, batch, schema, outcome))
    return View(state, MemoryStore(batch, vocabulary))


def observations(held: Encoded) -> tuple[pd.DataFrame, pd.Series]:
    """Stored rows and labels, as they were given."""
    outcome, frame = held.state.outcome, as_given(held.batch.rows)
    blank = {each.name: None for each in held.state.schema.encoders if each.name not in frame}
    labels = pd.Series(outcome.decode(held.batch.labels), name=outcome.name or "y")
    return frame.assign(**blank), labels


def _learn(method: Method, batch: Batch, schema: Schema, outcome: Outcome) -> dict[str, Any]:
    rng = np.random.default_rng(check_random_state(method.random_state).randint(2**31 - 1))
    room = max(_MOST_REPLICATED_ROWS // len(batch.labels), 1)
    copies = batch.replicated(MOST_COPIES if method._counts_rows else min(room, MOST_COPIES))
    with serial_blas():
        prior = method._learn(Sources(copies, schema, outcome, rng, method.n_jobs))
    ranges = Ranges.of(schema.features, batch)
    return {"prior": prior, "ranges": ranges, "source_rows": len(batch.labels)}


def _in_order(tasks: Texts, rows: Rows, schema: Schema, outcome: Outcome) -> Batch:
    """Tasks in the order of their ids, so that nothing depends on the order of the input."""
    order = np.argsort(tasks.distinct, kind="stable")
    owners, keyed = np.argsort(order)[tasks.codes], schema.key is not None
    return canonical(tasks.distinct[order], owners, rows, keyed, outcome.discrete)
