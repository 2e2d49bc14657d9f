"""Likelihoods: how a label depends on its row's scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.inference import ep
from headstart.inference.compiled import tilts
from headstart.inference.compiled.gaussians import INERT
from headstart.inference.distributions import Categorical, Distribution
from headstart.inference.links import probabilities
from headstart.inference.mixture import Mixture, Posteriors, Scores, diagonal
from headstart.inference.streams import Streams, drawn_classes
from headstart.records import Sizes, Tagged, require, stored

_NO_PARAMETERS = np.zeros((0, 0))
_VAGUE_INTERCEPT = 2.0


class Scales(NamedTuple):
    """By score, what multiplies the prior variances that suit log odds.

    They are of tasks' intercepts, of tasks' slopes, and of shared effects.
    """

    intercepts: Array
    slopes: Array
    shared: Array

    @property
    def sloped(self) -> Array:
        """Marks the scores in which tasks have slopes of their own. The log noise has none."""
        return self.slopes > INERT


class Likelihood(Tagged, ABC):
    alike_scores: ClassVar[bool] = True
    """Whether the scores are of one kind, so that what is learned of one's variances serves all."""

    has_noise: ClassVar[bool] = False
    """Whether the second score is the logarithm of the first one's noise."""

    has_class_rates: ClassVar[bool] = False
    """Whether the scores say how common each class is, as those of a set's rows do not."""

    newton_share: ClassVar[float] = 1.0
    """How much of its own Newton step each score may take, when all move at once."""

    comparison: ClassVar[str] = "odds ratio"
    """What `compared` gives."""

    @property
    @abstractmethod
    def scores(self) -> int:
        """How many scores a row has."""

    @property
    @abstractmethod
    def compiled(self) -> tuple[int, Array]:
        """Its branch of the kernel in `tilts`, and a matrix of parameters for that branch."""

    @abstractmethod
    def predict(self, scores: Scores) -> Array:
        """Each row's prediction, averaged over its uncertain scores."""

    @abstractmethod
    def inverse_link(self, scores: Array) -> Array:
        """The prediction for scores that are known, which lie along the last axis."""

    @abstractmethod
    def shifted(self, prediction: Array, shift: Array) -> Array:
        """The prediction, with something added to each row's scores."""

    @abstractmethod
    def mixed(self, predictions: list[Array], shares: list[Array]) -> Array:
        """A mixture of predictions, with shares by row."""

    @abstractmethod
    def distribution(self, prediction: Array, labelled: Batch, rows: Batch) -> Distribution:
        """What a prediction says of the labels of `rows`, whose tasks have those `labelled`."""

    @abstractmethod
    def drawn_labels(self, scores: Array, streams: Streams, labelled: Batch, rows: Batch) -> Array:
        """A label for each row and draw of its scores."""

    def forecast(self, weights: Posteriors, features: Array, rows: Batch) -> Array:
        """`predict` for these rows, given their tasks' uncertain weights."""
        return self.predict(weights.scores(features, rows.starts))

    def known(self, scores: Array, rows: Batch) -> Array:
        """`predict` for these rows, given scores that are certain."""
        return self.predict(Scores(np.ones((1, len(scores))), scores[None], 0 * scores[None]))

    def expected(self, scores: Array, rows: Batch) -> Array:
        """`inverse_link` for draws of these rows' scores."""
        return self.inverse_link(scores)

    @property
    def set_slot(self) -> int | None:
        """Where rows have the id of their set, if the rows of a set have one label between them."""
        return None

    def shifted_draws(self, scores: Array, prediction: Array, shift: Array) -> Array:
        """Draws of the scores behind a prediction, moved as `shifted` would move it."""
        return scores + shift[:, None]

    @property
    def name(self) -> str:
        """What `likelihood_` calls it."""
        return self.tag

    @property
    def title(self) -> str:
        """What it treats the labels as, for the user."""
        return self.name

    @property
    def scales(self) -> Scales:
        return Scales(*np.ones((3, self.scores)))

    @property
    def plain(self) -> bool:
        """Whether to estimate tasks' variances as a textbook mixed model does."""
        return False

    def vague(self, usual: Array, terms: int) -> Mixture:
        """A prior that knows only the `usual` scores, on the shared score, intercept and others."""
        variances = np.r_[1.0, _VAGUE_INTERCEPT, np.ones(terms - 2)]
        return Mixture.gaussian(np.outer(usual, np.eye(1, terms, 1)), variances)

    @property
    def compounding(self) -> float:
        """The rate at which a label's slope in the score grows with the score."""
        return 0.0

    def guarded(self, mixture: Mixture) -> Mixture:
        """A mixture that ends in the `vague` components, as it should meet tasks' labels."""
        return mixture

    def unfit(self, rows: Batch) -> Array:
        """Marks the rows whose labels no prior should be learned from."""
        return np.zeros(len(rows.labels), bool)

    def in_units(self, effects: Array, deviations: Array) -> tuple[Array, Array]:
        """Effects by score and term, and their standard deviations, as the user reads them."""
        return effects, deviations

    @property
    def comparisons(self) -> Array:
        """The combinations of scores for which contrasts are reported, one in each row."""
        return np.eye(1, self.scores)

    def compared(self, start: Array, change: Array) -> Array:
        """A change in one of the `comparisons`, for rows with these scores, as users read it."""
        with np.errstate(over="ignore"):
            return np.exp(change)

    @property
    def centring(self) -> Array:
        """The projection of scores that removes what no label depends on."""
        return np.eye(self.scores)

    def curvatures(self, precisions: Array, scores: Array) -> Array:
        """Each row's matrix of information on its scores, given its sites' precisions."""
        return diagonal(precisions)

    def flattening(self, scores: Scores) -> Array:
        """By row, about how much of a change in uncertain scores shows in the prediction's."""
        return np.ones(scores.membership.shape[1])

    def check(self, sizes: Sizes) -> None:
        require(self.scores == sizes["scores"], "likelihood")
        sizes["own scores"] = self.scores if self.loadings is None else self.loadings.shape[1]

    @property
    def loadings(self) -> Array | None:
        """Orthonormal directions among the scores, if tasks' weights act along those instead."""
        return None

    def targets(self, rows: Batch) -> Array:
        """What the kernel needs to know of each label, as a row of a matrix."""
        return rows.labels[:, None].copy()

    def usual_scores(self, labels: Array, weights: Array) -> Array:
        """The scores that fit these labels when nothing else is known."""
        return np.zeros(self.scores)

    def scores_of(self, counts: Array) -> Array:
        """For classes, the scores that give them in these proportions."""
        logs = np.log(counts)
        return np.diff(logs) if self.scores == 1 else logs - logs.mean()

    def observe(self, features: Array, rows: Batch) -> ep.Observations:
        targets = self.targets(rows)
        return ep.Observations(features, targets, rows.weights, rows.starts, *self.compiled)

    def rotated(self, scores: Array) -> Array:
        return scores if self.loadings is None else scores @ self.loadings

    def unrotated(self, scores: Array) -> Array:
        return scores if self.loadings is None else scores @ self.loadings.T


