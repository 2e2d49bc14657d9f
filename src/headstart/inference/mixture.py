"""A mixture of Gaussians over a task's weights, before and after the task's labels."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from headstart.compute import Array, kernel, remembered
from headstart.data.batch import ranges, starts_of
from headstart.inference import ep
from headstart.inference.draws import more_normals, standard_normals
from headstart.records import Record, Sizes, require, stored

_HOPELESS = 12.0  # in log probability, behind the likeliest component
_FEW_FEATURES = 1 << 15  # numbers, so that a copy for each component takes little memory


class Components(NamedTuple):
    """Log weights by component and task. An axis for the tasks is left out if all are alike."""

    log_weights: Array
    means: Any
    covariances: Any


@dataclass(frozen=True)
class Mixture(Record):
    """`basis_scales` say how strongly each component's tasks use bases of their own."""

    weights: Array = stored("weights", "components", least=5e-324)
    means: Array = stored("means", "components", "own scores", "own weights")
    covariances: Array = stored("covariances", "components", "own scores", *["own weights"] * 2)
    basis_scales: Array = stored("heights", "components", least=5e-324)

    @classmethod
    def gaussian(cls, mean: Array, variance: Array) -> "Mixture":
        """One component, whose weights are independent."""
        covariance = diagonal(np.broadcast_to(variance, mean.shape))
        return cls(np.ones(1), mean[None], covariance[None], np.ones(1))

    def check(self, sizes: Sizes) -> None:
        require((covariances := self.covariances).size, "covariances")
        rounding = 1e-8 * np.abs(covariances).max(axis=(2, 3), keepdims=True)
        require((np.abs(covariances - covariances.mT) <= 100 * rounding).all(), "covariances")
        # This raises a kind of ValueError unless every matrix is a covariance.
        np.linalg.cholesky(covariances + rounding * np.eye(covariances.shape[-1]))

    def __len__(self) -> int:
        return len(self.weights)

    def widened(self, variances: Array) -> "Mixture":
        """With more weights, which are independent and have zero means."""
        if not variances.size:
            return self
        added, width = (0, variances.shape[-1]), self.means.shape[-1]
        covariances = np.pad(self.covariances, ((0, 0), (0, 0), added, added))
        covariances[..., width:, width:] = diagonal(variances)
        means = np.pad(self.means, ((0, 0), (0, 0), added))
        return Mixture(self.weights, means, covariances, self.basis_scales)

    def components_for(self, observed: ep.Observations) -> Components:
        return Components(np.log(self.weights)[:, None], self.means, self.covariances)

    def condition(self, observed: ep.Observations) -> "Posteriors":
        log_weights, means, covariances = self.components_for(observed)
        lone = len(observed.starts) == 2 and observed.features.size <= _FEW_FEATURES
        if lone and means is self.means:
            # A lone task would leave most of the kernel's lanes idle, so its components fill them.
            copies = observed.repeated(len(self))
            fit = ep.propagate(copies, means, covariances, ep.blank_sites(copies.features))
            joint = log_weights + fit.log_evidence[:, None]
            return Posteriors(joint, [*fit.mean[:, None]], [*fit.covariance[:, None]])
        fits = [
            ep.propagate(observed, mean, covariance, ep.blank_sites(observed.features))
            for mean, covariance in zip(means, covariances, strict=True)
        ]
        joint = log_weights + [fit.log_evidence for fit in fits]
        return Posteriors(joint, [fit.mean for fit in fits], [fit.covariance for fit in fits])

    def condition_in_order(
        self, observed: ep.Observations, refine: bool = True
    ) -> tuple["Posteriors", Array]:
        """Also the log evidence of each task's rows up to each one, which the first sweep gives.

        Only the components that are then still likely for a task get further sweeps.
        """
        (log_weights, *priors), starts = self.components_for(observed), observed.starts
        sizes, sites = np.diff(starts), [ep.blank_sites(observed.features) for _ in self.weights]
        fits = [
            ep.propagate(observed, mean, covariance, blank, sweeps=1)
            for mean, covariance, blank in zip(*priors, sites, strict=True)
        ]
        joint = log_weights + [fit.log_evidence for fit in fits]
        running = np.cumsum([fit.row_evidence for fit in fits], axis=1)
        running -= np.repeat(
            np.pad(running, ((0, 0), (1, 0)))[:, starts[:-1]] - log_weights, sizes, axis=1
        )
        likely = (joint > joint.max(axis=0) - _HOPELESS) & (sizes > 0) & refine
        for m, (fit, mean, covariance) in enumerate(zip(fits, *priors, strict=True)):
            if len(tasks := np.flatnonzero(likely[m])):
                rows = ranges(starts[tasks], sizes[tasks])
                prior = (mean[tasks], covariance[tasks]) if mean.ndim > 2 else (mean, covariance)
                refined = ep.propagate(
                    observed.taken(rows, starts_of(sizes[tasks])), *prior, sites[m][rows]
                )
                joint[m, tasks] += refined.log_evidence - fit.log_evidence[tasks]
                fit.mean[tasks], fit.covariance[tasks] = refined.mean, refined.covariance
        found = Posteriors(joint, [fit.mean for fit in fits], [fit.covariance for fit in fits])
        return found, np.logaddexp.reduce(running)


