"""One person's invitations, and what else is in their calendar around them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from typing import TypeVar

from headstart.errors import InputError, warn
from headstart.meetings.ics.events import Event
from headstart.meetings.ics.exports import Export
from headstart.meetings.ics.notices import Notice, with_notices
from headstart.meetings.series import HORIZON, Series, Slot, current_versions
from headstart.meetings.zones import DAY, home_zone

T = TypeVar("T")


@dataclass(frozen=True)
class Schedule:
    person: str
    zone: tzinfo
    invitations: list[Slot]
    kept: list[Slot]  # neither cancelled nor declined


def schedule_of(person: str, exports: list[Export], notices: dict[str, list[Notice]]) -> Schedule:
    zone = home_zone(exports, person)
    broken: list[Event] = []

    def guarded(event: Event, step: Callable[..., T], *arguments: object) -> T | None:
        try:
            return step(*arguments)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            broken.append(event)
            return None

    everything, invitations = [], []
    for events, named in current_versions(exports, person):
        told = guarded(events[0], with_notices, events, notices.get(events[0].uid, []), person)
        series = guarded(events[0], Series, told, zone, named) if told else None
        if series and (found := guarded(events[0], series.decisions, person)) is not None:
            everything.append(series)
            invitations += found
    windows = _around(invitations)
    kept = [
        slot
        for series in everything
        if not all(event.cancelled for event in series.events)
        for slot in guarded(series.events[0], series.slots, windows) or []
        if not slot.event.cancelled and slot.event.accepted_by(person) is not False
    ]
    if broken:
        message = (
            f"Skipped {len(broken):,} series whose repeats cannot be read, such as "
            f"{broken[0].subject or broken[0].uid!r} in {broken[0].source}."
        )
        warn(message)
    return Schedule(person, zone, invitations, kept)


def _around(invitations: list[Slot]) -> list[tuple[int, int]]:
    # Two more days cover the rest of the last day, and any difference between zones.
    margin = (HORIZON + 2) * DAY
    windows: list[tuple[int, int]] = []
    for start in sorted(slot.start for slot in invitations):
        opens = start - margin
        if windows and opens <= windows[-1][1]:
            opens = windows.pop()[0]
        windows.append((opens, start + margin))
    return windows
