"""The options of `meetings`."""

from argparse import ArgumentParser, ArgumentTypeError
from datetime import date

from headstart.cli.arguments import shared


def meetings(parser: ArgumentParser) -> None:
    """It learns from the invitations that were accepted or declined. Each unanswered one gets a
    probability of acceptance and up to three reasons. One calendar alone works too. This needs the
    `calendars` extra.
    """
    parser.add_argument(
        "data",
        metavar="CALENDARS",
        nargs="+",
        type=shared.path,
        help="one person's or a team's: .ics files, folders of them, or zip exports",
    )
    parser.add_argument(
        "--for", dest="for_task", metavar="ADDRESS", help="advise only this person; default: all"
    )
    parser.add_argument(
        "--since",
        metavar="DATE",
        type=day,
        help="list only meetings from then: 2026-03-31 or today",
    )
    shared.calendars(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a list")
    shared.seed(parser)
    shared.jobs(parser)
    shared.output(parser, "FILE", "a .csv, .tsv or .parquet file; default: a printed list")


def day(text: str) -> date:
    try:
        return date.today() if text == "today" else date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"give a date such as 2026-03-31, or today, not {text!r}") from None
