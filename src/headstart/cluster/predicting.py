"""Adapt and predict partition by partition, so that no process holds all the tasks."""

import copy
import pickle
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import dask
import dask.dataframe as dd
from dask.delayed import Delayed

from headstart.cluster.frames import column_names, require_task
from headstart.cluster.graphs import deferred, joined
from headstart.cluster.routing.routes import Job, in_place, routed
from headstart.cluster.routing.shuffling import arrived, by_task
from headstart.core.answers import answers_for
from headstart.core.estimator import FewShotEstimator, schema_of
from headstart.encoding.cells.frames import find_column
from headstart.errors import InputError, warn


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
    """Predict a Dask frame's rows, each by its own task's labels.

    Each task's labels are brought to its queries, where a copy of the model adapts on them. The
    answers are those that one machine would give. If a worker dies, Dask redoes its share.

    The manual says [when rows are shuffled, and how columns keep their types](../cluster.md).

    Parameters
    ----------
    model : fitted estimator
        It must have a task column, and it does not change. Labels that it already holds count too.
    labelled : dask.dataframe.DataFrame or None
        Rows to adapt on. A task's rows may be in any partitions.
    query : dask.dataframe.DataFrame
        Rows to predict. Give it at least one partition for each core.
    label : str, default="y"
        The column of `labelled` that holds the labels.
    weight : str, optional
        Its column of sample weights. The default is the column that the fit used. If `labelled`
        lacks that one, each row counts once, with a warning.
    prefix : str, default=""
        Text to put before the name of each new column.
    quantiles : list of float, optional
        For a regressor, levels such as 0.25. Each adds a column such as `q_0.25`.
    interval : float, optional
        A level such as 0.8. For a classifier, it adds a credible interval for each probability, as
        in `low_80_yes` and `high_80_yes`. For a regressor, it replaces the 90% interval.
    reasons : int, optional
        For a transfer model, how many of the columns that move each row most to name, as in
        `reason_1` and `contribution_1`.

    Returns
    -------
    dask.dataframe.DataFrame
        A lazy frame of the query's columns and `prediction`. A classifier adds `p_<class>` for
        each class. A regressor predicts the mean, and adds a 90% interval as `low_90` and
        `high_90`. Rows keep their index, but not their order.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import headstart as hs
    >>> pixels = hs.datasets.make_bitmaps(50, 50)  # simulated
    >>> labelled = dd.from_pandas(pixels, npartitions=2)
    >>> model = hs.cluster.fit(hs.LearnedPriorLogistic(task="task"), labelled, label="label")
    >>> query = labelled.drop(columns="label")
    >>> answers = hs.cluster.predict(model, labelled, query, label="label").compute()
    >>> len(answers), answers.columns.tolist()
    (200, ['task', 'x', 'y', 'prediction', 'p_0', 'p_1'])
    """
    require_task(model.task)
    model = copy.deepcopy(model)  # of a model in a database, this is a copy in memory
    kinds = model.columns_.set_index("column")["read_as"]
    task, schema = str((kinds == "task").idxmax()), schema_of(model)
    used, is_open = [encoder.name for encoder in schema.encoders], schema.own is not None
    needed = {
        name: schema.roles.get(name, "feature") for name in used if not schema.may_lack(name)
    } | {task: "task"}
    _require_columns(query, "query", needed)
    columns = answers_for(model, prefix, quantiles, interval, reasons)
    columns.require_room(query, "a prefix, for example new_")
    job = Job(model, columns, task, label, weight)
    meta = job.answer(query._meta)  # a bad setting fails here, before any work
    if "choice" in schema.role_slots:  # a set is checked and predicted as a whole
        query = _together(query, task)
    if labelled is None:
        query = query.optimize()  # this may merge partitions, so it comes before their divisions
        return deferred(partial(in_place, query, _shipped(job), meta), meta, query.divisions)
    if "group" in schema.role_slots:
        raise InputError(
            "With groups, a label informs tasks on other workers too. Adapt the model on the "
            "labelled rows first, and then predict without them.",
            setting="groups",
        )
    needed |= schema.roles | {label: "label"} | dict.fromkeys(kinds.index[kinds == "key"], "key")
    needed |= {} if schema.order is None else {schema.order: "order"}
    if weight is None and model.weight_name_ in column_names(labelled, "labelled"):
        weight = model.weight_name_
    if weight is not None:
        needed[weight] = "weight"
    elif model.weight_name_:
        warn(f"The labelled rows have no column {model.weight_name_!r}, so each counts once.")
    _require_columns(labelled, "labelled", needed)
    read = [name for name in labelled.columns if is_open or name in needed or name in used]
    job, labelled = replace(job, weight=weight), labelled[read]
    if "choice" in schema.role_slots:
        labelled = _together(labelled, task)
    build = partial(routed, query, labelled, task, _shipped(job), job.encode(labelled._meta), meta)
    return deferred(build, meta, (None,) * (query.npartitions + 1))


def _together(frame: dd.DataFrame, task: str) -> dd.DataFrame:
    """With each task's rows in one partition."""
    parts = by_task(frame, task, frame.npartitions)
    return joined(
        [dask.delayed(arrived)(part, dask.delayed(frame._meta, traverse=False)) for part in parts],
        frame._meta,
    )


def _shipped(job: Job) -> Delayed:
    """As bytes, the model is safe from later changes and from Dask, which rebuilds dataclasses."""
    return dask.delayed(pickle.loads)(pickle.dumps(job))


def _require_columns(frame: dd.DataFrame, title: str, roles: dict[str, str]) -> None:
    names = column_names(frame, title)
    for name, role in roles.items():
        find_column(names, name, role, table=f"The {title} table")
