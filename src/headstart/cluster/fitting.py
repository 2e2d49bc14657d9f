"""Learn a prior from a frame that is too large for one process."""

from typing import TypeVar

import dask
import dask.dataframe as dd
import pandas as pd
from sklearn.utils import check_random_state

from headstart.cluster.counting import Plan, count_tasks
from headstart.cluster.frames import column_names, require_task
from headstart.cluster.sampling import draw_sample
from headstart.core.estimator import FewShotEstimator
from headstart.core.settings import require_count, require_seed
from headstart.encoding.cells.frames import find_column
from headstart.errors import InputError
from headstart.outcomes.labels import as_weights

Model = TypeVar("Model", bound=FewShotEstimator)


def fit(
    model: Model,
    frame: dd.DataFrame,
    label: str = "y",
    *,
    weight: str | None = None,
    max_rows: int = 500_000,
) -> Model:
    """Learn a prior from a Dask frame, by fitting on a random sample of whole tasks.

    This uses the current `distributed.Client`, or Dask's threads if there is none. It needs the
    `cluster` extra.

    Parameters
    ----------
    model : estimator
        Any of headstart's estimators, with a task column. Its `random_state` also seeds the sample.
    frame : dask.dataframe.DataFrame
        Labelled rows, which are read twice. A task's rows may be in any partitions.
    label : str, default="y"
        The column to predict. Every row's label is checked.
    weight : str, optional
        A column of sample weights, which is then not a feature.
    max_rows : int, default=500000
        About how many rows the sample has. Very large tasks are thinned. A frame within this size
        gives the same prior as `model.fit` does on one machine.

    Returns
    -------
    estimator
        `model` itself, fitted. It is an ordinary model, but it **holds no task's labels**, so give
        those to [`predict`][headstart.cluster.predict].

    Notes
    -----
    Column types and categories come from the sample, so declare any rare levels that matter in
    the estimator's `categories`. Classes come from the whole frame. A regressor chooses its
    likelihood on the sample.

    To renew the prior, call this function again. The model's `refresh` would learn only from the
    rows that it has adapted on since, and refuses while those are far fewer.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import headstart as hs
    >>> pixels = hs.datasets.make_bitmaps(50, 50)  # simulated
    >>> labelled = dd.from_pandas(pixels, npartitions=2)
    >>> model = hs.cluster.fit(hs.LearnedPriorLogistic(task="task"), labelled, label="label")
    >>> model.classes_.tolist(), len(model.tasks_)
    ([0, 1], 0)
    """
    plan = _plan(model, column_names(frame, "frame"), label, weight, max_rows)
    model._require_libraries()
    partitions = frame.to_delayed()
    if weight is not None:
        partitions = [dask.delayed(_without_zero_weights)(rows, weight) for rows in partitions]
    counts = count_tasks(partitions, plan)
    if not len(counts.hashes):
        raise InputError("The table has no labelled rows.")
    sample = draw_sample(partitions, counts, plan)
    y, weights = sample.pop(plan.label), None if weight is None else sample.pop(weight)
    settings = plan.outcomes.kind_for(y, plan.stated).restated(counts.labels, y, plan.stated)
    own = {name: getattr(model, name) for name in settings}
    try:
        model.set_params(**settings).fit(sample, y, weights)
    finally:
        model.set_params(**own)
    return model.forget(model.tasks_)


def _without_zero_weights(rows: pd.DataFrame, weight: str) -> pd.DataFrame:
    return rows[as_weights(rows[weight], rows, whole=False) > 0]


def _plan(
    model: FewShotEstimator, names: list[str], label: str, weight: str | None, max_rows: int
) -> Plan:
    require_seed(model.random_state)
    require_count("max_rows", max_rows)
    label = find_column(names, label, "label")
    if label in (model.task, model.key):
        raise InputError(
            f"{label!r} is the task or the key, so it cannot be the label.",
            column=label,
            setting="label",
        )
    if weight is not None and find_column(names, weight, "weight") in (
        model.task,
        model.key,
        label,
    ):
        raise InputError(
            f"{weight!r} is the task, the key or the label, so it cannot be the weight.",
            setting="weight",
            value=weight,
        )
    others = [name for name in names if name not in (label, weight)]
    task = find_column(others, require_task(model.task), "task")
    key = None if model.key is None else find_column(others, model.key, "key")
    if (sets := model._stated.get("choice")) is not None:  # they stay or go whole, as keys do
        key = find_column(others, sets, "choice")
    seed = int(check_random_state(model.random_state).randint(2**31 - 1))
    return Plan(task, key, label, int(max_rows), seed, model._outcomes, model._stated)