class _Categorical(Likelihood):
    has_class_rates = True

    def predict(self, scores: Scores) -> Array:
        components, rows, width = scores.means.shape
        parts = self._averaged(scores.means.reshape(-1, width), scores.variances.reshape(-1, width))
        parts = parts.reshape(components, rows, parts.shape[1])
        return np.einsum("mn,mnk->nk", scores.membership, parts)

    def inverse_link(self, scores: Array) -> Array:
        return probabilities(scores)

    def distribution(self, prediction: Array, labelled: Batch, rows: Batch) -> Distribution:
        return Categorical(prediction)

    def drawn_labels(self, scores: Array, streams: Streams, labelled: Batch, rows: Batch) -> Array:
        return drawn_classes(probabilities(scores), streams.uniforms(rows, 1)[..., 0])

    def shifted(self, prediction: Array, shift: Array) -> Array:
        logs = np.log(prediction.clip(1e-9))
        return probabilities((np.diff(logs) if self.scores == 1 else logs) + shift)

    def mixed(self, predictions: list[Array], shares: list[Array]) -> Array:
        parts = [each * share[:, None] for each, share in zip(predictions, shares, strict=True)]
        return np.minimum(np.maximum(sum(parts[1:], parts[0]), 1e-12), 1 - 1e-12)

    def usual_scores(self, labels: Array, weights: Array) -> Array:
        return self.scores_of(np.bincount(labels.astype(int), weights, max(self.scores, 2)) + 0.5)

    def flattening(self, scores: Scores) -> Array:
        """MacKay's approximation."""
        variance = scores.moments(self.rotated(self.comparisons))[1].mean(axis=1)
        return (1 + np.pi / 8 * variance) ** -0.5

    @abstractmethod
    def _averaged(self, mean: Array, variance: Array) -> Array: ...

    def _probability(self, code: int, mean: Array, variance: Array) -> Array:
        targets = np.full((len(mean), 1), float(code))
        return np.exp(ep.tilted(*self.compiled, targets, mean, variance)[0])


@dataclass(frozen=True)
class Bernoulli(_Categorical):
    """Two classes. The one score is the log odds of the second."""

    tag = "bernoulli"

    @property
    def scores(self) -> int:
        return 1

    @property
    def compiled(self) -> tuple[int, Array]:
        return tilts.BERNOULLI, _NO_PARAMETERS

    def _averaged(self, mean: Array, variance: Array) -> Array:
        rarer = self._probability(1, -abs(mean), variance)  # the small one is exact
        both, second = np.empty((len(mean), 2)), mean[:, 0] > 0
        both[:, 0], both[:, 1] = abs(~second - rarer), abs(second - rarer)
        return both


@dataclass(frozen=True)
class Softmax(_Categorical):
    """A score for each class. With `directions`, a task's classes vary together."""

    tag = "softmax"
    newton_share = 0.7

    classes: int = stored("classes", least=3)
    directions: Array | None = stored("loadings", "classes", None, default=None)

    @property
    def scores(self) -> int:
        return self.classes

    @property
    def loadings(self) -> Array | None:
        return self.directions

    @property
    def compiled(self) -> tuple[int, Array]:
        if self.directions is None:
            return tilts.SOFTMAX, _NO_PARAMETERS
        return tilts.LOADED_SOFTMAX, self.directions

    @property
    def comparisons(self) -> Array:
        """Each later class against the first."""
        return np.eye(self.classes)[1:] - np.eye(1, self.classes)

    @property
    def centring(self) -> Array:
        return np.eye(self.classes) - 1 / self.classes

    def curvatures(self, precisions: Array, scores: Array) -> Array:
        shares = probabilities(scores)
        exact = diagonal(shares) - shares[:, :, None] * shares[:, None]
        return (
            exact * (precisions.sum(axis=1) / np.einsum("nkk->n", exact).clip(1e-12))[:, None, None]
        )

    def _averaged(self, mean: Array, variance: Array) -> Array:
        each = np.column_stack([self._probability(k, mean, variance) for k in range(self.classes)])
        return each / each.sum(axis=1, keepdims=True)


def for_classes(count: int) -> Likelihood:
    return Bernoulli() if count == 2 else Softmax(count)
