"""Folders of Parquet files, which a cluster's workers read and write."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from headstart.encoding.cells.frames import find_column
from headstart.errors import InputError
from headstart.files.atomic import draft_for, publish
from headstart.files.sources import expand

if TYPE_CHECKING:
    from dask.dataframe import DataFrame


def read_folder(locations: Sequence[Path], same_columns: bool) -> tuple["DataFrame", pa.Schema]:
    from headstart.cluster.parquet import read_parquet

    paths = expand(locations)
    for path in paths:
        if path.suffix.lower() != ".parquet":
            raise InputError(f"--scheduler reads Parquet files only, and {path} is not one.")
    return read_parquet(paths, same_columns)


def with_labels(frame: "DataFrame", label: str) -> "DataFrame":
    """Rows without a label are left out, as on one machine."""
    label = find_column(frame.columns.tolist(), label, "label")
    # Unlike a function of whole partitions, these steps let Dask read one column alone.
    kept = frame.dropna(subset=[label])
    labels = kept[label].map_partitions(_as_written, meta=_as_written(kept._meta[label]))
    return kept.assign(**{label: labels})


def protect_folder(output: Path | None, inputs: Sequence[Path]) -> None:
    if output is None:
        raise InputError("With --scheduler, name a new folder for the predictions with -o.")
    if any(output.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise InputError(f"The output {output} is an input, or inside one. Choose another name.")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"The output {output} already exists. Name a new or empty folder.")
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it first.")


def write_folder(frame: "DataFrame", output: Path, types: pa.Schema) -> None:
    """The folder appears only when it is whole."""
    from headstart.cluster.parquet import write_parquet

    draft = draft_for(target := output.resolve())
    try:
        write_parquet(frame, draft, types)
        publish(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _as_written(labels: pd.Series) -> pd.Series:
    """Blanks may have turned a file's whole numbers into floats, which would rename the classes."""
    whole = labels.dtype.kind == "f" and ((labels % 1 == 0) & (labels.abs() < 2**53)).all()
    return labels.astype("int64") if whole else labels
