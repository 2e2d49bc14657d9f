"""Learn the distribution of tasks' weights by maximising their marginal likelihood.

Each round is one sweep of expectation propagation and one update of the prior. The updates are
fixed-point forms of EM, which reach a small variance in a few rounds where EM takes hundreds.
"""

from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from headstart.compute import Array
from headstart.inference import ep
from headstart.inference.mixture import Mixture, blend, diagonal
from headstart.inference.variances import updated_variance

_POOLING = 3.0  # how many well-measured tasks a variance's target is worth
_DEFAULT_WEIGHT = 2.0
_EXCEPTIONAL = 8.0  # a variance this many times its family's median counts only as that
_MOST_VARIANCE = 25.0  # labels that a task's weights can separate would push it up for ever
_ROUNDS = 15
_RESTRICTED_ROUNDS = 40
_NEGLIGIBLE = 1e-6  # a share of a precision or a variance
_WITHIN_GROUP = 0.7  # the share of all variance that is expected to lie within a group


@dataclass(frozen=True)
class Hyperprior:
    """What is assumed before any source is seen. Means and variances are by score and term.

    Terms of one `family` have their variances pulled together, and so do `tied` scores.
    """

    mean: Array
    mean_variance: Array
    variance: Array
    family: Array
    tied: bool


def pooled(by_score: Array, tied: bool) -> Array:
    """For each score, the total over the scores that share its variances."""
    return by_score.sum(axis=0) + 0 * by_score if tied else by_score


class _Gaussian:
    """One component while it is learned, with the sites that it gives the tasks' rows.

    Features beyond the prior's terms are tasks' own bases. Their weights share one variance, the
    `basis_scale`, and are integrated out.
    """

    def __init__(self, tasks: ep.Observations, start: Mixture) -> None:
        self.tasks, self.sites = tasks, ep.blank_sites(tasks.features)
        self.mean, self.covariance = start.means[0], start.covariances[0]
        self.basis_scale = self.first_scale = float(start.basis_scales[0])

    @property
    def mixture(self) -> Mixture:
        return Mixture(
            np.ones(1), self.mean[None], self.covariance[None], np.array([self.basis_scale])
        )

    def sweep(self) -> ep.Propagated:
        sweeps, terms = 1 if self.sites.any() else 2, self.mean.shape[1]
        prior = with_bases(self.mixture, self.tasks)
        fit = ep.propagate(self.tasks, prior.means[0], prior.covariances[0], self.sites, sweeps)
        self.scatter = (fit.mean[:, 0, terms:] ** 2).sum(axis=1)
        left = np.einsum("tii->ti", fit.covariance[:, 0, terms:, terms:]) / self.basis_scale
        self.measured = (1 - left).sum(axis=1).clip(0)
        return fit.first(terms)

    def move(
        self, fit: ep.Propagated, belongs: Array, target: Array, penalty: Array
    ) -> ep.Propagated:
        """Update the mean and the basis scale. Returns the posteriors as they then stand."""
        if (measured := belongs @ self.measured) > 1e-6:
            found = (belongs @ self.scatter / measured / self.first_scale).clip(1e-4, 1e2)
            self.basis_scale = self.first_scale * found ** (measured / (measured + _POOLING))
        self.mean, fit = _new_mean(fit, belongs, self.mean, self.covariance, target, penalty)
        return fit


def with_bases(prior: Mixture, tasks: ep.Observations) -> Mixture:
    """With a weight for each further feature, in the scores that have any."""
    scores, terms = prior.means.shape[1:]
    variances = np.zeros((len(prior), scores, tasks.features.shape[2] - terms))
    variances[:, tasks.features[..., terms:].any(axis=(0, 2))] = prior.basis_scales[:, None, None]
    return prior.widened(variances)


