"""Tasks' random effects, integrated out while the shared score is being learned."""

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.inference import ep
from headstart.inference.compiled import gaussians, tilts
from headstart.inference.mixture import diagonal
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.model.parts import task_features


class Marginal:
    """Independent zero-mean Gaussian weights for each task, tracked as the shared score changes.

    The shared score enters as a feature whose weight is fixed at one. Any `basis` comes last.
    """

    def __init__(self, sample: Sample, others: tuple[Batch, Array] | None = None) -> None:
        """It is for the sample's rows, or else for `others` with their design matrix."""
        batch, matrix = others or (sample.batch, sample.matrix)
        basis = matrix[:, :0] if others else sample.basis
        self.offsets = np.zeros(1) if others else sample.scale_offsets
        self.batch, self.own = batch, np.hstack([matrix[:, sample.own_terms], basis])
        used = np.where(sample.likelihood.scales.sloped, 1.0, gaussians.INERT)
        self.basis_variances = np.outer(used, np.ones(basis.shape[1]))
        nothing = np.zeros((len(matrix), sample.scores))
        features = task_features(self.own, nothing, np.arange(self.own.shape[1]))
        self.observed = sample.likelihood.observe(features, batch)
        self.sites = ep.blank_sites(features)

    def update(self, shared: Array, variances: Array, sweeps: int) -> ep.Propagated:
        """Refit to a new shared score. The posteriors returned leave that score out."""
        self.observed.features[:, :, 0] = shared + self.offsets
        fit = ep.propagate(self.observed, *self._prior(variances), self.sites, sweeps)
        return fit._replace(mean=fit.mean[..., 1:], covariance=fit.covariance[..., 1:, 1:])

    def forward(self, shared: Array, variances: Array) -> tuple[Array, Array]:
        """The mean and variance of each row's scores, given only the rows after it in its task."""
        self.observed.features[:, :, 0] = shared + self.offsets
        features, starts = self.observed.features, self.observed.starts
        backwards = self.observed.taken(np.arange(len(features))[::-1], starts[-1] - starts[::-1])
        fit = ep.propagate(backwards, *self._prior(variances), ep.blank_sites(features), sweeps=1)
        return fit.cavity_mean[::-1], fit.cavity_variance[::-1]

    def _prior(self, variances: Array) -> tuple[Array, Array]:
        padded = np.pad(np.hstack([variances, self.basis_variances]), ((0, 0), (1, 0)))
        return np.tile(np.eye(1, padded.shape[1]), (len(padded), 1)), diagonal(padded)

    @property
    def precisions(self) -> Array:
        return self.sites[..., 0]

    def residuals(self, fit: ep.Propagated) -> Array:
        """The gradient of the log evidence in each row's shared scores."""
        features = self.observed.features
        own = np.einsum("nkd,nkd->nk", features[..., 1:], fit.mean[self.batch.owners])
        found = self.sites[..., 1] - self.precisions * (features[..., 0] + own)
        if self.observed.branch != tilts.CHOICE:
            return found
        return self.precisions * self.centred(found / (self.precisions + 1e-300))

    def centred(self, columns: Array) -> Array:
        """As far as the labels can tell them from the intercept of any set that the rows are in."""
        return self.observed.centred(columns, self.precisions[:, 0])


class MarginalLoss:
    """A loss for what is added to a shared score: minus each task's log evidence."""

    def __init__(self, sample: Sample, base: Array, variances: Array) -> None:
        self.marginal = Marginal(sample)
        self.base, self.variances = base, variances

    def review(self, added: Array | float = 0.0) -> Array:
        sweeps = 1 if self.marginal.sites.any() else 3
        fit = self.marginal.update(self.base + added, self.variances, sweeps)
        self.offset, self.variance = fit.cavity_mean - added, fit.cavity_variance
        return -fit.log_evidence

    def derivatives(self, added: Array | float, rows: Array | slice) -> tuple[Array, Array]:
        """Each row is judged by the score that its task's other rows give it."""
        _, targets, weights, _, branch, parameters = self.marginal.observed
        scores = self.offset[rows] + added, self.variance[rows]
        _, gradient, curvature = ep.tilted(branch, parameters, targets[rows], *scores)
        return -gradient * weights[rows, None], curvature * weights[rows, None] + 1e-6
