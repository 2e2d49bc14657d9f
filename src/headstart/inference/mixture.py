"""A mixture of Gaussians over a task's weights, before and after the task's labels."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp

from headstart.compute import Array, kernel
from headstart.inference import ep
from headstart.inference.draws import standard_normals


@dataclass(frozen=True)
class Mixture:
    """Shaped (components,), (components, scores, terms) and (components, scores, terms, terms).

    `loadings` maps the scores to the classes' logits, as in `ep`.
    """

    weights: Array
    means: Array
    covariances: Array
    loadings: Array = field(default_factory=lambda: ep.NO_LOADINGS)

    def __post_init__(self) -> None:
        components, scores, terms = self.means.shape
        if (self.weights.shape, self.covariances.shape) != (
            (components,),
            (components, scores, terms, terms),
        ) or (len(self.loadings) and self.loadings.shape != (scores + 1, scores)):
            raise ValueError("the mixture's arrays do not match")

    def __len__(self) -> int:
        return len(self.weights)

    def condition(self, features: Array, labels: Array, starts: Array) -> "Beliefs":
        fits = [
            ep.propagate(
                features,
                labels,
                starts,
                mean,
                covariance,
                ep.blank_sites(features),
                loadings=self.loadings,
            )
            for mean, covariance in zip(self.means, self.covariances, strict=True)
        ]
        joint = np.log(self.weights)[:, None] + [fit.log_evidence for fit in fits]
        return Beliefs(
            joint, [fit.mean for fit in fits], [fit.covariance for fit in fits], self.loadings
        )


def blend(mixtures: list[Mixture], shares: Array) -> Mixture:
    return Mixture(
        np.concatenate(
            [share * part.weights for part, share in zip(mixtures, shares, strict=True)]
        ),
        np.concatenate([part.means for part in mixtures]),
        np.concatenate([part.covariances for part in mixtures]),
        mixtures[0].loadings,
    )


@dataclass(frozen=True)
class Beliefs:
    """Each task's posterior. Every field is indexed by component, then task.

    `log_joint` is the log probability of the component together with the task's labels.
    """

    log_joint: Array
    means: list[Array]
    covariances: list[Array]
    loadings: Array

    @property
    def log_evidence(self) -> Array:
        return logsumexp(self.log_joint, axis=0)

    @property
    def membership(self) -> Array:
        odds = np.exp(self.log_joint - self.log_joint.max(axis=0))
        return odds / odds.sum(axis=0)

    def components(self, chosen: slice) -> "Beliefs":
        return Beliefs(
            self.log_joint[chosen], self.means[chosen], self.covariances[chosen], self.loadings
        )

    def draw_scores(self, features: Array, starts: Array, count: int) -> tuple[Array, Array]:
        """Logits shaped (rows, draws, scores), and the component of each task's each draw.

        A draw uses the same weights for all the rows of a task.
        """
        _, scores, terms = features.shape
        normals = standard_normals(count, scores * terms).reshape(count, scores, terms)
        ends = np.rint(self.membership.cumsum(axis=0) * count).astype(np.int64)
        drawn = np.empty((len(features), count, scores))
        for mean, covariance, firsts, stops in zip(
            self.means, self.covariances, [0 * ends[0], *ends[:-1]], ends, strict=True
        ):
            jitter = 1e-9 * np.einsum("tkii->tki", covariance) + 1e-14
            root = np.linalg.cholesky(covariance + jitter[..., None] * np.eye(terms))
            _fill_scores(drawn, features, starts, mean, root, normals, firsts, stops)
        if len(self.loadings):
            drawn = drawn @ self.loadings.T
        return drawn, (np.arange(count) >= ends[..., None]).sum(axis=0)

    def scores(self, features: Array, starts: Array) -> "Scores":
        moments = [
            ep.score_moments(features, starts, mean, covariance)
            for mean, covariance in zip(self.means, self.covariances, strict=True)
        ]
        means, variances = map(np.array, zip(*moments, strict=True))
        return Scores(
            np.repeat(self.membership, np.diff(starts), axis=1), means, variances, self.loadings
        )


@dataclass(frozen=True)
class Scores:
    """Each row's scores as a mixture of Gaussians, indexed by component, row and score."""

    membership: Array
    means: Array
    variances: Array
    loadings: Array

    def probabilities(self) -> Array:
        chances = [
            ep.averaged_probabilities(mean, variance, self.loadings)
            for mean, variance in zip(self.means, self.variances, strict=True)
        ]
        return np.einsum("mn,mnk->nk", self.membership, chances)

    def moments(self) -> tuple[Array, Array]:
        """The logits' mean and variance over the whole mixture."""
        means, variances = self.means, self.variances
        if len(self.loadings):
            means, variances = means @ self.loadings.T, variances @ self.loadings.T**2
        mean = np.einsum("mn,mnk->nk", self.membership, means)
        around = variances + (means - mean) ** 2
        return mean, np.einsum("mn,mnk->nk", self.membership, around)


@kernel
def _fill_scores(
    drawn: Array,
    features: Array,
    starts: Array,
    mean: Array,
    root: Array,
    normals: Array,
    firsts: Array,
    stops: Array,
) -> None:
    for task in range(len(mean)):
        rows, draws = slice(starts[task], starts[task + 1]), slice(firsts[task], stops[task])
        if rows.start < rows.stop and draws.start < draws.stop:
            for k in range(mean.shape[1]):
                weights = mean[task, k] + normals[draws, k].copy() @ root[task, k].T
                drawn[rows, draws, k] = features[rows, k].copy() @ weights.T
