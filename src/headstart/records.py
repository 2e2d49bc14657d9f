"""Immutable records that declare how they are stored, and are checked when they are read.

A field's name in a file is the one given to `stored`, so renaming it in Python changes no file.
Kernels test no bounds, so the same declaration says what shape and range a value must have. The
reader says which type it expects, so a file can never name a class to build.
"""

import dataclasses
from types import NoneType, UnionType
from typing import Any, ClassVar, NamedTuple, Self, Union, get_args, get_origin, get_type_hints

import numpy as np

from headstart.compute import Array
from headstart.errors import InputError

Sizes = dict[Any, int]
"""The lengths of named axes, such as "features" or "terms", that a record's arrays must share."""

_LARGEST = 1e60  # products of a few such numbers stay finite


class _Rule(NamedTuple):
    name: str
    shape: tuple[str | int | None, ...]
    dtype: Any
    least: float | None
    below: str | float


def stored(
    name: str,
    *shape: str | int | None,
    dtype: Any = np.float64,
    least: float | None = -_LARGEST,
    below: str | float = _LARGEST,
    default: Any = dataclasses.MISSING,
) -> Any:
    """Declare a field. An axis has a length, a name or `None`. `least=None` allows any value."""
    rule = _Rule(name, shape, dtype, least, below)
    return dataclasses.field(default=default, metadata={"rule": rule})


def unsaved() -> Any:
    """Declare a field that no file can hold, such as a function. It is `None` when read."""
    return dataclasses.field(default=None, compare=False, repr=False)


def positions(name: str, *shape: str | int | None, below: str | float, least: int = 0) -> Any:
    """Declare an index, or an array of them, into an axis."""
    return stored(name, *shape, dtype=np.signedinteger, least=least, below=below)


def require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(f"invalid {part}")


class Record:
    """The base of frozen dataclasses whose fields are declared with `stored` or `unsaved`."""

    def check(self, sizes: Sizes) -> None:
        """Call `require` for what the declarations cannot say, or add to `sizes` for others."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Tagged(Record):
    """A family of records, such as the stages. A file names the member by its `tag`."""

    tag: ClassVar[str]
    by_tag: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if Tagged in cls.__bases__:
            cls.by_tag = {}
        elif "tag" in vars(cls):
            cls.by_tag[cls.tag] = cls


def to_tree(value: Any) -> Any:
    """Records as dicts, of lists, arrays and plain values."""
    if isinstance(value, Record):
        tree = {rule.name: to_tree(getattr(value, name)) for name, rule in _rules(value).items()}
        return {"tag": value.tag, **tree} if isinstance(value, Tagged) else tree
    return [to_tree(item) for item in value] if isinstance(value, list) else value


def from_tree(tree: Any, kind: Any, sizes: Sizes) -> Any:
    """Build a `kind`. Axes first named inside a list or an optional field stay private to it."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind == Array:
        return _expect(tree, np.ndarray)
    if origin in (Union, UnionType):
        (present,) = set(arguments) - {NoneType}
        return None if tree is None else from_tree(tree, present, sizes.copy())
    if origin is list:
        return [from_tree(item, arguments[0], sizes.copy()) for item in _expect(tree, list)]
    if origin is dict:
        items = _expect(tree, dict).items()
        return {key: from_tree(item, arguments[1], sizes) for key, item in items}
    if issubclass(kind, Record):
        return _record(_expect(tree, dict), kind, sizes)
    return float(_expect(tree, int | float)) if kind is float else _expect(tree, kind)


def _record(tree: dict[str, Any], kind: Any, sizes: Sizes) -> Record:
    if issubclass(kind, Tagged):
        if _expect(tree["tag"], str) not in kind.by_tag:
            raise InputError(
                f"The model has a part that is unknown here: {tree['tag']!r}. Upgrade headstart, "
                "or first import the code that defines it."
            )
        kind = kind.by_tag[tree["tag"]]
    hints, values = get_type_hints(kind), {}
    for name, rule in _rules(kind).items():
        values[name] = value = from_tree(tree[rule.name], hints[name], sizes)
        if isinstance(value, np.ndarray):
            require(np.issubdtype(value.dtype, rule.dtype) and value.dtype.isnative, rule.name)
            require(value.ndim == len(rule.shape), rule.name)
            for axis, size in zip(rule.shape, value.shape, strict=True):
                wanted = sizes.setdefault(axis, size) if isinstance(axis, str) else axis
                require(wanted in (None, size), rule.name)
        if isinstance(value, np.ndarray | int | float) and rule.least is not None:
            below = sizes[rule.below] if isinstance(rule.below, str) else rule.below
            require(np.all((value >= rule.least) & (value < below)), rule.name)
    (record := kind(**values)).check(sizes)
    return record


def _rules(record: Any) -> dict[str, _Rule]:
    fields = dataclasses.fields(record)
    return {field.name: field.metadata["rule"] for field in fields if field.metadata}


def _expect(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise TypeError(f"expected {kind}, found {type(value).__name__}")
    return value
