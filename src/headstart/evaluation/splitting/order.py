"""The column that says when each row happened."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.moments import read_moments
from headstart.encoding.cells.values import read_numbers
from headstart.encoding.encoder import Column
from headstart.encoding.encoders.time import read_hours
from headstart.encoding.schema import learn_schema, order_kind

_CLOCKS = "number", "date", "time"


class Order(NamedTuple):
    """`kind` is the type that models read it as, or "ignore" if it only orders the splits."""

    name: str
    times: Array
    kind: str


def read_order(
    column: pd.Series, types: Mapping[str, str], categories: Mapping[str, Sequence[Any]]
) -> tuple[Order, pd.Series]:
    """The order, and its column as models take it: ordered categories become their places."""
    name, weights = str(column.name), np.ones(len(column))
    stated, kind = types.get(name), order_kind(Column(column, weights))
    kind = stated if stated in _CLOCKS or (stated == "ordered" and name in categories) else kind
    if kind == "ordered":
        frame, levels = column.to_frame(), {name: categories.get(name)}
        schema = learn_schema(frame, weights, None, None, {name: kind}, levels)  # type: ignore[arg-type]
        times = schema.encode(frame)[:, 0].astype(float)
    elif kind == "time":
        times = read_hours(column)
    else:
        times = read_moments(column).utc if kind == "date" else read_numbers(column)
    if (blank := np.isnan(times)).any():
        raise cell_error(column, blank, "but every row needs a place in the order.")
    if kind not in _CLOCKS:
        kind, column = "number", pd.Series(times, column.index, name=name)
    return Order(name, times, "ignore" if stated == "ignore" else kind), column
