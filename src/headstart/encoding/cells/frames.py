"""Any supported table as a pandas frame with text column names."""

from collections.abc import Callable, Collection
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from headstart.compute import Array
from headstart.encoding.cells.arrow import from_library, is_awkward, to_pandas
from headstart.encoding.cells.dicts import from_dicts, is_dicts
from headstart.errors import InputError, did_you_mean, listing

_SHOWN = 80  # characters of a cell in a message


def has_names(table: Any) -> bool:
    if isinstance(table, pd.DataFrame) or is_dicts(table):
        return True
    return nw.dependencies.is_into_dataframe(table)


def as_frame(table: Any, used: Callable[[str], bool] = lambda name: True) -> pd.DataFrame:
    """Columns that have a position instead of a name are called x0, x1 and so on.

    A column that is not `used` is not converted, and may come out blank.
    """
    if isinstance(table, pd.DataFrame):
        frame = table
    elif is_dicts(table):
        frame = from_dicts(table)
    elif has_names(table):
        if isinstance(table, pa.Table):
            _require_distinct(table.column_names)
        return from_library(table, used)
    else:
        frame = pd.DataFrame(_as_matrix(table), copy=False).rename_axis("row")
    labels = frame.columns.tolist()
    _require_distinct(names := [_name(label) for label in labels])
    frame = frame if names == labels else frame.set_axis(names, axis="columns")
    kinds = zip(names, frame.dtypes, strict=True)
    if awkward := [name for name, kind in kinds if is_awkward(kind) and used(name)]:
        frame = frame.copy(deep=False)
        for name in awkward:
            frame[name] = to_pandas(pa.table({name: frame[name]})[name])
    return frame


def find_column(
    names: list[str], wanted: str | int, role: str, setting: str = "", table: str = "The table"
) -> str:
    """The name of the column that the user gave by name or by position."""
    if _name(wanted) in names:
        return _name(wanted)
    if isinstance(wanted, Integral) and -len(names) <= int(wanted) < len(names):
        return names[int(wanted)]
    raise missing_column(str(wanted), names, role, setting, table)


def missing_column(
    name: str, names: Collection[str], role: str, setting: str = "", table: str = "The table"
) -> InputError:
    """A column with a role, such as the task's, is named by the setting of that name."""
    hint = did_you_mean(name, names) or f" Its columns are {listing(names, 12)}."
    named_by = setting or (None if role == "feature" else role)
    message = f"{table} has no {role} column {name!r}.{hint}"
    return InputError(message, column=name, setting=named_by)


def cell_error(
    column: pd.Series, bad: Array, problem: str, setting: str | None = None
) -> InputError:
    """An error for the first bad cell. A named index, such as a file's lines, names the row."""
    cell, others = first_cell(column, bad), int(bad.sum()) - 1
    row = f"{column.index.name or 'row'} {cell['row']}"
    more = f" (and {others:,} more)" if others else ""
    shown = "a blank" if cell["value"] is None else repr(_shortened(column.iloc[bad.argmax()]))
    message = f"Column {column.name!r} has {shown} at {row}{more}, " + problem
    return InputError(message, setting=setting, **cell)


def first_cell(column: pd.Series, bad: Array) -> dict[str, Any]:
    """The fields of an error about the first bad cell, as plain Python values."""
    [(row, value)] = column.iloc[[bad.argmax()]].items()
    blank = pd.api.types.is_scalar(value) and (pd.isna(value) or not str(value).strip())
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return {"column": column.name, "row": row, "value": None if blank else value}


def _shortened(value: object) -> str:
    text = str(value.tolist() if isinstance(value, np.ndarray) else value)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def _require_distinct(names: list[str]) -> None:
    if len(set(names)) < len(names):
        repeated = pd.Index(names)[pd.Index(names).duplicated()].unique()
        raise InputError(
            f"More than one column is named {listing(repeated)}. Rename or drop one.",
            column=repeated[0],
        )


def _name(label: object) -> str:
    return f"x{label}" if isinstance(label, Integral) else str(label)


def _as_matrix(table: Any) -> Array:
    if issparse(table):
        raise InputError("X is a sparse matrix. Pass a dense one, or the raw categorical columns.")
    if hasattr(table, "collect") or hasattr(table, "compute"):
        raise InputError("X is a lazy frame. Collect it into memory first.")
    matrix = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
    if matrix.ndim != 2:
        raise InputError(
            f"X must be a table or a 2-D array, not a {matrix.ndim}-D {type(table).__name__}. "
            "Reshape your data so that it has a row per example."
        )
    return matrix
