"""The events that share a UID, and their occurrences as recurring-ical-events gives them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any, NamedTuple

import icalendar
import recurring_ical_events as recurring

from headstart.errors import InputError
from headstart.meetings.ics.events import Event, all_of
from headstart.meetings.ics.exports import Export
from headstart.meetings.rules import MOST_REPEATS, fault, gap, too_many
from headstart.meetings.zones import DAY, from_clock, on_clock

HORIZON = 28  # days, either side of an invitation
FREQUENCIES = ["no conflict", "one-time", "occasional", "regular"]
_POSITION = "X-HEADSTART-POSITION"


class Slot(NamedTuple):
    """One occurrence, in seconds on the owner's clock."""

    start: int
    end: int
    event: Event
    series: "Series"
    known_since: float | None


class Series:
    """A single event is a series of one."""

    def __init__(self, events: list[Event], zone: tzinfo, calendar_zone: tzinfo | None) -> None:
        self.events, self.zone = events, zone
        self.main = main = next((event for event in events if event.replaces is None), None)
        # Google continues a series that was changed "from now on" under a longer UID.
        self.family = re.sub(r"_R\d{8}(T\d{6}Z?)?(?=@google\.com$)", "", events[0].uid)
        self.frequency = 1  # a position in FREQUENCIES
        self._rules: list[Any] = []
        self._query: Any = None
        self._searchable = False
        if main is None or (len(events) == 1 and not main.repeats):
            return
        self._rules = [rule for rule in all_of(main.component, "RRULE") if rule]
        if self._rules or "RDATE" in main.component:
            often = any(gap(rule) <= 14 * DAY for rule in self._rules)
            self.frequency = 3 if often else 2
        calendar = icalendar.Calendar()
        # recurring-ical-events takes only IANA's names for a calendar's zone.
        if name := getattr(calendar_zone, "key", None):
            calendar["X-WR-TIMEZONE"] = name
        for rule in self._rules:
            _include_last_day(rule, main.start, calendar_zone if name else None)
        for position, event in enumerate(events):
            _inherit(event, main)
            event.component["UID"], event.component[_POSITION] = event.uid, position
            calendar.add_component(event.component)
        selection = recurring.ComponentsWithName("VEVENT", _Adapter, _Series)
        self._query = recurring.of(calendar, components=[selection])

    def slots(self, windows: list[tuple[int, int]]) -> list[Slot]:
        """The occurrences in the windows. Events that do not repeat come wherever they lie."""
        if self._query is None:
            return [self._slot(event.start, event.end, event) for event in self.events]
        if windows:
            self._require_few(windows[-1][1])
        return list(dict.fromkeys(slot for window in windows for slot in self._between(*window)))

    def decisions(self, person: str) -> list[Slot]:
        """The series at its first unchanged occurrence, and each one answered differently."""
        invited = [event for event in self.events if event.invites(person)]
        if self._query is None or self.main is None:
            slots = [self._slot(event.start, event.end, event) for event in invited]
        else:
            first = self._first(self.main) if self.main in invited else None
            slots = [first] if first else []
            changed = [event for event in invited if event is not self.main]
            answer = self.main.accepted_by(person)
            covered = first is not None
            for event in sorted(changed, key=lambda event: on_clock(event.start, self.zone)):
                same = self.main in invited and event.accepted_by(person) == answer
                if not (same and covered) and (slot := self._find(event)):
                    slots.append(slot)
                    covered |= same
        return list({slot.start: slot for slot in slots}.values())

    def _first(self, event: Event) -> Slot | None:
        start = on_clock(event.start, self.zone)
        for days in (1, 40, 400, 4000):
            self._require_few(start + max(days, HORIZON) * DAY)
            found = [s for s in self._between(start - DAY, start + days * DAY) if s.event is event]
            if found:
                return min(found, key=lambda slot: slot.start)
        return None

    def _find(self, event: Event) -> Slot | None:
        """A changed occurrence, unless the series excludes it."""
        start = on_clock(event.start, self.zone)
        self._require_few(start + HORIZON * DAY)
        found = [slot for slot in self._between(start - DAY, start + DAY) if slot.event is event]
        return min(found, key=lambda slot: slot.start, default=None)

    def _between(self, start: int, stop: int) -> Iterator[Slot]:
        for found in self._query.occurrences_between(from_clock(start), from_clock(stop)):
            yield self._slot(found.start, found.end, self.events[found.position])

    def _slot(self, start: date, end: date, event: Event) -> Slot:
        begins = on_clock(start, self.zone)
        # An occurrence that was edited but not moved has held its place since the series began.
        stayed = event.replaces is not None and on_clock(event.replaces, self.zone) == begins
        since = self.main.created if stayed and self.main else event.created
        return Slot(begins, max(begins, on_clock(end, self.zone)), event, self, since)

    def _require_few(self, stop: int) -> None:
        """Rules are followed from their start, so the cost is estimated before it is paid."""
        assert self.main is not None
        for rule in self._rules:
            last = min([stop, *(on_clock(until, self.zone) for until in rule.get("UNTIL", []))])
            if too_many(rule, last - on_clock(self.main.start, self.zone)):
                cause = f"repeats more than {MOST_REPEATS:,} times, which is the limit"
                raise self._refusal(rule, cause, "Delete it or give it an end.")
        if not self._searchable:
            for rule in self._rules:
                if found := fault(rule, self.main.start):
                    raise self._refusal(rule, found, "Delete it or change how it repeats.")
            self._searchable = True

    def _refusal(self, rule: Any, cause: str, remedy: str) -> InputError:
        assert self.main is not None
        return InputError(
            f"The series {self.main.subject or self.main.uid!r} in {self.main.source} {cause}. "
            f"Its rule is {rule.to_ical().decode()}. {remedy}"
        )


