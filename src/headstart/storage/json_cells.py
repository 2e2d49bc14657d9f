"""Cells as JSON. A value that JSON has no type for becomes `{"$": [its kind, its parts...]}`."""

import base64
import datetime
import json
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from headstart.encoding.cells.moments import find_zone
from headstart.encoding.lists import is_list

_TAG = "$"


def _tagged(cell: Any) -> Any:
    """Any other object is kept as its text, which is all that a model reads of it."""
    if isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.dtype.kind in "biuf":
        return {_TAG: ["array", cell.dtype.str, base64.b64encode(cell.tobytes()).decode()]}
    if is_list(cell):
        return sorted(cell, key=str) if isinstance(cell, set | frozenset) else list(cell)
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, datetime.datetime | np.datetime64):
        zone = (moment := pd.Timestamp(cell)).tz
        return {_TAG: ["moment", moment.isoformat(), zone and pa.timestamp("s", zone).tz]}
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return {_TAG: ["duration", pd.Timedelta(cell).isoformat()]}
    if isinstance(cell, datetime.date | datetime.time | Decimal):
        return {_TAG: [type(cell).__name__, str(cell)]}
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return cell.item() if isinstance(cell, np.generic) else str(cell)


_READERS: dict[str, Any] = {
    "array": lambda kind, content: np.frombuffer(base64.b64decode(content), kind).copy(),
    "moment": lambda text, zone: (
        pd.Timestamp(text).tz_convert(find_zone(zone)) if zone else pd.Timestamp(text)
    ),
    "duration": pd.Timedelta,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "Decimal": Decimal,
}


def _untagged(node: dict[str, Any]) -> Any:
    parts = node.get(_TAG)
    if len(node) == 1 and type(parts) is list and parts and str(parts[0]) in _READERS:
        return _READERS[parts[0]](*parts[1:])
    return node


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_tagged, skipkeys=True)
_DECODER = json.JSONDecoder(object_hook=_untagged)


def to_json(cell: Any) -> bytes:
    return _ENCODER.encode(cell).encode()


def from_json(text: bytes) -> Any:
    return _DECODER.decode(text.decode())
