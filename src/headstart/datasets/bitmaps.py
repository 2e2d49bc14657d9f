"""A simulated reconstruction of four bitmap concepts, of graded relatedness to a target."""

from numbers import Integral

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.settings import require_count
from headstart.errors import setting_error

_SIDE = 64
_PHASES = {"T0": 0.1, "T1": -0.2, "T2": 0.35, "T3": 0.0}
"""How far and which way each task's pattern is shifted from the target's, in widths of a band."""

# These two set the accuracy of plain kNN, and were chosen on that alone.
_BANDS = 5.35
_NOISE = 0.07


def make_bitmaps(
    n_source: int = 1000, n_target: int = 1000, random_state: int | None = 0
) -> pd.DataFrame:
    """Simulate labelled pixels of three source tasks and a target, which are related by degrees.

    This is our reconstruction of the four tasks in Zhang's paper on kNN transfer, which does not
    define them. Each task is a pattern of wavy bands on a grid of 64 by 64 pixels, with 7% of the
    labels flipped. `T3` is the target. The sources shift its pattern: `T0` by 10% of a band, `T1`
    by 20% the other way, and `T2` by 35% the first way.

    The manual says [how it was tuned](../simulated-data.md#bitmaps).

    Parameters
    ----------
    n_source : int, default=1000
        The rows in each source, at most 4,096. All sources label the same pixels, because the
        paper's Bayesian network exists to merge such shared inputs.
    n_target : int, default=1000
        The rows in the target, at most 4,096. It draws its own pixels.
    random_state : int or None, default=0
        Seeds the pixels and the flips. None gives new ones on every call.

    Returns
    -------
    DataFrame
        The columns `task`, `x`, `y` and `label`, which is 0 or 1. No task holds a pixel twice.

    Examples
    --------
    >>> from headstart.datasets import make_bitmaps
    >>> make_bitmaps(n_source=500, n_target=20).groupby("task").size().to_dict()
    {'T0': 500, 'T1': 500, 'T2': 500, 'T3': 20}
    """
    for name, count in (("n_source", n_source), ("n_target", n_target)):
        if not isinstance(count, Integral) or not 0 <= count <= _SIDE**2:
            raise setting_error(
                name, f"must be a whole number from 0 to {_SIDE**2}, not {count!r}.", count
            )
    if random_state is not None:
        require_count("random_state", random_state, least=0)
    tasks = []
    # A stream per task, so that the sources' size does not change the target's rows.
    *streams, common = np.random.default_rng(random_state).spawn(len(_PHASES) + 1)
    shared = common.permutation(_SIDE**2)[:n_source]
    for (task, phase), rng in zip(_PHASES.items(), streams, strict=True):
        pixels = rng.permutation(_SIDE**2)[:n_target] if task == "T3" else shared
        x, y = np.divmod(pixels, _SIDE)
        label = _concept(x, y, phase) ^ (rng.random(len(pixels)) < _NOISE)
        tasks.append(pd.DataFrame({"task": task, "x": x, "y": y, "label": label.astype(np.int64)}))
    return pd.concat(tasks, ignore_index=True)


def _concept(x: Array, y: Array, phase: float) -> Array:
    """Wavy bands of alternating class."""
    height = y / _SIDE + 0.1 * np.sin(3 * np.pi * x / _SIDE)
    return np.floor(_BANDS * height + phase) % 2 == 1
