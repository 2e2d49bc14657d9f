"""What a method supplies: it learns a `Prior`, which conditions into a `Posterior`, which predicts.

All three steps work on encoded rows, for a whole batch of tasks at a time.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.data.ledger import Book, Messages
from headstart.encoding.schema import Schema
from headstart.inference.distributions import Categorical, Distribution
from headstart.inference.streams import Streams, drawn_classes
from headstart.outcomes.outcome import Outcome
from headstart.records import Tagged

_MATCHING_ROUNDS = 6
_DRAWS_TO_PICK_FROM, _DRAWS_TO_SAMPLE_FROM = 256, 1024


@dataclass(frozen=True)
class Sources:
    """What a prior is learned from. Tasks and rows are in canonical order, and replicated."""

    batch: Batch
    schema: Schema
    outcome: Outcome
    rng: np.random.Generator
    n_jobs: int | None

    @property
    def classes(self) -> int:
        return len(self.outcome)


class Posterior(ABC):
    """What is believed about each task of one batch.

    It lives no longer than a chunk of work, except that a lone task's may be kept and shared by
    threads. So no question may change its later answers.
    """

    @abstractmethod
    def predict(self, query: Batch) -> Array:
        """Class probabilities for rows of the same tasks, in the same order."""

    def distribution(self, query: Batch) -> Distribution:
        return Categorical(self.predict(query))


class BayesianPosterior(Posterior):
    """A posterior that knows its uncertainty, from which intervals and advice follow."""

    @abstractmethod
    def draws(self, query: Batch, count: int) -> Array:
        """Class probabilities under `count` posterior draws, shaped (rows, draws, classes).

        Each draw fixes a task's parameters for all its rows. The same call gives the same draws.
        """

    def joint_draws(self, query: Batch, count: int) -> Array:
        """`draws` that are also right about how a task's rows vary together, at more cost."""
        return self.draws(query, count)

    def sample(self, query: Batch, streams: Streams) -> Array:
        """Labels shaped (rows, draws), with each task drawn apart from the others."""
        draws, predicted = self.draws(query, _DRAWS_TO_SAMPLE_FROM), self.predict(query)
        for _ in range(_MATCHING_ROUNDS):  # in naive Bayes, the draws' mean is not the prediction
            draws = draws * (predicted / draws.mean(axis=1))[:, None]
            draws /= draws.sum(axis=2, keepdims=True)
        picks = [
            streams.of(name, "weights").integers(draws.shape[1], size=streams.count)
            for name in query.names
        ]
        picked = np.take_along_axis(draws, np.array(picks)[query.owners, :, None], axis=1)
        return drawn_classes(picked, streams.uniforms(query, 1)[..., 0])

    def drawn(self, query: Batch, seed: int) -> Distribution:
        """As if the draw that the seed picks were the truth, for a batch of one task."""
        draws = self.draws(query, _DRAWS_TO_PICK_FROM)
        return Categorical(draws[:, seed % _DRAWS_TO_PICK_FROM].copy())


class Prior(Tagged, ABC):
    """What a method learned from the sources. As a record, it can be saved and sent to others."""

    @abstractmethod
    def condition(self, labelled: Batch) -> Posterior:
        """Update on each task's labelled rows, of which there may be none."""

    @abstractmethod
    def costs(self) -> tuple[int, int]:
        """Roughly how many numbers the work holds per row and per task, which sizes the chunks."""

    def basis_cost(self, labelled: Batch) -> int:
        """What a task may cost besides, for terms that come from its own rows."""
        return 0

    def informed(self, rows: Batch, book: Book) -> Batch:
        """Rows with what other tasks' new labels have said of their groups, if it has any."""
        return rows

    def messages(self, held: Batch) -> Messages | None:
        """What these tasks' new labels say of their groups, if it has any."""
        return None

    def set_firsts(self, rows: Batch) -> Array:
        """For each row of a query, the first of those that must be predicted together with it."""
        return np.arange(rows.starts[-1])

    def complete(self, query: Batch, labelled: Batch) -> None:
        """Fill in what a query may leave out, such as the time."""

    def streams(self, seed: int, count: int, query: Batch, labelled: Batch) -> Streams:
        """For joint draws, with whatever is drawn once for all these tasks."""
        return Streams(seed, count)

    def with_classes(self, count: int) -> "Prior | None":
        """The same prior over more classes, if the method can take new ones after `fit`."""
        return None

    def draw_costs(self, values_per_row: int) -> tuple[int, int]:
        """The same for work with a `BayesianPosterior`'s draws or evidence."""
        row_cost, task_cost = self.costs()
        return row_cost + values_per_row, task_cost
