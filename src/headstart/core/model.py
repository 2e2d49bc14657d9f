"""A fitted model: its state and its rows. Estimators, the cluster and evaluation use it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.contracts import Posterior
from headstart.core.describing import notes
from headstart.core.saving import Fitted
from headstart.core.serving.cache import drop_posteriors, posterior_of
from headstart.core.serving.chunked import in_sets, per_row
from headstart.core.upkeep import refreshing
from headstart.core.upkeep.learning import Method
from headstart.data import ledger
from headstart.data.batch import Batch, Rows, group, merged
from headstart.data.ledger import Messages
from headstart.encoding.cells.plain import NotPlainError
from headstart.encoding.cells.texts import spell
from headstart.encoding.open_schema import without_answers
from headstart.encoding.schema import ONLY_TASK
from headstart.encoding.tables import FrameTable, PlainTable, Table, encode_table
from headstart.errors import InputError, listing
from headstart.outcomes.labels import plain_labels, plain_weights, weighted_rows
from headstart.outcomes.outcome import Given
from headstart.storage.observations import as_given, observed_in, snapshot, stamped
from headstart.storage.repository import Repository, inform


class Labelled(NamedTuple):
    """Rows encoded under the state `before`, with a `state` that can take their labels."""

    before: Fitted
    state: Fitted
    table: Table
    rows: Rows
    given: Given | None = None


class Query(NamedTuple):
    """Rows grouped by task, the position in `X` of each, and those tasks' labelled rows."""

    rows: Batch
    order: Array
    held: Batch


