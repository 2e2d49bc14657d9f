"""Checks on estimators' numeric settings."""

import math
from numbers import Integral, Real

from headstart.errors import InputError


def require_positive(setting: str, value: object, *, or_zero: bool = False) -> None:
    valid = isinstance(value, Real) and math.isfinite(value) and float(value) >= 0
    if not valid or (value == 0 and not or_zero):
        wanted = "zero or a positive number" if or_zero else "a positive number"
        raise InputError(f"{setting} must be {wanted}, not {value!r}.")


def require_count(setting: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{setting} must be a whole number of at least {least}, not {value!r}.")
