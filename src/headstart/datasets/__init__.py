"""Simulated tables to try the library on."""

from headstart.datasets.bitmaps import make_bitmaps
from headstart.datasets.exports import write_calendars
from headstart.datasets.meetings import make_meetings

__all__ = ["make_bitmaps", "make_meetings", "write_calendars"]
