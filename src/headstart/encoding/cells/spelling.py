"""How a file wrote its columns, and how that gets from `read_table` to `fit`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import NamedTuple

import pandas as pd

from headstart.errors import InputError
from headstart.records import Record, Sizes, require, stored

_ATTRIBUTE = "headstart.spellings"
_ARGUMENTS = {
    "--decimal point or --decimal comma": 'read_table(decimal="point") or "comma"',
    "--date-format": "read_table(date_format=...)",
    "--encoding": "read_table(encoding=...)",
    "--sheet": "read_table(sheet=...)",
    "--outcome classes": 'read_table(outcome="classes")',
    "--categorical": "the column as a category",
}


class FileOptions(NamedTuple):
    """What the user says of the file at hand. It overrides what a model remembers."""

    decimal: str | None = None
    date_format: str | None = None
    keep_case: bool = False


@dataclass(frozen=True)
class Spelling(Record):
    """`None` is what no file has shown. The `unit` of bare numbers is empty."""

    decimal: str | None = stored("decimal", default=None)
    unit: str | None = stored("unit", default=None)
    date_format: str | None = stored("date_format", default=None)

    def check(self, sizes: Sizes) -> None:
        require(self.decimal in (None, ".", ","), "decimal mark")


UNKNOWN = Spelling()


@contextmanager
def naming_arguments() -> Iterator[None]:
    """The reader's errors name the command line's flags. In Python, they name the arguments."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for flag, argument in _ARGUMENTS.items():
            message = message.replace(f" {flag}", f" {argument}")
        error.args = (message,)
        raise


def attach(frame: pd.DataFrame | pd.Series, spellings: Mapping[str, Spelling]) -> None:
    """As one string, since pandas makes a deep copy of `attrs` for every column taken."""
    known = {name: astuple(each) for name, each in spellings.items() if each != UNKNOWN}
    if known:
        frame.attrs[_ATTRIBUTE] = json.dumps(known)


def attached(frame: pd.DataFrame | pd.Series) -> dict[str, Spelling]:
    known = json.loads(frame.attrs.get(_ATTRIBUTE, "{}"))
    return {name: Spelling(*parts) for name, parts in known.items()}
