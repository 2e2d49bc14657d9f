"""From iCalendar files to events."""
