"""Open a model file as an estimator of the method that it names."""

import os
from typing import Any

from headstart.core.saving import unpack
from headstart.errors import InputError
from headstart.methods.registry import SAVED_METHODS, saved_class
from headstart.storage.archive import MALFORMED, damaged, read_archive


def load(path: str | os.PathLike[str]) -> Any:
    """Open a classifier or regressor written by `save`. Nothing in the file is ever run as code."""
    content = read_archive(path)
    if isinstance(method := content.get("method"), str) and method not in SAVED_METHODS:
        raise InputError(f"{os.fspath(path)} needs a newer release: {method!r} is unknown here.")
    try:
        kind = saved_class(content["method"])
        settings, fitted, store = unpack(content)
        return kind(**settings)._hold(fitted, store)
    except InputError as error:
        raise InputError(f"{os.fspath(path)} cannot be opened. {error}") from error
    except MALFORMED as error:
        raise damaged(path, error) from error
