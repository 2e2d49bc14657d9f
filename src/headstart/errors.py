"""The library's errors and warnings, and the phrases that their messages share."""

import sys
import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice


class InputError(ValueError):
    """A table, a setting or a model file cannot be used. The message names the cause.

    It is a `ValueError`. A command prints the message, and exits with status 2.

    Examples
    --------
    >>> import pandas as pd
    >>> import headstart as hs
    >>> try:
    ...     hs.stack_labels(pd.DataFrame({"tempo": [60], "calm": [1]}), "clam")
    ... except hs.InputError as error:
    ...     print(error)
    The table has no label column 'clam'. Did you mean 'calm'?
    """


class StoreError(OSError):
    """A model's database could not be reached, or could not do the work.

    It is an `OSError`. The causes include a lost connection, and waiting over a minute to write.
    After a lost connection, the next call connects again.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import headstart as hs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.db")
    ...     _ = path.write_text("This is not a database.")
    ...     try:
    ...         hs.connect(f"sqlite:///{path}")
    ...     except hs.StoreError:
    ...         print("The database is not usable.")
    The database is not usable.
    """


class DataWarning(UserWarning):
    """A table was usable, but something in it was left out or looks wrong.

    For example, `fit` gives one when it leaves out a constant column or a row id, or when a feature
    gives the label away. `adapt` and `predict` give one when most of a column lies far outside the
    range that `fit` saw. Commands print these warnings as notes.

    Examples
    --------
    >>> import warnings
    >>> import headstart as hs
    >>> pixels = hs.datasets.make_bitmaps(50, 50)  # simulated
    >>> X, y = pixels[["task", "x", "y"]].assign(year=2026), pixels["label"]
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     model = hs.LearnedPriorLogistic(task="task").fit(X, y)
    >>> print(caught[0].category.__name__, caught[0].message)
    DataWarning Left out 'year' (constant). Give a column a type to keep it.
    """


class NewLevelWarning(DataWarning):
    """`adapt` met categories that the model had not met before.

    The model keeps them, and names each only once. Other tasks learn of them when you `refresh`
    it. This is a kind of `DataWarning`, which you can silence alone where new categories are
    routine.

    Examples
    --------
    >>> import warnings
    >>> import headstart as hs
    >>> pixels = hs.datasets.make_bitmaps(50, 50)  # simulated
    >>> X, y = pixels[["task", "x"]].assign(ink=["red", "blue"] * 100), pixels["label"]
    >>> model = hs.LearnedPriorLogistic(task="task").fit(X, y)
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     model = model.adapt(X[:1].assign(ink="green"), y[:1])
    >>> print(caught[0].message)
    New categories: 'green' in 'ink'. Other tasks learn of them when you refresh the model.
    """


class UnknownTaskWarning(UserWarning):
    """Rows belong to a task that the model holds no labels for, so they get the prior.

    Only a model with `on_unknown_task="warn"` gives this warning. Use that setting where an unknown
    id is more likely a mistake than a new task.

    Examples
    --------
    >>> import warnings
    >>> import headstart as hs
    >>> pixels = hs.datasets.make_bitmaps(50, 50)  # simulated
    >>> X, y = pixels[["task", "x", "y"]], pixels["label"]
    >>> model = hs.LearnedPriorLogistic(task="task", on_unknown_task="warn").fit(X, y)
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     labels = model.predict(X[:1].assign(task="T9"))
    >>> caught[0].category.__name__
    'UnknownTaskWarning'
    """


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
