"""Tasks' departures from a shared score, integrated out while that score is being learned."""

import numpy as np

from headstart.compute import Array
from headstart.encoding.batch import Batch
from headstart.inference import ep
from headstart.methods.transfer.empirical_bayes import diagonal
from headstart.methods.transfer.shared import task_features


class Departures:
    """Independent zero-mean Gaussian weights for each task, tracked as the shared score changes.

    The shared score enters as a feature whose weight is fixed at one.
    """

    def __init__(self, batch: Batch, matrix: Array, own_terms: Array, scores: int) -> None:
        self.batch = batch
        self.features = task_features(matrix, np.zeros((len(matrix), scores)), own_terms)
        self.sites = ep.blank_sites(self.features)

    def update(self, shared: Array, variances: Array, sweeps: int) -> ep.Propagated:
        """Refit to a new shared score. The posteriors returned cover the own terms only."""
        self.features[:, :, 0] = shared
        covariance = diagonal(np.pad(variances, ((0, 0), (1, 0))))
        mean = np.tile(np.eye(1, covariance.shape[1]), (len(variances), 1))
        rows = self.batch.labels, self.batch.starts
        fit = ep.propagate(self.features, *rows, mean, covariance, self.sites, sweeps)
        return fit._replace(mean=fit.mean[..., 1:], covariance=fit.covariance[..., 1:, 1:])

    @property
    def precisions(self) -> Array:
        return self.sites[..., 0]

    def residuals(self, fit: ep.Propagated) -> Array:
        """The gradient of the log evidence in each row's shared scores."""
        own = np.einsum("nkd,nkd->nk", self.features[..., 1:], fit.mean[self.batch.owners])
        return self.sites[..., 1] - self.precisions * (self.features[..., 0] + own)
