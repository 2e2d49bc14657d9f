"""The options of the commands that ask a model something."""

from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress

from headstart.cli.arguments import shared
from headstart.cli.arguments.shared import DEFAULT


def predict(parser: ArgumentParser) -> None:
    """It writes the input's rows and columns, and then `prediction`. For classes, it adds
    `p_<class>` for each. For a number, the prediction is the mean, and `low_90` and `high_90` are a
    90% interval for the outcome. Notes count the rows with an unknown task, or with a category that
    the prior has not learned. A last row called Total is kept, with a note.

    For classes, `--interval` adds a credible interval for each probability, as in `low_90_yes` and
    `high_90_yes`. kNN and the classifiers' baselines have none. For a number, it sets the level of
    the outcome's interval: `--interval 0.8` gives `low_80` and `high_80`.

    `--reasons` needs the transfer method. It adds `reason_1`, `contribution_1` and so on, for at
    most 100 columns, whichever way they move the row. With two classes, a positive contribution
    favours the later class in sorted order. With more, it favours the prediction.

    `--ahead` goes on from each task's last label, at the usual step. It carries on any column that
    is constant within tasks, and stops with an error that names the others.

    Put `MODEL` and `DATA` together, before the options.

    The output reads back unchanged. In CSV and TSV, a list is written as `['a', 'b']`. A cell that
    starts with `=`, `+`, `-` or `@` and is not a number gets a leading apostrophe there, so that a
    spreadsheet shows it as text. Parquet is left as it is.

    With `--scheduler`, the output is a new folder, which appears only when it is whole. Its columns
    keep the input's values and Parquet types.
    """
    shared.model(parser)
    shared.data(parser, "rows to predict", nargs="*")
    shared.for_task(parser)
    parser.add_argument(
        "--ahead",
        metavar="N",
        type=int,
        help="instead of DATA: each task's next N steps in its order",
    )
    parser.add_argument(
        "--total-by",
        metavar="COL",
        nargs="*",
        help="for a number: write the total for each value of these columns, or of all rows",
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        type=shared.path,
        help="for a number in time: draw each task's history and forecast, as .png, .svg or .pdf",
    )
    parser.add_argument(
        "--quantiles",
        metavar="LEVEL",
        nargs="+",
        action="extend",
        type=level,
        help="for a number: add a column such as q_0.25 for each level",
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
    parser.add_argument(
        "--prefix",
        metavar="TEXT",
        default="",
        help="put this before each new column's name, if the input has those names already",
    )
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
    """It prints the effects that tasks share. With a `TASK`, it adds that task's own effects, its
    closest sources, and the probability that it is unlike them all, where the method gives these.
    `--contrasts` and `--tasks` need the transfer method. Put `MODEL` and `TASK` before
    `--reference`.

    `--json` prints an object with the table's rows under `effects`, `contrasts` or `tasks`. With a
    `TASK`, it also has `task`, and any `related` and `novelty`. A blank or infinite figure is
    `null`.
    """
    shared.model(parser)
    parser.add_argument(
        "task", metavar="TASK", nargs="?", help="a task's id; without one, show the prior"
    )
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


def status(parser: ArgumentParser) -> None:
    """Each label that has come since the last fit or refresh is scored by what its task had shown
    before it. The exit status is 0 if all is well, 1 if a refresh is due, and 2 for an error.
    """
    shared.model(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    shared.jobs(parser)


def changes(parser: ArgumentParser) -> None:
    """For each task, it gives the probability of a sudden change within the latest labels, and
    since when. The model must have been fitted with `--order`.
    """
    shared.model(parser)
    parser.add_argument(
        "tasks", metavar="TASK", nargs="*", help="the ids of the tasks; default: all"
    )
    parser.add_argument(
        "--within",
        metavar="N",
        type=int,
        default=50,
        help=f"how many of the latest labels to look at; {DEFAULT}",
    )
    shared.jobs(parser)
    shared.output(parser, "FILE", "a .csv, .tsv or .parquet file; default: a printed table")


def suggest(parser: ArgumentParser) -> None:
    """It writes the chosen rows of `DATA`, in the same formats as `predict`. Label them, and give
    them to `adapt`. A baseline cannot suggest rows.
    """
    shared.model(parser)
    shared.data(parser, "unlabelled rows to choose from")
    shared.for_task(parser)
    parser.add_argument("-n", type=int, default=3, help=f"rows per task; {DEFAULT}")
    shared.jobs(parser)
    shared.output(parser, "FILE", "a .csv, .tsv or .parquet file; default: standard output")


def rank(parser: ArgumentParser) -> None:
    """It writes the best rows first, each with a `score`. If the model was fitted with `--key`, it
    leaves out the rows that the task has labelled. A task without labels gets the prior, and a
    note.
    """
    shared.model(parser)
    shared.data(parser, "the rows to choose from", metavar="CATALOGUE")
    parser.add_argument(
        "--for", dest="for_task", metavar="TASK", required=True, help="the task's id"
    )
    parser.add_argument("-n", type=int, default=10, help=f"how many rows; {DEFAULT}")
    parser.add_argument(
        "--positive",
        metavar="CLASS",
        help="the class to rank by; default: the later of two in sorted order, such as yes or 1; "
        "required with more classes",
    )
    parser.add_argument(
        "--explore",
        action="store_true",
        help="score by one draw from the task's posterior, so that uncertain rows get a chance",
    )
    parser.add_argument(
        "--seed", metavar="N", type=int, help="seeds that draw; default: a new draw on each run"
    )
    shared.jobs(parser)
    shared.output(parser, "FILE", "a .csv, .tsv or .parquet file; default: standard output")
