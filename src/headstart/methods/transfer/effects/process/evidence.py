"""Learn a kernel's variance and lengths by maximising the evidence of tasks' residuals."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from headstart.compute import Array
from headstart.inference.processes.basis import matern
from headstart.inference.processes.time_kernels import Located
from headstart.methods.transfer.fit.training import clear_gain

_PIECE = 32  # long tasks are cut up, since the work is cubic and few labels are what matter
_CELLS = 150_000  # pairs of rows in all the pieces
PRIOR_SD = 2.5  # of each log parameter about its start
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


class Pieces(ABC):
    """Runs of tasks' rows, padded to one size, with a normal likelihood."""

    tolerance = 1e-6  # a relative gain at which the search stops

    def __init__(self, starts: Array, residuals: Residuals, cells: int = _CELLS) -> None:
        sizes = np.diff(starts)
        size = int(np.clip(np.quantile(np.repeat(sizes, sizes), 0.5), 2, _PIECE))
        # Each task's first piece comes before any task's second.
        piece, task = np.nonzero(np.arange(0, sizes.max(), size)[:, None] < sizes - 1)
        piece, self.task = piece[: cells // size**2], task[: cells // size**2]
        ranks = piece[:, None] * size + np.arange(size)
        self.real = ranks < sizes[self.task, None]
        self.at = starts[self.task, None] + ranks * self.real
        self.pairs = self.real[:, None] & self.real[..., None]
        self.values, own = residuals.values[self.at] * self.real, residuals.own[self.at]
        self.fixed = self.pairs * np.array(
            [
                own[..., :1] @ own[..., :1].mT,
                own[..., 1:] @ own[..., 1:].mT,
                residuals.noise[self.at][..., None] * np.eye(size),
            ]
        )
        self.padding = ~self.real[..., None] * np.eye(size)

    @abstractmethod
    def losses(self, logs: Array) -> tuple[Array, Array]:
        """Minus each piece's log evidence, and the gradient of their sum."""

    def under(self, parts: list[Array]) -> tuple[Array, Array]:
        """The losses under a covariance with these parts, and their derivative in each cell."""
        covariance = sum(parts, self.padding)
        precision = np.linalg.inv(covariance)
        solved = precision @ self.values[..., None]
        losses = (solved[..., 0] * self.values).sum(axis=1) + np.linalg.slogdet(covariance)[1]
        return losses / 2, (precision - solved * solved.mT) / 2

    def fit(
        self, usual: Array, spreads: Array | float = PRIOR_SD, start: Array | None = None
    ) -> tuple[Array, Array]:
        """The likeliest log parameters under a normal prior about `usual`, and their losses."""

        def objective(logs: Array) -> tuple[float, Array]:
            losses, gradient = self.losses(logs)
            prior_gradient = (logs - usual) / spreads**2
            return losses.sum() + prior_gradient @ (logs - usual) / 2, gradient + prior_gradient

        bounds = np.column_stack([usual - 9, usual + 7])
        start = usual if start is None else start.clip(*bounds.T)
        options = {"maxiter": _STEPS, "ftol": self.tolerance}
        best = minimize(objective, start, jac=True, bounds=bounds, options=options).x
        return best, self.losses(best)[0]

    def is_gain(self, gains: Array, parameters: int) -> bool:
        """Whether pieces gain more than so many further parameters could by chance."""
        gains = np.bincount(self.task, gains)
        needed = max(4 + parameters / 2, _WORTHWHILE * self.real.sum())
        return bool(gains.sum() > needed) and (len(gains) <= 4 or clear_gain(gains))


class Evidence(Pieces):
    """For curves over the columns."""

    def __init__(self, rows: Located, residuals: Residuals) -> None:
        super().__init__(rows.starts, residuals)
        points, codes = rows.points[self.at].astype(np.float32), rows.codes[self.at]
        differences = (
            (points[:, None] - points[:, :, None]) ** 2,
            codes[:, None] != codes[:, :, None],
        )
        self.distances = np.concatenate(differences, axis=3)
        # A task that seems noisy may rather have strong curves, so they scale with its noise.
        self.unit = np.median(residuals.noise[self.at], axis=1)[:, None, None]

    def maximise(self) -> Kernel | None:
        if not len(self.task):
            return None
        count = self.distances.shape[-1]
        # Curves must beat the shortest of all, which are only more noise.
        _, without = self.fit(np.log([1, 1, 0.7, 0.3]))
        best, losses = self.fit(np.log(np.r_[1, 0.7, 0.7, 0.4, np.full(count, 0.5 / count)]))
        if not self.is_gain(without - losses, count):
            return None
        _, _, noise, variance, *relevances = np.exp(best)
        return Kernel(
            float(variance * self.unit.mean()),
            np.array(relevances),
            max(float(noise), _LEAST_NOISE),
        )

    def losses(self, logs: Array) -> tuple[Array, Array]:
        """Four `logs` give white noise."""
        scales = np.exp(logs)
        parts = list(scales[:3, None, None, None] * self.fixed)
        height, closeness = scales[3] * self.unit * self.pairs, np.eye(self.real.shape[1])
        if len(relevances := scales[_MULTIPLIERS:]):
            closeness, slope = matern(
                (self.distances @ relevances.astype(np.float32)).astype(float)
            )
        parts.append(height * closeness)
        losses, by_cell = self.under(parts)
        gradient = np.array([np.vdot(by_cell, part) for part in parts])
        if len(relevances):
            by_distance = (by_cell * height * slope).astype(np.float32).ravel()
            by_relevance = by_distance @ self.distances.reshape(len(by_distance), -1)
            gradient = np.r_[gradient, relevances * by_relevance]
        return losses, gradient
