"""A simulated person's months: their standing meetings, and the invitations as they arrive."""

from dataclasses import dataclass, replace

import numpy as np

from headstart.datasets.calendars import DAYS, Activity, Day, make_calendar
from headstart.datasets.invitations import Request, make_request
from headstart.datasets.people import Person, make_person
from headstart.datasets.preferences import accepts, make_preferences

PERIODS = {"regular": 7, "occasional": 14}  # in days
_FORTNIGHT = 14  # A request falls in the last fortnight of the days that it is set against.
_INVITATIONS_A_DAY = 1.0, 2.0  # Over 26 weeks, 21 people get about as many as in the paper.
_UNANSWERED = 3


@dataclass(frozen=True)
class Booking:
    """A meeting that was in the calendar before any invitation, and the days that it is held."""

    activity: Activity
    dates: list[int]


@dataclass(frozen=True)
class Invitation:
    request: Request
    sent: int
    accepted: bool | None


@dataclass(frozen=True)
class History:
    """Days count from a Monday, up to `days`. Invitations are in the order of their arrival."""

    person: Person
    days: int
    bookings: list[Booking]
    invitations: list[Invitation]


def make_history(rng: np.random.Generator, group: str, weeks: int) -> History:
    """Unlike in the study, an accepted request is booked, and so can clash with a later one."""
    person = make_person(rng, group, DAYS)
    calendar = _long_calendar(rng, person, 7 * weeks + _FORTNIGHT)
    preferences = make_preferences(rng, group)
    bookings, rate = _bookings(calendar), rng.uniform(*_INVITATIONS_A_DAY)
    working_days = [day for day in range(7 * weeks) if day % 7 < 5]
    arrivals = np.sort(rng.choice(working_days, round(rate * len(working_days)))).tolist()
    invitations = []
    for number, sent in enumerate(arrivals):
        request = _request_after(rng, person, calendar, sent)
        answered = number < len(arrivals) - _UNANSWERED
        accepted = bool(accepts(rng, preferences, request)) if answered else None
        invitations.append(Invitation(request, sent, accepted))
        if accepted:
            calendar[request.date].activities.append(_as_activity(request))
    return History(person, len(calendar), bookings, invitations)


def _long_calendar(rng: np.random.Generator, person: Person, days: int) -> list[Day]:
    """The series of a first calendar go on, with the single meetings of new ones between them."""
    first = make_calendar(rng, person)
    calendar = first.copy()
    while len(calendar) < days:
        for old, new in zip(first, make_calendar(rng, person), strict=True):
            day = replace(new, activities=[a for a in old.activities if a.frequency in PERIODS])
            singles = [each for each in new.activities if each.frequency not in PERIODS]
            day.activities.extend([a for a in singles if not day.during(a.start, a.end)])
            calendar.append(day)
    return calendar[:days]


def _bookings(calendar: list[Day]) -> list[Booking]:
    found: dict[int, Booking] = {}
    for date, day in enumerate(calendar):
        for activity in day.activities:  # the occurrences of a series are one object
            found.setdefault(id(activity), Booking(activity, [])).dates.append(date)
    return list(found.values())


def _request_after(
    rng: np.random.Generator, person: Person, calendar: list[Day], today: int
) -> Request:
    """A request for later this week or for the next."""
    end = today - today % 7 + _FORTNIGHT
    first, empty = end - DAYS, replace(calendar[0], activities=[])
    window = [calendar[day] if day >= 0 else empty for day in range(first, end)]
    while True:
        request = make_request(rng, person, window)
        if first + request.date > today:
            return replace(request, date=first + request.date)


def _as_activity(request: Request) -> Activity:
    return Activity(
        start=request.start,
        end=request.start + request.minutes,
        contact=request.inviter,
        importance=request.topic_importance,
        frequency="one-time",
        away=request.away,
    )
