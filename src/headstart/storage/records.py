"""Dataclasses to plain trees and back.

The reader says which type it expects, so a file can never name a class to build.
"""

import dataclasses
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from headstart.compute import Array


def to_tree(value: Any) -> Any:
    if names := _field_names(type(value)):
        return {name: to_tree(getattr(value, name)) for name in names}
    return [to_tree(item) for item in value] if isinstance(value, list) else value


def from_tree(tree: Any, kind: Any) -> Any:
    """Build a `kind`. A field that an older file lacks takes its default."""
    if kind == Array:
        return _expect(tree, np.ndarray)
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (present,) = set(arguments) - {NoneType}
        return None if tree is None else from_tree(tree, present)
    if origin is list:
        return [from_tree(item, arguments[0]) for item in _expect(tree, list)]
    if origin is dict:
        return {key: from_tree(item, arguments[1]) for key, item in _expect(tree, dict).items()}
    if _field_names(kind):
        hints = get_type_hints(kind)
        return kind(**{name: from_tree(item, hints[name]) for name, item in tree.items()})
    return float(_expect(tree, int | float)) if kind is float else _expect(tree, kind)


def _field_names(kind: Any) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(getattr(kind, "_fields", ()))


def _expect(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise TypeError(f"expected {kind}, found {type(value).__name__}")
    return value
