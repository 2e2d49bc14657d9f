"""The options of the commands that ask a model something."""

from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress

from headstart.cli.arguments import shared
from headstart.cli.arguments.shared import DEFAULT


def predict(parser: ArgumentParser) -> None:
    shared.model(parser)
    shared.data(parser, "rows to predict")
    shared.for_task(parser)
    parser.add_argument(
        "--quantiles",
        metavar="LEVEL",
        nargs="+",
        action="extend",
        type=level,
        help="for a number: a column for each of these, such as 0.1 0.5 0.9",
    )
    parser.add_argument(
        "--interval",
        metavar="LEVEL",
        nargs="?",
        const=0.9,
        type=level,
        help="an interval for each probability, or for a number; default level: %(const)s",
    )
    parser.add_argument(
        "--reasons",
        metavar="N",
        nargs="?",
        const=3,
        type=int,
        help="the columns that move each row most, and by how much; default number: %(const)s",
    )
    parser.add_argument("--prefix", default="", help="put this before each new column's name")
    parser.add_argument(
        "--on-unknown-task",
        choices=("prior", "warn", "error"),
        help="what a task without labels gets; default: the prior, with a note",
    )
    shared.jobs(parser)
    shared.output(parser, "FILE", "a .csv, .tsv or .parquet file; default: standard output")
    cluster = shared.cluster(parser)
    cluster.add_argument(
        "--labelled", metavar="DIR", type=shared.path, help="Parquet rows to adapt on"
    )
    cluster.add_argument("--label", metavar="COL", help="their label column; default: as at fit")
    shared.weight(cluster, "their weight column; default: as at fit")


def level(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise ArgumentTypeError(f"give numbers between 0 and 1, such as 0.1 0.9, not {text!r}")


def explain(parser: ArgumentParser) -> None:
    shared.model(parser)
    parser.add_argument("task", metavar="TASK", nargs="?", help="without one, show the prior")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--contrasts", action="store_true", help="show odds ratios, or differences in a number"
    )
    instead.add_argument("--tasks", action="store_true", help="show all tasks against expectation")
    parser.add_argument(
        "--reference",
        metavar="COL=LEVEL",
        nargs="+",
        action="extend",
        help="with --contrasts: the level to compare with; default: the commonest",
    )
    parser.add_argument(
        "--positive", metavar="CLASS", help="with --tasks: the class; default: the later of two"
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        type=shared.path,
        help="with --tasks: a .png, .svg or .pdf file to draw",
    )


def changes(parser: ArgumentParser) -> None:
    shared.model(parser)
    parser.add_argument("tasks", metavar="TASK", nargs="*", help="default: all")
    parser.add_argument(
        "--within", metavar="N", type=int, default=50, help=f"so many latest labels; {DEFAULT}"
    )
    shared.jobs(parser)
    shared.output(parser, "FILE", "a .csv, .tsv or .parquet file; default: a printed table")


def suggest(parser: ArgumentParser) -> None:
    shared.model(parser)
    shared.data(parser, "unlabelled rows to choose from")
    shared.for_task(parser)
    parser.add_argument("-n", type=int, default=3, help=f"rows per task; {DEFAULT}")
    shared.jobs(parser)
    shared.output(parser, "FILE", "a .csv, .tsv or .parquet file; default: standard output")


def rank(parser: ArgumentParser) -> None:
    shared.model(parser)
    shared.data(parser, "the rows to choose from", metavar="CATALOGUE")
    parser.add_argument("--for", dest="for_task", metavar="TASK", required=True, help="its id")
    parser.add_argument("-n", type=int, default=10, help=f"how many rows; {DEFAULT}")
    parser.add_argument(
        "--positive", metavar="CLASS", help="rank by its probability; default: the later of two"
    )
    parser.add_argument("--explore", action="store_true", help="score by one posterior draw")
    parser.add_argument("--seed", metavar="N", type=int, help="of that draw; default: a new one")
    shared.jobs(parser)
    shared.output(parser, "FILE", "a .csv, .tsv or .parquet file; default: standard output")