@dataclass(slots=True)
class Model:
    """The `method` says how a prior is learned. A question reads one view of the repository."""

    method: Method
    repository: Repository

    def adapt(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Rows are encoded before any lock is taken, so a refresh may come between."""
        while (labelled := self.encode(X, y, sample_weight)) and not self.add(labelled):
            pass

    def encode(self, X: Any, y: Any, sample_weight: Any) -> Labelled | None:
        """It makes every check, and changes nothing. None means that no row has a weight."""
        before = state = self.repository.state
        given = None
        try:
            table: Table = PlainTable(state.schema, X)
            labels = plain_labels(y, state.outcome, len(table.values))
            weights, keys = plain_weights(sample_weight, len(labels)), table.stored_keys()
        except NotPlainError:
            frame = state.schema.align(X, type(self.method).__name__)
            if state.schema.own is not None:
                names = state.outcome.name, state.weight_name
                frame = without_answers(frame, state.schema, names, [y, sample_weight])
            frame, given, weights = weighted_rows(frame, y, sample_weight, self.method._counts_rows)
            if not len(frame):
                return None
            state, table = state.ready_for(given), FrameTable(state.schema, frame)
            labels, keys = state.outcome.admit(given, frame), table.stored_keys()
        rows = Rows.of(table.values, labels, weights, keys, np.zeros(len(labels), bool))
        if given is None:
            return Labelled(before, state, table, rows)
        state.outcome.check_rows(checked := Given(given, rows, table.tasks.codes, state.schema))
        return Labelled(before, state, table, rows, checked)

    def add(self, labelled: Labelled) -> bool:
        """False, with nothing added, if the state has changed since the rows were encoded."""
        before, state, table, rows, given = labelled
        schema, tasks = state.schema, table.tasks
        notes.on_strange_columns(state, rows.values, len(tasks.distinct))
        rows = observed_in(rows, stamped(snapshot(table.observed(), len(rows.labels))))
        with self.repository.writing(alone=state is not before) as view:
            if view.state is not before:
                return False
            store, vocabulary = view.store, view.store.vocabulary
            if lacking := table.code_new_levels(vocabulary):
                # This comes first, since the user may have made the warning an error.
                notes.on_new_levels(schema, store.never_met(lacking))
                vocabulary.add(lacking)
                table.code_new_levels(vocabulary)
            rows = rows._replace(values=table.with_own(vocabulary, storing=True))
            keyed, classes = schema.key is not None, state.outcome.discrete

            def change(held: Batch) -> Batch:
                held = merged(table.rekeyed(held), tasks.codes, rows, keyed, classes)
                if given is not None:
                    state.outcome.check_held(given, held)
                messages.append(state.prior.messages(held))
                return held

            messages: list[Messages | None] = []
            store.update(tasks.distinct, change)
            if state.has_groups:
                ledger.post(store.book, tasks.distinct, messages[0])
            view.state = state
        return True

    def forget(self, tasks: object, keys: object) -> None:
        with self.repository.writing() as view:
            names, schema = np.unique(spell(tasks)), view.state.schema
            if keys is None:
                view.store.delete(names)
            elif schema.key is None:
                raise InputError(
                    "The model was fitted without a key, so its rows have no keys.", setting="keys"
                )
            else:
                hashes = schema.key_hashes(keys)
                view.store.remove_rows(names, lambda held: np.isin(held.rows.keys, hashes))
            if view.state.has_groups:
                for book in view.store.books:
                    ledger.post(book, names, None)
                inform(view.state, view.store, view.store.get(names))
            drop_posteriors(view.state.prior)

    def relearn(self, force: bool) -> None:
        refreshing.refresh(self.method, self.repository, force)

    def adopt(self, other: "Model") -> None:
        with other.repository.reading() as view:
            state, held = view.state, view.store.scan()
        refreshing.adopt(self.repository, state, held)

    def condition(self, task: object) -> Posterior:
        """One task's posterior, or without a task the prior."""
        with self.repository.reading() as view:
            if task is None and view.state.schema.task is None and len(view.store.names(1)):
                task = ONLY_TASK
            nobody = np.array([""], object)
            held = view.store.get(nobody) if task is None else self.held([task])
            return view.state.prior.condition(self.informed(held).replicated())

    def informed(self, rows: Batch) -> Batch:
        """With what other tasks' new labels have said of these rows' groups."""
        with self.repository.reading() as view:
            return view.state.prior.informed(rows, view.store.book)

    def query(self, X: Any, by_content: bool = False) -> Query:
        """The rows of a set are always together, and in order of their content."""
        with self.repository.reading() as view:
            state, store, policy = view.state, view.store, self.method.on_unknown_task
            tasks = (table := encode_table(state.schema, X, type(self.method).__name__)).tasks
            notes.on_strange_columns(state, table.values, len(tasks.distinct))
            held = store.get(tasks.distinct)  # first, so that the vocabulary has their levels
        table.code_new_levels(store.vocabulary)
        rows = Rows.unlabelled(table.with_own(store.vocabulary, storing=False))
        if policy != "prior":
            notes.on_unknown_tasks(tasks.distinct[held.sizes == 0], refuse=policy == "error")
        if len(tasks.codes) == 1:
            batch, order = Batch(tasks.distinct, np.array([0, 1]), rows), np.zeros(1, int)
        else:
            within = rows.fingerprints() if by_content else rows.keys
            batch, order = group(tasks.distinct, tasks.codes, rows, within)
            batch, moved = in_sets(state.schema, batch)
            order = order[moved]
        state.prior.complete(batch, held)
        if state.has_groups:
            batch, held = self.informed(batch), self.informed(held)
        return Query(batch, order, held)

    def per_row(
        self, query: Query, ask: Callable[[Any, Batch], Array], costs: tuple[int, int]
    ) -> Array:
        """What each row's posterior answers, in the order of the table."""
        prior, (rows, order, held) = self.repository.state.prior, query
        if not len(order):
            return ask(prior.condition(rows), rows)
        if len(order) == 1:
            return ask(posterior_of(prior, held), rows)
        grouped = per_row(prior, held, rows, ask, self.method.n_jobs, costs)
        answers = np.empty_like(grouped)
        answers[order] = grouped
        return answers

    def held(self, tasks: object, observed: bool = False) -> Batch:
        """The rows of tasks that must have some, or with `None` those of every task."""
        with self.repository.reading() as view:
            if tasks is None:
                return view.store.scan()
            held = view.store.get(names := spell(tasks), observed)
        if len(unknown := names[held.sizes == 0]):
            raise no_labels_error(unknown.tolist())
        return held

    def labels(self, tasks: object) -> pd.DataFrame:
        state, held = self.repository.state, self.held(tasks, observed=True)
        schema, frame = state.schema, as_given(held.rows)
        if schema.task is not None:
            frame[schema.task] = held.names[held.owners]
        wanted = (name for name in schema.names if name in frame or schema.uses(name))
        frame = frame.reindex(columns=list(dict.fromkeys([*wanted, *frame])))
        added = [(state.outcome.name or "y", state.outcome.decode(held.labels))]
        if state.weight_name or (held.weights != 1).any():
            added.append((state.weight_name or "weight", held.weights.copy()))
        for name, values in added:
            while name in frame:
                name += "_"
            frame = frame.assign(**{name: values})
        return frame

    def unseen(self, X: Any) -> pd.Series:
        with self.repository.reading() as view:
            schema, counts = view.state.schema, {}
            frame = schema.align(X, type(self.method).__name__)
            tasks = schema.tasks(frame)
            if schema.task is not None:
                counts[schema.task] = (view.store.sizes(tasks.distinct) == 0)[tasks.codes].sum()
        values = schema.encode(frame)
        given = [encoder for encoder in schema.encoders if encoder.name in frame]
        counts |= {encoder.name: encoder.unseen(frame[encoder.name]) for encoder in given}
        for slot in schema.level_slots:
            counts[schema.features[slot].name] = (values[:, slot] < 0).sum()
        for strange in notes.strange_columns(view.state, values, len(tasks.distinct)):
            counts |= strange
        found = {name: counts[name] for name in schema.names if counts.get(name)}
        return pd.Series(found, dtype=np.int64, name="rows")


def no_labels_error(tasks: list[str], hint: str = "") -> InputError:
    message = f"The model has no labels for task {listing(tasks)}.{hint} "
    return InputError(message + "A new task gets its labels from adapt.", value=tasks[0])
