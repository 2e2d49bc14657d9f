"""Everything that the estimators share, whether they predict classes or numbers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from headstart import __version__
from headstart.compute import Array
from headstart.core.contracts import Prior, Sources
from headstart.core.model import Model, Query
from headstart.core.saving import Fitted, pack, pack_state
from headstart.core.serving.views import reads
from headstart.core.settings import require_seed
from headstart.core.upkeep import learning
from headstart.data.batch import Batch
from headstart.encoding.cells.limits import check_width
from headstart.encoding.design import encoded_widths
from headstart.encoding.schema import Schema, learn_schema
from headstart.encoding.text.embedding import Embedder, TextEncoder
from headstart.errors import InputError, mention, require_choice, setting_error
from headstart.outcomes.outcome import OUTCOME_SETTINGS, Outcome, Stated, named_roles
from headstart.storage.archive import to_bytes, write_archive
from headstart.storage.repository import MemoryRepository, Repository, View
from headstart.storage.store import Store
from headstart.storage.urls import is_url


@dataclass(repr=False, eq=False)
class FewShotEstimator(BaseEstimator, ABC):
    """A prior learned from source tasks, plus each task's own labelled rows.

    Parameters
    ----------
    task : str or int or None
        The column of `X` that holds each row's task id, by name or position. `None` makes all rows
        one task. It is a column because scikit-learn passes nothing but `X` to `predict`.
    key : str or int, optional
        A column that identifies a row within its task. A row whose key the task already has
        replaces the old one, so a job can be rerun and a label corrected. Within one call the last
        row wins. The key is a feature too only if `column_types` makes it a `"category"`.
    column_types : dict, optional
        Overrides how columns are read. Each name maps to `"number"`, `"boolean"`, `"category"`,
        `"ordered"`, `"date"`, `"time"`, `"tags"`, `"phrase"`, `"text"`, `"vector"` or
        `"ignore"`.
    categories : dict, optional
        The levels of a column, as a list under its name. For an ordered column, the lowest comes
        first.
    on_unknown_task : {"prior", "warn", "error"}
        What a task without labels gets: the prior's prediction, the same with an
        `UnknownTaskWarning`, or an `InputError`.
    random_state : int or numpy.random.RandomState, optional
        The seed for `fit` and `refresh`. Set it to get the same model each time.
    n_jobs : int, optional
        The number of threads: one by default, and -1 for all cores. Results do not depend on it.
    """

    _method: ClassVar[str]  # its name in model files
    _outcomes: ClassVar[type[Outcome]]  # the family that its labels belong to

    task: str | int | None
    _: KW_ONLY
    key: str | int | None = None
    column_types: Mapping[Any, str] | None = None
    categories: Mapping[Any, Sequence[Any]] | None = None
    on_unknown_task: Literal["prior", "warn", "error"] = "prior"
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    @abstractmethod
    def _learn_outcome(self, labels: pd.Series, name: str | None) -> Outcome: ...

    @abstractmethod
    def _learn(self, sources: Sources) -> Prior:
        """Check the method's own settings, and learn its prior."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the prior from the tasks in `X`, which are called the sources.

        The model also holds their rows, so it can predict for them. Any earlier tasks are dropped.

        Parameters
        ----------
        X : table
            The rows, with the task's column: a data frame, an array, a list of dicts or a dict of
            lists.
        y : array_like
            A label for each row.
        sample_weight : array_like or float, optional
            How many times each row counts. A weight of 2 counts as the row twice, and 0 as no row.

        Returns
        -------
        self
            The fitted model.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> model.tasks_.tolist()
        ['a', 'b', 'c']

        Notes
        -----
        Weights are counts. If you keep one negative row in eight, give each a weight of 8.

        - Naive Bayes and kNN take whole weights up to 16, and refuse others. Every other method
          takes any weight from 0 to 10⁹.
        - The transfer models give the same predictions for weighted and for repeated rows. They
          learn from the sources whether repeats are separate trials, such as a batter's hits, or
          mere copies, as in thinned data. Only trials make them surer.
        - The other methods see a row as up to 16 copies that share its weight, or as fewer in a
          table of more than 250,000 rows. For them every copy is evidence.
        - A row of weight 0 is dropped first, so it replaces no row with the same `key`.
        """
        self._check_settings()
        if self.__sklearn_is_fitted__() and self._repository.is_shared:
            raise InputError(
                "fit would drop every label in the database. Use refresh to learn from them, or "
                "fit a new model and save it there with " + mention("overwrite", True) + "."
            )
        fitted = learning.fit(self, X, y, sample_weight)
        return self._hold(MemoryRepository(fitted.state, fitted.store))

    def adapt(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add labelled rows to any number of tasks, new or known.

        The prior does not change, nor do other tasks unless they share `groups`. The cost does not
        depend on how many tasks the model holds.

        Parameters
        ----------
        X : table
            The rows, with the task's column: a data frame, an array, a list of dicts or a dict of
            lists. A dict of single values is one row.
        y : array_like
            A label for each row. The label of a lone row may be a scalar.
        sample_weight : array_like or float, optional
            How many times each row counts, as in `fit`.

        Returns
        -------
        self
            The same model, changed in place.

        Examples
        --------
        A new shop fails to sell at the lowest price, so its chance of a sale at 2 falls.

        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> row = {"shop": "d", "price": 2}
        >>> model.predict_proba(row).round(1)
        array([[0.4, 0.6]])
        >>> model.adapt({"shop": "d", "price": 1}, 0).predict_proba(row).round(1)
        array([[0.6, 0.4]])

        A scikit-learn pipeline has no `adapt`, so transform the rows and adapt its last step. The
        earlier steps must pass the task's column through.

        >>> import pandas as pd
        >>> from sklearn.pipeline import make_pipeline
        >>> from sklearn.preprocessing import FunctionTransformer
        >>> in_cents = FunctionTransformer(lambda X: X.assign(price=100 * X.price))
        >>> pipeline = make_pipeline(in_cents, model).fit(pd.DataFrame(X), y)
        >>> new = pipeline[:-1].transform(pd.DataFrame([row]))
        >>> pipeline[-1].adapt(new, [1]).tasks_.tolist()
        ['a', 'b', 'c', 'd']

        Notes
        -----
        **Dicts.** In any call, a dict is one row, and a list of dicts or a dict of lists is a
        table. A dict whose values are all lists is read as columns. If it is one row of tags or
        vectors, wrap it in a list.

        **New levels.** A category that `fit` did not meet is kept, and named once in a
        `NewLevelWarning`. In the transfer models, `LearnedPriorLogistic` and the logistic
        `TargetOnly`, it gets a weight at once in each task that has labels for it. Other tasks, and
        the other methods, learn of it at `refresh`.

        - Only a task's 64 commonest new levels get a weight, and `explain` lists none of them.
        - In an ordered column of words, a new level has no known place, so it stays new after
          `refresh`.
        """
        self._model.adapt(X, y, sample_weight)
        return self

    def refresh(self, *, force: bool = False, prior: "FewShotEstimator | None" = None) -> Self:
        """Learn the prior again from every row held, including those from `adapt`.

        All tasks then gain from the new labels. New levels become ordinary ones, and nothing is
        left of forgotten tasks. Columns keep the types that they had at `fit`, and one that was
        constant then counts if it now varies. Other threads may predict and adapt meanwhile.

        It raises `InputError`, and keeps the old prior, if the new one would come from under a
        quarter as many rows, or is clearly worse on the labels added since.

        Parameters
        ----------
        force : bool
            Whether to take the new prior without those checks, as erasure may require.
        prior : fitted estimator, optional
            Take this model's prior instead of learning one, and keep every label that is held here.
            It may have been fitted on a cluster, or saved yesterday. It must be of the same class,
            with the same task, key, order and groups. Its own labels are not taken.

        Returns
        -------
        self
            The same model, changed in place.

        Examples
        --------
        Once refreshed, the model counts shop d among its sources.

        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> model = model.adapt({"shop": "d", "price": 1}, 0).refresh()
        >>> sorted(model.related("a").source)
        ['b', 'c', 'd']
        """
        self._check_settings()
        if prior is None:
            self._model.relearn(force)
        elif type(prior) is type(self):
            self._model.adopt(prior._model)
        else:
            wanted, given = type(self).__name__, type(prior).__name__
            raise setting_error("prior", f"must be a fitted {wanted}, not a {given}.")
        return self

    @reads
    def labels(self, tasks: object = None) -> pd.DataFrame:
        """Return the labelled rows that the model holds.

        Parameters
        ----------
        tasks : id or list of ids, optional
            Tasks that have labels. The default is all of them.

        Returns
        -------
        pandas.DataFrame
            The task, any key, the columns, the label, and the weights if there are any.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> model.labels("b").sort_values("price", ignore_index=True)
          shop  price  y
        0    b      1  1
        1    b      2  0
        2    b      3  0

        Notes
        -----
        Cells come back as they were given, but task ids as text, and rows in another order. Text
        that took a file's spelling to read comes back as its number or date, a duration as its
        seconds, and a period as its start. Ignored columns and row ids are not kept.
        """
        return self._model.labels(tasks)

    @reads
    def unseen(self, X: Any) -> pd.Series:
        """Count the rows that hold something the model has not met, by column.

        Use it to check new input. It counts tasks without labels, new categories and new tags. It
        also counts the rows of a column that is wholly blank, or mostly far outside the range that
        `fit` saw.

        Parameters
        ----------
        X : table
            The rows, with the task's column: a data frame, an array, a list of dicts or a dict of
            lists. A dict of single values is one row.

        Returns
        -------
        pandas.Series
            The number of rows, by column name. Columns with none are left out.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> model.unseen({"shop": ["a", "y", "z"], "price": [1, 2, 3]}).to_dict()
        {'shop': 2}
        """
        return self._model.unseen(X)

    @reads
    def explain(self, task: object = None) -> pd.DataFrame:
        """Show what the tasks share, beside what one task has learned.

        Parameters
        ----------
        task : id, optional
            A task that has labels. Without one, the table describes the prior.

        Returns
        -------
        pandas.DataFrame
            A row for each `feature` or `level`. `shared` is its effect in a typical task, and
            `spread` is the standard deviation of that effect between tasks. `own` is this task's
            effect, and `own_sd` is its uncertainty.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.LearnedPriorLogistic(task="shop").fit(X, y)
        >>> model.explain("b")[["feature", "shared", "spread", "own"]].round(1)
               feature  shared  spread  own
        0  (intercept)     0.1     0.3  0.0
        1        price    -0.9     0.2 -0.9

        Notes
        -----
        In a logistic model, an effect is in log odds of `class` per unit of your column. In a
        regressor it is on the likelihood's scale.

        Naive Bayes gives the probability of each level given the class instead. It adds the
        `concentration`, which is high where tasks share that probability. A baseline with
        `model="knn"` gives only the task's number of `labels` in each class.
        """
        return self._effects_of(self._model.condition(task))

    def _effects_of(self, posterior: Any) -> pd.DataFrame:
        """Unless a method says otherwise, its posterior describes its only task."""
        return posterior.explain(self._state.schema, self._state.outcome)

    def forget(self, tasks: object, *, keys: object = None) -> Self:
        """Drop tasks, or some of their rows. Their share in the prior stays until `refresh`.

        Parameters
        ----------
        tasks : id or list of ids
            The tasks to drop. One that the model does not hold is passed over, so a call is safe
            to repeat.
        keys : key or list of keys, optional
            Drop only the tasks' rows that have these keys. The model needs a `key` column.

        Returns
        -------
        self
            The same model, changed in place.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> model.forget("a").tasks_.tolist()
        ['b', 'c']
        """
        self._model.forget(tasks, keys)
        return self

    @reads
    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to a file or a database.

        It contains the rows of every task, so treat it as you treat the data. Open a file with
        `hs.load`, and a database with `hs.connect`.

        Parameters
        ----------
        path : str or path
            A file's path, or a URL such as `sqlite:///shops.db` or `postgresql://host/database`.
        overwrite : bool
            Whether to replace a model that the database already holds. A file is always replaced.

        Examples
        --------
        >>> import headstart as hs
        >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
        >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
        >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
        >>> model.save("shops.headstart")
        >>> hs.load("shops.headstart").tasks_.tolist()
        ['a', 'b', 'c']
        """
        settings, state, method = self.get_params(), self._state, {"method": self._method}
        if not is_url(path):
            return write_archive(path, method | pack(settings, state, self._store), __version__)
        from headstart.storage.sql.repository import write_model  # files need no SQLAlchemy

        content = to_bytes(method | pack_state(settings, state), __version__)
        write_model(path, content, View(state, self._store), overwrite)

    @property
    @reads
    def tasks_(self) -> Array:
        """The sorted ids, as text, of the tasks that the model holds labels for."""
        return self._store.names().copy()

    @property
    def columns_(self) -> pd.DataFrame:
        """A data frame of each `column`, what it was `read_as`, and a `note` on why."""
        return self._state.schema.describe()

    @property
    def label_name_(self) -> str | None:
        """The name that `y` had at `fit`, if it had one."""
        return self._state.outcome.name

    @property
    def weight_name_(self) -> str | None:
        """The name that `sample_weight` had at `fit`, if it had one."""
        return self._state.weight_name

    @property
    def n_features_in_(self) -> int:
        """How many columns `fit` saw, the task's included."""
        return len(self._state.schema.names)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns that `fit` saw. A model fitted on an array has none."""
        if not self._state.named:
            raise AttributeError("The model was fitted on an array, which has no column names.")
        return np.array(self._state.schema.names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _hold(self, repository: Repository) -> Self:
        """The one attribute that fitting sets, so that a failed call changes nothing."""
        self._fitted = repository
        return self

    @property
    def _repository(self) -> Repository:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fitted

    @property
    def _model(self) -> Model:
        return Model(self, self._repository)

    @property
    def _state(self) -> Fitted:
        return self._repository.state

    @property
    def _store(self) -> Store:
        """For methods marked `reads`."""
        with self._repository.reading() as view:
            return view.store

    @property
    def _counts_rows(self) -> bool:
        """Whether the method knows a weight only as copies of the row."""
        return False

    @property
    def _uses_blocks(self) -> bool:
        """Whether the method learns from words, rare tags and whole vectors too."""
        return False

    @property
    def _text_encoder(self) -> TextEncoder | None:
        return None

    def _require_libraries(self) -> None:
        """Fail now if fitting would need something that this system lacks."""

    @property
    def _stated(self) -> Stated:
        return {name: getattr(self, name) for name in OUTCOME_SETTINGS if hasattr(self, name)}

    @property
    def _roles(self) -> list[tuple[str, str | int]]:
        """The columns that settings name for a role, each after the tag of its encoder."""
        return named_roles(self._stated)

    def _reads(self, column: str) -> bool:
        kinds = self.column_types if isinstance(self.column_types, Mapping) else {}
        named = self.task, self.key, *(name for _, name in self._roles)
        return column in named or kinds.get(column) != "ignore"

    def _learn_schema(
        self, frame: pd.DataFrame, weights: Array, embedder: Embedder | None
    ) -> Schema:
        roles = self.task, self.key, self.column_types, self.categories
        return learn_schema(frame, weights, *roles, embedder, None, self._roles)

    def _check_settings(self) -> None:
        require_choice("on_unknown_task", self.on_unknown_task, ("prior", "warn", "error"))
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise setting_error(
                "n_jobs", f"must be a number of threads, or -1, not {self.n_jobs!r}.", self.n_jobs
            )
        require_seed(self.random_state)

    def _check_size(self, schema: Schema, outcome: Any) -> None:
        check_width(encoded_widths(schema))

    def _per_row(self, X: Any, ask: Callable[[Any, Batch], Array], costs: tuple[int, int]) -> Array:
        return self._model.per_row(self._query(X), ask, costs)

    def _query(self, X: Any, by_content: bool = False) -> Query:
        self._check_settings()
        return self._model.query(X, by_content)


@reads
def label_counts(model: FewShotEstimator, tasks: Array) -> Array:
    """How many rows each of these ids has, without listing every task as `tasks_` does."""
    return model._store.sizes(tasks)


def schema_of(model: FewShotEstimator) -> Schema:
    """How a fitted model encodes its columns, for the package's own use."""
    return model._state.schema
