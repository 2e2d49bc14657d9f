"""Tell a database's URL from a file's path, and keep its password out of sight."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TypeGuard

from headstart.errors import InputError

_SCHEME = r"[A-Za-z][\w+]+://"  # one letter would be a Windows drive
# Up to the last @, as a password may hold anything. Without an @, whatever follows a colon and is
# no port.
_PASSWORD = re.compile(rf"({_SCHEME}[^:/]*:)(?:.*(?=@)|(?!\d*(?:[/?]|$)|[\da-f:]*\]).*)", re.DOTALL)
_OPTIONS = re.compile(rf"({_SCHEME}[^?]*)\?.*", re.DOTALL)
_GARBLED = re.compile(r"(postgres|sqlite)[\w+]*:/|\w\w:/+[^/]*:.*@|\bpassword=", re.IGNORECASE)


def is_url(place: object) -> TypeGuard[str]:
    return isinstance(place, str) and re.match(_SCHEME, place) is not None


def without_password(text: str) -> str:
    """A URL as messages show it. Its options go too, since one of them may be a password."""
    text = re.sub(r"(?is)([?&]\w*password=).*", r"\1", text)
    return _OPTIONS.sub(r"\1", _PASSWORD.sub(r"\1***", text))


def refuse_garbled_url(path: str | os.PathLike[str]) -> None:
    """Taken for a missing file, it would be named in the error, with its password."""
    if _GARBLED.search(os.fsdecode(path)) and not os.path.lexists(path):
        raise InputError(
            "That looks like a database's address, but is not a URL. It must be text that begins "
            "sqlite:/// or postgresql://, with no space or quote before it."
        )


def refuse_database(path: str | os.PathLike[str]) -> None:
    """For a path that is about to be read or replaced as a file."""
    refuse_garbled_url(path)
    # A database in use has a log. Opening its file would drop this process's locks on it.
    if Path(path).is_file() and (_has_log(path) or _is_sqlite(path)):
        name = os.fspath(path)
        raise InputError(f"{name} is a SQLite database. Name it by its URL: sqlite:///{name}")


def _has_log(path: str | os.PathLike[str]) -> bool:
    with suppress(OSError):  # a name may be too long to have one
        return Path(f"{Path(path).resolve()}-wal").exists()
    return False


def _is_sqlite(path: str | os.PathLike[str]) -> bool:
    with suppress(PermissionError), Path(path).open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
    return False
