"""How a file wrote its columns, and how that gets from `read_table` to `fit`."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import NamedTuple

import pandas as pd

from headstart.errors import mention
from headstart.records import Record, Sizes, require, stored

_ATTRIBUTE = "headstart.spellings"
_NOT_A_NUMBER = (
    "which is not a number. Correct or blank it, or fit with "
    + mention("categorical", in_python="the column as a category")
    + "."
)


class FileOptions(NamedTuple):
    """What the user says of the file at hand. It overrides what a model remembers."""

    decimal: str | None = None
    date_format: str | None = None
    keep_case: bool = False
    not_a_number: str = _NOT_A_NUMBER  # labels and weights get other advice than features


@dataclass(frozen=True)
class Spelling(Record):
    """`None` is what no file has shown. The `unit` of bare numbers is empty."""

    decimal: str | None = stored("decimal", default=None)
    unit: str | None = stored("unit", default=None)
    date_format: str | None = stored("date_format", default=None)

    def check(self, sizes: Sizes) -> None:
        require(self.decimal in (None, ".", ","), "decimal mark")


UNKNOWN = Spelling()


def attach(frame: pd.DataFrame | pd.Series, spellings: Mapping[str, Spelling]) -> None:
    """As one string, since pandas makes a deep copy of `attrs` for every column taken."""
    known = {name: astuple(each) for name, each in spellings.items() if each != UNKNOWN}
    if known:
        frame.attrs[_ATTRIBUTE] = json.dumps(known)


def attached(frame: pd.DataFrame | pd.Series) -> dict[str, Spelling]:
    known = json.loads(frame.attrs.get(_ATTRIBUTE, "{}"))
    return {name: Spelling(*parts) for name, parts in known.items()}
