"""Describe each setting once, in the class that declares it, and show it on every estimator."""

import inspect
import re
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)
_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=\n\n\w+\n---|\Z)", re.MULTILINE | re.DOTALL)
_ENTRY = re.compile(r"^(\w+).*(?:\n+ .*)+", re.MULTILINE)


def with_inherited_parameters(kind: _Class) -> _Class:
    """Fill the docstring's Parameters section from the class and its bases, the nearest first.

    A class with no such section gets one before its Examples.
    """
    if kind.__doc__ is None:  # under python -OO
        return kind
    entries: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        if section := _SECTION.search(inspect.cleandoc(base.__doc__ or "")):
            entries |= {entry[1]: entry[0] for entry in _ENTRY.finditer(section[1])}
    listed = "\n".join(entries[name] for name in inspect.signature(kind).parameters)
    start, _, rest = inspect.cleandoc(kind.__doc__).partition("\n\nExamples\n")
    summary = _SECTION.sub("", start).rstrip()
    kind.__doc__ = f"{summary}\n\nParameters\n----------\n{listed}\n\nExamples\n{rest}"
    return kind
