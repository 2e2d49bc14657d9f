"""Learn how far and how fast tasks drift, by maximising the evidence of their residuals."""

from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.effects.process.evidence import PRIOR_SD, Pieces, Residuals

_CELLS = 300_000
_FIXED = 5  # multipliers of the intercepts', slopes' and noise's variances, and two white noises
_START_SHARE = 0.2  # of a usual variance, for each kind of drift
_WHITE_SHARE = 0.2  # of that again
_TERM_SD = 1.5  # of the log variance of one slope's drift, about that of all slopes


class DriftKernel(NamedTuple):
    """The parameters of the `DRIFT` kernel, and the variance of each term's drift."""

    parameters: Array
    variances: Array

    def with_walk(self, diffusion: float) -> "DriftKernel":
        """With rough drift that gains so much more variance in a unit of time."""
        rough, rate, *rest = self.parameters
        return self._replace(parameters=np.r_[rough + diffusion / (2 * rate), rate, rest])


class DriftEvidence(Pieces):
    """The log parameters are the multipliers, the kernel's five, the slopes' usual variance, and
    each slope's multiple of that. The multipliers alone give a model without drift.
    """

    def __init__(self, starts: Array, residuals: Residuals, times: Array, terms: Array) -> None:
        super().__init__(starts, residuals, _CELLS)
        self.gaps = abs(times[self.at][:, None] - times[self.at][..., None]) * self.pairs
        self.terms = terms[self.at] * self.real[..., None]
        # Unless noise can explain them, outliers pass for drift that is as fast as the rows.
        white = [self.real, (self.terms**2).sum(axis=2) / max(terms.shape[1], 1)]
        diagonals = np.array(white)[..., None] * np.eye(self.real.shape[1])
        self.fixed = np.concatenate([self.fixed, diagonals])

    def maximise(self, usual_variance: float) -> DriftKernel | None:
        """The likeliest kernel, if it is clearly better than none."""
        if not self.gaps.any():
            return None
        _, without = self.fit(np.log(_still(usual_variance)))
        found, losses = self.likeliest(usual_variance)
        return found if self.is_gain(without - losses, 0) else None  # the prior allows no free gain

    def likeliest(self, usual_variance: float) -> tuple[DriftKernel, Array]:
        """The kernel, and each piece's loss under it."""
        spans, count = self.gaps.max(axis=(1, 2)), self.terms.shape[2]
        rate, variance = 1 / np.median(spans[spans > 0]), _START_SHARE * usual_variance
        drift = variance, 3 * rate, variance, 2 * rate, 2 * rate, variance
        start = np.log(np.r_[_still(usual_variance), drift])
        spreads = np.r_[np.full(len(start), PRIOR_SD), np.full(count, _TERM_SD)]
        best, losses = self.fit(np.r_[start, np.zeros(count)], spreads)
        parameters, (slopes,), multiples = np.split(np.exp(best[_FIXED:]), [5, 6])
        return DriftKernel(parameters, slopes * multiples / max(count, 1)), losses

    def losses(self, logs: Array) -> tuple[Array, Array]:
        scales = np.exp(logs)
        parts = list(scales[:_FIXED, None, None, None] * self.fixed)
        if len(logs) == _FIXED:
            losses, by_cell = self.under(parts)
            return losses, np.array([np.vdot(by_cell, part) for part in parts])
        rough, rough_rate, smooth, smooth_rate, slope_rate, slopes, *multiples = scales[_FIXED:]
        terms = self.terms * np.sqrt(slopes * np.array(multiples) / max(len(multiples), 1))
        rough_gaps, smooth_gaps, slope_gaps = (
            rate * self.gaps for rate in (rough_rate, smooth_rate, slope_rate)
        )
        decay, slope_decay = smooth * np.exp(-smooth_gaps) * self.pairs, np.exp(-slope_gaps)
        level, trend = rough * np.exp(-rough_gaps) * self.pairs, (1 + smooth_gaps) * decay
        by_slopes = terms @ terms.mT * slope_decay
        losses, by_cell = self.under([*parts, level, trend, by_slopes])
        derivatives = [
            *parts,
            *(level, -rough_gaps * level),
            *(trend, -(smooth_gaps**2) * decay),
            *(-slope_gaps * by_slopes, by_slopes),
        ]
        by_term = ((by_cell * slope_decay) @ terms * terms).sum(axis=(0, 1))
        return losses, np.r_[[np.vdot(by_cell, each) for each in derivatives], by_term]


def _still(usual_variance: float) -> Array:
    """Where the multipliers start."""
    return np.r_[1, 1, 0.8, np.full(2, _WHITE_SHARE * _START_SHARE * usual_variance)]
