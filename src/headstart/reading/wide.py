"""A wide table, with a label column per task or per time, as a long one."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.encoding.cells.frames import as_frame, missing_column
from headstart.encoding.cells.spelling import UNKNOWN, attach, attached
from headstart.encoding.cells.texts import as_texts
from headstart.encoding.checks.warnings import MANY_CLASSES
from headstart.errors import InputError, listing, mention, setting_error
from headstart.outcomes.outcome import is_ordered


def stack_labels(
    table: Any, labels: str | Sequence[str], *, task: str = "task"
) -> tuple[pd.DataFrame, pd.Series]:
    """Turn a wide table, with a label column per task, into the long one that `fit` takes.

    Parameters
    ----------
    table : table
        A pandas, polars or pyarrow table. Each label column becomes a task named after it, and
        the other columns are the features.
    labels : str or list of str
        The label columns, as names or as globs such as "label_*".
    task : str, default="task"
        The name of the new column of task ids.

    Returns
    -------
    X : DataFrame
        A row for each label that is not blank, under its index in `table`: the task, and then the
        features.
    y : Series
        The labels. They keep their type if all the columns agree on it, and otherwise become text.
        Whole numbers and floats together stay numbers if they have over 20 different values.

    Notes
    -----
    Drop any row id first, or give it to the estimator as its `key`. Stacking repeats it, so `fit`
    can no longer tell that it is an id.

    The tasks share their rows. So in an evaluation, the sources have already seen the inputs that
    a new task is scored on, though with their own labels.

    Examples
    --------
    >>> import pandas as pd
    >>> import headstart as hs
    >>> songs = pd.DataFrame({"tempo": [60, 140], "label_calm": [1, 0], "label_sad": [1, None]})
    >>> X, y = hs.stack_labels(songs, "label_*")
    >>> X.assign(y=y.to_numpy())
             task  tempo  y
    0  label_calm     60  1
    1  label_calm    140  0
    0   label_sad     60  1
    """
    frame = as_frame(table)
    names = label_columns(frame.columns.tolist(), labels, "labels")
    features = frame.drop(columns=names)
    if task in features.columns:
        raise InputError(
            f"The table already has a column named {task!r}, which the task ids would replace. "
            "Rename that column, or choose another name with "
            + mention("task", in_python="task=")
            + ".",
            column=task,
            setting="task",
        )
    filled = {name: np.flatnonzero(as_texts(frame[name]).codes >= 0) for name in names}
    columns = [frame[name].iloc[rows] for name, rows in filled.items() if len(rows)]
    if not columns:
        raise InputError(f"There are no labels: every cell of {listing(names)} is blank.")
    X = features.iloc[np.concatenate(list(filled.values()))].copy()
    X.insert(0, task, np.repeat(names, [len(rows) for rows in filled.values()]))
    y = _joined(columns).set_axis(X.index).rename("label")
    y.attrs, spellings = {}, {attached(frame).get(name, UNKNOWN) for name in names}
    attach(y, {"label": spellings.pop() if len(spellings) == 1 else UNKNOWN})
    return X, y


def stack_times(table: pd.DataFrame, names: list[str], order: str, label: str) -> pd.DataFrame:
    """A row for each cell of these columns, with the column's name as its `order`."""
    others = table.drop(columns=names).iloc[np.tile(np.arange(len(table)), len(names))]
    times = pd.array(np.repeat(names, len(table)), "string[pyarrow]")
    labels = pd.concat([table[name] for name in names]).array
    return others.assign(**{order: times, label: labels})


def label_columns(names: list[str], wanted: str | Sequence[str], setting: str = "") -> list[str]:
    """The columns that names or globs pick, each once. An exact name is never read as a glob."""
    found: list[str] = []
    for pattern in [wanted] if isinstance(wanted, str) else map(str, wanted):
        if pattern in names:
            found.append(pattern)
        elif matched := [name for name in names if fnmatchcase(name, pattern)]:
            found.extend(matched)
        else:
            raise missing_column(pattern, names, "label", setting)
    if not found:
        raise setting_error("labels", "is empty. Name at least one label column.")
    return list(dict.fromkeys(found))


def _joined(columns: list[pd.Series]) -> pd.Series:
    if is_ordered(columns[0]) and all(each.dtype == columns[0].dtype for each in columns):
        return pd.concat(columns, ignore_index=True)
    plain = [_plain(column) for column in columns]
    kinds = {infer_dtype(column) for column in plain}
    # Among many different numbers, a column may hold only whole ones by chance.
    numbers = kinds == {"integer", "floating"} and pd.concat(plain).nunique() > MANY_CLASSES
    if len(kinds) > 1 and not numbers:
        spelled = map(as_texts, plain)
        plain = [pd.Series(texts.distinct[texts.codes]) for texts in spelled]
    return pd.concat(plain, ignore_index=True)


def _plain(column: pd.Series) -> pd.Series:
    """Undo what blanks did to a column's type: they turn integers to floats, for example."""
    values = column.astype(object).infer_objects()
    if values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < 2**53)).all():
        return values.astype(np.int64)
    return values
