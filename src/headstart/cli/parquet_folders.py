"""Folders of Parquet files, which a cluster's workers read and write."""

import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from headstart.encoding.frames import find_column
from headstart.errors import InputError
from headstart.files.sources import expand

if TYPE_CHECKING:
    from dask.dataframe import DataFrame


def read_folder(locations: Sequence[Path]) -> "DataFrame":
    import dask.dataframe as dd

    paths = expand(locations)
    for path in paths:
        if path.suffix.lower() != ".parquet":
            raise InputError(f"--scheduler reads Parquet files only, and {path} is not one.")
    # Workers have working folders of their own, so paths must be absolute.
    files = [str(path.resolve(strict=True)) for path in paths]
    try:
        frame = dd.read_parquet(files, parquet_file_extension=None, dataset={"partitioning": None})
        named = frame.index.name not in (None, "__null_dask_index__")
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{paths[0]} is a damaged Parquet file ({error}).") from error
    return frame.reset_index() if named else frame


def with_labels(frame: "DataFrame", label: str) -> "DataFrame":
    """Rows without a label are left out, as on one machine."""
    label = find_column(frame.columns.tolist(), label, "label")
    return frame.map_partitions(_with_labels, label, frame.dtypes[label], meta=frame._meta)


def protect_folder(output: Path | None, inputs: Sequence[Path]) -> None:
    if output is None:
        raise InputError("With --scheduler, name a new folder for the predictions with -o.")
    if any(output.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise InputError(f"The output {output} is an input, or inside one. Choose another name.")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"The output {output} already exists. Name a new or empty folder.")
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it first.")


def write_folder(frame: "DataFrame", output: Path) -> None:
    """The folder appears only when it is whole."""
    target = output.resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        frame.to_parquet(draft, write_index=False)
        draft.replace(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _with_labels(rows: pd.DataFrame, label: str, dtype: Any) -> pd.DataFrame:
    kept = rows.dropna(subset=label)
    # Blanks turn a file's whole numbers into floats, which would rename the classes.
    return kept.astype({label: dtype}) if dtype.kind in "iub" else kept
