"""Learn a prior from a frame that is too large for one process."""

from typing import TypeVar

import dask.dataframe as dd
from sklearn.utils import check_random_state

from headstart.cluster.census import Plan, take_census
from headstart.cluster.frames import column_names, require_task
from headstart.cluster.sampling import draw_sample
from headstart.core.classifier import FewShotClassifier
from headstart.core.settings import require_count, require_seed
from headstart.encoding.classes import Classes, learn_classes
from headstart.encoding.frames import find_column
from headstart.errors import InputError

Model = TypeVar("Model", bound=FewShotClassifier)


def fit(model: Model, frame: dd.DataFrame, label: str = "y", *, max_rows: int = 500_000) -> Model:
    """Fit `model` on a random sample of whole tasks, and return it.

    At every size the model holds the prior and no task's rows. Give `predict` the labelled rows.

    Parameters
    ----------
    model
        Any estimator with a task column. Its `random_state` also chooses the sample.
    frame
        Labelled rows, which are read twice. A task's rows may be in any partitions.
    label
        The column to predict. The classes come from the whole frame.
    max_rows
        About how many rows come to the client. A frame within it gives one machine's prior.
    """
    plan = _plan(model, column_names(frame, "frame"), label, max_rows)
    partitions = frame.to_delayed()
    census = take_census(partitions, plan)
    if not len(census.hashes):
        raise InputError("The table has no labelled rows.")
    labels, declared = census.labels.infer_objects(), model.classes
    classes = learn_classes(labels, declared)
    Classes(label, classes).encode(labels)  # an undeclared class is an error, sampled or not
    sample = draw_sample(partitions, census, plan)
    y = sample.pop(plan.label)
    if declared is None and y.nunique() < len(classes):
        model.classes = classes.tolist()
    try:
        model.fit(sample, y)
    finally:
        model.classes = declared
    return model.forget(model.tasks_)


def _plan(model: FewShotClassifier, names: list[str], label: str, max_rows: int) -> Plan:
    require_seed(model.random_state)
    require_count("max_rows", max_rows)
    label = find_column(names, label, "label")
    if label in (model.task, model.key):
        raise InputError(f"{label!r} is the task or the key, so it cannot be the label.")
    others = [name for name in names if name != label]
    task = find_column(others, require_task(model.task), "task")
    key = None if model.key is None else find_column(others, model.key, "key")
    seed = int(check_random_state(model.random_state).randint(2**31 - 1))
    return Plan(task, key, label, int(max_rows), seed)
