"""Jobs and relationships, from a table of people."""

from collections import Counter

import pandas as pd

from headstart.errors import InputError, listing, warn
from headstart.files.header import fold, tidy
from headstart.files.sources import read_cells
from headstart.meetings.ics.events import as_address
from headstart.meetings.ics.exports import Location

_FEATURES = {"job": "inviter_job", "relationship": "relationship"}
# For each feature, its value by recipient and inviter. The recipient "" stands for everyone.
Facts = dict[str, dict[tuple[str, str], str]]


def read_people(people: Location | pd.DataFrame) -> Facts:
    if isinstance(people, pd.DataFrame):
        table, source = people, "The table of people"
    else:
        table, source = read_cells(str(people), ["address"], None, None, None, True), str(people)
    cells = {
        str(name).strip().lower(): ["" if pd.isna(cell) else tidy(str(cell)) for cell in column]
        for name, column in table.items()
    }
    if "address" not in cells or not cells.keys() & _FEATURES:
        raise InputError(
            f"{source} needs the column 'address', and 'job' or 'relationship'. Its columns are "
            f"{listing(table.columns)}.",
            setting="people",
        )
    recipients = map(as_address, cells.get("person", [""] * len(table)))
    pairs = list(zip(recipients, map(as_address, cells["address"]), strict=True))
    facts: Facts = {}
    for name in [name for name in _FEATURES if name in cells]:
        values = facts[_FEATURES[name]] = {}
        rows = zip(pairs, _one_spelling(cells[name]), table.index, strict=True)
        for (person, address), value, row in rows:
            # A job is the same whoever asks.
            key = "" if name == "job" else person, address
            if address and value and values.setdefault(key, value) != value:
                raise InputError(
                    f"{source} gives the address at {table.index.name or 'row'} {row} more than "
                    f"one {name}: {values[key]!r} and {value!r}.",
                    column=name,
                    row=row,
                    value=value,
                )
    return facts


def _one_spelling(cells: list[str]) -> list[str]:
    """`Student` and `student` are one job, under the more common spelling."""
    usual = {fold(cell): cell for cell, _ in reversed(Counter(cells).most_common())}
    return [usual[fold(cell)] if cell else "" for cell in cells]


def with_people(table: pd.DataFrame, facts: Facts) -> pd.DataFrame:
    pairs = list(zip(table["person"], table["organiser"].fillna(""), strict=True))
    columns = {
        name: [values.get(pair) or values.get(("", pair[1])) for pair in pairs]
        for name, values in facts.items()
    }
    if not any(map(any, columns.values())):
        message = "The table of people describes none of the organisers."
        warn(message)
    return table.assign(**columns)
