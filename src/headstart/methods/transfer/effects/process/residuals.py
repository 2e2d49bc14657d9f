"""What the shared score leaves of the sources' labels, as if they were normal measurements."""

import numpy as np

from headstart.compute import Array
from headstart.inference import ep
from headstart.inference.likelihoods.likelihood import Likelihood
from headstart.inference.likelihoods.noisy import Noisy
from headstart.inference.mixture import Scores
from headstart.methods.transfer.effects.process.evidence import Residuals
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.training import Training

_WINSOR = 5.0  # in predictive deviations, so that outliers do not pass for short wiggles
_LEAST_SPREAD = 1e-4


def residuals(training: Training) -> list[Residuals]:
    """One for each score that has slopes."""
    sample, variances = training.sample, training.fit.own_variances
    (loss := MarginalLoss(sample, training.held_out, variances)).review()
    if isinstance(training.likelihood, Noisy):
        labels, noises = _measurements(loss, training.likelihood)
    else:
        labels, noises = _working_labels(loss, training.likelihood)
    left = loss.marginal.observed.centred(
        labels.T - training.held_out[:, : len(labels)], 1 / noises[0]
    )
    own = sample.matrix[:, sample.own_terms]
    return [
        Residuals(left[:, k], noise, own * np.sqrt(variances[k])) for k, noise in enumerate(noises)
    ]


def _measurements(loss: MarginalLoss, likelihood: Noisy) -> tuple[Array, Array]:
    """A label that is known only to lie in a cell stands at its expected place there."""
    _, targets, weights, *_ = loss.marginal.observed
    location, noise = likelihood.inverse_link(loss.offset).T
    noises = noise**2 + likelihood.sampling_variance(targets, location + loss.variance[:, 0] / 2)
    total = loss.variance[:, 0] + noises
    gradient = ep.tilted(*likelihood.compiled, targets, loss.offset, loss.variance)[1][:, 0]
    reach = _WINSOR * np.sqrt(total)
    labels = likelihood.measurements(targets, location + total * gradient)
    return labels.clip(location - reach, location + reach)[None], (noises / weights)[None]


def _working_labels(loss: MarginalLoss, likelihood: Likelihood) -> tuple[Array, Array]:
    """A class stands as a step of Fisher scoring from what its task's other rows predict.

    EP's sites would not do: their variances depend on the label, and that passes for drift.
    """
    _, targets, weights, *_ = loss.marginal.observed
    scores = Scores(np.ones((1, len(weights))), loss.offset[None], loss.variance[None])
    probabilities = likelihood.predict(scores)
    surprise = ((targets[:, :1] == np.arange(probabilities.shape[1])) - probabilities)[
        :, -likelihood.scores :
    ]
    spread = (probabilities * (1 - probabilities))[:, -likelihood.scores :].clip(_LEAST_SPREAD)
    flattening = 1 + np.pi / 8 * loss.variance  # of the logistic curve, by an uncertain score
    labels = loss.offset + surprise * np.sqrt(flattening) / spread
    return labels.T, ((flattening / spread - loss.variance) / weights[:, None]).T
