"""A Poisson or binomial count whose log rate or log odds is normal, eight cases at a time."""

import math

import numpy as np

from headstart.compute import Array, inner_kernel, kernel_calling
from headstart.inference.compiled import lanes
from headstart.inference.compiled.lanes import LANES, Lanes, if_less, maximum, minimum

_POINTS, _MASSES = np.polynomial.hermite_e.hermegauss(11)
_LOG_MASSES = np.log(_MASSES / _MASSES.sum()) + _POINTS**2 / 2
_NEWTON_STEPS = 5
_SPACING, _GRID = 0.3, np.arange(-40.0, 24.0)  # in deviations of a threshold, whose tails are long
_BLUR = 0.7  # of the spacing: enough for the grid's normals to add up to a smooth curve
_NEGLIGIBLE = 1e-7  # a part's share


@inner_kernel
def _cumulant(score: Lanes, size: Lanes, bounded: bool) -> tuple[Lanes, Lanes, Lanes]:
    """A count's log probability is `count * score` less this. Then its mean and variance."""
    if not bounded:
        mean = size * lanes.exp(minimum(score, 200.0))
        return mean, mean, mean
    odds = lanes.exp(-1.0 * lanes.magnitude(score))
    share = 1.0 / (1.0 + odds)
    mean = size * if_less(score, 0.0, odds * share, share)
    return size * (maximum(score, 0.0) + lanes.log(1.0 + odds)), mean, size * odds * share * share


@inner_kernel
def averaged(
    count: Lanes, size: Lanes, centre: Lanes, variance: Lanes, bounded: bool
) -> tuple[Lanes, Lanes, Lanes]:
    """The log probability but for its constant, its slope in `centre`, and minus its curvature.

    This is Gauss-Hermite quadrature around the mode of the score given the count.
    """
    precision, size = 1.0 / maximum(variance, 1e-7), maximum(size, 1e-200)
    rest = size - count + 0.5 if bounded else size
    own = lanes.log((count + 0.5) / rest)
    # No count pulls harder than this, and Newton's method would creep down an exponential.
    reach = lanes.log(1.0 + lanes.magnitude(centre - own) * precision)
    information = count * (size - count) / size if bounded else count
    mode = (information * own + precision * centre) / (information + precision)
    nearest = minimum(mode, own + reach)
    if bounded:
        nearest = if_less(count + count, size, nearest, maximum(mode, own - reach))
        nearest = if_less(reach, lanes.log(size), nearest, mode)
    mode = nearest
    for _ in range(_NEWTON_STEPS):
        _, mean, spread = _cumulant(mode, size, bounded)
        step = (count - mean - (mode - centre) * precision) / (spread + precision)
        mode += minimum(maximum(step, -2.0), 2.0)
    cumulant, _, spread = _cumulant(mode, size, bounded)
    width = 1.0 / lanes.sqrt(spread + precision)
    total = first = second = lanes.filled(0.0)
    for point in range(len(_POINTS)):
        move = width * _POINTS[point]
        change = count * move + cumulant - _cumulant(mode + move, size, bounded)[0]
        change -= move * (mode - centre + 0.5 * move) * precision
        mass = lanes.exp(minimum(change + _LOG_MASSES[point], 300.0))
        total, first, second = total + mass, first + mass * move, second + mass * move * move
    first, second, apart = first / total, second / total, mode - centre
    peak = count * mode - cumulant - 0.5 * apart * apart * precision
    kept = minimum((second - first * first) * precision, 1.0)
    fit = peak + lanes.log(total * width * lanes.sqrt(precision))
    return fit, (apart + first) * precision, (1.0 - kept) * precision


@kernel_calling(lanes)
def log_probabilities(planes: Array, counts: Array, sizes: Array, bounded: bool) -> Array:
    """`averaged` for each row's parts. `planes` is (shares, means, deviations) by row and part."""
    _, rows, parts = planes.shape
    found = np.empty((rows, parts))
    for row in range(rows):
        count, size = lanes.filled(counts[row]), lanes.filled(sizes[row])
        for part in range(0, parts, LANES):
            centre = lanes.load_head(planes, (rows + row) * parts + part, parts - part)
            deviation = lanes.load_head(planes, (2 * rows + row) * parts + part, parts - part)
            fit = averaged(count, size, centre, deviation * deviation, bounded)[0]
            lanes.store_head(found, row * parts + part, fit, parts - part)
    return found


@inner_kernel
def _at_most(
    planes: Array, row: int, count: float, size: float, bounded: bool, grid: Array
) -> float:
    """A count is at most this if its score lies below a random threshold.

    The threshold is a log gamma or a logit beta variable, here a grid of narrow normals.
    """
    if count < 0 or size <= 0 or (bounded and count >= size):
        return 1.0 if count >= 0 else 0.0
    shape, weight = count + 1.0, lanes.filled(size + 1.0 if bounded else size)
    mode = math.log(shape / (size - count if bounded else size))
    peak, _, spread = _cumulant(lanes.filled(mode), weight, bounded)
    spacing = _SPACING / math.sqrt(lanes.largest(spread))
    blur, total, reached = (_BLUR * spacing) ** 2, lanes.filled(0.0), lanes.filled(0.0)
    for at in range(0, len(grid), LANES):
        move = lanes.load(grid, at) * (-spacing if bounded and mode > 0 else spacing)
        cumulant, mean, spread = _cumulant(mode + move, weight, bounded)
        mass = lanes.exp(shape * move + peak - cumulant)
        mass *= maximum(1.0 - 0.5 * blur * ((shape - mean) * (shape - mean) - spread), 0.0)
        total += mass
        for part in range(planes.shape[2]):
            if planes[0, row, part] > _NEGLIGIBLE:
                scale = 1.0 / math.sqrt(planes[2, row, part] ** 2 + blur)
                below = lanes.normal((mode + move - planes[1, row, part]) * scale)[0]
                reached += mass * below * planes[0, row, part]
    return lanes.total(reached) / lanes.total(total)


@kernel_calling(lanes)
def cdf(planes: Array, counts: Array, sizes: Array, bounded: bool) -> Array:
    found, grid = np.empty(len(counts)), _GRID.copy()
    for row in range(len(counts)):
        found[row] = _at_most(planes, row, counts[row], sizes[row], bounded, grid)
    return found


@kernel_calling(lanes)
def quantiles(planes: Array, levels: Array, guesses: Array, sizes: Array, bounded: bool) -> Array:
    """The least counts that reach the rising `levels`. Steps from a guess double, then halve."""
    found, grid = np.empty(guesses.shape), _GRID.copy()
    for row in range(len(guesses)):
        low, high, reached = -1.0, 0.0, -1.0
        for at in range(len(levels)):
            if reached < levels[at]:
                low, high = (high if at else low), math.inf
                count, step = max(guesses[row, at], low + 1), 1.0 + guesses[row, at] // 1e3
                while high - low > max(1.0, 1e-9 * low):
                    share = _at_most(planes, row, count, sizes[row], bounded, grid)
                    if share >= levels[at] or count > 1e60:
                        high, reached = count, share
                        count = max(count - step, (low + high) // 2)
                    else:
                        low, count = count, min(count + step, np.ceil((count + high) / 2))
                    step *= 2
            found[row, at] = high
    return found
