"""The command line: arguments in, library calls, printing out."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from headstart.cli.arguments import build_parser
from headstart.errors import InputError, NewLevelWarning
from headstart.progress import show_progress

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings(), show_progress():
            warnings.showwarning = _show_warning
            # Commands load late, so that --help never waits for the numerical libraries.
            getattr(import_module(f"headstart.cli.{args.module}"), args.command)(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # exit flushes once more
        return 141
    except InputError as error:
        _say(f"error: {error}")
        return 2
    except OSError as error:
        _say(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
        return 2
    return 0


def _show_warning(
    message: Warning | str, category: type[Warning], *_: object, **__: object
) -> None:
    _say(f"note: {message}" + (" See headstart refresh." if category is NewLevelWarning else ""))


def _say(message: str) -> None:
    print(message, file=sys.stderr)
