"""Student's t test and interval, and a correction for making several tests at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from headstart.compute import Array
from headstart.errors import InputError, setting_error

_ROUNDING = 8 * np.finfo(float).eps


def paired_t_test(better: ArrayLike, worse: ArrayLike) -> float:
    """Test the claim that `better` has a higher mean than `worse`, with a paired t test.

    Parameters
    ----------
    better, worse : array of float
        One score per pair, such as per task, in the same order. Higher scores are better, so
        negate a loss.

    Returns
    -------
    float
        The one-tailed p value. It is 1 when nothing can be said: there are fewer than two pairs,
        or every pair is tied. It is 0 when `better` leads by the same amount in every pair, which
        is the limit of the test as the variance vanishes.

    Examples
    --------
    >>> from headstart.evaluation import paired_t_test
    >>> round(paired_t_test([0.81, 0.74, 0.90, 0.68], [0.75, 0.73, 0.82, 0.65]), 3)
    0.031
    """
    first, second = finite_vectors(better=better, worse=worse)
    differences = first - second
    # A steady lead in the last bit is rounding, and would otherwise count as certain.
    differences[np.abs(differences) <= _ROUNDING * np.abs(first)] = 0.0
    if len(differences) < 2 or not differences.any():
        return 1.0
    differences /= np.abs(differences).max()
    if np.ptp(differences) < 1e-12:
        return float(differences[0] < 0)
    return float(stats.ttest_1samp(differences, 0, alternative="greater").pvalue)


def t_interval(name: str, estimate: Any, standard_error: Any, count: Any) -> dict[str, Any]:
    """The estimate and its 95% interval, as three columns. A count of one has no interval."""
    half = stats.t.ppf(0.975, count - 1) * standard_error
    return {name: estimate, f"{name}_low": estimate - half, f"{name}_high": estimate + half}


def mean_interval(name: str, values: Any) -> dict[str, Any]:
    """The same for the mean of a series, or of each of its groups."""
    return t_interval(name, values.mean(), values.sem(), values.count())


def holm(p_values: ArrayLike) -> Array:
    """Adjust p values for making several tests at once, by Holm's method.

    Rejecting those at or below a level keeps the chance of any false rejection within that level,
    however the tests depend on each other.

    Parameters
    ----------
    p_values : array of float
        One for each test, between 0 and 1.

    Returns
    -------
    ndarray
        The adjusted p values, in the order given.

    Examples
    --------
    >>> from headstart.evaluation import holm
    >>> holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    (raw,) = finite_vectors(p_values=p_values)
    if ((raw < 0) | (raw > 1)).any():
        raise setting_error("p_values", "must lie between 0 and 1.")
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1.0)


def finite_vectors(**arguments: ArrayLike) -> list[Array]:
    """The arguments as vectors of finite floats, all of one length."""
    vectors = []
    for name, values in arguments.items():
        try:
            vectors.append(vector := np.asarray(values, dtype=float))
        except (TypeError, ValueError) as error:
            raise setting_error(name, "must hold numbers.") from error
        if vector.ndim != 1:
            raise setting_error(name, f"must be one-dimensional, but its shape is {vector.shape}.")
        if not np.isfinite(vector).all():
            raise setting_error(name, "holds missing or infinite values.")
    if len(set(map(len, vectors))) > 1:
        lengths = " and ".join(f"{len(vector):,}" for vector in vectors)
        raise InputError(f"{' and '.join(arguments)} must have the same length, not {lengths}.")
    return vectors
