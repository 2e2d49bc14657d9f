"""The commands and their options. This imports nothing heavy.

The docstring of the function that adds a command's options ends that command's help.
"""

import textwrap
from argparse import ArgumentParser, HelpFormatter
from typing import NoReturn

from headstart import __version__
from headstart.cli.arguments import calendars, querying, studies, training
from headstart.storage.urls import without_password

# What adds a command's options and gives it its name, the module that runs it, and its summary.
_COMMANDS = (
    (studies.demo, "demonstration", "See it work on simulated meeting requests."),
    (studies.evaluate, "evaluating", "Find out whether transfer helps on your table."),
    (training.fit, "training", "Learn a prior from a table of source tasks."),
    (training.adapt, "training", "Add labelled rows to new or known tasks."),
    (training.refresh, "training", "Learn the prior again from the rows a model holds."),
    (training.forget, "training", "Remove tasks' labelled rows from a model."),
    (training.copy, "training", "Copy a model between files and databases."),
    (querying.predict, "querying", "Predict each row by its own task."),
    (querying.explain, "explaining", "Show what tasks share, and what one has learned."),
    (querying.status, "checking", "Say how well the latest labels were predicted."),
    (querying.changes, "querying", "List the tasks that have lately changed."),
    (querying.suggest, "querying", "Pick each task's rows most worth labelling."),
    (querying.rank, "ranking", "Pick a catalogue's best rows for one task."),
    (calendars.meetings, "advising", "Say which unanswered invitations are likely to be accepted."),
    (studies.reproduce, "reproducing", "Rerun an experiment from the two papers."),
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_password(message))  # argparse repeats what it cannot place


class _Paragraphs(HelpFormatter):
    """argparse would run the paragraphs together, and break an option's name at its hyphen."""

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        wrapper = textwrap.TextWrapper(width, indent, indent, break_on_hyphens=False)
        return "\n\n".join(wrapper.fill(" ".join(each.split())) for each in text.split("\n\n"))


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="headstart",
        description="Predict for a new task from a few labels, by learning from related tasks.",
        epilog="Run headstart COMMAND --help for a command's options.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"headstart {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for add_options, module, summary in _COMMANDS:
        command = commands.add_parser(
            add_options.__name__,
            help=summary,
            description=summary,
            epilog=add_options.__doc__,
            formatter_class=_Paragraphs,
            allow_abbrev=False,
        )
        command.set_defaults(module=module)
        add_options(command)
    return parser
