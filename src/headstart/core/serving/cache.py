"""The posteriors of the tasks that were last asked about one at a time."""

import os
from collections import OrderedDict
from threading import Lock
from typing import Any

from headstart.core.contracts import Posterior, Prior
from headstart.data.batch import Batch

_ROOM = 4_000_000  # numbers for each prior: 32 MB
_OVERHEAD = 1500  # what a posterior's Python objects take, counted in numbers


def posterior_of(prior: Prior, held: Batch) -> Posterior:
    """`prior.condition` for one task, unless that was done lately for the very same rows."""
    recent = recent_of(prior)
    key = held.names[0], *[part.tobytes() for part in held.rows.encoded]
    if (posterior := recent.find(key)) is None:
        posterior = prior.condition(labelled := held.replicated())
        row_cost, task_cost = prior.draw_costs(labelled.values.shape[1])
        size = len(labelled.labels) * row_cost + task_cost + prior.basis_cost(labelled)
        recent.keep(key, posterior, 2 * size + _OVERHEAD)  # questions add to what it holds
    return posterior


def recent_of(prior: Prior) -> "Recent":
    # Another thread may have held the lock when this process was forked.
    if (recent := vars(prior).get("_recent")) is None or recent.process != os.getpid():
        recent = vars(prior)["_recent"] = Recent()
    return recent


def drop_posteriors(prior: Prior) -> None:
    """They hold their tasks' rows, and a forgotten task's must not stay in memory."""
    vars(prior).pop("_recent", None)


class Recent:
    """It lives on its prior, and is keyed by the rows' content, so no entry can be out of date."""

    def __init__(self) -> None:
        self._entries: OrderedDict[object, tuple[Any, int]] = OrderedDict()
        self._used, self._lock, self.process = 0, Lock(), os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a pickle of the prior holds no task's rows

    def find(self, key: object) -> Any:
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def keep(self, key: object, found: object, size: int) -> None:
        with self._lock:
            if size > _ROOM or key in self._entries:
                return
            self._entries[key] = found, size
            self._used += size
            while self._used > _ROOM:
                self._used -= self._entries.popitem(last=False)[1][1]
