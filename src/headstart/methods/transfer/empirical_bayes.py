"""Learn the distribution of tasks' weights by maximising their marginal likelihood.

Each round is one sweep of expectation propagation and one update of the prior. The updates are
fixed-point forms of EM, which reach a small variance in a few rounds where EM takes hundreds.
"""

from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.inference import ep
from headstart.inference.mixture import Mixture, diagonal

_POOLING = 3.0  # how many well-measured tasks a variance's target is worth
_DEFAULT_WEIGHT = 2.0
_EXCEPTIONAL = 8.0  # a variance this many times its family's median counts only as that
_MOST_VARIANCE = 25.0  # labels that a task's weights can separate would push it up for ever
_ROUNDS = 15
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


def sweep(tasks: ep.Observations, mean: Array, covariance: Array, sites: Array) -> ep.Propagated:
    """Any terms beyond the prior's have standard normal weights, which are integrated out."""
    sweeps, terms = 1 if sites.any() else 2, mean.shape[1]
    prior = with_bases(Mixture(np.ones(1), mean[None], covariance[None]), tasks)
    fit = ep.propagate(tasks, prior.means[0], prior.covariances[0], sites, sweeps)
    return fit._replace(mean=fit.mean[..., :terms], covariance=fit.covariance[..., :terms, :terms])


def with_bases(prior: Mixture, tasks: ep.Observations) -> Mixture:
    added = tasks.features[:, :, prior.means.shape[2] :]
    if not added.shape[2]:
        return prior
    return prior.widened(
        np.where(added[:100].any(axis=(0, 2)), 1, ep.INERT)[:, None] + 0 * added[0]
    )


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
    target = (pooled(usual, assumed.tied) @ same + _DEFAULT_WEIGHT * assumed.variance) / (
        pooled(measured, assumed.tied) @ same + _DEFAULT_WEIGHT
    )
    return ((scatter + _POOLING * target) / (measured + _POOLING)).clip(max=_MOST_VARIANCE)


def learn_independent(tasks: ep.Observations, assumed: Hyperprior) -> Mixture:
    """One Gaussian with a diagonal covariance."""
    mean, covariance = assumed.mean, diagonal(assumed.variance)
    sites, everyone = ep.blank_sites(tasks.features), np.ones(len(tasks.starts) - 1)
    for _ in range(_ROUNDS):
        fit = sweep(tasks, mean, covariance, sites)
        mean, moved = _new_mean(
            fit, everyone, mean, covariance, assumed.mean, diagonal(1 / assumed.mean_variance)
        )
        variance = shrunk_variances(np.einsum("kii->ki", covariance), moved, mean, assumed)
        covariance = diagonal(variance)
    return Mixture(np.ones(1), mean[None], covariance[None])


def learn_correlated(
    tasks: ep.Observations, independent: Mixture, assumed: Hyperprior, strength: float
) -> Mixture:
    """One Gaussian whose covariance is pulled to the diagonal one as if by `strength` tasks."""
    mean, covariance = independent.means[0], independent.covariances[0]
    sites, everyone = ep.blank_sites(tasks.features), np.ones(len(tasks.starts) - 1)
    for _ in range(_ROUNDS):
        fit = sweep(tasks, mean, covariance, sites)
        mean, fit = _new_mean(
            fit, everyone, mean, covariance, assumed.mean, diagonal(1 / assumed.mean_variance)
        )
        covariance = _new_covariance(
            fit, everyone, mean, covariance, independent.covariances[0], strength
        )
    return Mixture(np.ones(1), mean[None], covariance[None])


def learn_groups(tasks: ep.Observations, single: Mixture, groups: int, strength: float) -> Mixture:
    """Split one Gaussian into several, each pulled towards it."""
    centre, spread = single.means[0], single.covariances[0]
    sites, closeness = ep.blank_sites(tasks.features), np.linalg.inv((1 - _WITHIN_GROUP) * spread)
    first = sweep(tasks, centre, spread, sites)
    all_sites = [sites.copy() for _ in range(groups)]
    membership = _cut(first.mean, tasks.features[..., : centre.shape[1]], groups)
    fits, means, covariances = [first] * groups, [centre] * groups, [spread] * groups
    for done in range(_ROUNDS):
        if done:
            fits = list(map(sweep, [tasks] * groups, means, covariances, all_sites))
            joint = np.log(_shares(membership))[:, None] + [fit.log_evidence for fit in fits]
            odds = np.exp(joint - joint.max(axis=0))
            membership = odds / odds.sum(axis=0)
        for group, (fit, belongs) in enumerate(zip(fits, membership, strict=True)):
            means[group], fit = _new_mean(
                fit, belongs, means[group], covariances[group], centre, closeness
            )
            covariances[group] = _new_covariance(
                fit, belongs, means[group], covariances[group], _WITHIN_GROUP * spread, strength
            )
    return Mixture(_shares(membership), np.array(means), np.array(covariances))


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
    pull = precision @ np.tensordot(belongs, fit.mean - mean, 1)[..., None]
    pull -= target_precision @ (mean - target)[..., None]
    step = np.linalg.solve(information + target_precision, pull)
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
