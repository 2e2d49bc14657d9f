"""The public names, arguments and flags. Run this file at a release to record them."""

import argparse
import dataclasses
import inspect
import json
import re
from importlib import import_module
from pathlib import Path

from headstart.cli.arguments import build_parser
from headstart.storage.archive import FORMAT_VERSION

HERE = Path(__file__).parent
MODULES = [
    "headstart",
    "headstart.cluster",
    "headstart.datasets",
    "headstart.evaluation",
    "headstart.meetings",
]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def arguments(function):
    """Each argument's place if it has one, and its default if it has one."""
    parameters = inspect.signature(function).parameters.values()
    return [
        ("*" if each.kind is each.KEYWORD_ONLY else f"{place}:")
        + each.name
        + ("" if each.default is each.empty else f"={each.default!r}")
        for place, each in enumerate(parameters)
    ]


def members(kind):
    """What a class defines itself. What it inherits from scikit-learn is not ours to promise."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("headstart")]
    names = {name for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    return sorted(name for name in names if not re.match(r"_|set_\w+_request", name))


def python_interface():
    found = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_error = inspect.isclass(value) and issubclass(value, Exception)
            found[path] = arguments(value) if callable(value) and not is_error else []
            for member in members(value) if inspect.isclass(value) else ():
                method = getattr(value, member, None)
                found[f"{path}.{member}"] = arguments(method) if inspect.isfunction(method) else []
    return found


def command_line():
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    return {
        f"$ {name}": [
            f"{flag} {action.nargs} {choice}".strip()
            for action in parser._actions
            for flag in action.option_strings or [action.metavar or action.dest]
            for choice in action.choices or [""]
        ]
        for name, parser in commands.choices.items()
    }


def examples(root):
    """The code blocks of each page that has any."""
    pages = [root / "README.md", *sorted((root / "docs").glob("*.md"))]
    blocks = {page.name: [list(each) for each in BLOCK.findall(page.read_text())] for page in pages}
    return {name: code for name, code in blocks.items() if code}


if __name__ == "__main__":
    lines = [
        f" {json.dumps(name)}: {json.dumps(parts)}"
        for name, parts in (python_interface() | command_line()).items()
    ]
    (HERE / "interface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    pages = json.loads((HERE / "examples.json").read_text())
    for name, blocks in examples(HERE.parent.parent).items():
        pages[f"format {FORMAT_VERSION}: {name}"] = blocks
    (HERE / "examples.json").write_text(json.dumps(pages, indent=1) + "\n")
