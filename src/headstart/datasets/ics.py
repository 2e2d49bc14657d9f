"""A simulated person's history, as the file that a calendar program would export."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from icalendar import Calendar, Event, Timezone, vCalAddress

from headstart.datasets.histories import PERIODS, Booking, History, Invitation
from headstart.datasets.naming import DOMAIN, name_of, project_name, subject_of
from headstart.datasets.people import CRITICAL

_ZONE = "Europe/London"
_FIRST_MONDAY = date(2026, 1, 5)
_ANSWERS = {True: "ACCEPTED", False: "DECLINED", None: "NEEDS-ACTION"}
_SERIES_NAMES = {"regular": "weekly", "occasional": "fortnightly"}
_HIGH = 1  # as a priority
_NINE = 9 * 60  # invitations are sent in the eight hours from then


@dataclass(frozen=True)
class Export:
    """`addresses` are the contacts', by `id`, since two contacts may be alike in all else."""

    rng: np.random.Generator
    history: History
    owner: str
    addresses: Mapping[int, str]

    def to_ical(self) -> bytes:
        calendar = Calendar()
        calendar.add("prodid", "-//headstart//simulated calendar//EN")
        calendar.add("version", "2.0")
        calendar.add("x-wr-calname", self.owner)
        calendar.add("x-wr-timezone", _ZONE)
        calendar.add_component(_zone_rules(self.history.days))
        for booking in self.history.bookings:
            calendar.add_component(self._booked(booking))
        invitations = self.history.invitations
        hours = [timedelta(seconds=int(self.rng.integers(8 * 3600))) for _ in invitations]
        sent = [_time(each.sent, _NINE) + at for each, at in zip(invitations, hours, strict=True)]
        for invitation, created in zip(invitations, sorted(sent), strict=True):
            calendar.add_component(self._invited(invitation, created))
        return calendar.to_ical()

    def _booked(self, booking: Booking) -> Event:
        """The owner calls their own meetings, but the series of a supervisor are invitations."""
        activity, first, last = booking.activity, booking.dates[0], booking.dates[-1]
        contact = self.addresses[id(activity.contact)]
        project = project_name(self.history.person, activity.contact.project)
        subject = f"{project} {_SERIES_NAMES.get(activity.frequency, 'meeting')}"
        times = _time(first, activity.start), _time(first, activity.end)
        event = self._event(subject, *times, _time(first - 21, _NINE), activity.away)
        if activity.importance == CRITICAL:
            event.add("priority", _HIGH)
        if period := PERIODS.get(activity.frequency):
            until = _time(last, activity.start).astimezone(UTC)
            event.add("rrule", {"freq": "weekly", "interval": period // 7, "until": until})
            for skipped in sorted(set(range(first, last, period)) - set(booking.dates)):
                event.add("exdate", _time(skipped, activity.start))
        if period and activity.contact.relationship == "supervisor":
            return _with_guest(event, contact, self.owner, True)
        return _with_guest(event, self.owner, contact, True)

    def _invited(self, invitation: Invitation, created: datetime) -> Event:
        request = invitation.request
        start = _time(request.date, request.start)
        subject = subject_of(self.rng, self.history.person, request)
        end = start + timedelta(minutes=request.minutes)
        event = self._event(subject, start, end, created, request.away)
        if request.urgency == CRITICAL:
            event.add("priority", _HIGH)
        inviter = self.addresses[id(request.inviter)]
        return _with_guest(event, inviter, self.owner, invitation.accepted)

    def _event(
        self, subject: str, start: datetime, end: datetime, created: datetime, away: bool
    ) -> Event:
        event = Event()
        event.add("uid", f"{self.rng.bytes(12).hex()}@{DOMAIN}")
        event.add("summary", subject)
        event.add("dtstart", start)
        event.add("dtend", end)
        event.add("created", created.astimezone(UTC))
        event.add("dtstamp", _time(self.history.days - 14, 0).astimezone(UTC))
        event.add("location", "Off site" if away else "Main building")
        event.add("status", "CONFIRMED")
        return event


def _with_guest(event: Event, organiser: str, guest: str, accepted: bool | None) -> Event:
    event.add("organizer", _address(organiser))
    event.add("attendee", _address(organiser, role="CHAIR", partstat="ACCEPTED"))
    event.add("attendee", _address(guest, role="REQ-PARTICIPANT", partstat=_ANSWERS[accepted]))
    return event


def _address(address: str, **parameters: Any) -> vCalAddress:
    value = vCalAddress(f"mailto:{address}")
    value.params.update({"cn": name_of(address), **parameters})
    return value


def _time(day: int, minute: int) -> datetime:
    midnight = datetime.combine(_FIRST_MONDAY, datetime.min.time(), ZoneInfo(_ZONE))
    return midnight + timedelta(days=int(day), minutes=int(minute))


@cache
def _zone_rules(days: int) -> Timezone:
    return Timezone.from_tzid(
        _ZONE, first_date=_time(-28, 0).date(), last_date=_time(days, 0).date()
    )
