"""The library's errors and warnings, and the phrases that their messages share."""

import sys
import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice


class InputError(ValueError):
    """A table, a setting or a model file cannot be used. The message names the cause."""


class StoreError(OSError):
    """A model's database could not be reached, or could not do the work."""


class DataWarning(UserWarning):
    """A table was usable, but something in it was left out or looks wrong."""


class NewLevelWarning(DataWarning):
    """`adapt` met categories that the model had not met before."""


class UnknownTaskWarning(UserWarning):
    """Rows belong to a task that the model holds no labels for."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Point the warning at the user's line, however deep the call has gone."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("headstart."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(values: Collection[object], most: int = 8) -> str:
    """Quote the first few values, and count the rest."""
    shown = ", ".join(repr(str(value)) for value in islice(values, most))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the nearest names, or nothing if none is near."""
    folded = {known.casefold(): known for known in names}
    near = [repr(folded[match]) for match in get_close_matches(name.casefold(), folded)]
    return f" Did you mean {' or '.join(near)}?" if near else ""


def require_choice(setting: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{setting} must be one of {listing(choices)}, not {value!r}.")
