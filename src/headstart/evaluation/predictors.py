"""The methods under comparison, each as a function from source rows to a predictor of episodes."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from headstart.compute import Array
from headstart.core.describing.notes import on_unused_blocks
from headstart.encoding.text.embedding import Embedder, TextEncoder
from headstart.errors import InputError, listing, mention, setting_error
from headstart.evaluation.fitting import adapt_and_predict, can_adapt, fit_on, last_step
from headstart.evaluation.outside import refit_and_predict, takes_raw_table
from headstart.evaluation.splitting.splits import Episodes
from headstart.evaluation.table import Table
from headstart.methods.registry import DEFAULT_METHOD, method_name
from headstart.report.wording import POOLED

Predictor = Callable[[Episodes], Array]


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
        raise setting_error("text_encoder", "is a setting of the transfer method only.")
    shared = None if text_encoder is None else Embedder(text_encoder)
    for step in steps:
        if embedder := shared if step.text_encoder is None else Embedder(step.text_encoder):
            embedder.remember()
            step.set_params(text_encoder=embedder)


def open_their_columns(estimators: Iterable[Any]) -> None:
    steps = [step for step in map(last_step, estimators) if hasattr(step, "open_columns")]
    if not steps:
        raise setting_error("open_columns", "is a setting of the transfer method only.")
    for step in steps:
        step.set_params(open_columns=True)


def share_groups(estimators: Iterable[Any], groups: Any) -> None:
    """The other methods see those columns as ordinary ones."""
    for step in map(last_step, estimators):
        if groups is not None and getattr(step, "groups", "") is None:
            step.set_params(groups=groups)


def note_unused_blocks(estimators: dict[str, Any], table: Table) -> None:
    """Once for all methods, whose own fits keep quiet."""
    names = [
        name
        for name, each in estimators.items()
        if each is not None
        and not takes_raw_table(each)
        and not getattr(last_step(each), "_uses_blocks", False)
    ]
    if names:
        on_unused_blocks(table.schema, "Each of " * (len(names) > 1) + listing(names))


def fit_predictor(estimator: Any, table: Table, sources: Array) -> Predictor:
    if estimator is None:
        guess = table.kind.guess(table.labels[sources], table.weights[sources])
        return lambda episodes: np.tile(guess, (len(episodes.test.rows), 1))
    if not can_adapt(estimator):
        return partial(refit_and_predict, estimator, table, sources)
    model = fit_on(estimator, table, sources, table.task_of[sources])
    return partial(adapt_and_predict, model, table)


def _name(estimator: Any) -> str:
    if not can_adapt(estimator):
        return type(estimator).__name__
    model = getattr(estimator, "model", "logistic")
    return method_name(estimator) + ("" if model == "logistic" else f"-{model}")


def _configured(method: Any, table: Table, seed: int) -> Any:
    kind = table.kind
    if isinstance(method, str):
        if method == kind.wording.naive:
            if kind.is_guessed:
                return None
            blind = {each.name: "ignore" for each in table.schema.encoders if each.features}
            blind.pop(table.schema.order or "", None)
            return _configured(kind.estimator_class(POOLED)(None, column_types=blind), table, seed)
        method = kind.estimator_class(method)(None)
    if not kind.suits(method):
        raise InputError(
            f"{method!r} is neither a method's name nor a {kind.estimator_noun}, which "
            + mention("outcome", kind.wording.outcome)
            + " needs.",
            setting="methods",
            value=method,
        )
    estimator = clone(method)
    last = last_step(estimator)
    if can_adapt(last):
        last.set_params(**kind.settings(), on_unknown_task="prior")
    elif table.weighted and not _takes_weights(last):
        raise InputError(f"{type(last).__name__} takes no weights, so it cannot be compared here.")
    if last.get_params().get("random_state", 0) is None:
        last.set_params(random_state=seed)
    return estimator


def _takes_weights(estimator: Any) -> bool:
    """A search passes them on to the estimator inside it."""
    if has_fit_parameter(estimator, "sample_weight"):
        return True
    return hasattr(estimator, "cv") and has_fit_parameter(
        getattr(estimator, "estimator", estimator), "sample_weight"
    )
