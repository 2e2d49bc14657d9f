"""One row of each set is chosen, with the softmax of the set's scores: a conditional logit."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import entr, ndtri
from scipy.stats import qmc

from headstart.compute import Array
from headstart.data.batch import Batch, id_codes
from headstart.inference.compiled import choices, tilts
from headstart.inference.distributions import Categorical, Distribution
from headstart.inference.ep import set_starts
from headstart.inference.likelihoods.likelihood import Bernoulli
from headstart.inference.mixture import Posteriors, Scores
from headstart.inference.streams import Streams
from headstart.records import Sizes, positions, require

_DRAWS = 512  # of a task's weights. They are spread evenly, and so are worth a few thousand.
_USUAL_WIDTH = 256  # up to this many weights, a task's draws do not depend on the others' number


@dataclass(frozen=True)
class ConditionalLogit(Bernoulli):
    """The one score is a row's utility. Without its set, a row meets one rival of utility 0.

    A query must have the rows of each set together.
    """

    tag = "conditional logit"
    has_class_rates = False

    slot: int = positions("slot", below="slots")

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(self.slot + 1 < sizes["slots"], "sets")

    @property
    def set_slot(self) -> int:
        return self.slot

    @property
    def compiled(self) -> tuple[int, Array]:
        return tilts.CHOICE, tilts.GUMBEL

    def targets(self, rows: Batch) -> Array:
        return np.column_stack([rows.labels, id_codes(rows.values, self.slot)])

    def usual_scores(self, labels: Array, weights: Array) -> Array:
        return np.zeros(1)

    def forecast(self, weights: Posteriors, features: Array, rows: Batch) -> Array:
        (sets, tasks), shares = self._sets(rows), np.zeros(len(features))
        normals = _even_normals(max(features.shape[2], _USUAL_WIDTH))
        for component in zip(weights.membership, weights.means, weights.covariances, strict=True):
            membership, means, covariances = map(np.ascontiguousarray, component)
            choices.add_shares(
                shares, features, sets, tasks, membership, means, covariances, normals
            )
        return _as_classes(shares / _by_set(np.add, shares, sets))

    def known(self, scores: Array, rows: Batch) -> Array:
        return self.expected(scores, rows)

    def expected(self, scores: Array, rows: Batch) -> Array:
        sets, utilities = self._sets(rows)[0], scores[..., 0]
        odds = np.exp(utilities - _by_set(np.maximum, utilities, sets))
        return _as_classes(odds / _by_set(np.add, odds, sets))

    def distribution(self, prediction: Array, labelled: Batch, rows: Batch) -> Distribution:
        return Shares(prediction, self._sets(rows)[0])

    def drawn_labels(self, scores: Array, streams: Streams, labelled: Batch, rows: Batch) -> Array:
        utilities = scores[..., 0] - np.log(-np.log(streams.uniforms(rows, 1)[..., 0]))
        return 1.0 * (utilities == _by_set(np.maximum, utilities, self._sets(rows)[0]))

    def flattening(self, scores: Scores) -> Array:
        return np.ones(scores.membership.shape[1])

    def _sets(self, rows: Batch) -> tuple[Array, Array]:
        return set_starts(id_codes(rows.values, self.slot), rows.starts)


@dataclass(frozen=True)
class Shares(Categorical):
    """`sets` has the first row of each, and then the number of rows."""

    sets: Array

    def log_probability(self, labels: Array) -> Array:
        """A set's is all on its chosen row."""
        return np.where(labels > 0, super().log_probability(labels), 0.0)

    def checks(self, labels: Array, uniforms: Array) -> tuple[Array, Array, Array]:
        shares = self.probabilities[:, 1]
        return self.loss(labels) - entr(shares), shares, labels > 0

    def likeliest(self) -> Array:
        """1 for one row of each set."""
        shares, rows = self.probabilities[:, 1], np.arange(self.sets[-1])
        tops = np.where(shares == _by_set(np.maximum, shares, self.sets), rows, len(rows))
        return 1 * (rows == _by_set(np.minimum, tops, self.sets))


def _by_set(operation: np.ufunc, values: Array, sets: Array) -> Array:
    return operation.reduceat(values, sets[:-1]).repeat(np.diff(sets), axis=0)


def _as_classes(shares: Array) -> Array:
    return np.stack([1 - shares, shares], axis=-1)


@lru_cache(maxsize=2)
def _even_normals(width: int) -> Array:
    return ndtri(qmc.Sobol(width, seed=0).random(_DRAWS).clip(1e-9, 1 - 1e-9)).T.copy()
