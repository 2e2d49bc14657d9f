"""What goes with each row of a table: its label and its weight."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from headstart.compute import Array
from headstart.data.batch import MOST_COPIES
from headstart.encoding.cells.frames import as_frame, cell_error
from headstart.encoding.cells.plain import NotPlainError, number_of
from headstart.encoding.cells.texts import invalid_text
from headstart.encoding.cells.values import read_numbers
from headstart.errors import InputError, warn
from headstart.outcomes.outcome import Outcome

_HEAVIEST = 1e9  # beyond this, rounding swamps the prior


def weighted_rows(
    frame: pd.DataFrame, y: Any, sample_weight: Any, whole: bool
) -> tuple[pd.DataFrame, pd.Series, Array]:
    """The rows with their labels and weights. A weight of 0 is no row."""
    labels, weights = as_labels(y, frame), as_weights(sample_weight, frame, whole)
    kept = weights > 0
    return (frame, labels, weights) if kept.all() else (frame[kept], labels[kept], weights[kept])


def as_labels(y: Any, frame: pd.DataFrame) -> pd.Series:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    labels = _beside(frame, listed_label(y) if len(frame) == 1 else y, "y", "labels")
    labels.attrs = y.attrs if isinstance(y, pd.Series) else {}  # how a file spelt them
    return labels


def listed_label(y: Any) -> Any:
    """The label or weight of a lone row may come without a list around it."""
    return [y] if y is not None and pd.api.types.is_scalar(y) else y


def plain_labels(y: Any, outcome: Outcome, rows: int) -> Array:
    return np.array([outcome.encode_cell(label) for label in _plain_cells(y, rows)], float)


def plain_weights(sample_weight: Any, rows: int) -> Array:
    """Those that every method takes, and that drop no row."""
    if sample_weight is None:
        return np.ones(rows)
    weights = [number_of(weight) for weight in _plain_cells(sample_weight, rows)]
    if not all(weight.is_integer() and 0 < weight <= MOST_COPIES for weight in weights):
        raise NotPlainError
    return np.array(weights)


def _plain_cells(values: Any, rows: int) -> Sequence[object]:
    if not isinstance(cells := listed_label(values), list | tuple) or len(cells) != rows:
        raise NotPlainError
    return cells


def as_weights(sample_weight: Any, frame: pd.DataFrame, whole: bool) -> Array:
    """A method that needs `whole` weights counts them by repeating rows."""
    if sample_weight is None:
        return np.ones(len(frame))
    if isinstance(sample_weight, Real):
        sample_weight = np.full(len(frame), sample_weight)
    column = _beside(frame, sample_weight, "sample_weight", "weights")
    weights = read_numbers(column, "which is not a weight.")
    if (bad := ~((weights >= 0) & (weights <= _HEAVIEST))).any():
        raise cell_error(column, bad, f"but a weight is a number from 0 to {_HEAVIEST:,.0f}.")
    if whole and (bad := (weights % 1 > 0) | (weights > MOST_COPIES)).any():
        raise cell_error(
            column,
            bad,
            f"but this method takes only whole weights up to {MOST_COPIES}. "
            "The transfer model and the learned prior take any.",
        )
    return weights


def name_of(values: Any) -> str | None:
    return str(name) if (name := getattr(values, "name", None)) else None


def _beside(frame: pd.DataFrame, values: Any, argument: str, noun: str) -> pd.Series:
    """Values go with rows by position, as in scikit-learn."""
    if not isinstance(values, pd.Series) and nw.dependencies.is_into_series(values):
        series = nw.from_native(values, series_only=True)
        values = as_frame(series.to_frame().to_native()).iloc[:, 0]
    elif isinstance(values, pd.Series | pd.DataFrame) and _reordered(values.index, frame.index):
        message = (
            f"X and {argument} have the same index in different orders, but rows are paired by "
            f"position. To pair them by index, pass {argument}.loc[X.index]."
        )
        warn(message)
    if not isinstance(values, pd.Series | pd.Categorical):
        values = _as_vector(values, argument, noun)
    if len(values) != len(frame):
        raise InputError(f"X has {len(frame):,} rows, but {argument} has {len(values):,} {noun}.")
    name = name_of(values) or argument
    try:
        return pd.Series(getattr(values, "array", values), frame.index, name=name)
    except UnicodeEncodeError as error:
        raise invalid_text(error) from None


def _reordered(index: pd.Index, other: pd.Index) -> bool:
    if len(index) != len(other) or index.names != other.names or index.equals(other):
        return False
    return bool(index.isin(other).all() and other.isin(index).all())


def _as_vector(y: Any, argument: str, noun: str) -> Array:
    vector = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if vector.ndim == 2 and vector.shape[1] == 1 and argument == "y":
        message = "A column-vector y was passed when a 1d array was expected."
        warn(message, DataConversionWarning)
        return vector[:, 0]
    if vector.ndim != 1:
        raise InputError(f"{argument} should be a 1d array of {noun}, not of shape {vector.shape}.")
    return vector
