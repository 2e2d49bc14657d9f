"""The library's errors and warnings, and the phrases that their messages share."""

import sys
import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple


class Setting(NamedTuple):
    """A setting that a message mentions. A `value` of None mentions it by name alone."""

    name: str
    value: object
    in_python: str


class Message(str):
    """Text in Python's words, whose `parts` let the command line put it in its own.

    Join it to other text with `+`, which keeps the parts. An f-string loses them.
    """

    parts: tuple[str | Setting, ...]

    def __new__(cls, *parts: str | Setting) -> "Message":
        words = (part.in_python if isinstance(part, Setting) else part for part in parts)
        message = super().__new__(cls, "".join(words))
        message.parts = tuple(each for part in parts for each in getattr(part, "parts", [part]))
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


def mention(name: str, value: object = None, in_python: str = "") -> Message:
    """A setting in a message. Python writes `name` or `name=value`, unless given other words."""
    return Message(Setting(name, value, in_python or (f"{name}={value!r}" if value else name)))


def mention_reading(name: str) -> Message:
    """An option for reading files, which in Python only `read_table` takes."""
    return mention(name, in_python=f"read_table({name}=...)")


class InputError(ValueError):
    """A table, a setting or a model file cannot be used. The message names the cause.

    It is a `ValueError`. A command prints the message, and exits with status 2. Programs should
    read the fields, not the message. Each is None where it does not apply, and survives pickling.

    Attributes
    ----------
    column : str or None
        The column that is at fault, or missing.
    row : object
        The first bad row's label in the table's index, which is its position if there is no index.
        `read_table` gives the line of a text file, or text such as "3 of a.csv" among several.
    value : object
        What the cell holds, or what the setting was given. None for a blank.
    setting : str or None
        The argument that is at fault, or that is needed, by its name in Python.

    Examples
    --------
    >>> import pandas as pd
    >>> import headstart as hs
    >>> X = pd.DataFrame({"shop": ["north", "north", "south"], "price": [2, float("inf"), 3]})
    >>> try:
    ...     hs.LearnedPriorLogistic(task="shop").fit(X, [0, 1, 1])
    ... except hs.InputError as error:
    ...     print(error)
    ...     print(error.column, error.row, error.value, error.setting)
    Column 'price' has 'inf' at row 1, but numbers must be finite. Correct or blank it.
    price 1 inf None
    """

    def __init__(
        self,
        message: str = "",
        *,
        column: Any = None,
        row: Any = None,
        value: Any = None,
        setting: str | None = None,
    ) -> None:
        super().__init__(message)
        self.column, self.row, self.value, self.setting = column, row, value, setting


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


def in_context(error: InputError, before: str = "", after: str = "") -> InputError:
    """An error with the same fields, and what the caller knows put around its message."""
    fields = {name: getattr(error, name) for name in ("column", "row", "value", "setting")}
    return InputError(before + error.args[0] + after, **fields)


def setting_error(
    setting: str, problem: str, value: object = None, subject: str = ""
) -> InputError:
    """Its sentence begins with the setting's name, or else with `subject`."""
    return InputError((subject or mention(setting)) + f" {problem}", setting=setting, value=value)


def require_choice(
    setting: str, value: object, choices: Collection[str], subject: str = ""
) -> None:
    if not isinstance(value, str) or value not in choices:
        problem = f"must be one of {listing(choices)}, not {value!r}."
        raise setting_error(setting, problem, value, subject)
