"""One method's gain over another, with an error that counts only what is independent."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from headstart.compute import Array
from headstart.evaluation.splitting.forward import periods_of
from headstart.evaluation.statistics.significance import paired_t_test, t_interval


class Gain(NamedTuple):
    """The mean fall in loss, and the one-tailed p value for its being above zero."""

    mean: float
    error: float
    freedom: float
    p_value: float

    def columns(self) -> dict[str, float]:
        interval = t_interval("gain", self.mean, self.error, self.freedom + 1)
        return interval | {"p_value": self.p_value}


class Gains:
    """Tasks are independent, unless they are tested over the same time and share its shocks.

    Then errors are clustered both by task and by period, with Satterthwaite's degrees of freedom.
    """

    def __init__(
        self, by_task: pd.DataFrame, loss: str, rows: pd.DataFrame, times: Array | None
    ) -> None:
        self._tasks = by_task.pivot(index="task", columns=["method", "shots"], values=loss)
        self.methods = list(by_task["method"].unique())
        self.shots = sorted(by_task["shots"].unique())
        self.tasks, self.periods = len(self._tasks), None
        if times is not None:
            keys = ["task", "row", "weight"]
            self._rows = rows.pivot(index=keys, columns=["method", "shots"], values="loss")
            task, row, weight = (self._rows.index.get_level_values(key).to_numpy() for key in keys)
            self._shares = weight / np.bincount(task, weight)[task] / self.tasks
            self._period = periods_of(times[row])
            self.periods = int(self._period.max()) + 1
            self._cell = task * self.periods + self._period

    def loss(self, method: str) -> float:
        """Averaged over tasks, and over the numbers of labels above zero."""
        return float(self._of(self._tasks, method, None).mean())

    def gain(self, better: str, worse: str, shots: int | None = None) -> Gain:
        ours, theirs = (self._of(self._tasks, name, shots) for name in (better, worse))
        mean, error = (theirs - ours).mean(), (theirs - ours).sem()
        shared = self._shared_variance(better, worse, shots)
        if not shared > 0 or not error > 0:
            return Gain(mean, error, self.tasks - 1, paired_t_test(theirs, ours))
        assert self.periods is not None
        total = error**2 + shared
        part = shared / total
        freedom = 1 / ((1 - part) ** 2 / (self.tasks - 1) + part**2 / (self.periods - 1))
        return Gain(mean, total**0.5, freedom, stats.t.sf(mean / total**0.5, freedom))

    def _shared_variance(self, better: str, worse: str, shots: int | None) -> float:
        """What the covariance of different tasks' gains within a period adds to the mean's."""
        if self.periods is None or self.periods < 2:
            return 0.0
        gains = (
            self._of(self._rows, worse, shots) - self._of(self._rows, better, shots)
        ).to_numpy()
        residuals = self._shares * (gains - self._shares @ gains)
        periods, cells = (np.bincount(key, residuals) for key in (self._period, self._cell))
        return float(periods @ periods * self.periods / (self.periods - 1) - cells @ cells)

    def _of(self, losses: pd.DataFrame, method: str, shots: int | None) -> pd.Series:
        wanted = [count for count in self.shots if count] if shots is None else [shots]
        return losses[[(method, count) for count in wanted]].mean(axis="columns")
