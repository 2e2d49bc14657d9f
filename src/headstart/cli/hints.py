"""Add to a library's message the option that would put things right."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from headstart.errors import InputError, did_you_mean

_HINTED_TASKS = 10_000  # searched for a name like a misspelt one


def naming_flags(message: object) -> str:
    text = str(message).replace("use TransferRegressor.", "use --outcome number.")
    text = text.replace("leave out text_encoder=.", "leave out --text-encoder.")
    text = text.replace("use overwrite=True.", "use --overwrite.")
    text = text.replace("use force=True.", "use --force.")
    text = re.sub(r"[Nn]ame (its owner|it as the owner)", r"\g<0> with --owner", text)
    return text.replace(" with positive=:", " with --positive:")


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
        if given is None and "no label column" in str(error):
            raise InputError(f"{error} If it has another name, give that with --label.") from None
        raise
