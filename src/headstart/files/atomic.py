"""Replace a file in one step, so that a failed write leaves the old one whole."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_NAME_BYTES = 240  # file systems allow 255, and a draft's name adds 14
_RETRY_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a draft that takes the path's place if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as device:  # a pipe or a device has no old content to keep
            yield device
        return
    require_writable(path)
    target = Path(path).resolve()
    draft = draft_for(target)
    try:
        with draft.open("xb") as file:
            if target.exists():
                _copy_access(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        publish(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def require_writable(path: str | os.PathLike[str]) -> None:
    """A rename asks only the folder's permission, so it would replace a read-only file."""
    if Path(path).is_file() and not Path(path).stat().st_mode & 0o222:
        problem = "The file is read-only. Make it writable, or write to another name"
        raise PermissionError(errno.EACCES, problem, os.fspath(path))


def hidden_beside(target: Path, suffix: str) -> Path:
    name = os.fsencode(target.name[:100])[:_NAME_BYTES].decode(errors="ignore")
    return target.with_name(f".{name}.{suffix}")


def draft_for(target: Path) -> Path:
    return hidden_beside(target, f"{secrets.token_hex(4)}.tmp")


def publish(draft: Path, target: Path) -> None:
    """Rename a finished file or folder, in a way that outlasts a power cut."""
    for pause in _RETRY_SECONDS:
        try:
            draft.replace(target)
            break
        except PermissionError:  # Windows refuses while a reader has the target open
            time.sleep(pause)
    else:
        draft.replace(target)
    with suppress(OSError):  # Windows and some network drives cannot sync a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _copy_access(target: Path, draft: Path) -> None:
    """Those who shared the old file share the new one, as far as we may arrange it."""
    if hasattr(os, "chown"):
        old = target.stat()
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    shutil.copymode(target, draft)
