"""What a stage is: one addition to the shared score, to a task's own terms, or to the prior."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.encoding.batch import Batch
from headstart.encoding.design import Design
from headstart.encoding.schema import Schema
from headstart.inference.ep import Observations
from headstart.inference.likelihoods import Likelihood
from headstart.inference.mixture import Mixture, Posteriors
from headstart.records import Tagged

if TYPE_CHECKING:
    from headstart.methods.transfer.prior import Predicted, TransferPosterior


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
    (scores, width). If they are `relative`, each group of tasks multiplies them by its height.
    In either, one score may stand for all.
    `revised` gives a better basis, from the weights' posterior means and variances by task.
    If it is linear in the design's terms, `now` gives it for a matrix of them, for a lone task.
    """

    at: Callable[[Batch, Inputs], Array]
    variances: Array
    relative: bool = False
    revised: "Callable[[Array, Array], TaskBasis] | None" = None
    now: Callable[[Array], Array] | None = None


class Conditioned(NamedTuple):
    """Tasks' posteriors, and the chance that each labelled row still describes its task."""

    weights: Posteriors
    current: Array


class NamedEffect(NamedTuple):
    """Something that acts only through learned terms, such as a word, and what it adds to them."""

    feature: str
    level: str
    first_term: int
    added: Array


class Stage(Tagged):
    """A stage overrides the hooks that it needs. `stages_` lists it by its `title`, if any."""

    title: ClassVar[str] = ""

    @property
    def titles(self) -> list[str]:
        return [self.title] if self.title else []

    def fill(self, values: Array, matrix: Array) -> None:
        """Write its learned terms into the design matrix of stored rows."""

    def score(self, values: Array, matrix: Array) -> Array | None:
        """What it adds to the shared scores of stored rows, given their design matrix too."""
        return None

    def parts(self, values: Array, matrix: Array, slots: Array) -> tuple[Array, Array] | None:
        """`score`, less a constant, in parts: their slots, and amounts by row, part and score.

        `slots` are those of the design's terms.
        """
        return None

    def basis(self, labelled: Batch, inputs: Inputs) -> TaskBasis | None:
        return None

    def basis_width(self, labelled: Batch) -> int:
        """An upper bound that is cheap to find."""
        return 0

    def extend(self, mixture: Mixture, likelihood: Likelihood) -> Mixture:
        """The prior of a task's weights, with any components that it appends."""
        return mixture

    def condition(
        self, mixture: Mixture, observed: Observations, labelled: Batch
    ) -> Conditioned | None:
        """The posteriors, if not all of a task's rows share its weights."""
        return None

    def shift(self, posterior: "TransferPosterior", rows: "Predicted") -> Array | None:
        """What it adds to the scores after the task's labels have been taken into account."""
        return None

    def named_effects(self, schema: Schema) -> list[NamedEffect]:
        """What `explain` should list besides the terms."""
        return []

    def row_cost(self, scores: int) -> int:
        """Roughly how many numbers it holds for a row."""
        return 0


class Hooked(NamedTuple):
    """The stages that take part in each step of a prediction. For one row, idle calls add up."""

    inputs: list[Stage]
    basis: list[Stage]
    condition: list[Stage]
    shift: list[Stage]

    @classmethod
    def of(cls, stages: Sequence[Stage]) -> "Hooked":
        def having(*hooks: Callable[..., object]) -> list[Stage]:
            return [s for s in stages if any(getattr(type(s), h.__name__) is not h for h in hooks)]

        inputs = having(Stage.fill, Stage.score)
        return cls(inputs, having(Stage.basis), having(Stage.condition), having(Stage.shift))


def design_matrix(design: Design, stages: Sequence[Stage], values: Array) -> Array:
    matrix = design.expand(values)
    for stage in stages:
        stage.fill(values, matrix)
    return matrix


def inputs_of(design: Design, stages: Sequence[Stage], values: Array) -> Inputs:
    matrix = design_matrix(design, stages, values)
    return Inputs(matrix, shared_scores(stages, values, matrix))


def shared_scores(stages: Sequence[Stage], values: Array, matrix: Array) -> Array:
    parts = [part for stage in stages if (part := stage.score(values, matrix)) is not None]
    return sum(parts[1:], parts[0])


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
