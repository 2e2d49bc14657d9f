"""The paired t test, and a correction for making several tests at once."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr

from headstart.compute import Array
from headstart.errors import InputError

_ROUNDING = 8 * np.finfo(float).eps


def paired_t_test(better: ArrayLike, worse: ArrayLike) -> float:
    """The one-tailed p value for the claim that `better` has a higher mean than `worse`.

    The two hold one score per pair, in the same order. The result is 1 when nothing can be said:
    there are fewer than two pairs, or every pair is tied. It is 0 when `better` leads by the same
    amount in every pair, which is the limit of the test as the variance vanishes.
    """
    first, second = finite_vector("better", better), finite_vector("worse", worse)
    if len(first) != len(second):
        raise InputError(
            f"better and worse must have the same length, not {len(first):,} and {len(second):,}."
        )
    differences = first - second
    # A steady lead in the last bit is rounding, and would otherwise count as certain.
    differences[np.abs(differences) <= _ROUNDING * np.abs(first)] = 0.0
    if len(differences) < 2 or not differences.any():
        return 1.0
    differences /= np.abs(differences).max()
    standard_error = differences.std(ddof=1) / np.sqrt(len(differences))
    if standard_error == 0:
        return 0.0 if differences[0] > 0 else 1.0
    return float(stdtr(len(differences) - 1, -differences.mean() / standard_error))


def holm(p_values: ArrayLike) -> Array:
    """Holm's adjusted p values, in the order given.

    Rejecting those at or below a level keeps the chance of any false rejection within that level,
    however the tests depend on each other.
    """
    raw = finite_vector("p_values", p_values)
    if ((raw < 0) | (raw > 1)).any():
        raise InputError("p_values must lie between 0 and 1.")
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1.0)


def finite_vector(name: str, values: ArrayLike) -> Array:
    """A copy of the argument called `name`, as a vector of finite floats."""
    try:
        vector = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers.") from error
    if vector.ndim != 1:
        raise InputError(f"{name} must be one-dimensional, but its shape is {vector.shape}.")
    if not np.isfinite(vector).all():
        raise InputError(f"{name} holds missing or infinite values.")
    return vector
