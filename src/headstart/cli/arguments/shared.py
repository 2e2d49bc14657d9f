"""Options that several commands have."""

import os
from argparse import ArgumentParser, ArgumentTypeError, _ArgumentGroup
from pathlib import Path

from headstart.errors import InputError
from headstart.storage.urls import is_url, refuse_garbled_url

DEFAULT = "default: %(default)s"


PLACES = "a file, a database's URL, or env:NAME for the URL in that environment variable"


def path(text: str) -> Path:
    if is_url(text):
        raise ArgumentTypeError("name a file, since only a model can be at a URL")
    try:
        refuse_garbled_url(text)
    except InputError as error:
        raise ArgumentTypeError(error) from None
    return Path(text)


def place(text: str) -> Path | str:
    """Where a model is: a path, or a URL as text."""
    if text.startswith("env:") and not Path(text).exists():
        name = text.removeprefix("env:")
        if not (text := os.environ.get(name, "").strip()):
            raise ArgumentTypeError(f"the environment variable {name} is not set")
        if not is_url(text):  # it is not shown, since it may hold a password in another form
            raise ArgumentTypeError(f"the environment variable {name} holds no URL")
    return text if is_url(text) else path(text)


def model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=place, help=PLACES)
    text_encoder(parser, "where the model's text encoder is now; default: where it was at fit")


def text_encoder(parser: ArgumentParser, summary: str) -> None:
    parser.add_argument("--text-encoder", metavar="NAME", help=summary)


def data(parser: ArgumentParser, content: str, nargs: str = "+", metavar: str = "DATA") -> None:
    summary = (
        f"{content}: CSV, TSV, JSON, Parquet, Excel, Stata, SPSS, SAS, R or ARFF files, "
        "calendars, a folder, or - for standard input"
    )
    parser.add_argument("data", metavar=metavar, nargs=nargs, type=path, help=summary)
    reading = parser.add_argument_group("reading the files")
    reading.add_argument(
        "--sheet", metavar="NAME", help="the sheet of a workbook, or the data frame of an R file"
    )
    reading.add_argument(
        "--encoding",
        metavar="NAME",
        help="the encoding, if it is not UTF-8, UTF-16 or Windows-1252",
    )
    reading.add_argument(
        "--decimal",
        choices=("point", "comma"),
        help="the decimal mark, where 1,234 could be either",
    )
    reading.add_argument(
        "--date-format", metavar="FORMAT", help="how dates are written, such as %%d/%%m/%%Y"
    )
    reading.add_argument(
        "--keep-case", action="store_true", help="keep Yes and yes apart; ids always are"
    )
    calendars(parser)


def calendars(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading calendars")
    group.add_argument("--owner", metavar="ADDRESS", help="whose they are, if they do not show it")
    group.add_argument(
        "--people",
        metavar="CSV",
        type=path,
        help="a file of inviters: address, and job or relationship",
    )


def roles(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--task", metavar="COL", help="the column of task ids; in calendars, person"
    )
    parser.add_argument(
        "--label", metavar="COL", help="the column to predict; in calendars, accepted"
    )
    labels(parser, "--label")
    parser.add_argument(
        "--outcome",
        choices=("classes", "number"),
        help="what the label is; default: a number if it has over 20 values with fractions among "
        "them, or over 1000 values",
    )
    parser.add_argument(
        "--likelihood",
        metavar="NAME",
        help="normal, amount, count, share or rating; implies --outcome number; default: auto",
    )
    second = parser.add_argument_group("a second column that goes with the label")
    for option, summary in (
        ("--choice", "the id of each set of rows, of which one was chosen"),
        ("--trials", "out of how many trials the label counts successes"),
        ("--exposure", "what the label's count is in proportion to, such as years at risk"),
        ("--event", "true if the label is the time of the event, and false if none had come yet"),
    ):
        second.add_argument(option, metavar="COL", help=summary)
    parser.add_argument(
        "--groups",
        metavar="COL",
        nargs="+",
        action="extend",
        help="for the transfer method: groups that tasks lie in or across, which learn at once",
    )
    text_encoder(
        parser,
        "for the transfer method: embed text with this ONNX model, named on Hugging Face or in a "
        "folder",
    )
    parser.set_defaults(key=None, weight=None)
    types = parser.add_argument_group("overriding how columns are read")
    for option, name, summary in (
        ("--ignore", "COL", "leave these columns out"),
        ("--categorical", "COL", "read these as categories, even if they hold numbers"),
        ("--ordered", "COL=A,B,C", "ordered categories, lowest first; numbers need no list"),
        (
            "--tags",
            "COL",
            "read these as tags: lists, or text joined by bars, semicolons or commas",
        ),
        ("--text", "COL", "read these as free text"),
        ("--vector", "COL", "read these as lists of numbers, all of one length"),
    ):
        types.add_argument(
            option, metavar=name, nargs="+", action="extend", default=[], help=summary
        )


def labels(parser: ArgumentParser, replaced: str) -> None:
    parser.add_argument(
        "--labels",
        nargs="+",
        action="extend",
        metavar="COL",
        help=f"instead of {replaced}: label columns, each a task named after it, or a time if "
        "there is a task column; quote a glob such as 'label_*', and put DATA first",
    )


def cluster(parser: ArgumentParser) -> _ArgumentGroup:
    group = parser.add_argument_group(
        "on a Dask cluster",
        "Inputs are folders of Parquet files, at paths that every worker sees. Names are not "
        "globs, and values are taken as given, so spellings are not merged.",
    )
    group.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="such as tcp://host:8786, or local to start --jobs workers for this command",
    )
    return group


def effort(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--effort",
        choices=("linear", "medium", "full"),
        help="trade the transfer method's accuracy for speed; default: full",
    )
    parser.add_argument(
        "--open-columns",
        action="store_true",
        help="for the transfer method: let tasks lack columns, or bring their own",
    )


def weight(parser: ArgumentParser | _ArgumentGroup, summary: str) -> None:
    parser.add_argument("--weight", metavar="COL", help=summary)


def model_output(parser: ArgumentParser) -> None:
    summary = "write here instead of updating MODEL"
    parser.add_argument("-o", "--output", metavar="MODEL2", type=place, help=summary)
    overwrite(parser)


def overwrite(parser: ArgumentParser) -> None:
    summary = "replace the model that the output's database holds, with all its labels"
    parser.add_argument("--overwrite", action="store_true", help=summary)


def for_task(parser: ArgumentParser) -> None:
    summary = "the task of every row, in a table without a task column; or one person in calendars"
    parser.add_argument("--for", dest="for_task", metavar="TASK", help=summary)


def report(parser: ArgumentParser, default: str | None) -> None:
    summary = "write the HTML report here" + (f"; {DEFAULT}" if default else "")
    parser.add_argument("--report", metavar="FILE.html", type=path, default=default, help=summary)


def seed(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help=f"seeds every random choice; {DEFAULT}"
    )


def jobs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", metavar="N", type=int, default=-1, help="how many threads; default: one per core"
    )


def output(parser: ArgumentParser, name: str, summary: str, required: bool = False) -> None:
    parser.add_argument("-o", "--output", metavar=name, type=path, required=required, help=summary)
