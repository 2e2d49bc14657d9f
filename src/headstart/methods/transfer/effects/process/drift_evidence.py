"""Learn a kernel over time, by maximising the evidence of runs of tasks' residuals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from headstart.compute import Array
from headstart.inference.processes.time_kernels import (
    FADING,
    LEVEL,
    SEASON,
    SLOPES,
    TREND,
    WALK,
    TimeKernel,
)
from headstart.methods.transfer.effects.process.evidence import PRIOR_SD, Pieces, Residuals

CELLS = 200_000
_FIXED = (
    5  # multipliers of the slopes' and the noise's variances, two white noises, and the freedom
)
_START_SHARE = 0.2  # of a usual variance, for each part
_FREEDOM = 8.0  # a first guess, at which tasks' scales differ by about a quarter
_RATE_SD, _TERM_SD = 1.2, 1.5  # of a log rate, and of one slope's log variance about the others'
_MEMORY_SD = 0.5  # a long memory should be a walk, whose intervals go on widening
_LEAST_VARIANCE = 1e-8
_STEP = 1e-4  # in a log rate, for a derivative


class DriftFit(NamedTuple):
    """`slopes` multiply the variance of each term's drift. `scales` are by piece."""

    kernel: TimeKernel
    slopes: Array
    scales: Array
    logs: Array


