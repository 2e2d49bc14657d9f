"""The methods under comparison, each as a function from source rows to a predictor of episodes."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from headstart.compute import Array
from headstart.core.estimator import FewShotEstimator
from headstart.core.notes import rehearsal
from headstart.encoding.embedding import Embedder, TextEncoder
from headstart.errors import InputError
from headstart.evaluation.kind import Kind
from headstart.evaluation.splits import Episodes
from headstart.evaluation.table import Table
from headstart.methods.registry import DEFAULT_METHOD, method_name

Predictor = Callable[[Episodes], Array]

_REHEARSED_EVERY = 3  # one source task in this many shows how large a regressor's errors are
_TASK_INDICATORS = 300  # the matrix is dense, so it cannot have a column for every task


def named_methods(methods: Any) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        return {str(name): method for name, method in methods.items()}
    if not isinstance(methods, list | tuple):
        methods = [] if methods is None else [methods]
    named: dict[str, Any] = {}
    for method in methods:
        name = method if isinstance(method, str) else _name(last_step(method))
        repeated = name in named and named[name] != method
        named[f"{name}-{len(named) + 1}" if repeated else name] = method
    return named


def named_estimators(methods: Any, table: Table, seed: int) -> dict[str, Any]:
    """Unfitted estimators by name, baselines last. The one that ignores the columns needs none."""
    named = named_methods(table.kind.default_methods if methods is None else methods)
    baselines = {name: named.pop(name, name) for name in table.kind.wording.baselines}
    methods = (named or {DEFAULT_METHOD: DEFAULT_METHOD}) | baselines
    return {name: _configured(method, table, seed) for name, method in methods.items()}


def share_text_encoder(estimators: Iterable[Any], text_encoder: TextEncoder | None) -> None:
    """Folds meet the same texts, so each estimator gets an encoder that remembers its vectors."""
    steps = [last_step(each) for each in estimators if can_adapt(each)]
    steps = [step for step in steps if "text_encoder" in step.get_params()]
    if text_encoder is not None and not steps:
        raise InputError("text_encoder is a setting of the transfer method only.")
    shared = None if text_encoder is None else Embedder(text_encoder)
    for step in steps:
        if embedder := shared if step.text_encoder is None else Embedder(step.text_encoder):
            embedder.remember()
            step.set_params(text_encoder=embedder)


def fit_predictor(estimator: Any, table: Table, sources: Array) -> Predictor:
    if estimator is None:
        guess = table.kind.guess(table.labels[sources])
        return lambda episodes: np.tile(guess, (len(episodes.test.rows), 1))
    if not can_adapt(estimator):
        return partial(_refit_and_predict, estimator, table, sources)
    model = clone(estimator).fit(*table.labelled(sources, table.task_of[sources]))
    return partial(_adapt_and_predict, model, table)


def last_step(estimator: Any) -> Any:
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def at_last_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The last step, and the rows as it sees them. A pipeline does not pass on our own methods."""
    while isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    return model, X


def can_adapt(estimator: Any) -> bool:
    return isinstance(last_step(estimator), FewShotEstimator)


def adapted(model: Any, X: Any, y: Any, kind: Kind) -> Any:
    """A copy of a model, or of a pipeline that ends in one, with these labels added."""
    model = copy.deepcopy(model)
    if len(y):
        step, X = at_last_step(model, X)
        with rehearsal():
            step.adapt(X, kind.admissible(step, y))
    return model


def _name(estimator: Any) -> str:
    if not can_adapt(estimator):
        return type(estimator).__name__
    model = getattr(estimator, "model", "logistic")
    return method_name(estimator) + ("" if model == "logistic" else f"-{model}")


def _configured(method: Any, table: Table, seed: int) -> Any:
    kind = table.kind
    if isinstance(method, str):
        if method == kind.wording.naive:
            return None
        method = kind.estimator_class(method)(None)
    if not kind.suits(method):
        raise InputError(
            f"{method!r} is neither a method's name nor a {kind.estimator_noun}, which "
            f"outcome={kind.wording.outcome!r} needs."
        )
    estimator = clone(method)
    last = last_step(estimator)
    if can_adapt(last):
        shared = table.settings()
        last.set_params(**kind.settings(), on_unknown_task="prior")
        if last is estimator:
            own = {name: getattr(last, name) or {} for name in ("column_types", "categories")}
            shared["column_types"] = {
                name: kind
                for name, kind in shared["column_types"].items()
                if name not in own["categories"]
            }
            last.set_params(task=shared["task"], **{name: shared[name] | own[name] for name in own})
    if last.get_params().get("random_state", 0) is None:
        last.set_params(random_state=seed)
    return estimator


def _adapt_and_predict(model: Any, table: Table, episodes: Episodes) -> Array:
    """Each episode is a new task with a negative id, so one call serves them all."""
    labelled, test = episodes.labelled, episodes.test
    model = adapted(model, *table.labelled(labelled.rows, -1 - labelled.owners), table.kind)
    with rehearsal():
        return table.kind.predict(*at_last_step(model, table.rows(test.rows, -1 - test.owners)))


def _refit_and_predict(estimator: Any, table: Table, sources: Array, episodes: Episodes) -> Array:
    """Any other estimator is refitted on the sources and one episode of every new task."""
    labelled, test = episodes.labelled, episodes.test
    residuals = cache(partial(_residuals, estimator, table, sources, episodes.shots))
    features = _features(estimator, table, sources, np.unique(table.task_of[test.rows]))
    repeats = episodes.repeat if episodes.shots else 0 * episodes.repeat
    parts = []
    for repeat in np.unique(repeats):
        known = np.r_[sources, labelled.rows[repeats[labelled.owners] == repeat]]
        asked = repeats[test.owners] == repeat
        model = clone(estimator).fit(features(known), table.labels[known])
        parts.append(table.kind.predict_outside(model, features(test.rows[asked]), residuals))
    by_repeat = np.argsort(repeats[test.owners], kind="stable")
    return np.concatenate(parts)[np.argsort(by_repeat)]


def _residuals(estimator: Any, table: Table, sources: Array, shots: int) -> Array:
    """A regressor's errors on source tasks that it meets as new, with `shots` labels each."""
    tasks = np.unique(table.task_of[sources])[::_REHEARSED_EVERY]
    rows = table.tasks.select(tasks)
    asked = rows.rows[rows.ranks >= np.minimum(shots, rows.sizes - 1)[rows.owners]]
    known = sources[~np.isin(sources, asked)]
    known = known if len(known) else sources  # a lone source task cannot be held out
    features = _features(estimator, table, sources, tasks)
    model = clone(estimator).fit(features(known), table.labels[known])
    return table.labels[asked] - np.ravel(model.predict(features(asked)))


def _features(estimator: Any, table: Table, sources: Array, new_tasks: Array) -> Callable[..., Any]:
    if isinstance(estimator, Pipeline) and isinstance(estimator[0], ColumnTransformer):
        return table.frame.take
    numeric = table.numeric(sources)
    marked = np.r_[new_tasks, np.unique(table.task_of[sources])][:_TASK_INDICATORS]
    places = marked, np.arange(len(marked))
    indicators = csr_array((np.ones(len(marked)), places), (len(table.names), len(marked)))
    return lambda rows: np.hstack([numeric(rows), indicators[table.task_of[rows]].toarray()])
