"""The command line: arguments in, library calls, printing out."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from headstart.cli.arguments import build_parser
from headstart.cli.arguments.wording import worded
from headstart.cli.terminal import note
from headstart.errors import InputError, NewLevelWarning
from headstart.progress import show_progress

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings(), show_progress():
            warnings.showwarning = _show_warning
            warnings.filterwarnings("ignore", "scikit-learn's log loss")  # no command calls it
            exit_status = _run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # exit flushes once more
        return 141
    except InputError as error:
        note(f"error: {worded(error)}")
        return 2
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
        return 2
    return exit_status


def _run(args: Namespace) -> int:
    # Commands load late, so that --help never waits for the numerical libraries.
    from headstart.compute import limit_threads

    if (jobs := getattr(args, "jobs", -1)) == 0:
        raise InputError("--jobs must be a number of threads, or -1, not 0.")
    with limit_threads(jobs):
        module = import_module(f"headstart.cli.commands.{args.module}")
        return getattr(module, args.command)(args) or 0


def _show_warning(
    message: Warning | str, category: type[Warning], *_: object, **__: object
) -> None:
    hint = " See headstart refresh." if category is NewLevelWarning else ""
    note(f"note: {worded(message)}{hint}")
