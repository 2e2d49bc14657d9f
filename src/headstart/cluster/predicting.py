"""Adapt and predict partition by partition, so that no process holds all the tasks."""

import copy
import pickle
import warnings
from collections.abc import Sequence

import dask
import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed

from headstart.cluster.frames import column_names, require_task
from headstart.cluster.shuffling import by_task, in_order
from headstart.core.answers import Answers, answers_for
from headstart.core.estimator import FewShotEstimator, schema_of
from headstart.core.notes import rehearsal
from headstart.encoding.frames import find_column
from headstart.encoding.labels import as_weights
from headstart.errors import DataWarning, InputError


def predict(
    model: FewShotEstimator,
    labelled: dd.DataFrame | None,
    query: dd.DataFrame,
    label: str = "y",
    *,
    weight: str | None = None,
    prefix: str = "",
    quantiles: Sequence[float] | None = None,
    interval: float | None = None,
    reasons: int | None = None,
) -> dd.DataFrame:
    """A lazy frame of the query's columns, `prediction`, and `p_<class>` for each class.

    For a number, `prediction` is the mean, and `low_90` and `high_90` are a 90% interval. Rows keep
    their index, but not their order. `model` does not change.

    Parameters
    ----------
    model
        A fitted model with a task column. Labels that it already holds count too.
    labelled
        Rows to adapt on, or `None`. A task's rows may be in any partitions.
    query
        Rows to predict.
    label
        The column of `labelled` that holds the labels.
    weight
        Its column of sample weights. The default is the model's `weight_name_`, if it is there.
    prefix
        Put before the name of each new column.
    quantiles
        For a regressor, levels such as 0.25. Each adds a column such as `q_0.25`.
    interval, reasons
        An interval's level, and a number of reasons per row, as for `headstart predict`.
    """
    require_task(model.task)
    kinds = model.columns_.set_index("column")["read_as"]
    task, schema = str((kinds == "task").idxmax()), schema_of(model)
    used, is_open = [encoder.name for encoder in schema.encoders], schema.own is not None
    needed = dict.fromkeys([] if is_open else used, "feature") | {task: "task"}
    _require_columns(query, "query", {k: v for k, v in needed.items() if k != schema.order})
    columns = answers_for(model, prefix, quantiles, interval, reasons)
    columns.require_room(query, "a prefix, for example new_")
    meta = _predict(query._meta, model, columns)  # a bad setting fails here, before any work
    # As bytes, the model is safe from later changes and from Dask, which rebuilds dataclasses.
    shipped = dask.delayed(pickle.loads)(pickle.dumps(model))
    if labelled is None:
        query = query.optimize()  # this may merge partitions, so it comes before their divisions
        answers = [dask.delayed(_predict)(rows, shipped, columns) for rows in query.to_delayed()]
        return _joined(answers, meta, query.divisions)
    needed |= {label: "label"} | dict.fromkeys(kinds.index[kinds == "key"], "key")
    needed |= {} if schema.order is None else {schema.order: "order"}
    if weight is None and model.weight_name_ in column_names(labelled, "labelled"):
        weight = model.weight_name_
    if weight is not None:
        needed[weight] = "weight"
    elif model.weight_name_:
        message = f"The labelled rows have no column {model.weight_name_!r}, so each counts once."
        warnings.warn(message, DataWarning, stacklevel=2)
    _require_columns(labelled, "labelled", needed)
    partitions = max(labelled.npartitions, query.npartitions)
    pairs = zip(
        by_task(query, task, partitions).to_delayed(),
        by_task(labelled if is_open else labelled[list(needed)], task, partitions).to_delayed(),
        strict=True,
    )
    answer = dask.delayed(_adapt_and_predict)
    answers = [answer(*pair, shipped, label, weight, columns) for pair in pairs]
    return _joined(answers, meta)


def _joined(
    parts: list[Delayed], meta: pd.DataFrame, divisions: tuple | None = None
) -> dd.DataFrame:
    with dask.config.set({"dataframe.convert-string": False}):  # it would turn any object into text
        return dd.from_delayed(parts, meta=meta, divisions=divisions, verify_meta=False)


def _require_columns(frame: dd.DataFrame, title: str, roles: dict[str, str]) -> None:
    names = column_names(frame, title)
    for name, role in roles.items():
        try:
            find_column(names, name, role)
        except InputError as error:
            raise InputError(str(error).replace("The table", f"The {title} table", 1)) from None


def _adapt_and_predict(
    query: pd.DataFrame,
    labelled: pd.DataFrame,
    model: FewShotEstimator,
    label: str,
    weight: str | None,
    columns: Answers,
) -> pd.DataFrame:
    if len(labelled):
        rows = in_order(labelled)
        weights = None if weight is None else rows[weight]
        model = copy.deepcopy(model)
        # Some methods would take on a new class, but the output's columns are already fixed.
        model._state.outcome.encode(rows[label][as_weights(weights, rows, whole=False) > 0])
        with rehearsal():
            model.adapt(rows, rows[label], weights)
    return _predict(in_order(query), model, columns)


def _predict(query: pd.DataFrame, model: FewShotEstimator, columns: Answers) -> pd.DataFrame:
    return query.assign(**columns.of(model, query))
