"""The options of the commands that measure: `demo`, `evaluate` and `reproduce`."""

from argparse import ArgumentParser
from pathlib import Path

from headstart.cli.arguments import shared
from headstart.cli.arguments.shared import DEFAULT
from headstart.experiments import EXPERIMENTS
from headstart.methods.registry import METHODS


def demo(parser: ArgumentParser) -> None:
    shared.report(parser, "headstart-demo.html")
    shared.seed(parser)
    shared.jobs(parser)


def evaluate(parser: ArgumentParser) -> None:
    shared.data(parser, "labelled rows of many tasks")
    shared.roles(parser)
    parser.add_argument(
        "--method",
        nargs="+",
        action="extend",
        choices=METHODS,
        metavar="NAME",
        help="any of %(choices)s; default: transfer and learned-prior, beside the baselines",
    )
    shared.effort(parser)
    parser.add_argument("--shots", nargs="+", type=int, metavar="N", help="labels per new task")
    parser.add_argument("--folds", type=folds, default=5, help=f"or leave-one-out; {DEFAULT}")
    parser.add_argument("--draws", type=int, metavar="N", help="random choices of labels per task")
    parser.add_argument("--order", metavar="COL", help="test forward: fit only on earlier rows")
    shared.weight(parser, "how much each row counts, in fits and scores; this column is no feature")
    parser.add_argument(
        "--design",
        choices=("random", "nested"),
        default="random",
        help="nested: a fixed test set and stratified training sets, as in Marx et al.",
    )
    shared.report(parser, None)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    shared.seed(parser)
    shared.jobs(parser)


def folds(text: str) -> int | str:
    return text if text == "leave-one-out" else int(text)


def reproduce(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", choices=EXPERIMENTS, help="without one, list them")
    shared.data(parser, "your own table", nargs="*")
    parser.add_argument("--task", metavar="COL", help="its column of task ids")
    parser.add_argument("--label", metavar="COL", help="its column to predict")
    parser.add_argument("--quick", action="store_true", help="a tiny run, to see that it works")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    shared.seed(parser)
    shared.output(parser, "DIR", f"the folder for the figure and table; {DEFAULT}")
    parser.set_defaults(output=Path("reproduction"))
