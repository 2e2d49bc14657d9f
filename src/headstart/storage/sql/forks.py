"""Keep a forked process off its parent's connections and locks.

Servers such as uWSGI fork in C, where Python's hooks do not run. So a child finds out by its
process id, when it first takes a connection.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition, RLock, get_ident
from typing import TypeVar
from weakref import WeakSet

from sqlalchemy import Engine

_DRAIN_SECONDS = 60  # as long as a writer may wait for its turn

T = TypeVar("T")


def per_process(make: Callable[[], T]) -> Callable[[], T]:
    """For locks, since a thread that held one at a fork is not there to release the copy."""
    made: dict[int, T] = {}
    return lambda: made.get(pid := os.getpid()) or made.setdefault(pid, make())


class _Process:
    """SQLite keeps its record of locks for the whole process, and a fork copies it without them.

    So a child must close every inherited connection before it opens one. Closing one in
    mid-transaction would undo the parent's work, and so a fork waits for transactions to end.
    """

    def __init__(self, forked_in_sqlite: bool = False) -> None:
        self.pid, self.forked_in_sqlite = os.getpid(), forked_in_sqlite
        self.gate, self._forks = Condition(), 0
        self._inside: list[int] = []  # a thread for each SQLite connection in use

    def child(self) -> "_Process":
        child = _Process(self.forked_in_sqlite or bool(self._inside))
        for engine in list(_engines):
            # Closing a socket would end the parent's session too.
            engine.dispose(close=engine.name == "sqlite" and not child.forked_in_sqlite)
        return child

    @contextmanager
    def in_sqlite(self) -> Iterator[None]:
        with self.gate:
            while self._forks and get_ident() not in self._inside:
                self.gate.wait()
            self._inside.append(get_ident())
        try:
            yield
        finally:
            with self.gate:
                self._inside.remove(get_ident())
                if self._forks:
                    self.gate.notify_all()

    def before_fork(self) -> None:
        self.gate.acquire()
        self._forks += 1
        self.gate.wait_for(lambda: set(self._inside) <= {get_ident()}, _DRAIN_SECONDS)
        for engine in list(_engines):
            engine.dispose()

    def after_fork(self) -> None:
        self._forks -= 1
        self.gate.notify_all()
        self.gate.release()


_engines: WeakSet[Engine] = WeakSet()
_process = _Process()
_adopting = per_process(RLock)  # a finalizer may run while it is held


def _this_process() -> _Process:
    global _process
    if _process.pid != os.getpid():
        with _adopting():
            if _process.pid != os.getpid():
                _process = _process.child()
    return _process


def register(engine: Engine) -> None:
    with _this_process().gate:
        _engines.add(engine)


@contextmanager
def using(engine: Engine) -> Iterator[None]:
    """Inside, the engine gives only connections that this process opened."""
    process = _this_process()
    if engine.name != "sqlite":
        yield
    elif process.forked_in_sqlite:
        raise sqlite3.OperationalError(
            "this process was forked in the middle of a call to SQLite, so it cannot use SQLite "
            "safely. Fork between calls, or load the application in each worker"
        )
    else:
        with process.in_sqlite():
            yield


def close(engine: Engine) -> None:
    # Not `using`, which waits for a fork: this finalizer may run on the thread that is forking.
    with _this_process().gate:
        engine.dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _this_process().before_fork(),
        after_in_parent=lambda: _this_process().after_fork(),
    )
