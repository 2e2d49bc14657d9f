"""Give each calendar's times the zones that it defines itself.

icalendar keeps the first definition of a name for the whole process, and Outlook calls many
different zones "Customized Time Zone". So each name is looked up again after parsing.
"""

from datetime import datetime, tzinfo
from functools import cache, lru_cache
from typing import Any

import icalendar
from icalendar.timezone import TZP

from headstart.meetings.ics.events import all_of, text_of

_ZONED = "DTSTART", "DTEND", "RECURRENCE-ID", "RDATE", "EXDATE"


def use_own_zones(calendar: Any) -> tzinfo | None:
    """Changes the events' times in place. Returns the zone that the whole calendar names."""
    definitions = {text_of(part, "TZID").strip("/"): part for part in calendar.walk("VTIMEZONE")}

    @cache
    def find(name: str) -> tzinfo | None:
        defined = definitions.get(name.strip("/"))
        return _zone(name, b"" if defined is None else defined.to_ical())

    for event in calendar.walk("VEVENT"):
        for value in (value for name in _ZONED for value in all_of(event, name)):
            if "TZID" in value.params and not isinstance(value, icalendar.vBroken):
                for each in getattr(value, "dts", [value]):
                    each.dt = _in_zone(each.dt, find(str(value.params["TZID"])))
    return find(name) if (name := text_of(calendar, "X-WR-TIMEZONE")) else None


@lru_cache(256)  # a defined zone is slow to use at first, and a team's files repeat it
def _zone(name: str, definition: bytes) -> tzinfo | None:
    zones = TZP()
    if definition:
        parsed: Any = icalendar.Timezone.from_ical(definition)
        for part in parsed.subcomponents:  # x-wr-timezone takes a nameless offset for no zone
            part.setdefault("TZNAME", icalendar.vText("local"))
        zones.cache_timezone_component(parsed)
    return zones.timezone(name)


def _in_zone(time: Any, zone: tzinfo | None) -> Any:
    if isinstance(time, tuple):  # a period
        return tuple(_in_zone(part, zone) for part in time)
    if not isinstance(time, datetime) or (zone is None and str(time.tzinfo) == "UTC"):
        return time
    return time.replace(tzinfo=zone)