class DriftEvidence(Pieces):
    """Each piece is taken relative to its first row, so that its level plays no part.

    If `scaled`, an inverse-gamma draw multiplies each piece's covariance, which makes it Student's.
    The log parameters are the `_FIXED`, each part's variance, each part's rate, and each slope's
    multiple. The first alone give a model without drift.
    """

    tolerance = 2e-5

    def __init__(
        self,
        starts: Array,
        residuals: Residuals,
        times: Array,
        terms: Array,
        phases: Array,
        scaled: bool,
        cells: int,
    ) -> None:
        super().__init__(starts, residuals, cells)
        gaps = abs(times[self.at][:, None] - times[self.at][..., None])
        self.gaps, which = np.unique(gaps, return_inverse=True)
        self.which, self.scaled = which.reshape(gaps.shape), scaled
        self.terms = terms[self.at] * self.real[..., None]
        self.same = [each[self.at][:, None] == each[self.at][..., None] for each in phases.T]
        self.changes = (self.values - self.values[:, :1])[:, 1:] * self.real[:, 1:]
        noise = residuals.noise[self.at]
        if scaled:  # the noise that was fitted may be next to none, or hold the drift
            steps = (np.diff(self.values) ** 2 * self.real[:, 1:]).sum(axis=1)
            usual = np.median(steps / (2 * self.real[:, 1:].sum(axis=1))) if len(steps) else 1.0
            noise = noise / np.median(noise, axis=1, keepdims=True) * max(usual, _LEAST_VARIANCE)
        # Unless noise can explain them, outliers pass for drift that is as fast as the rows.
        self.white = np.array(
            [noise, self.real, (self.terms**2).sum(axis=2) / max(terms.shape[1], 1)]
        )
        self.spans = gaps.max(axis=(1, 2), initial=0)

    def maximise(self, usual_variance: float, earlier: DriftFit | None = None) -> DriftFit | None:
        """The likeliest kernel. Unless it refines an `earlier` one, it must clearly beat none."""
        if not self.spans.any():
            return None
        if self.scaled:
            usual_variance = float(np.median(self.white[0]))
        still = np.log([1, 0.8, *[_START_SHARE**2 * usual_variance] * 2, _FREEDOM])
        self.kernel = self._first_guess(_START_SHARE * usual_variance)
        parts, count = len(self.kernel.shapes), self.terms.shape[2]
        usual = np.r_[still, np.log(self.kernel.variances), np.log(self.kernel.rates), [0] * count]
        spreads = np.repeat([PRIOR_SD, _RATE_SD, _TERM_SD], [_FIXED + parts, parts, count])
        spreads[_FIXED + parts] = _MEMORY_SD
        best, losses = self.fit(usual, spreads, None if earlier is None else earlier.logs)
        (kernel, slopes), typical = self._unpacked(best), np.exp(np.log(self.scales).mean())
        kernel = replace(kernel, variances=kernel.variances * typical**2)
        found = DriftFit(kernel, slopes, self.scales / typical, best)
        # The prior allows no free gain.
        return found if earlier or self.is_gain(self.fit(still)[1] - losses, 0) else None

    def losses(self, logs: Array) -> tuple[Array, Array]:
        multipliers, diagonal = np.exp(logs[:_FIXED]), np.arange(self.real.shape[1])
        covariance = multipliers[0] * self.fixed[1]
        covariance[:, diagonal, diagonal] += np.tensordot(multipliers[1:4], self.white, 1)
        if drifts := len(logs) > _FIXED:
            kernel, slopes = self._unpacked(logs)
            terms, tables = self.terms * np.sqrt(slopes), kernel.profiles(self.gaps)
            loads = {LEVEL: 1.0, SLOPES: terms @ terms.mT} | dict(enumerate(self.same, SEASON))
            kinds = np.unique(kernel.loadings).tolist()
            shapes = {k: tables[kernel.loadings == k].sum(axis=0)[self.which] for k in kinds}
            covariance = sum((shapes[k] * loads[k] for k in kinds), covariance)
        losses, by_cell, by_freedom = self._given_first(covariance, multipliers[4])
        by_white = np.tensordot(self.white, by_cell[:, diagonal, diagonal], 2)
        gradient = multipliers * np.r_[np.vdot(by_cell, self.fixed[1]), by_white, by_freedom]
        if not drifts:
            return losses, gradient
        sums = {k: np.bincount(self.which.ravel(), (by_cell * loads[k]).ravel()) for k in kinds}
        by_gap = np.array([sums[k] for k in kernel.loadings])
        moved = (
            kernel.with_rates(kernel.rates * np.exp(_STEP)).profiles(self.gaps) - tables
        ) / _STEP
        by_term = ((by_cell * shapes.get(SLOPES, 0.0)) @ terms * terms).sum(axis=(0, 1))
        return losses, np.r_[
            gradient, (by_gap * tables).sum(axis=1), (by_gap * moved).sum(axis=1), by_term
        ]

    def _given_first(self, covariance: Array, freedom: float) -> tuple[Array, Array, float]:
        """The losses, and their derivatives in each cell and in the degrees of freedom."""
        covariance = covariance[:, 1:] - covariance[:, :1]
        covariance = (covariance[..., 1:] - covariance[..., :1]) * self.pairs[:, 1:, 1:]
        precision = np.linalg.inv(covariance := covariance + self.padding[:, 1:, 1:])
        solved, rows = precision @ self.changes[..., None], self.real[:, 1:].sum(axis=1)
        squares, by_freedom = (solved[..., 0] * self.changes).sum(axis=1), 0.0
        losses, self.scales = squares / 2, np.ones(len(rows))
        if self.scaled:
            both, excess = (freedom + rows) / 2, np.log1p(squares / freedom)
            losses = (
                both * excess
                + gammaln(freedom / 2)
                - gammaln(both)
                + rows / 2 * np.log(freedom / 2)
            )
            self.scales = np.sqrt((freedom + squares) / (freedom + rows))
            slopes = excess + digamma(freedom / 2) - digamma(both) + self.scales**-2 - 1
            by_freedom = float(slopes.sum() / 2)
        inner = (precision - solved * solved.mT / self.scales[:, None, None] ** 2) / 2
        by_cell = np.pad(inner * self.pairs[:, 1:, 1:], ((0, 0), (1, 0), (1, 0)))
        by_cell[:, 0] = -by_cell.sum(axis=1)
        by_cell[..., 0] = -by_cell.sum(axis=2)
        return losses + np.linalg.slogdet(covariance)[1] / 2, by_cell, by_freedom

    def _first_guess(self, variance: float) -> TimeKernel:
        span = float(np.median(self.spans[self.spans > 0]))
        parts = [
            (FADING, LEVEL, variance, 12 / span),
            (WALK, LEVEL, 2 * variance / span, 1 / span),
            (TREND, LEVEL, variance / span**2, 2 / span),
            *[(FADING, SLOPES, variance, 2 / span)] * bool(self.terms.shape[2]),
            *[(FADING, SEASON + at, variance, 0.3 / span) for at in range(len(self.same))],
        ]
        return TimeKernel(*map(np.array, zip(*parts, strict=True)))

    def _unpacked(self, logs: Array) -> tuple[TimeKernel, Array]:
        parts = len(self.kernel.shapes)
        variances, rates, slopes = np.split(np.exp(logs[_FIXED:]), [parts, 2 * parts])
        return replace(self.kernel, variances=variances, rates=rates), slopes / max(len(slopes), 1)
