"""The options of the commands that write a model."""

from argparse import ArgumentParser

from headstart.cli.arguments import shared
from headstart.cli.arguments.shared import DEFAULT
from headstart.methods.registry import DEFAULT_METHOD, METHODS


def fit(parser: ArgumentParser) -> None:
    shared.data(parser, "labelled rows of the source tasks")
    shared.roles(parser)
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD, help=DEFAULT)
    shared.effort(parser)
    parser.add_argument("--key", metavar="COL", help="a row id: a repeated one replaces its row")
    parser.add_argument("--order", metavar="COL", help="when each row happened, to follow drift")
    shared.weight(parser, "how many times each row counts; this column is no feature")
    shared.seed(parser)
    shared.jobs(parser)
    parser.add_argument(
        "-o", "--output", metavar="MODEL", type=shared.place, required=True, help=shared.PLACES
    )
    shared.overwrite(parser)
    shared.cluster(parser).add_argument(
        "--max-rows", metavar="N", type=int, help="the size of the sample; default: 500000"
    )


def adapt(parser: ArgumentParser) -> None:
    shared.model(parser)
    shared.data(parser, "labelled rows to add")
    parser.add_argument("--label", metavar="COL", help="default: the label column of the fit")
    shared.labels(parser, "--label")
    shared.weight(parser, "default: the weight column of the fit, if DATA has it")
    shared.jobs(parser)
    shared.model_output(parser)


def refresh(parser: ArgumentParser) -> None:
    shared.model(parser)
    shared.jobs(parser)
    shared.model_output(parser)


def forget(parser: ArgumentParser) -> None:
    shared.model(parser)
    parser.add_argument("tasks", metavar="TASK", nargs="+", help="the ids of the tasks")
    shared.model_output(parser)


def copy(parser: ArgumentParser) -> None:
    shared.model(parser)
    parser.add_argument("output", metavar="MODEL2", type=shared.place, help="where the copy goes")
    shared.overwrite(parser)
