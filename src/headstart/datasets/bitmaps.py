"""A simulated reconstruction of four bitmap concepts, of graded relatedness to a target."""

from numbers import Integral

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.settings import require_count
from headstart.errors import InputError

_SIDE = 64
_PHASES = {"T0": 0.1, "T1": -0.2, "T2": 0.35, "T3": 0.0}
"""How far and which way each task's pattern is shifted from the target's, in widths of a band."""

# These two set the accuracy of plain kNN, and were chosen on that alone.
_BANDS = 5.35
_NOISE = 0.07


def make_bitmaps(
    n_source: int = 1000, n_target: int = 1000, random_state: int | None = 0
) -> pd.DataFrame:
    """Simulate labelled pixels of the sources T0, T1 and T2, and of the target T3.

    The columns are `task`, `x`, `y` and `label`. T0 is the most related to T3, and T2 the least.
    The sources all label the same pixels, and the target draws its own. No task holds one twice.
    """
    for name, count in (("n_source", n_source), ("n_target", n_target)):
        if not isinstance(count, Integral) or not 0 <= count <= _SIDE**2:
            raise InputError(f"{name} must be a whole number from 0 to {_SIDE**2}, not {count!r}.")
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
