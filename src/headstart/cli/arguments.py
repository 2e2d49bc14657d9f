"""The commands and their options. This imports nothing heavy."""

from argparse import ArgumentParser, ArgumentTypeError, _ArgumentGroup
from contextlib import suppress
from pathlib import Path

from headstart import __version__
from headstart.experiments import EXPERIMENTS
from headstart.methods.registry import DEFAULT_METHOD, METHODS


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="headstart",
        description="Predict for a new task from a few labels, by learning from related tasks.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"headstart {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, module: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(module=module)
        return added

    _demo(command("demo", "demonstration", "See it work on simulated meeting requests."))
    _evaluate(command("evaluate", "evaluating", "Find out whether transfer helps on your table."))
    _fit(command("fit", "training", "Learn a prior from a table of source tasks."))
    _adapt(command("adapt", "training", "Add labelled rows to new or known tasks."))
    _refresh(command("refresh", "training", "Learn the prior again from the rows a model holds."))
    _forget(command("forget", "training", "Remove tasks' labelled rows from a model."))
    _predict(command("predict", "querying", "Predict each row by its own task."))
    _explain(command("explain", "explaining", "Show what tasks share, and what one has learned."))
    _changes(command("changes", "querying", "List the tasks that have lately changed."))
    _suggest(command("suggest", "querying", "Pick each task's rows most worth labelling."))
    _rank(command("rank", "ranking", "Pick a catalogue's best rows for one task."))
    _reproduce(command("reproduce", "reproducing", "Rerun an experiment from the two papers."))
    return parser


def _demo(parser: ArgumentParser) -> None:
    _report(parser, "headstart-demo.html")
    _seed(parser)
    _jobs(parser)


def _evaluate(parser: ArgumentParser) -> None:
    _data(parser, "labelled rows of many tasks")
    _roles(parser)
    parser.add_argument(
        "--method",
        nargs="+",
        action="extend",
        choices=METHODS,
        metavar="NAME",
        help="any of %(choices)s; default: transfer and learned-prior, beside the baselines",
    )
    _effort(parser)
    parser.add_argument("--shots", nargs="+", type=int, metavar="N", help="labels per new task")
    parser.add_argument("--folds", type=folds, default=5, help=f"or leave-one-out; {_DEFAULT}")
    parser.add_argument("--draws", type=int, metavar="N", help="random choices of labels per task")
    parser.add_argument("--order", metavar="COL", help="test forward: fit only on earlier rows")
    _weight(parser, "how much each row counts, in fits and scores; this column is no feature")
    parser.add_argument(
        "--design",
        choices=("random", "nested"),
        default="random",
        help="nested: a fixed test set and stratified training sets, as in Marx et al.",
    )
    _report(parser, None)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    _seed(parser)
    _jobs(parser)


def folds(text: str) -> int | str:
    return text if text == "leave-one-out" else int(text)


def _fit(parser: ArgumentParser) -> None:
    _data(parser, "labelled rows of the source tasks")
    _roles(parser)
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD, help=_DEFAULT)
    _effort(parser)
    parser.add_argument("--key", metavar="COL", help="a row id: a repeated one replaces its row")
    parser.add_argument("--order", metavar="COL", help="when each row happened, to follow drift")
    _weight(parser, "how many times each row counts; this column is no feature")
    _seed(parser)
    _jobs(parser)
    _output(parser, "MODEL", "the model file to write", required=True)
    _cluster(parser).add_argument(
        "--max-rows", metavar="N", type=int, help="the size of the sample; default: 500000"
    )


def _adapt(parser: ArgumentParser) -> None:
    _model(parser)
    _data(parser, "labelled rows to add")
    parser.add_argument("--label", metavar="COL", help="default: the label column of the fit")
    _labels(parser, "--label")
    _weight(parser, "default: the weight column of the fit, if DATA has it")
    _jobs(parser)
    _model_output(parser)


def _refresh(parser: ArgumentParser) -> None:
    _model(parser)
    _jobs(parser)
    _model_output(parser)


def _forget(parser: ArgumentParser) -> None:
    _model(parser)
    parser.add_argument("tasks", metavar="TASK", nargs="+", help="the ids of the tasks")
    _model_output(parser)


def _predict(parser: ArgumentParser) -> None:
    _model(parser)
    _data(parser, "rows to predict")
    _for_task(parser)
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
    _jobs(parser)
    _output(parser, "FILE", "a .csv, .tsv or .parquet file; default: standard output")
    cluster = _cluster(parser)
    cluster.add_argument("--labelled", metavar="DIR", type=Path, help="Parquet rows to adapt on")
    cluster.add_argument("--label", metavar="COL", help="their label column; default: as at fit")
    _weight(cluster, "their weight column; default: as at fit")


def level(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise ArgumentTypeError(f"give numbers between 0 and 1, such as 0.1 0.9, not {text!r}")


def _explain(parser: ArgumentParser) -> None:
    _model(parser)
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
        "--plot", metavar="FILE", type=Path, help="with --tasks: a .png, .svg or .pdf file to draw"
    )


def _changes(parser: ArgumentParser) -> None:
    _model(parser)
    parser.add_argument("tasks", metavar="TASK", nargs="*", help="default: all")
    parser.add_argument(
        "--within", metavar="N", type=int, default=50, help=f"so many latest labels; {_DEFAULT}"
    )
    _jobs(parser)
    _output(parser, "FILE", "a .csv, .tsv or .parquet file; default: a printed table")


def _suggest(parser: ArgumentParser) -> None:
    _model(parser)
    _data(parser, "unlabelled rows to choose from")
    _for_task(parser)
    parser.add_argument("-n", type=int, default=3, help=f"rows per task; {_DEFAULT}")
    _jobs(parser)
    _output(parser, "FILE", "a .csv, .tsv or .parquet file; default: standard output")


