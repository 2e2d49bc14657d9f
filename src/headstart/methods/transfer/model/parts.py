"""The three kinds of part that a prior may have any number of.

A `MeanTerm` adds to the score that all tasks share. An `Effect` gives each task further weights.
An `Adjustment` moves the scores once a task's labels have been taken into account.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.data.ledger import Book, Messages
from headstart.encoding.design import Design
from headstart.encoding.schema import Schema
from headstart.inference.processes.basis import Basis
from headstart.inference.processes.time_kernels import Located
from headstart.inference.streams import Streams
from headstart.records import Tagged


class Inputs(NamedTuple):
    """Rows as the model sees them: the design matrix, and the shared scores.

    `untested` is the signed deviation of the scores, if any row lies beyond the sources' edges.
    """

    matrix: Array
    shared: Array
    untested: Array | None = None

    def take(self, rows: Array | slice) -> "Inputs":
        untested = None if self.untested is None else self.untested[rows]
        return Inputs(self.matrix[rows], self.shared[rows], untested)


class TaskBasis(NamedTuple):
    """Terms that come from each task's own labelled rows, with independent Gaussian weights.

    `at` gives them for rows of the same tasks, shaped (rows, scores, width). `variances` is shaped
    (scores, width). If they are `relative`, each group of tasks multiplies them by its own scale.
    In either, one score may stand for all.
    `revised` gives a better basis, from the weights' posterior means and variances by task.
    If it is linear in the design's terms, `now` gives it for a matrix of them, for a lone task.
    If other tasks have the same weights, `tied` draws them for a task's rows in so many scores.
    It gives standard normals for the weights, and what the first term stands for on each row.
    """

    at: Callable[[Batch, Inputs], Array]
    variances: Array
    relative: bool = False
    revised: "Callable[[Array, Array], TaskBasis] | None" = None
    now: Callable[[Array], Array] | None = None
    tied: Callable[[int, Batch, Streams, int], tuple[Array, Array]] | None = None


@dataclass(frozen=True)
class Process:
    """The `at` of a basis that is a Gaussian process, whose first term stands for many weights."""

    basis: Basis
    locate: Callable[[Batch, Inputs], Located]
    labelled: Batch
    effect: "Effect"

    def __call__(self, rows: Batch, inputs: Inputs) -> Array:
        if rows is self.labelled:
            return self.basis.at_known[:, None]
        return self.basis.at(self.locate(rows, inputs))[:, None]


class NamedEffect(NamedTuple):
    """Something that acts only through learned terms, such as a word, and what it adds to them."""

    feature: str
    level: str
    first_term: int
    added: Array


class Predicted(NamedTuple):
    """Rows, with what the components that were learned from the sources predict for them."""

    batch: Batch
    inputs: Inputs
    prediction: Array


class Known(Protocol):
    """Tasks' labelled rows, and those of them that a query may be compared with."""

    @property
    def labelled(self) -> Batch: ...

    @property
    def neighbours(self) -> Predicted: ...


class Part:
    """`stages_` lists a part by its `title`, if it has one."""

    title: ClassVar[str] = ""

    @property
    def titles(self) -> list[str]:
        return [self.title] if self.title else []

    def row_cost(self, scores: int) -> int:
        """Roughly how many numbers it holds for a row."""
        return 0


class MeanTerm(Part, Tagged, ABC):
    is_bounded: ClassVar[bool] = True
    """Whether it is held near the scores that the sources had. One that runs on in time is not."""

    @abstractmethod
    def score(self, values: Array, matrix: Array) -> Array:
        """What it adds to the shared scores of stored rows, given their design matrix too."""

    @abstractmethod
    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array]:
        """`score`, less a constant, in parts: their slots, and amounts by row, part and score.

        `slots` are those of the design's terms.
        """

    def fill(self, values: Array, matrix: Array) -> None:
        """Write any terms that it has learned into the design matrix of stored rows."""

    def named_effects(self, schema: Schema) -> list[NamedEffect]:
        """What `explain` should list besides the design's terms."""
        return []


class Effect(Part, Tagged, ABC):
    @abstractmethod
    def basis(self, labelled: Batch, inputs: Inputs) -> TaskBasis | None:
        """The terms that these tasks get, if any does."""

    @abstractmethod
    def basis_width(self, labelled: Batch) -> int:
        """An upper bound on their number that is cheap to find."""


class Grouping(Effect):
    """An effect that other tasks' labels inform, through a ledger."""

    @abstractmethod
    def informed(self, prior: Any, rows: Batch, book: Book) -> Batch: ...

    @abstractmethod
    def messages(self, prior: Any, held: Batch) -> Messages: ...


class Adjustment(Part, Tagged, ABC):
    @abstractmethod
    def shift(self, known: Known, rows: Predicted) -> Array:
        """What it adds to the rows' scores."""


def design_matrix(design: Design, mean: Sequence[MeanTerm], values: Array) -> Array:
    matrix = design.expand(values)
    for term in mean:
        term.fill(values, matrix)
    return matrix


def shared_scores(mean: Sequence[MeanTerm], values: Array, matrix: Array) -> Array:
    first, *others = (term.score(values, matrix) for term in mean)
    return sum(others, first)


def inputs_of(design: Design, mean: Sequence[MeanTerm], values: Array) -> Inputs:
    matrix = design_matrix(design, mean, values)
    return Inputs(matrix, shared_scores(mean, values, matrix))


def task_features(matrix: Array, shared: Array, own_terms: Array, spare: int = 0) -> Array:
    """What a task's weights multiply: the shared score, its own terms, and `spare` zeros."""
    stop = 1 + len(own_terms)
    features = np.empty((*shared.shape, stop + spare))
    features[:, :, 0] = shared
    features[:, :, 1:stop] = matrix.take(own_terms, axis=1)[:, None]
    features[:, :, stop:] = 0
    return features


def with_basis_features(features: Array, bases: list[Array]) -> Array:
    if not bases:
        return features
    spread = [np.broadcast_to(each, (*features.shape[:2], each.shape[2])) for each in bases]
    return np.concatenate([features, *spread], axis=2)
