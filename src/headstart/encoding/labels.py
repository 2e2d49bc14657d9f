"""Class labels: the sorted classes, and each row's position among them."""

import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.exceptions import DataConversionWarning

from headstart.compute import Array
from headstart.encoding.frames import cell_error
from headstart.encoding.limits import check_classes
from headstart.encoding.text import as_ids, spell
from headstart.errors import InputError, listing


def as_labels(y: Any, frame: pd.DataFrame) -> pd.Series:
    """Labels go with rows by position, as in scikit-learn."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series) and nw.dependencies.is_into_series(y):
        y = nw.from_native(y, series_only=True).to_pandas()
    if not isinstance(y, pd.Series | pd.Categorical):
        y = _as_vector(y)
    if len(y) != len(frame):
        raise InputError(f"X has {len(frame):,} rows, but y has {len(y):,} labels.")
    return pd.Series(getattr(y, "array", y), frame.index, name=getattr(y, "name", None) or "y")


def learn_classes(labels: pd.Series, declared: Any) -> Array:
    as_ids(labels, "label")
    values = pd.Series(list(labels.unique() if declared is None else declared), dtype=object)
    values = values[~pd.Index(spell(values)).duplicated()].infer_objects()
    kind = infer_dtype(values)
    if kind == "floating" and (values % 1 != 0).any():
        raise InputError(
            f"Unknown label type: {labels.name!r} is continuous, with values such as "
            f"{listing(values[values % 1 != 0], 3)}. Cut it into classes first."
        )
    if kind not in ("string", "integer", "floating", "boolean"):
        raise InputError(
            "Unknown label type: labels must be all text, all whole numbers or all booleans, "
            f"but they include {listing(values)}."
        )
    if len(values) < 2:
        raise InputError(
            f"The labels hold one class only, {listing(values)}, and at least two are needed. "
            "Add rows of another class, or name them all with classes=[...]."
        )
    check_classes(len(values), labels.name)
    return np.sort(values.to_numpy())


def extend_classes(labels: pd.Series, classes: Array) -> Array:
    """The classes, then any new labels. If their types differ, all become text."""
    new = _like(classes, labels).drop_duplicates()
    new = new[~np.isin(spell(new), spell(classes))]
    if new.empty:
        return classes
    both = [*classes.tolist(), *new.tolist()]
    if infer_dtype(both) not in ("integer", "floating", "mixed-integer-float"):
        both = [*spell(classes), *spell(new)]
    ordered = learn_classes(labels, both)
    return ordered[pd.Index(spell(ordered)).get_indexer(spell(both))]


def encode_labels(labels: pd.Series, classes: Array) -> Array:
    texts = as_ids(_like(classes, labels), "label")
    known = pd.Index(spell(classes), dtype=object)
    codes = known.get_indexer(pd.Index(texts.distinct, dtype=object))[texts.codes]
    if (unknown := codes < 0).any():
        raise cell_error(labels, unknown, f"but the known classes are {listing(classes, 20)}.")
    return codes.astype(np.int32)


def _like(classes: Array, labels: pd.Series) -> pd.Series:
    """True and 1 are one label, as they are in Python."""
    kinds = {classes.dtype.kind, labels.dtype.kind}
    mixed = "b" in kinds and bool(kinds & set("iuf"))
    return labels.astype(classes.dtype) if mixed and labels.isin([0, 1]).all() else labels


def _as_vector(y: Any) -> Array:
    vector = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if vector.ndim == 2 and vector.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        return vector[:, 0]
    if vector.ndim != 1:
        raise InputError(f"y should be a 1d array of labels, not of shape {vector.shape}.")
    return vector
