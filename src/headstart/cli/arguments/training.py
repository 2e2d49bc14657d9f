"""The options of the commands that write a model."""

from argparse import ArgumentParser

from headstart.cli.arguments import shared
from headstart.cli.arguments.shared import DEFAULT
from headstart.methods.registry import DEFAULT_METHOD, METHODS


def fit(parser: ArgumentParser) -> None:
    """It prints how it read each column, and skips and counts the rows without a label. If it takes
    the label as a number, it says so and names the likelihood that it chose. Ratings and small
    counts stay classes unless you give `--outcome number`. The methods for numbers are `transfer`,
    `target-only` and `pooled`, and the others take any label as classes. Later commands follow the
    model.

    A weight of 2 counts as the row twice, and 0 as no row. A blank, negative or non-numeric weight
    is an error that names its line. Some methods take only whole weights, and say so. With
    `--labels`, a row's weight goes to each of its labels.

    After a fit with `--order`, a file to predict or rank may lack that column, which means now.

    With calendars, the key is `uid`, so `adapt` can take a later export that repeats earlier
    invitations.

    With `--scheduler`, the prior is learned from a sample of whole tasks, and the model holds no
    labels. Give those to `predict` with `--labelled`.
    """
    shared.data(parser, "labelled rows of the source tasks")
    shared.roles(parser)
    parser.add_argument(
        "--method",
        choices=METHODS,
        default=DEFAULT_METHOD,
        metavar="NAME",
        help=f"one of %(choices)s; {DEFAULT}",
    )
    shared.effort(parser)
    parser.add_argument("--key", metavar="COL", help="a row id: a repeated one replaces its row")
    parser.add_argument("--order", metavar="COL", help="when each row happened, to follow drift")
    shared.weight(parser, "how many times each row counts; it is not a feature")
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
    """The prior stays as it is until you run `refresh`. A note names any new categories.

    If the fit had a weight column and `DATA` lacks it, each row counts once, and a note says so.
    """
    shared.model(parser)
    shared.data(parser, "labelled rows to add")
    parser.add_argument("--label", metavar="COL", help="the label column; default: as at fit")
    shared.labels(parser, "--label")
    shared.weight(parser, "how many times each row counts; default: the column of the fit")
    shared.jobs(parser)
    shared.model_output(parser)


def refresh(parser: ArgumentParser) -> None:
    """Run it so that all tasks gain from the labels and categories that `adapt` has added, and to
    finish erasing the tasks that `forget` has removed.

    It refuses a prior that would come from under a quarter as many rows as the one in use, or that
    is clearly worse on the labels added since. The model then stays as it was, and the exit status
    is 2.
    """
    shared.model(parser)
    parser.add_argument("--force", action="store_true", help="take the new prior unchecked")
    summary = "take this model's prior instead of learning one, and keep the labels of MODEL"
    parser.add_argument("--prior", metavar="OTHER", type=shared.place, help=summary)
    shared.jobs(parser)
    shared.model_output(parser)


def forget(parser: ArgumentParser) -> None:
    """A task's share in the prior stays in the model until you run `refresh`, and so does any
    category, tag or word that only it used. Run both commands to erase it. Levels that you declared
    with `--ordered` always stay. With `-o`, `MODEL` itself keeps the task.

    It is safe to run again: a task that the model does not hold gets a note, the others are still
    forgotten, and the exit status is 0. Its messages name only the tasks that you gave. `7` and
    `7.0` are one id, but letter case matters.
    """
    shared.model(parser)
    parser.add_argument("tasks", metavar="TASK", nargs="+", help="the ids of the tasks")
    parser.add_argument("--keys", metavar="KEY", nargs="+", help="forget only these rows of them")
    shared.model_output(parser)


def copy(parser: ArgumentParser) -> None:
    """The copy is the whole model: its prior, and every task's labels."""
    shared.model(parser)
    parser.add_argument("output", metavar="MODEL2", type=shared.place, help="where the copy goes")
    shared.overwrite(parser)
