"""Where a command writes its model: a file, under a lock, or a database."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from headstart.cli import inputs
from headstart.core.estimator import FewShotEstimator
from headstart.storage.locking import locked
from headstart.storage.urls import is_url, without_password


def protect(args: Namespace, data: Sequence[Path] = ()) -> None:
    """Refuse an output that could not be written, before any work is done."""
    if is_url(args.output):
        from headstart.storage.sql.repository import require_room  # files need no SQLAlchemy

        require_room(args.output, args.overwrite)
    else:
        inputs.protect(args.output, data)


def save(model: FewShotEstimator, args: Namespace) -> None:
    with _lock(args.output):
        model.save(args.output, overwrite=args.overwrite)


@contextmanager
def updating(args: Namespace, data: Sequence[Path] = ()) -> Iterator[FewShotEstimator]:
    """Yield the model. What the block does to it goes to `args.output`, unless the block fails."""
    args.output = args.output or args.model
    if is_url(args.model) and args.output == args.model:
        yield inputs.load(args)
        return
    protect(args, data)
    if not is_url(args.model):
        args.model.stat()  # a missing model should fail before a lock is made for it
    with _lock(args.output):
        yield (model := inputs.load(args, copy=True))
        model.save(args.output, overwrite=args.overwrite)


def wrote(args: Namespace) -> str:
    return f"Wrote {without_password(args.output) if is_url(args.output) else args.output}."


def _lock(output: Path | str) -> AbstractContextManager[None]:
    return nullcontext() if is_url(output) else locked(output)
