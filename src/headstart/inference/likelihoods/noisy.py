"""What the likelihoods of all numbers share: a location with noise, and now and then an outlier."""

from abc import abstractmethod

import numpy as np
from scipy.special import ndtri

from headstart.compute import Array
from headstart.inference.compiled import gaussians, tilts
from headstart.inference.likelihoods.likelihood import Likelihood, Scales
from headstart.inference.mixture import Mixture, Scores, blend
from headstart.inference.normal_mixtures import mean_of, normal_nodes, scaled
from headstart.records import Sizes, require

WIDENINGS = np.array([1, 2.5, 10, 300])
"""A row's noise is one of these multiples of its task's. The last is for slips such as 9999."""

USUAL_TAILS = np.array([0.96, 0.0369, 0.003, 0.0001])
FIXED = 1e-5  # a share of a variance that leaves a weight all but fixed
_NODES = normal_nodes(3)
_NOISE_SCALES = 0.1, 0.02  # tasks' and columns' effects on log noise are small beside log odds
_FAR_SHARE = 0.01  # of the guard, for a task on another level altogether


class Noisy(Likelihood):
    """A label comes from `centre + spread * (location + noise * exp(log noise) * error)`.

    The location and the log noise are a row's two scores. The error is normal, times one of
    `WIDENINGS` with the probabilities in `tails`. A `plain` one has the same normal noise for every
    row. A prediction is a mixture of normals for the part in brackets.
    """

    alike_scores = False

    centre: float
    spread: float
    noise: float
    tails: Array

    @abstractmethod
    def measurements(self, targets: Array, guesses: Array) -> Array:
        """The nearest points to these guesses at which the labels allow the part in brackets."""

    def sampling_variance(self, targets: Array, locations: Array) -> Array:
        """What the way from that part to a label adds to the noise, on the scale of the scores."""
        return np.zeros(locations.shape)

    def is_exact(self, targets: Array) -> Array:
        """Marks the labels that have a density, and not a probability."""
        return np.zeros(len(targets), bool)

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(len(self.tails) in (1, len(WIDENINGS)), "tails")

    @property
    def plain(self) -> bool:
        return len(self.tails) == 1

    @property
    def scores(self) -> int:
        return 2

    @property
    def noises(self) -> Array:
        """The kernel's parameters."""
        return np.array([(self.noise * WIDENINGS[: len(self.tails)]) ** 2, self.tails])

    @property
    def scales(self) -> Scales:
        within = min(self.noise**2, 1.0)
        tasks, columns = (FIXED, gaussians.INERT) if self.plain else _NOISE_SCALES
        return Scales(
            intercepts=np.array([max(1 - within, 0.1), tasks]),
            slopes=np.array([0.5 * within, gaussians.INERT]),
            shared=np.array([1.0, columns]),
        )

    def noisy_draws(self, scores: Array, uniforms: Array, rounding: float = 0.0) -> Array:
        """The part in brackets, from draws of the scores and two uniform numbers for each."""
        tails = self.tails[:3] / self.tails[:3].sum()
        location, noise = np.moveaxis(self.inverse_link(scores), -1, 0)
        noise = noise * WIDENINGS[np.searchsorted(tails[:-1].cumsum(), uniforms[..., 0])]
        return location + np.hypot(noise, rounding) * ndtri(uniforms[..., 1])

    def shifted_draws(self, scores: Array, prediction: Array, shift: Array) -> Array:
        moved = scores + shift[:, None]
        moved[..., 0] += (scores[..., 0] - mean_of(prediction)[:, None]) * np.expm1(shift[:, 1:])
        return moved

    def vague(self, usual: Array, terms: int) -> Mixture:
        def component(intercept: float, slopes: float, log_noise: float) -> Mixture:
            means, variances = np.zeros((2, terms)), np.full((2, terms), gaussians.INERT)
            means[1, 1], variances[1, 1] = log_noise - np.log(self.noise), 0.6
            variances[0], variances[0, :2] = slopes, (1.0, intercept)
            return Mixture.gaussian(means, variances)

        parts = [component(3.0, 0.2, -0.7), component(900.0, 1.0, 0.5)]
        return blend(parts, np.array([1 - _FAR_SHARE, _FAR_SHARE]))

    def predict(self, scores: Scores) -> Array:
        """Wild slips are left out: they are too rare to move any quantile in ordinary use."""
        tails = self.tails[:3]
        # By score, component, node, tail and row: rows come last, so that NumPy's loops are long.
        means, variances = (
            each.transpose(2, 0, 1)[:, :, None, None] for each in (scores.means, scores.variances)
        )
        logs = means[1] + np.sqrt(variances[1]) * _NODES[0][:, None, None]
        noises = np.exp(2 * logs.clip(*tilts.LOG_NOISE_BOUNDS))
        components, nodes, _, rows = noises.shape
        shares, centres, deviations = planes = np.empty((3, components, nodes, len(tails), rows))
        masses = np.outer(_NODES[1], tails / tails.sum())[..., None]
        np.multiply(scores.membership[:, None, None], masses, out=shares)
        centres[:] = means[0]
        np.multiply(noises, (self.noise * WIDENINGS[: len(tails), None]) ** 2, out=deviations)
        deviations += variances[0]
        np.sqrt(deviations, out=deviations)
        return planes.reshape(3, components * nodes * len(tails), rows).T

    def inverse_link(self, scores: Array) -> Array:
        """The location and the noise."""
        noise = self.noise * np.exp(scores[..., 1].clip(*tilts.LOG_NOISE_BOUNDS))
        return np.stack([scores[..., 0], noise], axis=-1)

    def shifted(self, prediction: Array, shift: Array) -> Array:
        """The second score widens the whole prediction about its mean."""
        centre, widening = mean_of(prediction), np.exp(shift[:, 1])
        return scaled(prediction, widening, centre + shift[:, 0] - widening * centre)

    def mixed(self, predictions: list[Array], shares: list[Array]) -> Array:
        planes, stop = np.concatenate([each.T for each in predictions], axis=1), 0
        for each, share in zip(predictions, shares, strict=True):
            first, stop = stop, stop + each.shape[1]
            planes[0, first:stop] *= share
        return planes.T

    def in_units(self, effects: Array, deviations: Array) -> tuple[Array, Array]:
        """Effects on the warped scale, and the noise as a standard deviation on it."""
        location = self.spread * effects[0] + self.centre * (np.arange(effects.shape[1]) == 0)
        bulk = self.tails[:2] @ WIDENINGS[: len(self.tails[:2])] ** 2 / self.tails[:2].sum()
        noise = self.spread * self.noise * np.sqrt(bulk) * np.exp(effects[1])
        return np.array([location, noise]), deviations * [[self.spread], [noise[0]]]