def shrunk_variances(
    variance: Array, fit: ep.Propagated, mean: Array, assumed: Hyperprior
) -> Array:
    """Scatter over the effective number of tasks that measure each weight (MacKay's update)."""
    scatter = ((fit.mean - mean) ** 2).sum(axis=0)
    measured = (1 - np.einsum("tkii->tki", fit.covariance) / variance).sum(axis=0).clip(0)
    same = assumed.family[:, None] == assumed.family
    # One term on which tasks differ greatly must not inflate its whole family, and so itself.
    typical = np.empty_like(variance)
    for family in np.unique(same, axis=0):
        axis = None if assumed.tied else 1
        typical[:, family] = np.median(variance[:, family], axis=axis, keepdims=True)
    usual = np.minimum(scatter, _EXCEPTIONAL * typical * measured)
    total, count = (pooled(each, assumed.tied) @ same for each in (usual, measured))
    target = updated_variance(total, count, assumed.variance, _DEFAULT_WEIGHT)
    return updated_variance(scatter, measured, target, _POOLING).clip(max=_MOST_VARIANCE)


def learn_independent(tasks: ep.Observations, assumed: Hyperprior) -> Mixture:
    """One Gaussian with a diagonal covariance."""
    found = _Gaussian(tasks, Mixture.gaussian(assumed.mean, assumed.variance))
    everyone, penalty = np.ones(len(tasks.starts) - 1), diagonal(1 / assumed.mean_variance)
    for _ in range(_ROUNDS):
        fit = found.move(found.sweep(), everyone, assumed.mean, penalty)
        variance = np.einsum("kii->ki", found.covariance)
        found.covariance = diagonal(shrunk_variances(variance, fit, found.mean, assumed))
    return found.mixture


def learn_correlated(
    tasks: ep.Observations, independent: Mixture, assumed: Hyperprior, strength: float
) -> Mixture:
    """One Gaussian whose covariance is pulled to the diagonal one as if by `strength` tasks."""
    found = _Gaussian(tasks, independent)
    everyone, penalty = np.ones(len(tasks.starts) - 1), diagonal(1 / assumed.mean_variance)
    for _ in range(_ROUNDS):
        fit = found.move(found.sweep(), everyone, assumed.mean, penalty)
        found.covariance = _new_covariance(
            fit, everyone, found.mean, found.covariance, independent.covariances[0], strength
        )
    return found.mixture


def learn_restricted(tasks: ep.Observations, start: Mixture, free: Array) -> Mixture:
    """Restricted maximum likelihood, as in lme4, for the first score's `free` terms."""
    found, count = _Gaussian(tasks, start), len(tasks.starts) - 1
    everyone, penalty, block = np.ones(count), np.zeros_like(found.covariance), np.ix_(free, free)
    penalty += diagonal(1 / np.einsum("kii->ki", found.covariance))
    # Next to no penalty, which settles what collinear terms leave open.
    penalty[0][block] *= _NEGLIGIBLE
    penalty[1:, 1, 1] = 0
    floor = _NEGLIGIBLE * diagonal(np.diag(found.covariance[0][block]))
    for _ in range(_RESTRICTED_ROUNDS):
        fit = found.move(found.sweep(), everyone, start.means[0], penalty)
        precision = np.linalg.inv(found.covariance[0][block])
        deviations = (fit.mean - found.mean)[:, 0, free]
        posteriors = fit.covariance[:, 0, free[:, None], free]
        each = precision - precision @ posteriors @ precision
        shrunk = np.eye(len(free)) - posteriors @ precision
        # Doubt about the mean is what sets this EM step apart from maximum likelihood's.
        extra = shrunk @ np.linalg.pinv(each.sum(axis=0), _NEGLIGIBLE, hermitian=True) @ shrunk.mT
        found.covariance = found.covariance.copy()
        found.covariance[0][block] = (
            deviations.T @ deviations + (posteriors + extra).sum(axis=0)
        ) / count + floor
    return found.mixture