def current_versions(exports: list[Export], person: str) -> list[tuple[list[Event], tzinfo | None]]:
    """Each UID's events without older copies, and the zone that their calendar names."""
    versions: dict[str, dict[date | None, Event]] = defaultdict(dict)
    zones = {}
    for export in exports:
        for event in export.events:
            held = versions[event.uid].get(event.replaces)
            if held is None or event.version(person) > held.version(person):
                versions[event.uid][event.replaces] = event
                zones[event.uid] = export.zone
    return [(list(events.values()), zones[uid]) for uid, events in versions.items()]


def _include_last_day(rule: Any, start: date, calendar_zone: tzinfo | None) -> None:
    """UNTIL is inclusive, but recurring-ical-events reads a date as the start of that day."""
    last = rule.get("UNTIL", [None])[0]
    if type(last) is date and isinstance(start, datetime) and last.year < date.max.year:
        local = start.tzinfo is not None and not icalendar.is_utc(start)
        zone = start.tzinfo if local else calendar_zone or start.tzinfo
        end = datetime.combine(last, time(23, 59, 59), zone)
        rule["UNTIL"] = [end.astimezone(UTC) if zone else end]


def _inherit(event: Event, main: Event) -> None:
    """Some programs write only what differs into a changed occurrence."""
    event.guests = event.guests or main.guests
    event.organiser = event.organiser or main.organiser
    event.subject = event.subject or main.subject
    event.cancelled |= main.cancelled
    if event.created is None:
        event.created = main.created


class _Adapter(recurring.EventAdapter):
    def __init__(self, component: Any) -> None:
        super().__init__(component)
        self.position = component[_POSITION]


class _Series(recurring.Series):
    """Says which event an occurrence comes from, which spares a copy of the event for each."""

    def occurrence(self, adapter: Any, start: Any = None, end: Any = None) -> Any:
        found: Any = super().occurrence(adapter, start, end)
        found.position = adapter.position
        return found
