"""Open a model file or a database as an estimator of the method that it names."""

import os
import weakref
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from headstart import __version__
from headstart.core.saving import Fitted, pack_state, unpack
from headstart.core.text_encoders import reconnect
from headstart.encoding.text.embedding import TextEncoder
from headstart.errors import InputError, in_context
from headstart.methods.registry import SAVED_METHODS, saved_class
from headstart.storage.archive import MALFORMED, damaged, from_bytes, read_archive, to_bytes
from headstart.storage.repository import MemoryRepository, Repository
from headstart.storage.urls import is_url, without_password


def load(path: str | os.PathLike[str], *, text_encoder: TextEncoder | None = None) -> Any:
    """Open a model that `save` wrote. Nothing in the file is ever run as code.

    Parameters
    ----------
    path : str or path
        The model's file. A database's URL gives a copy in memory, which never writes back.
    text_encoder : callable or str or path, optional
        The model's text encoder, if it was a function or its folder has moved. Otherwise it is
        found again by its name or path.

    Returns
    -------
    estimator
        A fitted model of the class that was saved.

    Raises
    ------
    InputError
        If the file is damaged or from a newer release. Also if the text encoder is missing or has
        changed, which is checked by embedding three texts from `fit` again.

    Examples
    --------
    >>> import headstart as hs
    >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
    >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
    >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
    >>> model.save("shops.headstart")
    >>> hs.load("shops.headstart").predict({"shop": "a", "price": 1}).tolist()
    [1]
    """
    if is_url(path):
        live = connect(path, text_encoder=text_encoder)
        return live._hold(deepcopy(live._repository))
    return _estimator(read_archive(path), os.fspath(path), text_encoder)


def connect(url: str, *, text_encoder: TextEncoder | None = None) -> Any:
    """Use a model that `save` put in a database, leaving its rows there.

    `adapt`, `forget` and `refresh` write to the database, and every connected process sees the
    change at its next call. Connect once in each process, and let its threads share the model.

    Parameters
    ----------
    url : str
        Such as `sqlite:///shops.db`, or `postgresql://user:password@host/database` with the
        `postgresql` extra.
    text_encoder : callable or str or path, optional
        The model's text encoder, if it was a function or its folder has moved. Otherwise it is
        found again by its name or path.

    Returns
    -------
    estimator
        A model of the class that was saved. It refuses `fit` and `pickle`. A call that loses its
        connection raises `StoreError`, and the next one reconnects.

    Examples
    --------
    >>> import headstart as hs
    >>> X = {"shop": list("aaabbbccc"), "price": [1, 2, 3] * 3}
    >>> y = [1, 1, 0, 1, 0, 0, 1, 1, 0]
    >>> model = hs.TransferClassifier(task="shop", random_state=0).fit(X, y)
    >>> model.save("sqlite:///shops.db")
    >>> live = hs.connect("sqlite:///shops.db").adapt({"shop": "d", "price": 1}, 0)
    >>> hs.connect("sqlite:///shops.db").tasks_.tolist()
    ['a', 'b', 'c', 'd']
    """
    if not is_url(url):
        raise InputError(
            "connect takes a URL, such as sqlite:///people.db or postgresql://host/database. "
            "Open a model file with hs.load."
        )
    from headstart.storage.sql.repository import SqlRepository  # files need no SQLAlchemy

    codec = _Codec(without_password(url), text_encoder)
    repository = SqlRepository(url, codec)
    return codec.attach(repository)


class _Codec:
    """Reads and writes the states of one connected estimator, and keeps its settings in step."""

    def __init__(self, source: str, text_encoder: TextEncoder | None) -> None:
        self._source, self._text_encoder = source, text_encoder
        self._connected: Callable[[], Any] = lambda: None
        self._latest: Any = None
        self._saved: dict[str, Any] = {}

    def attach(self, repository: Repository) -> Any:
        with repository.reading():  # which decodes the state
            model = type(self._latest)(**self._latest.get_params())._hold(repository)
        self._connected = weakref.ref(model)  # so that its connections close as soon as it goes
        return model

    def encode(self, state: Fitted) -> bytes:
        """With the settings as they were saved, since `set_params` is for one process alone."""
        return to_bytes(pack_state({}, state) | self._saved, __version__)

    def decode(self, stored: bytes) -> Fitted:
        content = from_bytes(stored, self._source)
        latest = _estimator(content, self._source, self._text_encoder)
        if (model := self._connected()) is not None:
            if type(latest) is not type(model):
                raise InputError(f"{self._source} now holds another kind of model. Connect again.")
            before, now = self._latest.get_params(), latest.get_params()
            model.set_params(**{name: now[name] for name in now if now[name] != before[name]})
        self._latest, self._saved = latest, {key: content[key] for key in ("method", "settings")}
        return latest._state


def _estimator(content: dict[str, Any], source: str, text_encoder: TextEncoder | None) -> Any:
    if isinstance(method := content.get("method"), str) and method not in SAVED_METHODS:
        raise InputError(f"{source} needs a newer release: {method!r} is unknown here.")
    try:
        kind = saved_class(content["method"])
        settings, fitted, store = unpack(content)
        model: Any = kind(**settings)
    except InputError as error:
        raise in_context(error, f"{source} cannot be opened. ") from error
    except MALFORMED as error:
        raise damaged(source, error) from error
    try:
        fitted, found = reconnect(fitted, text_encoder)
    except InputError as error:
        raise in_context(error, f"{source} cannot be opened. ") from error
    vars(model).update(found)
    return model._hold(MemoryRepository(fitted, store))
