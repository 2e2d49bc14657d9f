"""A mixture of normals for each row, shaped (rows, parts, 3): a share, a mean and a deviation."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from headstart.compute import Array, kernel

_NEGLIGIBLE = 1e-9
_TOLERANCE = 1e-5  # on Newton's last step, in deviations; the error after it is about its square
_NEWTON_STEPS = 8  # after these it may be cycling, so every other step bisects
_MOST_STEPS = 80


def normal_nodes(count: int) -> tuple[Array, Array]:
    """Gauss-Hermite points and shares, for averaging over a standard normal."""
    points, shares = np.polynomial.hermite_e.hermegauss(count)
    return points, shares / shares.sum()


def mean_of(parts: Array) -> Array:
    return np.einsum("np,np->n", parts[..., 0], parts[..., 1])


def below(parts: Array, points: Array | float) -> Array:
    """Each row's probability of falling below its point."""
    distances = (np.reshape(points, (-1, 1)) - parts[..., 1]) / parts[..., 2]
    return np.einsum("np,np->n", parts[..., 0], ndtr(distances))


def quantiles_of(parts: Array, levels: Array) -> Array:
    """Shaped (rows, levels). They never cross."""
    distinct, places = np.unique(levels, return_inverse=True)
    found = _quantiles(np.ascontiguousarray(parts), distinct, ndtri(distinct))
    return np.maximum.accumulate(found, axis=1)[:, places]


@kernel
def _quantiles(parts: Array, levels: Array, normal_quantiles: Array) -> Array:
    """Newton's method from the likeliest part's quantile, with bisection when it strays."""
    found = np.empty((len(parts), len(levels)))
    for row in range(len(parts)):
        own = parts[row]
        _, centre, deviation = own[np.argmax(own[:, 0])]
        for at, z in enumerate(normal_quantiles):
            low, high = np.inf, -np.inf
            for part in range(len(own)):
                end = own[part, 1] + z * own[part, 2]
                low, high = min(low, end), max(high, end)
            point = centre + z * deviation
            for tried in range(_MOST_STEPS):
                excess, density = -levels[at], 1e-300
                for part in range(len(own)):
                    if own[part, 0] > _NEGLIGIBLE:
                        distance = (point - own[part, 1]) / own[part, 2]
                        excess += own[part, 0] * 0.5 * math.erfc(-distance / math.sqrt(2.0))
                        density += own[part, 0] * math.exp(-0.5 * distance**2) / own[part, 2]
                low, high = (low, point) if excess > 0 else (point, high)
                step = excess * math.sqrt(2.0 * math.pi) / density
                point -= step
                # On a narrow part a step is short even when the level is far off.
                if abs(step) < _TOLERANCE * deviation and abs(excess) < _TOLERANCE:
                    break
                if not low < point < high or (tried > _NEWTON_STEPS and tried % 2):
                    point = 0.5 * (low + high)
            found[row, at] = point
            centre = point - z * deviation
    return found