def learn_groups(tasks: ep.Observations, single: Mixture, groups: int, strength: float) -> Mixture:
    """Split one Gaussian into several, each pulled towards it."""
    centre, spread = single.means[0], single.covariances[0]
    closeness, whole = np.linalg.inv((1 - _WITHIN_GROUP) * spread), _Gaussian(tasks, single)
    fits, parts = [whole.sweep()] * groups, [copy(whole) for _ in range(groups)]
    for part in parts:
        part.sites = whole.sites.copy()
    if whole.measured.any():  # tasks with bases start in groups by how much they use them
        ranks = (whole.scatter / (whole.measured + 1e-9)).argsort(kind="stable").argsort()
        membership = np.eye(groups)[ranks * groups // len(ranks)].T
    else:
        membership = _cut(fits[0].mean, tasks.features[..., : centre.shape[1]], groups)
    for done in range(_ROUNDS):
        if done:
            fits = [part.sweep() for part in parts]
            joint = np.log(_shares(membership))[:, None] + [fit.log_evidence for fit in fits]
            membership = softmax(joint, axis=0)
        for part, fit, belongs in zip(parts, fits, membership, strict=True):
            fit = part.move(fit, belongs, centre, closeness)
            part.covariance = _new_covariance(
                fit, belongs, part.mean, part.covariance, _WITHIN_GROUP * spread, strength
            )
    return blend([part.mixture for part in parts], _shares(membership))


def _shares(membership: Array) -> Array:
    counts = membership.sum(axis=1) + 1
    return counts / counts.sum()


def _cut(weights: Array, features: Array, groups: int) -> Array:
    """First groups: keep halving the largest one across the direction in which it varies most."""
    points = (weights * np.sqrt((features**2).mean(axis=0))).reshape(len(weights), -1)
    assigned = np.zeros(len(points), int)
    for group in range(1, groups):
        members = np.flatnonzero(assigned == np.bincount(assigned).argmax())
        centred = points[members] - points[members].mean(axis=0)
        axis = np.linalg.svd(centred, full_matrices=False)[2][0]
        assigned[members[centred @ axis > 0]] = group
    return (assigned == np.arange(groups)[:, None]).astype(float)


def _new_mean(
    fit: ep.Propagated,
    belongs: Array,
    mean: Array,
    covariance: Array,
    target: Array,
    target_precision: Array,
) -> tuple[Array, ep.Propagated]:
    """A Newton step on the evidence, and the posteriors as they stand after it."""
    precision = np.linalg.inv(covariance)
    information = _information(fit, belongs, covariance, precision)
    gradient = precision @ np.tensordot(belongs, fit.mean - mean, 1)[..., None]
    gradient -= target_precision @ (mean - target)[..., None]
    step = np.linalg.solve(information + target_precision, gradient)
    # Sites hold only near the scores at which they were fitted.
    step /= max(1.0, np.abs(step).max())
    followed = fit.mean + (fit.covariance @ (precision @ step))[..., 0]
    return mean + step[..., 0], fit._replace(mean=followed)


def _information(fit: ep.Propagated, belongs: Array, covariance: Array, precision: Array) -> Array:
    """How much the tasks' labels say about the prior's mean."""
    explained = belongs.sum() * covariance - np.tensordot(belongs, fit.covariance, 1)
    return precision @ explained @ precision


def _new_covariance(
    fit: ep.Propagated,
    belongs: Array,
    mean: Array,
    covariance: Array,
    target: Array,
    strength: float,
) -> Array:
    """Solve `new @ information @ new = scatter`, a step that never lowers the objective."""
    precision = np.linalg.inv(covariance)
    deviations = (fit.mean - mean).transpose(1, 2, 0)
    scatter = (deviations * belongs) @ deviations.transpose(0, 2, 1) + strength * target
    root = np.linalg.cholesky(
        _information(fit, belongs, covariance, precision) + strength * precision
    )
    values, vectors = np.linalg.eigh(root.mT @ scatter @ root)
    half = np.linalg.solve(root.mT, vectors * values.clip(1e-12)[:, None] ** 0.25)
    return half @ half.mT
