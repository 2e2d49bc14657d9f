"""A mixture of normals for each row, shaped (rows, parts, 3): a share, a mean and a deviation."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from headstart.compute import Array, kernel

_NEGLIGIBLE = 1e-7  # a part's share, beside that of the smaller tail
_TOLERANCE = 0.01  # on the last step, in the narrowest part's deviations; about its cube is left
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
    """Halley's method, with bisection when it strays. Each level starts from the one before."""
    found = np.empty((len(parts), len(levels)))
    for row in range(len(parts)):
        own = parts[row]
        _, centre, deviation = own[np.argmax(own[:, 0])]
        spread, narrowest = deviation, own[:, 2].min()
        for at, z in enumerate(normal_quantiles):
            low, high, least = np.inf, -np.inf, _NEGLIGIBLE * min(levels[at], 1 - levels[at])
            for part in range(len(own)):
                end = own[part, 1] + z * own[part, 2]
                low, high = min(low, end), max(high, end)
            point = min(max(centre + z * spread, low), high)
            for tried in range(_MOST_STEPS):
                excess, density, slope = -levels[at], 1e-300, 0.0
                for part in range(len(own)):
                    share, mean, width = own[part, 0], own[part, 1], own[part, 2]
                    if share > least:
                        distance = (point - mean) / width
                        excess += share * 0.5 * math.erfc(-distance / math.sqrt(2.0))
                        height = share * math.exp(-0.5 * distance**2) / width
                        density, slope = density + height, slope - height * distance / width
                low, high = (low, point) if excess > 0 else (point, high)
                step = excess * math.sqrt(2.0 * math.pi) / density
                point -= step / max(1.0 - 0.5 * step * slope / density, 0.5)
                if abs(step) < _TOLERANCE * narrowest:
                    break
                if not low < point < high or (tried > _NEWTON_STEPS and tried % 2):
                    point = 0.5 * (low + high)
            found[row, at] = point
            spread = min(math.exp(-0.5 * z * z) / density, 10 * deviation)
            centre = point - z * spread
    return found
