"""Describe an invitation by what its recipient could see when it came.

Nothing here may depend on the answer. So the invitation's own series is never part of its
surroundings, and neither is an event that was created later.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from headstart.meetings.ics.events import IMPORTANCE
from headstart.meetings.schedule import Schedule
from headstart.meetings.series import FREQUENCIES, HORIZON, Slot
from headstart.meetings.zones import DAY, from_clock

_HOUR = 3600
_WORK = 8 * _HOUR, 18 * _HOUR
START_TIMES = ["early", "morning", "afternoon", "late", "all day"]


def describe(schedule: Schedule) -> Iterator[dict[str, Any]]:
    around = _Surroundings(schedule)
    for slot in schedule.invitations:
        event, midnight = slot.event, slot.start // DAY * DAY
        noon = midnight + DAY // 2
        half = (midnight, noon) if slot.start < noon else (noon, midnight + DAY)
        busy = around.busy(slot)
        stretches = _merged(busy)
        clashes = [
            s for s in busy if s.start < max(slot.end, slot.start + 1) and slot.start < s.end
        ]
        # The hardest to give up: the most important, and then the rarest.
        clash = max(clashes, key=lambda s: (s.event.importance, -s.series.frequency), default=None)
        yield {
            "person": schedule.person,
            "uid": event.uid,
            "start": from_clock(slot.start),
            "accepted": event.accepted_by(schedule.person),
            "organiser": event.organiser or None,
            "subject": event.subject or None,
            "attendees": len(event.guests),
            "start_time": _start_time(slot),
            "duration": (slot.end - slot.start) / 60,
            "urgency": IMPORTANCE[event.importance],
            "recent_meeting": around.days_since(slot),
            "next_meeting": around.days_until(slot),
            "day_load": _hours(stretches, midnight, midnight + DAY),
            "half_day_load": _hours(stretches, *half),
            "free_slot": _free_minutes(stretches, slot, midnight),
            "conflict": clash is not None,
            "conflict_importance": IMPORTANCE[clash.event.importance] if clash else FREQUENCIES[0],
            "conflict_frequency": FREQUENCIES[clash.series.frequency if clash else 0],
        }


class _Surroundings:
    """The schedule, indexed by day and by whom each meeting is with."""

    def __init__(self, schedule: Schedule) -> None:
        days = sorted({day for slot in schedule.invitations for day in _days(slot)})
        inviters = {slot.event.organiser for slot in schedule.invitations} - {""}
        self._on: dict[int, list[Slot]] = defaultdict(list)
        self._with: dict[str, list[Slot]] = defaultdict(list)
        for slot in sorted(schedule.kept, key=_start):
            if not slot.event.free and slot.end > slot.start:
                first, last = slot.start // DAY, (slot.end - 1) // DAY
                for day in days[bisect_left(days, first) : bisect_left(days, last + 1)]:
                    self._on[day].append(slot)
            for inviter in inviters.intersection([slot.event.organiser, *slot.event.guests]):
                self._with[inviter].append(slot)

    def busy(self, slot: Slot) -> list[Slot]:
        return [other for day in _days(slot) for other in self._on[day] if _known(other, slot)]

    def days_since(self, slot: Slot) -> int:
        meetings = self._with[slot.event.organiser]
        here = bisect_left(meetings, slot.start, key=_start)
        return _days_to_nearest(slot, meetings, range(here - 1, -1, -1))

    def days_until(self, slot: Slot) -> int:
        meetings = self._with[slot.event.organiser]
        here = bisect_left(meetings, slot.start, key=_start)
        return _days_to_nearest(slot, meetings, range(here, len(meetings)))


def _known(other: Slot, invitation: Slot) -> bool:
    if other.series.family == invitation.series.family:
        return False
    asked = invitation.event.created
    return asked is None or other.known_since is None or other.known_since <= asked


def _days_to_nearest(slot: Slot, meetings: list[Slot], outwards: range) -> int:
    today = slot.start // DAY
    for position in outwards:
        days = abs(meetings[position].start // DAY - today)
        if days >= HORIZON:
            break
        if _known(meetings[position], slot):
            return days
    return HORIZON


def _start(slot: Slot) -> int:
    return slot.start


def _days(slot: Slot) -> range:
    first = slot.start // DAY
    return range(first, min(max(first, (slot.end - 1) // DAY), first + HORIZON) + 1)


def _start_time(slot: Slot) -> str:
    if not isinstance(slot.event.start, datetime):
        return START_TIMES[-1]
    return START_TIMES[sum(slot.start % DAY >= hour * _HOUR for hour in (9, 12, 16))]


def _merged(slots: list[Slot]) -> list[list[int]]:
    stretches: list[list[int]] = []
    for slot in sorted(slots, key=_start):
        if stretches and slot.start <= stretches[-1][1]:
            stretches[-1][1] = max(stretches[-1][1], slot.end)
        else:
            stretches.append([slot.start, slot.end])
    return stretches


def _hours(stretches: list[list[int]], start: int, stop: int) -> float:
    return sum(max(0, min(stop, end) - max(start, begin)) for begin, end in stretches) / _HOUR


def _free_minutes(stretches: list[list[int]], slot: Slot, midnight: int) -> float:
    """The gap in which the meeting starts, within the working day widened to hold the meeting."""
    opens = min(midnight + _WORK[0], slot.start)
    closes = max(midnight + _WORK[1], min(slot.end, midnight + DAY))
    for begin, end in stretches:
        if end <= slot.start:
            opens = max(opens, end)
        elif begin > slot.start:
            closes = min(closes, begin)
        else:
            return 0.0
    return max(0, closes - opens) / 60
