"""How R's classes become columns. rdata warns of any other class, and gives its bare values."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import DEFAULT_CLASS_MAP

from headstart.errors import InputError
from headstart.files.cells import narrowed
from headstart.files.packages.value_labels import labelled

Attributes = Mapping[str, Any]

_FRAMES = "data.frame", "tbl_df", "spec_tbl_df", "grouped_df", "data.table"
_BARE = "ts", "mts", "difftime", "hms", "col_spec"  # their values need no interpreting
_READR_TYPES = "character", "date", "datetime", "double", "guess", "integer", "logical", "number"


def _frame(columns: Any, attributes: Attributes) -> pd.DataFrame:
    flat = {}
    for name, values in columns.items() if columns else ():
        if isinstance(values, dict | pd.DataFrame):
            raise InputError(
                f"Column {str(name)!r} holds a table or a named list. Flatten it in R.",
                column=str(name),
            )
        if hasattr(values, "dims"):  # rdata gives an xarray for anything with names
            values = values.to_numpy()
        if getattr(values, "ndim", 1) == 1:
            flat[name] = values
        else:  # a matrix, as scale() and poly() give
            parts = values.reshape(len(values), -1).T
            for at, part in enumerate(parts, 1):
                flat[name if len(parts) == 1 else f"{name}.{at}"] = part
    frame = DEFAULT_CLASS_MAP["data.frame"](flat, attributes)
    for name, values in flat.items():
        frame[name] = narrowed(frame[name])
        if isinstance(values, _Codes):
            frame[name] = labelled(frame[name], values.labels)
    return frame


class _Codes(list[Any]):
    """Codes carry their labels to the frame, where the column has a name to warn by."""

    labels: dict[Any, str]


def _haven(values: Any, attributes: Attributes) -> _Codes:
    column = pd.Series(values)
    missing = column.isin(attributes.get("na_values", []))
    if "na_range" in attributes:
        missing |= column.between(*attributes["na_range"])
    codes, labels = _Codes(column.mask(missing)), attributes.get("labels")
    # rdata keeps the names of numbers, but not those of text.
    codes.labels = {}
    if labels is not None and hasattr(labels, "dims"):
        codes.labels = {code: str(label) for label, code in labels.to_series().dropna().items()}
    return codes


def _factor(codes: Any, attributes: Attributes, ordered: bool = False) -> pd.Categorical:
    """The level that addNA() makes is a blank like any other."""
    levels = np.array([None, *attributes["levels"].tolist()], object)
    positions = pd.Series(codes).fillna(0).to_numpy(int)
    return pd.Categorical(levels[positions], levels[pd.notna(levels)].tolist(), ordered)


def _integer64(values: Any, attributes: Attributes) -> Any:
    """bit64 keeps each integer in the bits of a float, and the lowest one means NA."""
    whole = np.ascontiguousarray(values, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)


def _dates(days: Any, attributes: Attributes) -> Any:
    return pd.to_datetime(pd.Series(days).astype(float), unit="D").array


def _times(seconds: Any, attributes: Attributes) -> Any:
    moments = pd.to_datetime(pd.Series(seconds).astype(float), unit="s", utc=True)
    return moments.dt.tz_convert(str(attributes.get("tzone", [""])[0]) or "UTC").array


def _bare(values: Any, attributes: Attributes) -> Any:
    return values


def _as_is(values: Any, attributes: Attributes) -> Any:
    """I() goes before a column's own classes."""
    inner = [name for name in attributes["class"] if name != "AsIs" and name in CLASSES]
    return CLASSES[inner[0]](values, attributes) if inner else values


CLASSES: dict[str | bytes, Callable[[Any, Attributes], Any]] = {
    **DEFAULT_CLASS_MAP,
    **dict.fromkeys(_FRAMES, _frame),
    **dict.fromkeys([*_BARE, *(f"collector_{kind}" for kind in _READR_TYPES)], _bare),
    "AsIs": _as_is,
    "factor": _factor,
    "ordered": partial(_factor, ordered=True),
    "integer64": _integer64,
    "haven_labelled": _haven,
    "haven_labelled_spss": _haven,
    "Date": _dates,
    "IDate": _dates,
    "POSIXct": _times,
}
