"""Replies and cancellations (RFC 5546), which name an event and need not repeat its times."""

from collections import defaultdict
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from headstart.errors import warn
from headstart.meetings.ics.events import Event, guests_of, sequence_of, text_of, written_at


class Notice(NamedTuple):
    component: Any
    source: str
    occurrence: date | None  # None for the whole event
    cancels: bool
    guests: dict[str, str]

    def concerns(self, person: str) -> bool:
        """A cancellation without a status only takes its attendees off the event."""
        everyone = self.cancels and ("STATUS" in self.component or not self.guests)
        return everyone or person in self.guests

    def covers(self, event: Event) -> bool:
        if self.occurrence is None:
            return self.cancels or event.replaces is None
        if event.replaces is not None and self.component["RECURRENCE-ID"].params.get("RANGE"):
            return event.replaces >= self.occurrence
        return event.replaces == self.occurrence


def read_notices(calendar: Any, source: str) -> list[Notice]:
    if (method := text_of(calendar, "METHOD").upper()) not in ("CANCEL", "REPLY"):
        return []
    notices = []
    for part in calendar.walk("VEVENT"):
        try:
            occurrence = part["RECURRENCE-ID"].dt if "RECURRENCE-ID" in part else None
            notices.append(Notice(part, source, occurrence, method == "CANCEL", guests_of(part)))
        except (ValueError, AttributeError):
            warn(f"Skipped an unreadable reply or cancellation in {source}.")
    return notices


def by_event(notices: list[Notice], uids: set[str]) -> dict[str, list[Notice]]:
    """Each UID's notices, oldest first."""
    found, stray = defaultdict(list), []
    for notice in sorted(
        notices, key=lambda n: (sequence_of(n.component), written_at(n.component))
    ):
        if (uid := text_of(notice.component, "UID")) in uids:
            found[uid].append(notice)
        else:
            stray.append(notice)
    if stray:
        warn(
            f"Skipped {len(stray):,} of the replies and cancellations, such as one in "
            f"{stray[0].source}, because no calendar holds their events."
        )
    return found


def with_notices(events: list[Event], notices: list[Notice], person: str) -> list[Event]:
    """One UID's events, changed by what this person has replied or been told."""
    latest = {(n.occurrence, n.cancels): n for n in notices if n.concerns(person)}
    main = next((event for event in events if event.replaces is None), None)
    # Whole events go first, so that an occurrence starts from its series' answer.
    for notice in sorted(latest.values(), key=lambda notice: notice.occurrence is not None):
        if main and main.repeats and all(e.replaces != notice.occurrence for e in events):
            events = [*events, _occurrence(main, notice)]
        for event in filter(notice.covers, events):
            if sequence_of(notice.component) < sequence_of(event.component):
                continue
            later = written_at(event.component) > written_at(notice.component)
            if notice.cancels:
                event.cancelled = True
            elif not later or event.accepted_by(person) is None:
                guests = event.guests or (main.guests if main else {})
                event.guests = guests | {person: notice.guests[person]}
    return events


def _occurrence(main: Event, notice: Notice) -> Event:
    """The occurrence that a notice is about, as an event of its own."""
    assert notice.occurrence is not None
    start, end = notice.occurrence, notice.occurrence + (main.end - main.start)
    component = type(main.component)()
    component["RECURRENCE-ID"] = notice.component["RECURRENCE-ID"]
    component.DTSTART, component.DTEND = start, end
    component.add("SEQUENCE", sequence_of(main.component))
    return replace(main, component=component, replaces=start, repeats=False, start=start, end=end)
