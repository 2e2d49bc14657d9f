"""Simulated requests for meetings, each set against the recipient's calendar."""

from dataclasses import dataclass

import numpy as np

from headstart.datasets.calendars import CLOSING, DAYS, NOON, OPENING, Activity, Day, working_days
from headstart.datasets.people import Contact, Person

_LAST_FORTNIGHT = working_days(DAYS - 14)


@dataclass(frozen=True)
class Request:
    inviter: Contact
    start: int
    flexible: bool  # The inviter named a morning or an afternoon, not a time.
    minutes: int
    urgency: int
    topic_importance: int
    away: bool
    days_since_meeting: int
    days_until_meeting: int
    day_load: float
    half_day_load: float
    free_minutes: int
    conflict: Activity | None
    date: int  # Counted from the first day of the calendar.


def make_request(rng: np.random.Generator, person: Person, calendar: list[Day]) -> Request:
    inviter = person.contacts[rng.integers(len(person.contacts))]
    other_project = person.projects[rng.integers(len(person.projects))]
    topic = inviter.project if rng.random() < 0.7 else other_project
    date = _LAST_FORTNIGHT[rng.integers(len(_LAST_FORTNIGHT))]
    day = calendar[date]
    minutes = (15, 30, 30, 45, 60, 60, 90, 120)[rng.integers(8)]
    start = OPENING + 30 * int(rng.integers(1, 21))
    half_day = (OPENING, NOON) if start < NOON else (NOON, CLOSING)
    flexible = not person.military and rng.random() < 0.25
    if flexible:
        start = _quietest_start(day, half_day, minutes)
    since, until = _days_to_meetings(calendar, inviter, date, start)
    clashes = day.during(start, start + minutes)
    due_soon = 0 <= topic.deadline - date < 7
    return Request(
        inviter=inviter,
        start=start,
        flexible=flexible,
        minutes=minutes,
        urgency=person.roughly(rng, topic.importance + due_soon, spread=2),
        topic_importance=topic.importance,
        away=rng.random() < person.share_away,
        days_since_meeting=since,
        days_until_meeting=until,
        day_load=day.load(OPENING, CLOSING),
        half_day_load=day.load(*half_day),
        free_minutes=day.free_minutes(start),
        conflict=max(clashes, key=lambda activity: activity.importance, default=None),
        date=date,
    )


def _quietest_start(day: Day, half_day: tuple[int, int], minutes: int) -> int:
    """The start within office hours that displaces the least."""
    starts = range(max(half_day[0], 9 * 60), min(half_day[1], 17 * 60) - minutes + 1, 30)
    return min(
        starts, key=lambda at: sum(item.overlap(at, at + minutes) for item in day.activities)
    )


def _days_to_meetings(
    calendar: list[Day], inviter: Contact, date: int, start: int
) -> tuple[int, int]:
    """Days since the last meeting with the inviter, and until the next. `DAYS` stands for none."""
    meetings = [
        (when - date, activity.start - start)
        for when, day in enumerate(calendar)
        for activity in day.activities
        if activity.contact is inviter
    ]
    since = min((-meeting[0] for meeting in meetings if meeting < (0, 0)), default=DAYS)
    until = min((meeting[0] for meeting in meetings if meeting >= (0, 0)), default=DAYS)
    return since, until
