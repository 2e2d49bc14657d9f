"""Calendar exports to a table of invitations."""

try:
    import icalendar  # noqa: F401
    import recurring_ical_events  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Reading calendars needs icalendar and recurring-ical-events. Install headstart with its "
        "calendars extra: pip install '.[calendars]' in its source folder."
    ) from error

from headstart.meetings.advice import advise
from headstart.meetings.reading import read_calendars

__all__ = ["advise", "read_calendars"]
