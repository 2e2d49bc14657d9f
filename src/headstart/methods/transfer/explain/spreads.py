"""An interval for how much an effect varies between tasks, as in a random-effects meta-analysis."""

import numpy as np
from scipy.stats import chi2

from headstart.compute import Array

LEVEL = 0.9
_DROP = chi2.ppf(LEVEL, 1) / 2
_GRID = np.r_[0, np.geomspace(0.02, 2000, 100)]  # in standard errors of a typical task's effect


def spread_interval(precisions: Array, potentials: Array) -> tuple[float, float, float]:
    """The least, likeliest and greatest standard deviation, by the restricted likelihood.

    A task's labels alone put its effect at `potentials / precisions`, with that precision. If they
    say too little, the greatest is infinite.
    """
    measured = precisions > 1e-9 * precisions.max(initial=0)
    if measured.sum() < 2:
        return 0.0, 0.0, np.inf
    precisions, potentials = precisions[measured], potentials[measured]
    spreads = _GRID / np.sqrt(precisions @ precisions / precisions.sum())
    kept = 1 / (1 + np.outer(spreads**2, precisions))
    total = kept @ precisions
    fit = np.log(kept).sum(axis=1) + spreads**2 * (kept @ potentials**2)
    fit = (fit + (kept @ potentials) ** 2 / total - np.log(total)) / 2
    above = fit - fit.max() + _DROP
    first, last = np.flatnonzero(above > 0)[[0, -1]]

    def crossing(outside: int, inside: int) -> float:
        return float(np.interp(0, above[[outside, inside]], spreads[[outside, inside]]))

    return (
        crossing(first - 1, first) if first else 0.0,
        spreads[fit.argmax()],
        crossing(last + 1, last) if last + 1 < len(spreads) else np.inf,
    )
