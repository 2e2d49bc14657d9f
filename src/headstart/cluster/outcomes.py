"""A look at a whole frame's labels."""

import dask
import dask.dataframe as dd
import pandas as pd

from headstart.encoding.cells.limits import MAX_CLASSES


def distinct_labels(labels: dd.Series) -> pd.Series:
    """Enough of them to tell classes from numbers."""
    parts = dask.compute(*map(dask.delayed(_distinct), labels.to_delayed()))
    return pd.concat(parts).infer_objects()


def _distinct(labels: pd.Series) -> pd.Series:
    return labels.dropna().drop_duplicates().iloc[: MAX_CLASSES + 1].astype(object)
