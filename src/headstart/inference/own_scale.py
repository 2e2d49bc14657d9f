"""The guard's last resort for numbers: a component on the level and scale of a task's own labels.

No fixed prior reaches every level, and labels beyond its reach would each pass for a slip. So for a
task that is far from the sources, this component is centred on the task's labels, and its weight
pays for that by a log-uniform prior on the level and the scale.
"""

import numpy as np

from headstart.compute import Array
from headstart.inference import ep
from headstart.inference.mixture import Components, Mixture, diagonal

_FAR = 4.0  # in spreads of the sources' labels, beyond which the fixed components are too narrow
_STEADY, _STEADY_LABELS = 8.0, 4  # as many labels, within so small a part of the noise, are too
_LONE_SCALE = 0.4  # of a lone label's distance, so that its interval reaches most of the way back
_LEAST_SCALE = 0.003  # as a share of the sources' noise, which is as low as a log noise may go
_DECADES = 25.0  # the log-uniform prior's normalising constant, over both signs
_MAD = 1.4826  # a normal's standard deviation over its median absolute deviation


class OwnScaleMixture(Mixture):
    """Its last component moves to each far task."""

    def components_for(self, observed: ep.Observations) -> Components:
        usual, noise = super().components_for(observed), observed.parameters[0, 0] ** 0.5
        if not len(tasks := _far_tasks(observed, noise)):
            return usual
        count = len(observed.starts) - 1
        log_weights = np.repeat(usual.log_weights, count, axis=1)
        means, covariances = (np.repeat(each[-1][None], count, axis=0) for each in usual[1:])
        for task in tasks:
            level, scale = _level_and_scale(
                observed.targets[observed.starts[task] : observed.starts[task + 1]], noise
            )
            # By weight: the shared score's, the intercept, and then the slopes.
            variances = np.einsum("kii->ki", covariances[task]).copy()
            variances[0] *= scale**2 / len(variances[0])
            variances[:, 1] = 4 * scale**2, 1.0
            variances[0, 0], means[task, :, 1] = scale**2, (level, np.log(scale / noise))
            if scale >= noise / _STEADY:  # it may differ from the sources by its level alone
                means[task, 0, 0], variances[0, 0] = 1.0, variances[0, 0] + 0.5
            covariances[task] = diagonal(variances)
            density = 1 / (_DECADES * max(abs(level), scale, 1.0))
            log_weights[-1, task] += np.log(density * np.sqrt(2 * np.pi * variances[0, 1]))
        return Components(
            log_weights, [*usual.means[:-1], means], [*usual.covariances[:-1], covariances]
        )


def _far_tasks(observed: ep.Observations, noise: float) -> Array:
    """Those of which most labels are far out, or all are nearly equal."""
    (low, high), starts = observed.targets.T, observed.starts
    tasks = np.flatnonzero(sizes := starts[1:] - starts[:-1])
    firsts, sizes = starts[tasks], sizes[tasks]
    if not len(tasks):
        return tasks
    far = 2 * np.add.reduceat((low > _FAR) | (high < -_FAR), firsts, dtype=int) > sizes
    ranges = np.maximum.reduceat(high, firsts) - np.minimum.reduceat(low, firsts)
    return tasks[far | ((ranges < noise / _STEADY) & (sizes >= _STEADY_LABELS))]


def _level_and_scale(cells: Array, noise: float) -> tuple[float, float]:
    """Few labels show little of a scale, so it leans on the task's distance from the sources."""
    points = np.clip(0, *cells.T)
    level, count = float(np.median(points)), len(points)
    width = np.median(np.diff(cells).clip(max=noise))
    seen = max(_MAD * np.median(abs(points - level)), width, _LEAST_SCALE * noise)
    assumed = max(_LONE_SCALE * abs(level), noise)
    return level, float(seen ** (1 - 1 / count) * assumed ** (1 / count))
