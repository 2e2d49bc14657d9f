"""A zip that holds `model.json` and a file for each array or table that it refers to."""

import io
import json
import math
import os
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from headstart.compute import Array
from headstart.errors import InputError
from headstart.files.atomic import replacing
from headstart.storage.migrations.files import migrate
from headstart.storage.observations import from_arrow, to_arrow
from headstart.storage.urls import refuse_database

FORMAT_VERSION = 3
_MANIFEST = "model.json"


def write_archive(path: str | os.PathLike[str], content: dict[str, Any], release: str) -> None:
    """Write a tree of JSON values and arrays. The same content always gives the same bytes."""
    refuse_database(path)
    with replacing(path) as file:
        _write(file, content, release)


def read_archive(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The content as the current format has it, whichever release wrote the file."""
    refuse_database(path)
    with Path(path).open("rb") as file:
        return _read(file, os.fstat(file.fileno()).st_size, os.fspath(path))


def to_bytes(content: dict[str, Any], release: str) -> bytes:
    _write(file := io.BytesIO(), content, release)
    return file.getvalue()


def from_bytes(archive: bytes, source: str) -> dict[str, Any]:
    return _read(io.BytesIO(archive), len(archive), source)


def _write(file: BinaryIO, content: dict[str, Any], release: str) -> None:
    arrays: dict[str, Array] = {}
    tables: dict[str, bytes] = {}

    def refer(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, pd.DataFrame):
            tables[name := f"tables/{len(tables)}.arrow"] = to_arrow(value)
            return {"$table": name}
        if not isinstance(value, np.ndarray):
            raise InputError(f"A model file cannot hold {value!r}. Use plain numbers and text.")
        if value.dtype.kind in "OU":
            return {"$texts": value.tolist()}
        arrays[name := f"arrays/{len(arrays)}.npy"] = value
        return {"$array": name}

    header = {"format": "headstart", "version": FORMAT_VERSION, "release": release}
    manifest = json.dumps({**header, "content": content}, default=refer)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
        for name, table in tables.items():
            archive.writestr(zipfile.ZipInfo(name), table)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def _read(file: BinaryIO, size: int, source: str) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(file) as archive:
            # We never compress, so a file cannot honestly hold more than its own size.
            if sum(member.file_size for member in archive.infolist()) > size:
                raise ValueError("it declares more data than it holds")
            manifest = json.loads(archive.read(_MANIFEST))
            _check_version(manifest, source)
            content = dict(_resolve(manifest["content"], archive, set(archive.namelist())))
            return migrate(content, manifest["version"])
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        pa.ArrowException,
        *MALFORMED,
    ) as error:
        raise damaged(source, error) from error


MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)
"""What Python raises on content of the wrong shape."""


def damaged(source: str, cause: Exception) -> InputError:
    return InputError(
        f"{source} is damaged or is not a headstart model ({cause}). "
        "Check that you named the model file. If you did, restore it from a copy or fit again."
    )


def _check_version(manifest: dict[str, Any], source: str) -> None:
    if manifest["format"] != "headstart" or manifest["version"] < 1:
        raise ValueError("its format is unknown")
    if manifest["version"] > FORMAT_VERSION:
        raise InputError(
            f"{source} comes from a newer release of headstart ({manifest['release']}, "
            f"format {manifest['version']}). Upgrade to open it."
        )


def _resolve(node: Any, archive: zipfile.ZipFile, unread: set[str]) -> Any:
    if isinstance(node, list):
        return [_resolve(item, archive, unread) for item in node]
    if not isinstance(node, dict):
        return node
    if node.keys() == {"$array"}:
        unread.remove(node["$array"])  # or a small file could fill memory with copies of one array
        return _read_array(archive, node["$array"])
    if node.keys() == {"$table"}:
        unread.remove(node["$table"])
        return from_arrow(archive.read(node["$table"]))
    if node.keys() == {"$texts"}:
        return np.array(node["$texts"], object)
    return {key: _resolve(value, archive, unread) for key, value in node.items()}


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    data = archive.read(name)  # checks the CRC before anything is parsed
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
        offset = member.tell()
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != len(data) - offset:
        raise ValueError(f"{name} does not match its declared shape")
    flat = np.frombuffer(data, dtype, offset=offset)
    return flat.reshape(shape, order="F" if fortran else "C").copy()
