"""The part of tasks' residuals that they all share in each period."""

from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.effects.process.evidence import Residuals

_FEW_TASKS = 5  # with fewer in a period, a shared shock cannot be told from their own drift
_SWEEPS = 10
_LAGS = 4


class Shocks(NamedTuple):
    """Each row's shock, and the variance that shocks gain in a unit of time, as a random walk."""

    values: Array
    diffusion: float


def shared_shocks(residuals: Residuals, owners: Array, periods: Array, times: Array) -> Shocks:
    """Periods' effects, fitted beside tasks' levels."""
    met = np.unique(np.column_stack([periods, owners]), axis=0)[:, 0]
    is_shared, precision = np.bincount(met) >= _FEW_TASKS, 1 / residuals.noise
    effects = np.zeros(len(is_shared))
    if is_shared.sum() <= 2 * _LAGS:
        return Shocks(effects[periods], 0.0)

    def means(groups: Array, values: Array) -> Array:
        return np.bincount(groups, precision * values) / np.bincount(groups, precision)

    for _ in range(_SWEEPS):
        levels = means(owners, residuals.values - effects[periods])
        effects = means(periods, residuals.values - levels[owners])
        effects = is_shared * (effects - effects[is_shared].mean())
    series, moments = effects[is_shared], means(periods, times)[is_shared]
    # Shocks that pass at once add the same to every lag, so only the slope counts.
    lags = range(1, _LAGS + 1)
    gaps = [np.mean(moments[lag:] - moments[:-lag]) for lag in lags]
    squares = [np.mean((series[lag:] - series[:-lag]) ** 2) for lag in lags]
    return Shocks(effects[periods], max(float(np.polyfit(gaps, squares, 1)[0]), 0.0))
