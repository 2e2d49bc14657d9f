"""The names in a model file never change. Run this file to add new ones to the list."""

import dataclasses
from pathlib import Path
from typing import get_args, get_type_hints

from headstart.core.saving import Fitted
from headstart.methods.registry import SAVED_METHODS, saved_class
from headstart.records import Record, Tagged
from headstart.storage.tasks import SavedTasks

LIST = Path(__file__).with_name("stored_names.txt")


def places(kind, path):
    """Each record with its place in the file, which owes nothing to names in Python."""
    for argument in get_args(kind):
        yield from places(argument, path)
    if not (isinstance(kind, type) and issubclass(kind, Record)):
        return
    members = {path: kind}
    if issubclass(kind, Tagged):
        tagged = kind.by_tag.items()
        members = {f"{path}[{tag}]": each for tag, each in tagged if issubclass(each, kind)}
    for place, member in members.items():
        yield place, member
        for field in (field for field in dataclasses.fields(member) if field.metadata):
            yield (inner := f"{place}.{field.metadata['rule'].name}"), None
            yield from places(get_type_hints(member)[field.name], inner)


def current():
    for method in SAVED_METHODS:
        saved_class(method)  # importing a method registers its records
    return dict([*places(Fitted, "model"), *places(SavedTasks, "tasks")])


def descendants(kind):
    return {each for child in kind.__subclasses__() for each in {child} | descendants(child)}


def test_no_stored_name_is_lost():
    assert not set(LIST.read_text().splitlines()) - current().keys()


def test_every_stored_name_is_listed():
    assert not current().keys() - set(LIST.read_text().splitlines()), f"Run {__file__}"


def test_every_record_has_a_place():
    reached = {base for kind in current().values() if kind for base in kind.__mro__}
    records = (kind for kind in descendants(Record) if "__dataclass_fields__" in vars(kind))
    assert {kind for kind in records if kind.__module__.startswith("headstart.")} <= reached


if __name__ == "__main__":
    LIST.write_text("\n".join(sorted({*LIST.read_text().splitlines(), *current()})) + "\n")
