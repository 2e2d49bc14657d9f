"""Judge predicted quantiles. Labels are shaped (rows, draws), so a row may have many."""

import numpy as np

STEPS = 200
GRID = np.arange(1, STEPS) / STEPS
NINETEEN = slice(STEPS // 20 - 1, None, STEPS // 20)  # 5%, 10%, ..., 95%


def finite(predictions: np.ndarray) -> np.ndarray:
    """A NaN would drop out of a mean unseen."""
    if not np.isfinite(predictions).all():
        raise FloatingPointError("A prediction is not finite.")
    return predictions


def crps(quantiles: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's CRPS, as twice the mean pinball loss at 19 of the grid's levels."""
    miss = labels[:, :, None] - quantiles[:, None, NINETEEN]
    return 2 * (miss * (GRID[NINETEEN] - (miss < 0))).mean(axis=(1, 2))


def rounding(labels: np.ndarray) -> float:
    """How far a quantile may be from a label, and still be a tie."""
    return 1e-12 * np.abs(labels).max()


def inside(interval: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's share of labels in its closed interval. Ties make this generous."""
    slack = rounding(labels)
    return ((interval[:, :1] - slack <= labels) & (labels <= interval[:, 1:] + slack)).mean(axis=1)


def covered(quantiles: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's chance that a randomised PIT lies between 5% and 95%.

    A label that ties with several quantiles is spread evenly over their levels. So the right
    distribution scores 90%, whether it is discrete or not.
    """
    slack = rounding(labels)
    low = (quantiles[:, None] < labels[:, :, None] - slack).sum(axis=2) / STEPS
    high = ((quantiles[:, None] <= labels[:, :, None] + slack).sum(axis=2) + 1) / STEPS
    return ((high.clip(0.05, 0.95) - low.clip(0.05, 0.95)) / (high - low)).mean(axis=1)
