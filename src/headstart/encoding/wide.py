"""A wide table, with a label column per task, as a long one with a task column."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.encoding.frames import as_frame, missing_column
from headstart.encoding.spelling import UNKNOWN, attach, attached
from headstart.encoding.text import as_texts
from headstart.encoding.warnings import MANY_CLASSES
from headstart.errors import InputError, listing


def stack_labels(
    table: Any, labels: str | Sequence[str], *, task: str = "task"
) -> tuple[pd.DataFrame, pd.Series]:
    """Treat each label column as a task named after it, and return pandas `X` and `y`.

    `labels` holds column names or globs such as "label_*". `X` has a row for each label that is
    not blank, under its index in `table`: the task in the column `task`, then the features.
    Labels keep their type if all columns agree on it, and otherwise become text.
    """
    frame = as_frame(table)
    names = label_columns(frame.columns.tolist(), labels)
    features = frame.drop(columns=names)
    if task in features.columns:
        raise InputError(
            f"The table already has a column named {task!r}, which the task ids would replace. "
            "Rename that column, or choose another name with task=."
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


def label_columns(names: list[str], wanted: str | Sequence[str]) -> list[str]:
    """The columns that names or globs pick, each once. An exact name is never read as a glob."""
    found: list[str] = []
    for pattern in [wanted] if isinstance(wanted, str) else map(str, wanted):
        if pattern in names:
            found.append(pattern)
        elif matched := [name for name in names if fnmatchcase(name, pattern)]:
            found.extend(matched)
        else:
            raise missing_column(pattern, names, "label")
    if not found:
        raise InputError("labels is empty. Name at least one label column.")
    return list(dict.fromkeys(found))


def _joined(columns: list[pd.Series]) -> pd.Series:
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
