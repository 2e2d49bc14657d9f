"""Let one process at a time read, change and replace a model file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from headstart.errors import InputError
from headstart.files.atomic import hidden_beside
from headstart.storage.urls import is_url


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait for the path's lock, and hold it. The system releases it if the process is killed.

    The lock is on an empty hidden file beside the path, since a rename would take one on the model
    itself away. We never delete that file: a waiter and a newcomer could then each lock their own.
    """
    if is_url(path):
        raise InputError("A database needs no lock: use hs.connect, whose calls are transactions.")
    if Path(path).exists() and not Path(path).is_file():
        yield  # a pipe or a device has no content to lose
        return
    target = Path(path).resolve()
    beside = hidden_beside(target, "lock")
    lock = FileLock(beside, mode=0o666)  # whoever comes first, other users must be able to open it
    try:
        target.parent.stat()  # filelock would create a misspelt folder
        lock.acquire()
    except OSError as error:
        culprit = os.fspath(beside if beside.exists() else path)
        raise OSError(error.errno, error.strerror or str(error), culprit) from error
    try:
        yield
    finally:
        lock.release()
