"""Let one process at a time read, change and replace a model file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from headstart.errors import InputError
from headstart.files.atomic import hidden_beside
from headstart.storage.urls import is_url, refuse_garbled_url


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Hold a model file's lock, so that processes that update it take turns.

    Put the load, the change and the save inside the `with` block. It waits for the lock, which is
    the one that `headstart adapt` takes. The system releases it if the process is killed. Reading
    needs no lock, and nor does a database.

    Parameters
    ----------
    path : str or path
        The model's file.

    Returns
    -------
    context manager
        It holds the lock until the block ends.

    Examples
    --------
    >>> import headstart as hs
    >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
    >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
    >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
    >>> model.save("shops.headstart")
    >>> with hs.locked("shops.headstart"):
    ...     model = hs.load("shops.headstart")
    ...     model.adapt({"shop": "d", "price": 1}, 0).save("shops.headstart")

    Notes
    -----
    The lock is on an empty hidden file beside the model, since saving replaces the model's own
    file. The hidden file is never deleted, because a waiting process and a newcomer could then each
    lock their own.
    """
    if is_url(path):
        raise InputError("A database needs no lock: use hs.connect, whose calls are transactions.")
    refuse_garbled_url(path)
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
