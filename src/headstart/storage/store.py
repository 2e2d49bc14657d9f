"""What a store is: the labelled rows of tasks, by id."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.data.ledger import Book
from headstart.data.vocabulary import Vocabulary


class Store(ABC):
    """Work on some tasks costs no more when there are many others.

    The `vocabulary` has the new levels of every row that the store has handed out. The `book`
    has the ledger of any groups.
    """

    vocabulary: Vocabulary
    book: Book

    @property
    def books(self) -> list[Book]:
        """With that of any refresh which is under way, and which must forget what this does."""
        return [self.book]

    @abstractmethod
    def names(self, most: int | None = None) -> Array:
        """The sorted ids of the tasks that have rows, or the first few."""

    @abstractmethod
    def sizes(self, names: Array) -> Array:
        """How many rows each of these tasks has."""

    @abstractmethod
    def get(self, names: Array, observed: bool = False) -> Batch:
        """These tasks' rows, which may lack observations unless asked. An unknown task has none."""

    @abstractmethod
    def update(self, names: Array, change: Callable[[Batch], Batch]) -> None:
        """Replace these tasks' rows by what `change` makes of them, for all of them or none."""

    @abstractmethod
    def delete(self, names: Array) -> None: ...

    @abstractmethod
    def remove_rows(self, names: Array, drop: Callable[[Batch], Array]) -> None:
        """Delete the rows that `drop` marks among these tasks', and any task left with none."""

    @abstractmethod
    def scan(self) -> Batch:
        """Every task's rows, in the order of `names`."""

    def pages(self) -> Iterator[tuple[Batch, Vocabulary]]:
        """`scan` in parts that fit in memory. Each one's vocabulary extends the store's."""
        yield self.scan(), self.vocabulary

    def never_met(self, lacking: dict[str, list[str]]) -> dict[str, list[str]]:
        """Of the levels that the vocabulary lacks, by column, those that no task has brought."""
        return lacking