def _rank(parser: ArgumentParser) -> None:
    _model(parser)
    _data(parser, "the rows to choose from", metavar="CATALOGUE")
    parser.add_argument("--for", dest="for_task", metavar="TASK", required=True, help="its id")
    parser.add_argument("-n", type=int, default=10, help=f"how many rows; {_DEFAULT}")
    parser.add_argument(
        "--positive", metavar="CLASS", help="rank by its probability; default: the later of two"
    )
    parser.add_argument("--explore", action="store_true", help="score by one posterior draw")
    parser.add_argument("--seed", metavar="N", type=int, help="of that draw; default: a new one")
    _jobs(parser)
    _output(parser, "FILE", "a .csv, .tsv or .parquet file; default: standard output")


def _reproduce(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", choices=EXPERIMENTS, help="without one, list them")
    _data(parser, "your own table", nargs="*")
    parser.add_argument("--task", metavar="COL", help="its column of task ids")
    parser.add_argument("--label", metavar="COL", help="its column to predict")
    parser.add_argument("--quick", action="store_true", help="a tiny run, to see that it works")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    _seed(parser)
    _output(parser, "DIR", f"the folder for the figure and table; {_DEFAULT}")
    parser.set_defaults(output=Path("reproduction"))


_DEFAULT = "default: %(default)s"


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a model file")
    _text_encoder(parser, "where the model's text encoder is now; default: where it was at fit")


def _text_encoder(parser: ArgumentParser, summary: str) -> None:
    parser.add_argument("--text-encoder", metavar="NAME", help=summary)


def _data(parser: ArgumentParser, content: str, nargs: str = "+", metavar: str = "DATA") -> None:
    summary = (
        f"{content}: CSV, TSV, Parquet, Excel, Stata, SPSS, SAS, R or ARFF files, a folder, "
        "or - for standard input"
    )
    parser.add_argument("data", metavar=metavar, nargs=nargs, type=Path, help=summary)
    reading = parser.add_argument_group("reading the files")
    reading.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    reading.add_argument("--encoding", help="if it is not UTF-8, UTF-16 or Windows-1252")
    reading.add_argument(
        "--decimal", choices=("point", "comma"), help="where 1,234 could be either"
    )
    reading.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    reading.add_argument("--keep-case", action="store_true", help="keep Yes and yes apart")


def _roles(parser: ArgumentParser) -> None:
    parser.add_argument("--task", metavar="COL", help="the column of task ids")
    parser.add_argument("--label", metavar="COL", help="the column to predict")
    _labels(parser, "--task and --label")
    parser.add_argument(
        "--outcome",
        choices=("classes", "number"),
        help="what the label is; default: a number if it has over 20 values with fractions among "
        "them, or over 1000 values",
    )
    parser.add_argument(
        "--likelihood",
        choices=("auto", "normal", "amount", "count", "rating"),
        help="what kind of number the label is; implies --outcome number; default: auto",
    )
    _text_encoder(parser, "embed text with this ONNX model: a name on Hugging Face, or a folder")
    parser.set_defaults(key=None, weight=None)
    types = parser.add_argument_group("overriding how columns are read")
    for option, name, summary in (
        ("--ignore", "COL", "leave these columns out"),
        ("--categorical", "COL", "read these as categories, even if they hold numbers"),
        ("--ordered", "COL=A,B,C", "ordered categories, lowest first; numbers need no list"),
        ("--tags", "COL", "read these as tags: lists, or text joined by |, ; or a comma"),
        ("--text", "COL", "read these as free text"),
        ("--vector", "COL", "read these as lists of numbers, all of one length"),
    ):
        types.add_argument(
            option, metavar=name, nargs="+", action="extend", default=[], help=summary
        )


def _labels(parser: ArgumentParser, replaced: str) -> None:
    parser.add_argument(
        "--labels",
        nargs="+",
        action="extend",
        metavar="COL",
        help=f"instead of {replaced}: columns or quoted globs, each column a task of its own",
    )


def _cluster(parser: ArgumentParser) -> _ArgumentGroup:
    group = parser.add_argument_group(
        "on a Dask cluster", "DATA, and the output of predict, are folders of Parquet files."
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="such as tcp://host:8786, or local")
    return group


def _effort(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--effort",
        choices=("linear", "medium", "full"),
        help="trade the transfer method's accuracy for speed; default: full",
    )
    parser.add_argument(
        "--open-columns", action="store_true", help="let tasks lack columns, or bring their own"
    )


def _weight(parser: ArgumentParser | _ArgumentGroup, summary: str) -> None:
    parser.add_argument("--weight", metavar="COL", help=summary)


def _model_output(parser: ArgumentParser) -> None:
    _output(parser, "MODEL2", "write here instead of updating MODEL")


def _for_task(parser: ArgumentParser) -> None:
    summary = "treat every row as this task, in a table without a task column"
    parser.add_argument("--for", dest="for_task", metavar="TASK", help=summary)


def _report(parser: ArgumentParser, default: str | None) -> None:
    summary = "write the HTML report here" + (f"; {_DEFAULT}" if default else "")
    parser.add_argument("--report", metavar="FILE.html", type=Path, default=default, help=summary)


def _seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", metavar="N", type=int, default=0, help=_DEFAULT)


def _jobs(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", metavar="N", type=int, default=-1, help="threads; default: all")


def _output(parser: ArgumentParser, name: str, summary: str, required: bool = False) -> None:
    parser.add_argument("-o", "--output", metavar=name, type=Path, required=required, help=summary)
