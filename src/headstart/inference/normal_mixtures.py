"""A mixture of normals for each row, shaped (rows, parts, 3): a share, a mean and a deviation.

Any layout will do. The transpose of a contiguous array is the fastest.
"""

import math

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri

from headstart.compute import Array, inner_kernel, kernel_calling
from headstart.inference.compiled import lanes
from headstart.inference.compiled.lanes import LANES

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


def scaled(parts: Array, factor: Array | float, offset: Array | float) -> Array:
    """The mixture of a variable times `factor` plus `offset`, which may be given by row."""
    planes = np.empty(parts.T.shape)
    planes[0] = parts.T[0]
    np.multiply(parts.T[1:], factor, out=planes[1:])
    planes[1] += offset
    return planes.T


@np.errstate(divide="ignore", invalid="ignore")
def log_mass(parts: Array, low: Array, high: Array) -> Array:
    """Each row's log probability of falling between its two points, however far out they are."""
    first, last = ((end[:, None] - parts[..., 1]) / parts[..., 2] for end in (low, high))
    mirrored = first > -last  # so that both lie in the lower tail, where logarithms are exact
    first, last = (log_ndtr(np.where(mirrored, -b, a)) for a, b in ((first, last), (last, first)))
    logs = np.where(first < last, last + np.log(-np.expm1(first - last)), -np.inf)
    return logsumexp(logs, axis=1, b=parts[..., 0])


def quantiles_of(parts: Array, levels: Array) -> Array:
    """Shaped (rows, levels). They never cross."""
    distinct, places = np.unique(levels, return_inverse=True)
    found = np.empty((len(parts), len(distinct)))
    _quantiles(np.ascontiguousarray(parts.T), distinct, ndtri(distinct), found)
    return np.maximum.accumulate(found, axis=1)[:, places]


@kernel_calling(lanes)
def _quantiles(planes: Array, levels: Array, normal_quantiles: Array, found: Array) -> None:
    """Halley's method, with bisection when it strays. Each level starts from the one before."""
    _, count, rows = planes.shape
    padded = (count + LANES - 1) // LANES * LANES
    own = np.empty((4, padded))  # shares, means, deviations and their inverses
    for row in range(rows):
        greatest, narrowest = 0, planes[2, 0, row]
        for part in range(padded):
            source = part if part < count else 0
            own[0, part] = planes[0, part, row] if part < count else 0.0
            own[1, part], own[2, part] = planes[1, source, row], planes[2, source, row]
            greatest = part if own[0, part] > own[0, greatest] else greatest
            narrowest = min(narrowest, own[2, part])
        for part in range(0, padded, LANES):
            lanes.store(own, 3 * padded + part, 1.0 / lanes.load(own, 2 * padded + part))
        centre, deviation = own[1, greatest], own[2, greatest]
        spread = deviation
        for at in range(len(levels)):
            z, least = normal_quantiles[at], _NEGLIGIBLE * min(levels[at], 1 - levels[at])
            low, high = _bracket(own, z)
            point = min(max(centre + z * spread, low), high)
            for tried in range(_MOST_STEPS):
                reached, density, slope = _at(own, point, least)
                excess = reached - levels[at]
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


@inner_kernel
def _bracket(own: Array, z: float) -> tuple[float, float]:
    """A mixture's quantile lies among those of its parts."""
    padded, low, high = own.shape[1], lanes.filled(np.inf), lanes.filled(-np.inf)
    for part in range(0, padded, LANES):
        end = lanes.load(own, padded + part) + z * lanes.load(own, 2 * padded + part)
        low, high = lanes.minimum(low, end), lanes.maximum(high, end)
    return lanes.smallest(low), lanes.largest(high)


@inner_kernel
def _at(own: Array, point: float, least: float) -> tuple[float, float, float]:
    """The probability below a point, and the density and its slope, in standard normal peaks."""
    padded = own.shape[1]
    reached = density = slope = lanes.filled(0.0)
    for part in range(0, padded, LANES):
        share, inverse = lanes.load(own, part), lanes.load(own, 3 * padded + part)
        share = lanes.if_less(least, share, share, 0.0)
        distance = (point - lanes.load(own, padded + part)) * inverse
        probability, height = lanes.normal(distance)
        height *= share * inverse
        reached += share * probability
        density, slope = density + height, slope - height * distance * inverse
    return lanes.total(reached), lanes.total(density) + 1e-300, lanes.total(slope)
