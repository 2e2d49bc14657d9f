"""The `meetings` command."""

import json
import sys
from argparse import Namespace

import pandas as pd

from headstart.cli import calendars
from headstart.cli.inputs import protect
from headstart.cli.outputs import check_format, write_table
from headstart.cli.terminal import harmless, note
from headstart.errors import InputError, counted


def meetings(args: Namespace) -> None:
    protect(args.output, calendars.files_in(args.data))
    check_format(args.output)
    if args.seed < 0:
        raise InputError(f"--seed must be 0 or more, not {args.seed}.")
    invitations = calendars.read(args)
    if args.since is not None:
        past = invitations["start"].dt.date < args.since
        invitations = invitations[invitations["accepted"].notna() | ~past]
    advice = calendars.advice_module().advise(
        invitations, args.for_task, random_state=args.seed, n_jobs=args.jobs
    )
    answers = invitations.groupby("person")["accepted"].agg(["count", "sum"])
    if len(advice):
        total, people = answers["count"].sum(), (answers["count"] > 0).sum()
        note(f"Learned from {counted(total, 'answer')} in {counted(people, 'calendar')}.")
    else:
        note(f"No invitation{f' since {args.since}' if args.since else ''} is unanswered.")
    if args.json:
        _print_json(advice)
    elif args.output is None:
        for person, own in advice.groupby("person"):
            _print_person(str(person), own, *answers.loc[person])
    if args.output is not None:
        write_table(advice, args.output)
        note(f"Wrote {args.output}.")


def _print_json(advice: pd.DataFrame) -> None:
    table = advice.assign(start=advice["start"].dt.strftime("%Y-%m-%dT%H:%M:%S")).astype(object)
    print(
        json.dumps({"invitations": table.where(table.notna(), None).to_dict("records")}, indent=1)
    )


def _print_person(person: str, advice: pd.DataFrame, answers: int, accepted: int) -> None:
    record = f"accepted {accepted:,} of {answers:,}" if answers else "has no answers yet"
    print()
    _print_line(f"{person} {record}")
    for row in advice.fillna({"subject": "(no subject)", "organiser": ""}).to_dict("records"):
        inviter = f", from {row['organiser']}" if row["organiser"] else ""
        when = f"{row['start']:%a %Y-%m-%d %H:%M}"
        _print_line(f"{_percent(row['probability']):>6}  {when}  {row['subject']}{inviter}")
        for side in ("for", "against"):
            if reasons := row[f"reasons_{side}"]:
                _print_line(f"{'':8}{side}: {reasons}")


def _percent(probability: float) -> str:
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def _print_line(text: str) -> None:
    """A subject's own line breaks would pass for further advice."""
    print(harmless(text, sys.stdout).replace("\n", "\\n"))
