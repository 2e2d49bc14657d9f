"""Open a model file as an estimator of the method that it names."""

import os
from typing import Any

from headstart.core.saving import unpack
from headstart.core.text_encoders import reconnect
from headstart.encoding.embedding import TextEncoder
from headstart.errors import InputError
from headstart.methods.registry import SAVED_METHODS, saved_class
from headstart.storage.archive import MALFORMED, damaged, read_archive
from headstart.storage.repository import MemoryRepository


def load(path: str | os.PathLike[str], *, text_encoder: TextEncoder | None = None) -> Any:
    """Open a classifier or regressor written by `save`. Nothing in the file is ever run as code.

    A text encoder is found again by its name or folder. Give `text_encoder` if it was a function,
    or if its folder has moved. It must give the vectors that it gave at `fit`.
    """
    model = _read(path)
    try:
        fitted, settings = reconnect(model._state, text_encoder)
    except InputError as error:
        raise InputError(f"{os.fspath(path)} cannot be opened. {error}") from error
    vars(model).update(settings)
    return model._hold(MemoryRepository(fitted, model._store))


def _read(path: str | os.PathLike[str]) -> Any:
    content = read_archive(path)
    if isinstance(method := content.get("method"), str) and method not in SAVED_METHODS:
        raise InputError(f"{os.fspath(path)} needs a newer release: {method!r} is unknown here.")
    try:
        kind = saved_class(content["method"])
        settings, fitted, store = unpack(content)
        return kind(**settings)._hold(MemoryRepository(fitted, store))
    except InputError as error:
        raise InputError(f"{os.fspath(path)} cannot be opened. {error}") from error
    except MALFORMED as error:
        raise damaged(path, error) from error
