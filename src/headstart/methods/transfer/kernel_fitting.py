"""Learn a kernel's variance and lengths by maximising the evidence of tasks' residuals."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from headstart.compute import Array
from headstart.methods.transfer.matern import Located, matern
from headstart.methods.transfer.training import clear_gain

_PIECE = 32  # long tasks are cut up, since the work is cubic and few labels are what matter
_CELLS = 150_000  # pairs of rows in all the pieces
_PRIOR_SD = 2.5  # of each log parameter about its start
_STEPS = 30
_WORTHWHILE = 0.002  # in log probability per row
_LEAST_NOISE = 1e-4
_MULTIPLIERS = 4  # of the intercepts', slopes', noise's and kernel's variances


class Residuals(NamedTuple):
    """Labels less the shared score, their noise variances, and own terms of unit variance."""

    values: Array
    noise: Array
    own: Array


class Kernel(NamedTuple):
    """`relevances` multiply squared distances. `noise_share` of the noise variance is left."""

    variance: float
    relevances: Array
    noise_share: float


class Evidence:
    """Pieces of tasks, padded to one size, with a normal likelihood."""

    def __init__(self, rows: Located, residuals: Residuals) -> None:
        sizes = np.diff(rows.starts)
        size = int(np.clip(np.quantile(np.repeat(sizes, sizes), 0.5), 2, _PIECE))
        # Each task's first piece comes before any task's second.
        piece, task = np.nonzero(np.arange(0, sizes.max(), size)[:, None] < sizes - 1)
        piece, self.task = piece[: _CELLS // size**2], task[: _CELLS // size**2]
        ranks = piece[:, None] * size + np.arange(size)
        self.real = ranks < sizes[self.task, None]
        at = rows.starts[self.task, None] + ranks * self.real
        self.pairs = self.real[:, None] & self.real[..., None]
        points, codes = rows.points[at].astype(np.float32), rows.codes[at]
        differences = (
            (points[:, None] - points[:, :, None]) ** 2,
            codes[:, None] != codes[:, :, None],
        )
        self.distances = np.concatenate(differences, axis=3)
        self.values, own = residuals.values[at] * self.real, residuals.own[at]
        # A task that seems noisy may rather have strong curves, so they scale with its noise.
        self.unit = np.median(residuals.noise[at], axis=1)[:, None, None]
        self.fixed = self.pairs * np.array(
            [
                own[..., :1] @ own[..., :1].mT,
                own[..., 1:] @ own[..., 1:].mT,
                residuals.noise[at][..., None] * np.eye(size),
            ]
        )
        self.padding = ~self.real[..., None] * np.eye(size)

    def maximise(self) -> Kernel | None:
        if not len(self.task):
            return None
        count = self.distances.shape[-1]
        # Curves must beat the shortest of all, which are only more noise.
        _, without = self._fit(np.log([1, 1, 0.7, 0.3]))
        best, losses = self._fit(np.log(np.r_[1, 0.7, 0.7, 0.4, np.full(count, 0.5 / count)]))
        gains = np.bincount(self.task, without - losses)
        needed = max(4 + count / 2, _WORTHWHILE * self.real.sum())
        if not gains.sum() > needed or (len(gains) > 4 and not clear_gain(gains)):
            return None
        _, _, noise, variance, *relevances = np.exp(best)
        return Kernel(
            float(variance * self.unit.mean()),
            np.array(relevances),
            max(float(noise), _LEAST_NOISE),
        )

    def _fit(self, start: Array) -> tuple[Array, Array]:
        def objective(logs: Array) -> tuple[float, Array]:
            losses, gradient = self.losses(logs)
            pull = (logs - start) / _PRIOR_SD**2
            return losses.sum() + pull @ (logs - start) / 2, gradient + pull

        bounds = np.column_stack([start - 9, start + 7])
        options = {"maxiter": _STEPS, "ftol": 1e-6}
        best = minimize(objective, start, jac=True, bounds=bounds, options=options).x
        return best, self.losses(best)[0]

    def losses(self, logs: Array) -> tuple[Array, Array]:
        """Minus each piece's log evidence, and the gradient. Four `logs` give white noise."""
        scales = np.exp(logs)
        parts = list(scales[:3, None, None, None] * self.fixed)
        height, closeness = scales[3] * self.unit * self.pairs, np.eye(self.real.shape[1])
        if len(relevances := scales[_MULTIPLIERS:]):
            closeness, slope = matern(
                (self.distances @ relevances.astype(np.float32)).astype(float)
            )
        parts.append(height * closeness)
        covariance = sum(parts, self.padding)
        precision = np.linalg.inv(covariance)
        solved = precision @ self.values[..., None]
        losses = (solved[..., 0] * self.values).sum(axis=1) + np.linalg.slogdet(covariance)[1]
        by_cell = (precision - solved * solved.mT) / 2
        gradient = np.array([np.vdot(by_cell, part) for part in parts])
        if len(relevances):
            by_distance = (by_cell * height * slope).astype(np.float32).ravel()
            by_relevance = by_distance @ self.distances.reshape(len(by_distance), -1)
            gradient = np.r_[gradient, relevances * by_relevance]
        return losses / 2, gradient
