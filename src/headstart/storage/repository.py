"""Where a fitted model lives: what `fit` learned, and the rows that were encoded for it.

Stored rows mean something only under the schema that encoded them, and `refresh` changes both. So
each call works on a `View`, in which the two agree whatever other threads and processes do.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from threading import Lock, RLock
from typing import Any, NamedTuple, Self

from headstart.data import ledger
from headstart.data.batch import Batch
from headstart.data.vocabulary import Vocabulary
from headstart.storage.memory import MemoryStore
from headstart.storage.store import Store

State = Any
"""All that `fit` learned. Storage looks at its `schema`, `outcome` and messages to groups."""


@dataclass(slots=True)
class View:
    state: State
    store: Store

    def reading(self) -> Self:
        """A call within a call keeps the view that it has."""
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None: ...


def in_memory(state: State, held: Batch, vocabulary: Vocabulary) -> View:
    """With the ledger that these rows give."""
    inform(state, store := MemoryStore(held, vocabulary), held)
    return View(state, store)


def inform(state: State, store: Store, held: Batch) -> None:
    """Tell any groups what these tasks' rows now say."""
    if state.has_groups:
        ledger.post(store.book, held.names, state.prior.messages(held))


class Encoded(NamedTuple):
    """Some tasks' rows, with the state and the vocabulary that encoded them."""

    state: State
    batch: Batch
    vocabulary: Vocabulary


Translate = Callable[[Encoded, Vocabulary], Batch]
"""Encodes rows again for a new state, and adds their new levels to the vocabulary."""


class Repository(ABC):
    is_shared = False  # with other processes

    @property
    def state(self) -> State:
        with self.reading() as view:
            return view.state

    @abstractmethod
    def reading(self) -> AbstractContextManager[View]: ...

    @abstractmethod
    def writing(self, alone: bool = False) -> AbstractContextManager[View]:
        """For one change to the store. A writer that is `alone` may also set the view's state."""

    @abstractmethod
    def refreshing(self) -> AbstractContextManager[object]:
        """Wait until no other refresh runs. `sample` and `publish` belong inside."""

    @abstractmethod
    def sample(self, required: Collection[str]) -> Encoded:
        """The rows to learn from: all, unless they are too many for memory."""

    @abstractmethod
    def publish(self, learned: View, translate: Translate) -> None:
        """Switch at once to what was learned from the sample, and keep every other row too."""


class MemoryRepository(Repository):
    def __init__(self, state: State, store: Store) -> None:
        self._view = View(state, store)
        self._writing, self._refreshing = RLock(), Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        view = self._view
        return MemoryRepository, (view.state, view.store)

    @property
    def state(self) -> State:
        return self._view.state

    def reading(self) -> View:
        return self._view

    @contextmanager
    def writing(self, alone: bool = False) -> Iterator[View]:
        with self._writing:
            # Readers of the old state must not meet rows that only the new one understands.
            view = View(self.state, deepcopy(self._view.store)) if alone else self._view
            yield view
            self._view = view

    def refreshing(self) -> AbstractContextManager[object]:
        return self._refreshing

    def sample(self, required: Collection[str]) -> Encoded:
        with self._writing:
            held, vocabulary = self._view.store.scan(), self._view.store.vocabulary
            unchanged = MemoryStore(held, vocabulary, self._view.store.book)
            self._view = View(self.state, unchanged)
            return Encoded(self.state, held, vocabulary)

    def publish(self, learned: View, translate: Translate) -> None:
        with self._writing:
            old, new = self._view.store, learned.store
            assert isinstance(old, MemoryStore)
            new.delete(changed := old.changed())
            if len(late := changed[old.sizes(changed) > 0]):
                rows = Encoded(self.state, old.get(late), old.vocabulary)
                new.update(late, lambda _: translate(rows, new.vocabulary))
            inform(learned.state, new, new.get(changed))
            self._view = learned
