"""Replace a file in one step, so that a failed write leaves the old one whole."""

import errno
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_NAME_BYTES = 240  # file systems allow 255, and a draft's name adds 14
_RETRY_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8)
_CLOSED_SECONDS = 5  # longer than `publish` keeps a closed draft waiting


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a draft that takes the path's place if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as device:  # a pipe or a device has no old content to keep
            yield device
        return
    require_writable(path)
    target = Path(path).resolve()
    _remove_abandoned_drafts(target)
    try:
        with _claimed_draft(target) as (draft, file):
            with file:
                if target.exists():
                    _copy_access(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            publish(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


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


@contextmanager
def _claimed_draft(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new draft, under a lock that outlasts the file's closing but not the process."""
    while True:
        with ExitStack() as stack:
            file = (draft := draft_for(target)).open("xb")
            stack.callback(draft.unlink, missing_ok=True)
            stack.enter_context(file)
            if sys.platform != "win32":
                stack.callback(os.close, lock := os.dup(file.fileno()))
                with suppress(OSError):  # on a drive without locks, no draft is ever removed
                    fcntl.flock(lock, fcntl.LOCK_EX)
            if draft.exists():  # or another save took it for abandoned, before it was locked
                yield draft, file
                return


def _remove_abandoned_drafts(target: Path) -> None:
    """A killed save leaves its draft, which may hold rows that have since been deleted."""
    ours = re.compile(re.escape(hidden_beside(target, "").name) + r"[0-9a-f]{8}\.tmp")
    with suppress(OSError):
        for draft in target.parent.iterdir():
            if ours.fullmatch(draft.name) and draft.is_file():
                _remove_unless_claimed(draft)


def _remove_unless_claimed(draft: Path) -> None:
    with suppress(OSError):
        if sys.platform != "win32":
            with draft.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                draft.unlink()
        elif time.time() - draft.stat().st_mtime > _CLOSED_SECONDS:
            draft.unlink()  # Windows refuses while it is open


def _copy_access(target: Path, draft: Path) -> None:
    """Those who shared the old file share the new one, as far as we may arrange it."""
    if hasattr(os, "chown"):
        old = target.stat()
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    shutil.copymode(target, draft)
