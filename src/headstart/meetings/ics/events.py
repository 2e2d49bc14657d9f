"""The few properties of an event that matter, taken once from icalendar's component."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from recurring_ical_events import EventAdapter

from headstart.errors import counted, warn

IMPORTANCE = ["low", "normal", "high"]
UNANSWERED = "NEEDS-ACTION"
NO_MAIL = "invalid:nomail"  # what Outlook writes for anyone without an address
# Outlook writes the owner's answer into the subject.
_ANSWER = re.compile(r"^(?:(?:accepted|declined|tentative|following):\s*)+", re.IGNORECASE)


@dataclass(slots=True, eq=False)
class Event:
    """A single event, the rule of a series, or one changed occurrence of a series."""

    component: Any
    source: str
    uid: str
    replaces: date | None  # the occurrence that this one changes
    repeats: bool
    start: date  # a date, or a datetime with or without a zone
    end: date
    created: float | None
    organiser: str
    guests: dict[str, str]  # each address, and its answer
    subject: str
    importance: int  # a position in IMPORTANCE
    cancelled: bool
    free: bool
    reply: bool  # from a REPLY, which may repeat only a part of the event

    def invites(self, person: str) -> bool:
        return person in self.guests and person != self.organiser and not self.cancelled

    def accepted_by(self, person: str) -> bool | None:
        answer = self.guests.get(person)
        if answer in ("DECLINED", "DELEGATED"):
            return False
        return True if answer == "ACCEPTED" else None

    def version(self, person: str) -> tuple[int, bool, float, float, bool]:
        """Of two copies of an event, the one with the greater version is current."""
        return (
            sequence_of(self.component),
            not self.reply,
            _instant(self.component, "LAST-MODIFIED") or 0,
            _instant(self.component, "DTSTAMP") or 0,
            self.accepted_by(person) is not None,
        )


def read_events(calendar: Any, source: str) -> list[Event]:
    method = text_of(calendar, "METHOD").upper()
    events, unreadable = [], []
    for component in calendar.subcomponents:
        only_notice = method == "CANCEL" or (method == "REPLY" and "DTSTART" not in component)
        if component.name == "VEVENT" and not only_notice:
            try:
                events.append(_event(component, source, method == "REPLY"))
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
                unreadable.append(text_of(component, "SUMMARY") or text_of(component, "UID"))
    if unreadable:
        message = (
            f"Skipped {counted(len(unreadable), 'event')} of {source} with missing or unreadable "
            f"times, such as {unreadable[0]!r}."
        )
        warn(message)
    return events


def as_address(text: str) -> str:
    return text.strip().lower().removeprefix("mailto:").strip()


def text_of(component: Any, name: str) -> str:
    return str(_first(component.get(name)) or "").strip()


def all_of(component: Any, name: str) -> list[Any]:
    values = component.get(name, [])
    return values if isinstance(values, list) else [values]


def sequence_of(component: Any) -> int:
    sequence = component.get("SEQUENCE")
    return sequence if isinstance(sequence, int) else 0


def written_at(component: Any) -> float:
    return max(_instant(component, name) or 0 for name in ("LAST-MODIFIED", "DTSTAMP"))


def _event(component: Any, source: str, reply: bool) -> Event:
    start, end = EventAdapter(component).span
    if not (isinstance(start, date) and isinstance(end, date) and start.year > 1):
        raise ValueError("not a date")
    # A plain dictionary is several times faster to ask than one that ignores letter case.
    fields = dict(component.items())
    organiser = _address(_first(fields["ORGANIZER"])) if "ORGANIZER" in fields else ""
    subject = _ANSWER.sub("", text_of(fields, "SUMMARY"))
    uid = text_of(fields, "UID")
    return Event(
        component,
        source,
        uid or hashlib.sha256(f"{start} {end} {organiser} {subject}".encode()).hexdigest()[:16],
        fields["RECURRENCE-ID"].dt if "RECURRENCE-ID" in fields else None,
        "RRULE" in fields or "RDATE" in fields or "EXDATE" in fields,
        start,
        end,
        _instant(fields, "CREATED"),
        organiser,
        guests_of(fields),
        subject,
        _importance(fields.get("PRIORITY")),
        text_of(fields, "STATUS").upper() == "CANCELLED",
        text_of(fields, "TRANSP").upper() == "TRANSPARENT"
        or text_of(fields, "X-MICROSOFT-CDO-BUSYSTATUS").upper() == "FREE",
        reply,
    )


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, list) else value


def _address(value: Any) -> str:
    if "@" in (address := as_address(str(value))):
        return address
    # Apple's servers put an identifier here, and the address in a parameter.
    address = as_address(str(value.params.get("EMAIL", address)))
    return as_address(str(value.params.get("CN", ""))) if address == NO_MAIL else address


def guests_of(component: Any) -> dict[str, str]:
    guests: dict[str, str] = {}
    for position, attendee in enumerate(all_of(component, "ATTENDEE")):
        if str(attendee.params.get("CUTYPE")).upper() not in ("ROOM", "RESOURCE"):
            address = _address(attendee) or f"{NO_MAIL} {position}"
            if guests.get(address, UNANSWERED) == UNANSWERED:
                guests[address] = str(attendee.params.get("PARTSTAT", UNANSWERED)).upper()
    return guests


def _instant(component: Any, name: str) -> float | None:
    try:
        time = _first(component.get(name)).dt
    except (AttributeError, ValueError):
        return None
    # Google writes the year 1900 or 0 for a time that it does not know.
    if not isinstance(time, datetime) or time.year <= 1970:
        return None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _importance(priority: Any) -> int:
    """In RFC 5545, 1 to 4 are high, 6 to 9 are low, and 0 is not stated."""
    if not isinstance(priority, int) or priority in (0, 5):
        return 1
    return 2 if priority < 5 else 0
