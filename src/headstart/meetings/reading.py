"""`read_calendars`: exports to a row for each decision."""

from collections.abc import Iterable

import pandas as pd

from headstart.errors import InputError, Message, warn
from headstart.meetings.features import describe
from headstart.meetings.ics.exports import Export, Location, read_exports
from headstart.meetings.ics.notices import by_event
from headstart.meetings.owners import NO_ATTENDEES, WITH_OWNER, by_owner, sources
from headstart.meetings.people import read_people, with_people
from headstart.meetings.schedule import schedule_of


def read_calendars(
    paths: Location | Iterable[Location],
    *,
    owner: str | None = None,
    people: Location | pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Read calendar exports as a table of invitations, with a row for each decision.

    A series is one decision, and so is each of its occurrences that was answered differently. This
    needs the `calendars` extra.

    The manual lists [the columns and their limits](../calendars.md#what-it-learns-from).

    Parameters
    ----------
    paths : path or iterable of paths
        `.ics` files, folders of them, or zip archives such as Google Calendar's export. They may
        belong to several people, and one person may have several.
    owner : str, optional
        The address of the person whose calendars these are. Among a team's calendars, it applies
        to those that do not show their owner. A calendar shows its owner if it has Outlook's
        `X-OWNER`, if its name or its file's name is an address, or if one attendee is on nearly
        every event.
    people : path or DataFrame, optional
        A CSV file or table with the column `address`, and `job` or `relationship`. An optional
        column `person` says whose relationship it is. This adds the features `inviter_job` and
        `relationship`.

    Returns
    -------
    DataFrame
        The invitations, sorted by `person`, `start` and `uid`, which together identify a row.

    Raises
    ------
    InputError
        If a file is not a whole calendar, its owner cannot be told, or there are no invitations.
        Series are expanded only around invitations. One is refused by name if it repeats more than
        100,000 times by a month after the last invitation, or if its next date never comes or
        would take as many tries to find.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import headstart as hs
    >>> text = '''BEGIN:VCALENDAR
    ... X-WR-CALNAME:ann@example.org
    ... X-WR-TIMEZONE:Europe/Paris
    ... BEGIN:VEVENT
    ... UID:budget
    ... DTSTART:20250303T090000Z
    ... DURATION:PT45M
    ... ORGANIZER:mailto:bob@example.org
    ... ATTENDEE;PARTSTAT=DECLINED:mailto:ann@example.org
    ... END:VEVENT
    ... END:VCALENDAR'''
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "ann.ics").write_text(text)
    ...     invitations = hs.meetings.read_calendars(folder)
    >>> invitations[["person", "start", "accepted", "duration", "conflict"]]
                person               start  accepted  duration  conflict
    0  ann@example.org 2025-03-03 10:00:00     False      45.0     False
    """
    facts = None if people is None else read_people(people)
    rows, causes = [], []
    files = read_exports(paths)
    uids = {event.uid for export in files for event in export.events}
    notices = by_event([notice for export in files for notice in export.notices], uids)
    calendars = [export for export in files if export.events or not export.notices]
    owners = by_owner(calendars or files, owner)
    for person, exports in owners.items():
        found = list(describe(schedule_of(person, exports, notices)))
        rows += found
        if not found:
            causes.append(_why_none(repr(person) if len(owners) == 1 else "the owner", exports))
    if not rows:
        spaced = [part for cause in causes[:3] for part in (" ", cause)][1:]
        raise InputError(Message(*spaced) or "No calendar is left to read.")
    for cause in causes:
        warn(cause)
    table = pd.DataFrame(rows).astype({"accepted": "boolean", "start": "datetime64[us]"})
    table = table.sort_values(["person", "start", "uid"], ignore_index=True)
    _note_missing_answers(table)
    return table if facts is None else with_people(table, facts)


def _why_none(who: str, exports: list[Export]) -> str:
    events = [event for export in exports for event in export.events]
    if not events:
        cause = "there are no events."
    elif not any(event.guests for event in events):
        cause = NO_ATTENDEES
    else:
        cause = (
            f"there are no invitations to {who}: each event is their own, is cancelled, or "
            "does not list them. If they are invited under another address, name it as the owner"
            + WITH_OWNER
            + "."
        )
    return f"In {sources(exports)}, " + cause


def _note_missing_answers(table: pd.DataFrame) -> None:
    answers = table.groupby("person")["accepted"].agg(["count", "sum"])
    silent = answers["count"] == 0
    if silent.any():
        warn(
            f"Found no accepted or declined invitations for {_who(silent)}. Some programs leave "
            "the answers out of an export."
        )
    if (eager := ~silent & (answers["count"] == answers["sum"])).any():
        warn(
            f"Found no declined invitations for {_who(eager)}. Some programs delete an "
            "invitation when it is declined, and then what is learned is too hopeful."
        )


def _who(marked: pd.Series) -> str:
    """One person's warning must not name another."""
    if len(marked) == 1:
        return repr(marked.index[0])
    return f"{marked.sum():,} of the {len(marked):,} people"
