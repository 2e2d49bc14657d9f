"""Checks on estimators' numeric settings."""

import math
from numbers import Integral, Real

import numpy as np

from headstart.errors import InputError, setting_error


def require_positive(setting: str, value: object, *, or_zero: bool = False) -> None:
    valid = isinstance(value, Real) and math.isfinite(value) and float(value) >= 0
    if not valid or (value == 0 and not or_zero):
        wanted = "zero or a positive number" if or_zero else "a positive number"
        raise setting_error(setting, f"must be {wanted}, not {value!r}.", value)


def require_count(setting: str, value: object, least: int = 1, subject: str = "") -> None:
    if not isinstance(value, Integral) or int(value) < least:
        problem = f"must be a whole number of at least {least}, not {value!r}."
        raise setting_error(setting, problem, value, subject)


def require_level(level: float, setting: str = "level") -> None:
    require_positive(setting, level)
    if level >= 1:
        raise setting_error(setting, f"must be between 0 and 1, such as 0.9, not {level!r}.", level)


def require_flag(setting: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise setting_error(setting, f"must be True or False, not {value!r}.", value)


def require_seed(seed: object) -> None:
    if isinstance(seed, Integral) and not 0 <= int(seed) < 2**32:
        raise InputError(
            f"The seed must be from 0 to 2**32 - 1, not {seed}.", setting="random_state", value=seed
        )
