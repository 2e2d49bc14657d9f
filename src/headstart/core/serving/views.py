"""Give a method one view of its model, while other threads and processes change it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from headstart.storage.repository import View

_Method = TypeVar("_Method", bound=Callable[..., Any])
_Model = TypeVar("_Model")


def reads(method: _Method) -> _Method:
    """For a method that uses the model's rows, or its state more than once."""

    @wraps(method)
    def on_one_view(model: Any, /, *arguments: Any, **options: Any) -> Any:
        with model._repository.reading() as view:
            return method(pinned(model, view), *arguments, **options)

    return cast(_Method, on_one_view)


def pinned(model: _Model, view: View) -> _Model:
    """A stand-in for the model, with the same settings, whose state and store are the view's."""
    stand_in = object.__new__(type(model))
    vars(stand_in).update(vars(model), _fitted=view)
    return stand_in
