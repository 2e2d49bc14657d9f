"""The owner's time zone, and times on the owner's clock."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta, tzinfo

import icalendar

from headstart.errors import listing, warn
from headstart.meetings.ics.events import Event
from headstart.meetings.ics.exports import Export
from headstart.meetings.owners import sources

DAY = 86_400


def home_zone(exports: list[Export], person: str) -> tzinfo:
    """The zone that the calendar names, else the usual one of its events."""
    events = [event for export in exports for event in export.events]
    _note_unknown_zones(events, exports)
    for export in sorted(exports, key=lambda export: -len(export.events)):
        if export.zone is not None:
            return export.zone
    # An invitation comes in its organiser's zone, so the owner's own events say more.
    for some in ([event for event in events if event.organiser in ("", person)], events):
        starts = [e.start for e in some if isinstance(e.start, datetime) and e.start.tzinfo]
        zones = {id(start.tzinfo): start for start in starts}
        for key, _ in Counter(id(start.tzinfo) for start in starts).most_common():
            if (zone := zones[key].tzinfo) and not icalendar.is_utc(zones[key]):
                return zone
    if starts:
        message = (
            f"Times in {sources(exports)} stay in UTC, because no known time zone is named. For "
            "local times, add a line such as X-WR-TIMEZONE:Europe/Paris after BEGIN:VCALENDAR."
        )
        warn(message)
    return UTC


def on_clock(time: date, zone: tzinfo) -> int:
    """Seconds on the owner's clock. Dates and floating times are on it already."""
    if not isinstance(time, datetime):
        return time.toordinal() * DAY
    if time.tzinfo is not None and time.year < 9999:  # "for ever" would overflow
        time = time.astimezone(zone)
    return time.toordinal() * DAY + time.hour * 3600 + time.minute * 60 + time.second


def from_clock(seconds: int) -> datetime:
    return datetime.min + timedelta(seconds=min(max(seconds, 9 * DAY), 3_652_000 * DAY) - DAY)


def _note_unknown_zones(events: list[Event], exports: list[Export]) -> None:
    floating = [e for e in events if isinstance(e.start, datetime) and e.start.tzinfo is None]
    if unknown := {e.component["DTSTART"].params.get("TZID") for e in floating} - {None}:
        message = (
            f"Read times in the unknown time zone {listing(sorted(unknown))} of "
            f"{sources(exports)} as the owner's local time."
        )
        warn(message)
