"""Simulated calendars. Days count from a Monday, and times are minutes after midnight."""

from dataclasses import dataclass

import numpy as np

from headstart.datasets.people import Contact, Person

DAYS = 56
OPENING, NOON, CLOSING = 7 * 60, 12 * 60, 19 * 60
# How often a meeting recurs, its period in days, and the share of meetings that are like it.
_SERIES = {
    "military": [("regular", 7, 0.6), ("one-time", DAYS, 0.4)],
    "research": [("regular", 7, 0.4), ("occasional", 14, 0.2), ("one-time", DAYS, 0.4)],
}


@dataclass(frozen=True)
class Activity:
    start: int
    end: int
    contact: Contact
    importance: int
    frequency: str
    away: bool

    def overlap(self, start: int, end: int) -> int:
        return max(0, min(end, self.end) - max(start, self.start))


@dataclass(frozen=True)
class Day:
    activities: list[Activity]
    desk_minutes: float

    def during(self, start: int, end: int) -> list[Activity]:
        return [activity for activity in self.activities if activity.overlap(start, end)]

    def load(self, start: int, end: int) -> float:
        """The share of a span that activities and its part of the desk work take up."""
        booked = sum(activity.overlap(start, end) for activity in self.activities)
        return booked / (end - start) + self.desk_minutes / (CLOSING - OPENING)

    def free_minutes(self, time: int) -> int:
        """The length of the gap around a time, or 0 if the time is booked."""
        if self.during(time, time + 1):
            return 0
        since = max((item.end for item in self.activities if item.end <= time), default=OPENING)
        until = min((item.start for item in self.activities if item.start > time), default=CLOSING)
        return until - since


def working_days(first: int = 0) -> list[int]:
    return [day for day in range(first, DAYS) if day % 7 < 5]


def make_calendar(rng: np.random.Generator, person: Person) -> list[Day]:
    """Book weekly series first, then fortnightly ones, then single meetings in the gaps."""
    calendar = [Day([], _desk_minutes(person, day)) for day in range(DAYS)]
    for frequency, period, share in _SERIES[person.group]:
        first_days = [day for day in working_days() if day < period]
        count = rng.poisson(share * person.meetings_a_day * len(first_days))
        for first in rng.choice(first_days, count):
            activity = _make_activity(rng, person, frequency)
            for day in calendar[first::period]:
                if not day.during(activity.start, activity.end):
                    day.activities.append(activity)
    return calendar


def _desk_minutes(person: Person, day: int) -> float:
    """Background work, which piles up in the week before a deadline."""
    due = [project for project in person.projects if 0 <= project.deadline - day < 7]
    return 45 + sum(30 * (1 + project.importance) for project in due)


def _make_activity(rng: np.random.Generator, person: Person, frequency: str) -> Activity:
    contact = person.contacts[rng.integers(len(person.contacts))]
    earliest = OPENING if person.military else 9 * 60
    start = earliest + 30 * int(rng.integers(17))
    return Activity(
        start=start,
        end=start + (30, 45, 60, 60, 90, 120)[rng.integers(6)],
        contact=contact,
        importance=person.roughly(rng, contact.project.importance),
        frequency=frequency,
        away=rng.random() < person.share_away,
    )