def diagonal(variances: Array) -> Array:
    return variances[..., None] * np.eye(variances.shape[-1])


def _root(covariance: Array) -> Array:
    jitter = 1e-9 * np.einsum("...ii->...i", covariance) + 1e-14
    return np.linalg.cholesky(covariance + diagonal(jitter))


def blend(mixtures: list[Mixture], shares: Array) -> Mixture:
    weights = [share * part.weights for part, share in zip(mixtures, shares, strict=True)]
    others = zip(
        *((part.means, part.covariances, part.basis_scales) for part in mixtures), strict=True
    )
    return Mixture(*map(np.concatenate, (weights, *others)))


@dataclass(frozen=True)
class Posteriors:
    """Each task's posterior. Every field is indexed by component, then task.

    `log_joint` is the log probability of the component together with the task's labels.
    """

    log_joint: Array
    means: list[Array]
    covariances: list[Array]

    @property
    def log_evidence(self) -> Array:
        return np.logaddexp.reduce(self.log_joint)

    @remembered
    def membership(self) -> Array:
        odds = np.exp(self.log_joint - self.log_joint.max(axis=0))
        return odds / odds.sum(axis=0)

    def components(self, chosen: slice) -> "Posteriors":
        return Posteriors(self.log_joint[chosen], self.means[chosen], self.covariances[chosen])

    def draw_scores(
        self, features: Array, starts: Array, count: int, common: int
    ) -> tuple[Array, Array]:
        """Scores shaped (rows, draws, scores), and the component of each task's each draw.

        A draw uses the same weights for all the rows of a task. Only the first `common` weights
        are the same in number for every batch.
        """
        _, scores, terms = features.shape
        normals = standard_normals(count, scores * common).reshape(count, scores, common)
        normals = np.concatenate([normals, more_normals(count, scores, terms - common)], axis=2)
        ends = np.rint(self.membership.cumsum(axis=0) * count).astype(np.int64)
        drawn = np.empty((len(features), count, scores))
        for mean, covariance, firsts, stops in zip(
            self.means, self.covariances, [0 * ends[0], *ends[:-1]], ends, strict=True
        ):
            _fill_scores(drawn, features, starts, mean, _root(covariance), normals, firsts, stops)
        return drawn, (np.arange(count) >= ends[..., None]).sum(axis=0)

    def scores(self, features: Array, starts: Array) -> "Scores":
        if len(features) == 1 == self.log_joint.shape[1]:
            # One call of the kernel, with each component as a task, costs less than one for each.
            rows = features.repeat(len(self.means), axis=0)
            centres, spreads = ep.score_moments(rows, *self._components_as_tasks)
            return Scores(self.membership, centres[:, None], spreads[:, None])
        moments = [
            ep.score_moments(features, starts, mean, covariance)
            for mean, covariance in zip(self.means, self.covariances, strict=True)
        ]
        means, variances = map(np.array, zip(*moments, strict=True))
        return Scores(np.repeat(self.membership, np.diff(starts), axis=1), means, variances)

    @remembered
    def _components_as_tasks(self) -> tuple[Array, Array, Array]:
        starts = np.arange(len(self.means) + 1)
        return starts, np.concatenate(self.means), np.concatenate(self.covariances)


@dataclass(frozen=True)
class Scores:
    """Each row's scores as a mixture of Gaussians, indexed by component, row and score."""

    membership: Array
    means: Array
    variances: Array

    def moments(self, loadings: Array | None = None) -> tuple[Array, Array]:
        """The mean and variance over the whole mixture, of the scores or these combinations."""
        means, variances = self.means, self.variances
        if loadings is not None:
            means, variances = means @ loadings.T, variances @ loadings.T**2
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
                scores = features[rows, k].copy() @ weights.T
                for row in range(len(scores)):
                    for draw in range(len(weights)):
                        drawn[rows.start + row, draws.start + draw, k] = scores[row, draw]
