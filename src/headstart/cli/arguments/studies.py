"""The options of the commands that measure: `demo`, `evaluate` and `reproduce`."""

from argparse import ArgumentParser
from pathlib import Path

from headstart.cli.arguments import shared
from headstart.cli.arguments.shared import DEFAULT
from headstart.experiments import EXPERIMENTS
from headstart.methods.registry import METHODS


def demo(parser: ArgumentParser) -> None:
    """It evaluates on simulated people, follows one new person as their labels arrive, and writes
    the HTML report.
    """
    shared.report(parser, "headstart-demo.html")
    shared.seed(parser)
    shared.jobs(parser)


def evaluate(parser: ArgumentParser) -> None:
    """Whole tasks are held out and treated as new. Each method is given a few of their labels, and
    is compared with three baselines: one that learns from those labels alone, one that pools all
    tasks, and one that ignores the columns. The output is a verdict and a table of scores.

    The label and the columns are read as `fit` reads them. `--likelihood` applies to `transfer`,
    `target-only` and `pooled` alike. `--json` gives the verdict, the facts, and the tables
    `summary`, `curves`, `comparisons`, `outcomes` and `skipped`.
    """
    shared.data(parser, "labelled rows of many tasks")
    shared.roles(parser)
    parser.add_argument(
        "--method",
        nargs="+",
        action="extend",
        choices=METHODS,
        metavar="NAME",
        help="what to compare with the baselines: any of %(choices)s; default: transfer, and for "
        "classes learned-prior",
    )
    shared.effort(parser)
    parser.add_argument(
        "--shots",
        nargs="+",
        type=int,
        metavar="N",
        help="how many labels a new task gets; default: 0 2 4 8 16 32, if tasks are that large",
    )
    parser.add_argument(
        "--folds",
        type=folds,
        default=5,
        metavar="N",
        help=f"how many groups of tasks to hold out in turn, or leave-one-out; {DEFAULT}",
    )
    parser.add_argument(
        "--draws", type=int, metavar="N", help="random choices of labels per task; default: 3 to 20"
    )
    parser.add_argument(
        "--order", metavar="COL", help="when each row happened, to fit only on rows before the test"
    )
    parser.add_argument("--hold-out", metavar="COL", help="hold out this column's groups whole")
    shared.weight(parser, "how much each row counts, in fits and scores; it is not a feature")
    parser.add_argument(
        "--design",
        choices=("random", "nested"),
        default="random",
        help="nested has a fixed test set and stratified training sets, as in Marx et al.; "
        f"{DEFAULT}",
    )
    shared.report(parser, None)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    shared.seed(parser)
    shared.jobs(parser)


def folds(text: str) -> int | str:
    return text if text == "leave-one-out" else int(text)


def reproduce(parser: ArgumentParser) -> None:
    """It prints the results beside the paper's claims, and writes a `.png` figure and a `.csv`
    table. The data are simulated unless you give `DATA`, `--task` and `--label`, which `pairs`,
    `ensemble`, `best-source` and `find-source` accept.
    """
    parser.add_argument("experiment", nargs="?", choices=EXPERIMENTS, help="without one, list them")
    shared.data(parser, "your own table", nargs="*")
    parser.add_argument("--task", metavar="COL", help="its column of task ids")
    parser.add_argument("--label", metavar="COL", help="its column to predict")
    parser.add_argument("--quick", action="store_true", help="a tiny run, to see that it works")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    shared.seed(parser)
    shared.output(parser, "DIR", f"the folder for the figure and table; {DEFAULT}")
    parser.set_defaults(output=Path("reproduction"))
