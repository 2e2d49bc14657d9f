"""Adapt and predict partition by partition, so that no process holds all the tasks."""

import copy
import pickle
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import dask
import dask.dataframe as dd
from dask.delayed import Delayed

from headstart.cluster.frames import column_names, require_task
from headstart.cluster.graphs import deferred
from headstart.cluster.routes import Job, in_place, routed
from headstart.core.answers import answers_for
from headstart.core.estimator import FewShotEstimator, schema_of
from headstart.encoding.frames import find_column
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
        Rows to adapt on, or `None`. A task's rows may be in any partitions. If they are in a few,
        as in files sorted or split by task, nothing is shuffled.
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
    model = copy.deepcopy(model)  # of a model in a database, this is a copy in memory
    kinds = model.columns_.set_index("column")["read_as"]
    task, schema = str((kinds == "task").idxmax()), schema_of(model)
    used, is_open = [encoder.name for encoder in schema.encoders], schema.own is not None
    needed = dict.fromkeys([] if is_open else used, "feature") | {task: "task"}
    _require_columns(query, "query", {k: v for k, v in needed.items() if k != schema.order})
    columns = answers_for(model, prefix, quantiles, interval, reasons)
    columns.require_room(query, "a prefix, for example new_")
    job = Job(model, columns, task, label, weight)
    meta = job.answer(query._meta)  # a bad setting fails here, before any work
    if labelled is None:
        query = query.optimize()  # this may merge partitions, so it comes before their divisions
        return deferred(partial(in_place, query, _shipped(job), meta), meta, query.divisions)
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
    job, labelled = replace(job, weight=weight), labelled if is_open else labelled[list(needed)]
    build = partial(routed, query, labelled, task, _shipped(job), job.encode(labelled._meta), meta)
    return deferred(build, meta, (None,) * (query.npartitions + 1))


def _shipped(job: Job) -> Delayed:
    """As bytes, the model is safe from later changes and from Dask, which rebuilds dataclasses."""
    return dask.delayed(pickle.loads)(pickle.dumps(job))


def _require_columns(frame: dd.DataFrame, title: str, roles: dict[str, str]) -> None:
    names = column_names(frame, title)
    for name, role in roles.items():
        try:
            find_column(names, name, role)
        except InputError as error:
            raise InputError(str(error).replace("The table", f"The {title} table", 1)) from None
