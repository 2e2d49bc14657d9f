"""Errors and warnings in the command line's words, with a flag for each setting."""

from argparse import ArgumentParser, _SubParsersAction

from headstart.cli.arguments import build_parser
from headstart.errors import Message, Setting

_RENAMED = {"n": "-n", "n_jobs": "--jobs", "random_state": "--seed"}


def worded(problem: Exception | str) -> str:
    message = problem.args[0] if isinstance(problem, Exception) and problem.args else problem
    if not isinstance(message, Message):
        return str(problem)
    flags = _flags(build_parser())
    return "".join(
        _as_flag(part, flags) if isinstance(part, Setting) else part for part in message.parts
    )


def _as_flag(setting: Setting, flags: set[str]) -> str:
    flag = _RENAMED.get(setting.name, "--" + setting.name.replace("_", "-"))
    if flag not in flags:
        return setting.in_python
    return flag if setting.value in (None, True) else f"{flag} {setting.value}"


def _flags(parser: ArgumentParser) -> set[str]:
    """Those of every command, since `predict` may advise a flag of `fit`."""
    flags: set[str] = set()
    for action in parser._actions:
        commands = action.choices.values() if isinstance(action, _SubParsersAction) else ()
        flags.update(action.option_strings, *map(_flags, commands))
    return flags
