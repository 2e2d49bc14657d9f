"""Everything that the estimators share, written once over a method's three steps."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from headstart.compute import Array, serial_blas
from headstart.core.chunked import per_row
from headstart.core.contracts import Prior, Sources
from headstart.core.saving import Fitted, save
from headstart.encoding.batch import Batch, Rows, group
from headstart.encoding.columns import UNSEEN
from headstart.encoding.design import encoded_widths
from headstart.encoding.frames import as_frame, has_names
from headstart.encoding.labels import as_labels, encode_labels, extend_classes, learn_classes
from headstart.encoding.limits import check_width
from headstart.encoding.schema import ONLY_TASK, Schema, learn_schema
from headstart.encoding.text import spell
from headstart.encoding.warnings import warn_if_continuous, warn_if_row_ids, warn_of_leaks
from headstart.errors import (
    DataWarning,
    InputError,
    UnknownTaskWarning,
    counted,
    did_you_mean,
    listing,
    require_choice,
)
from headstart.storage.memory import TaskStore, sorted_batch


@dataclass(repr=False, eq=False)
class FewShotClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A prior learned from source tasks, plus each task's own labelled rows.

    Parameters
    ----------
    task
        The column of `X` that holds the task id: a name, or a position. `None` makes all rows one
        task.
    key
        A column that identifies a row within its task. A row whose key the task already has
        replaces the old one.
    column_types
        Overrides by column: "number", "boolean", "category", "ordered", "date" or "ignore".
    categories
        Declared levels by column, lowest first if the column is ordered.
    classes
        All the class labels, if `fit` does not see every one.
    on_unknown_task
        What a row of a task without labels gets: the "prior", the prior and a "warn"ing, or an
        "error".
    random_state, n_jobs
        As in scikit-learn. Results never depend on `n_jobs`.
    """

    task: str | int | None
    _: KW_ONLY
    key: str | int | None = None
    column_types: Mapping[Any, str] | None = None
    categories: Mapping[Any, Sequence[Any]] | None = None
    classes: Sequence[Any] | None = None
    on_unknown_task: Literal["prior", "warn", "error"] = "prior"
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    @abstractmethod
    def _learn(self, sources: Sources) -> Prior:
        """Check the method's own settings, and learn its prior."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the prior from the tasks in `X`, and hold their rows. Earlier tasks are dropped."""
        self._check_settings()
        frame = as_frame(X)
        _require_content(frame)
        labels = as_labels(y, frame)
        schema = learn_schema(frame, self.task, self.key, self.column_types, self.categories)
        classes = learn_classes(labels, self.classes)
        self._check_size(schema, len(classes))
        batch = sorted_batch(
            schema.tasks(frame),
            _labelled_rows(schema, frame, encode_labels(labels, classes), learned=True),
            keyed=schema.key is not None,
        )
        _note_left_out(schema)
        if self.classes is None:
            warn_if_continuous(labels.name, classes, len(labels))
        warn_if_row_ids(self.task, len(batch.starts) - 1, len(batch.labels))
        warn_of_leaks(schema, batch)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        with serial_blas():
            prior = self._learn(Sources(batch, schema, len(classes), rng, self.n_jobs))
        label = str(name) if (name := getattr(y, "name", None)) else None
        self._fitted = Fitted(schema, classes, label, has_names(X), prior, TaskStore(batch))
        return self

    def adapt(self, X: Any, y: Any) -> Self:
        """Add labelled rows to any number of tasks, new or known. The prior does not change."""
        state = self._state
        frame = state.schema.align(X, type(self).__name__)
        labels = as_labels(y, frame)
        if len(frame):
            state = _with_new_classes(state, labels)
            codes = encode_labels(labels, state.classes)
            rows = _labelled_rows(state.schema, frame, codes, learned=False)
            state.store.add(state.schema.tasks(frame), rows, keyed=state.schema.key is not None)
            self._fitted = state
        return self

    def predict_proba(self, X: Any) -> Array:
        """Each row's class probabilities under its own task, in the order of `classes_`."""
        state = self._state
        chances = self._per_row(
            X, lambda posterior, rows: posterior.predict(rows), state.prior.costs()
        )
        return np.take(chances, np.argsort(state.classes), axis=1)

    def predict(self, X: Any) -> Array:
        """Each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def unseen(self, X: Any) -> pd.Series:
        """By column, how many rows have a task without labels or a category new since `fit`.

        Columns with no such rows are left out.
        """
        state = self._state
        schema, counts = state.schema, {}
        frame = schema.align(X, type(self).__name__)
        if schema.task is not None:
            tasks = schema.tasks(frame)
            counts[schema.task] = (state.store.sizes(tasks.distinct) == 0)[tasks.codes].sum()
        for column in schema.columns:
            if column.kind in ("category", "ordered"):
                counts[column.name] = (schema.encode_column(frame, column) == UNSEEN).sum()
        found = {name: counts[name] for name in schema.names if counts.get(name)}
        return pd.Series(found, dtype=np.int64, name="rows")

    def explain(self, task: object = None) -> pd.DataFrame:
        """What the tasks share, beside what this task has learned. With no task, the prior."""
        state = self._state
        if task is None and state.schema.task is None and len(self.tasks_):
            task = ONLY_TASK
        names = np.array([""], object) if task is None else self._held([task])
        return state.prior.condition(state.store.gather(names)).explain(state.schema, state.classes)

    def forget(self, tasks: object) -> Self:
        """Drop these tasks' own labels. Their share in the prior stays until the next `fit`."""
        self._state.store.remove(self._held(tasks))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file. It contains the encoded rows of every task in `tasks_`."""
        save(self, self._state, path)

    @property
    def classes_(self) -> Array:
        """The sorted class labels."""
        return np.sort(self._state.classes)

    @property
    def tasks_(self) -> Array:
        """The sorted ids, as text, of the tasks that the model holds labels for."""
        return self._state.store.names().copy()

    @property
    def columns_(self) -> pd.DataFrame:
        """How `fit` read each column, and why it left any out."""
        return self._state.schema.describe()

    @property
    def label_name_(self) -> str | None:
        """The name that `y` had at `fit`, if it had one."""
        return self._state.label

    @property
    def n_features_in_(self) -> int:
        return len(self._state.schema.names)

    @property
    def feature_names_in_(self) -> Array:
        if not self._state.named:
            raise AttributeError("The model was fitted on an array, which has no column names.")
        return np.array(self._state.schema.names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    @property
    def _state(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fitted

    def _check_settings(self) -> None:
        require_choice("on_unknown_task", self.on_unknown_task, ("prior", "warn", "error"))
        if not isinstance(self.n_jobs, Integral | None) or self.n_jobs == 0:
            raise InputError(f"n_jobs must be a number of threads, or -1, not {self.n_jobs!r}.")
        if isinstance(self.random_state, Integral) and not 0 <= int(self.random_state) < 2**32:
            raise InputError(f"The seed must be from 0 to 2**32 - 1, not {self.random_state}.")

    def _check_size(self, schema: Schema, classes: int) -> None:
        check_width(encoded_widths(schema))

    def _per_row(self, X: Any, ask: Callable[[Any, Batch], Array], costs: tuple[int, int]) -> Array:
        state = self._state
        query, order = self._query(X)
        if not len(order):
            return ask(state.prior.condition(query), query)
        grouped = per_row(state.prior, state.store, query, ask, self.n_jobs, costs)
        answers = np.empty_like(grouped)
        answers[order] = grouped
        return answers

    def _query(self, X: Any, canonical: bool = False) -> tuple[Batch, Array]:
        """The rows of `X` grouped by task, and the position in `X` of each."""
        self._check_settings()
        state = self._state
        frame = state.schema.align(X, type(self).__name__)
        tasks, rows = state.schema.tasks(frame), Rows.unlabelled(state.schema.encode(frame))
        if self.on_unknown_task != "prior":
            self._report_unknown(tasks.distinct[state.store.sizes(tasks.distinct) == 0])
        return group(
            tasks.distinct, tasks.codes, rows, rows.fingerprints() if canonical else rows.keys
        )

    def _report_unknown(self, names: Array) -> None:
        if not len(names):
            return
        message = f"The model has no labels for {counted(len(names), 'task')}: {listing(names)}."
        if self.on_unknown_task == "error":
            raise InputError(f"{message} Adapt first, or let unknown tasks take the prior.")
        warnings.warn(f"{message} The prior is used.", UnknownTaskWarning, stacklevel=5)

    def _held(self, tasks: object) -> Array:
        names = spell(tasks)
        if len(unknown := names[self._state.store.sizes(names) == 0]):
            hint = did_you_mean(unknown[0], self.tasks_[:10_000])
            raise InputError(
                f"The model has no labels for task {listing(unknown)}.{hint} "
                "A new task gets its labels from adapt."
            )
        return names


def _with_new_classes(state: Fitted, labels: pd.Series) -> Fitted:
    """New classes go last, so that the rows already held keep their codes."""
    if state.prior.with_classes(len(state.classes)) is None:
        return state
    classes = extend_classes(labels, state.classes)
    return state._replace(
        classes=classes, prior=state.prior.with_classes(len(classes)) or state.prior
    )


def _labelled_rows(schema: Schema, frame: pd.DataFrame, labels: Array, learned: bool) -> Rows:
    return Rows(schema.encode(frame), labels, schema.keys(frame), np.full(len(frame), learned))


def _require_content(frame: pd.DataFrame) -> None:
    if not frame.size:
        lacking = "feature(s)" if len(frame) else "rows"
        raise InputError(
            f"The table has 0 {lacking} (shape={frame.shape}) while a minimum of 1 is required."
        )


def _note_left_out(schema: Schema) -> None:
    notes = [f"{name!r} ({why})" for name, why in schema.left_out.items() if why != "ignored"]
    if notes:
        message = f"Left out {', '.join(notes)}. Give a column a type to keep it."
        warnings.warn(message, DataWarning, stacklevel=3)
