"""What the shared score leaves of the sources' labels, as if they were normal measurements."""

import numpy as np

from headstart.compute import Array
from headstart.inference import ep
from headstart.inference.warped_normal import WarpedNormal
from headstart.methods.transfer.kernel_fitting import Residuals
from headstart.methods.transfer.marginal import MarginalLoss
from headstart.methods.transfer.training import Training

_WINSOR = 5.0  # in predictive deviations, so that outliers do not pass for short wiggles
_LEAST_PRECISION = 1e-4


def residuals(training: Training) -> list[Residuals]:
    """One for each score that has slopes."""
    sample, variances = training.sample, training.fit.own_variances
    (loss := MarginalLoss(sample, training.held_out, variances)).review()
    if isinstance(training.likelihood, WarpedNormal):
        labels, noises = _measurements(loss, training.likelihood)
    else:
        labels, noises = _sites(loss)
    own = sample.matrix[:, sample.own_terms]
    return [
        Residuals(label - training.held_out[:, k], noise, own * np.sqrt(variances[k]))
        for k, (label, noise) in enumerate(zip(labels, noises, strict=True))
    ]


def _measurements(loss: MarginalLoss, likelihood: WarpedNormal) -> tuple[Array, Array]:
    """A label that is known only to lie in a cell stands at its expected place there."""
    _, targets, weights, *_ = loss.marginal.observed
    location, noise = likelihood.inverse_link(loss.offset).T
    total = loss.variance[:, 0] + noise**2
    pull = ep.tilted(*likelihood.compiled, targets, loss.offset, loss.variance)[1][:, 0]
    reach = _WINSOR * np.sqrt(total)
    labels = (location + total * pull).clip(*targets.T).clip(location - reach, location + reach)
    return labels[None], (noise**2 / weights)[None]


def _sites(loss: MarginalLoss) -> tuple[Array, Array]:
    """A class stands as its Gaussian site, and a site that says nothing as the shared score."""
    precisions, pulls = loss.marginal.sites.T
    noises = 1 / precisions.clip(_LEAST_PRECISION)
    return np.where(precisions > _LEAST_PRECISION, pulls * noises, loss.base.T), noises
