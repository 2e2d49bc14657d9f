"""What a command adds to an error of the library."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from headstart.errors import InputError, did_you_mean, in_context

_HINTED_TASKS = 10_000  # searched for a name like a misspelt one


def task_hint(model: Any, unknown: str) -> str:
    """Only a command may name other tasks. The library's messages reach an application's users."""
    with model._repository.reading() as view:
        return did_you_mean(unknown, view.store.names(_HINTED_TASKS))


@contextmanager
def offering_label(given: str | None) -> Iterator[None]:
    """For reading labels from the column that the fit had, unless `--label` was given."""
    try:
        yield
    except InputError as error:
        if given is None and error.setting == "label":
            hint = " If it has another name, give that with --label."
            raise in_context(error, after=hint) from None
        raise
