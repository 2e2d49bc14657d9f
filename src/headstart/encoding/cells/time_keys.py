"""One spelling for a key that is a time, so that each moment is one row however it is written."""

import re
from datetime import datetime, tzinfo

_TIME = re.compile(
    r"(?!.{10} \d\d:\d\d-)"  # "2025-01-04 10:00-11:00" is a span, and has no offset
    r"(\d{4}-\d\d-\d\d(?:T\d\d|[T ]\d\d:\d\d|[T ]\d\d:\d\d:\d\d))"
    r"(?:(?<=:\d\d:\d\d)\.(\d{1,9}))?"
    r" ?(Z|UTC|[+-]\d\d(?::?\d\d(?::\d\d)?)?)?",
    re.ASCII,
)


def canonical_key(text: str, zone: tzinfo) -> str:
    """An ISO time as `as_texts` spells a Timestamp without a zone, on the clock of `zone`."""
    if not (found := _TIME.fullmatch(text)):
        return text
    clock, fraction, offset = found.groups("")
    try:
        time = datetime.fromisoformat(clock + offset.replace("UTC", "Z"))
        time = time.astimezone(zone) if offset else time
    except (ValueError, OverflowError):
        return text
    # The fraction stays text, since a datetime has no nanoseconds.
    if digits := fraction.rstrip("0"):
        digits = "." + digits.ljust(6 if len(digits) <= 6 else 9, "0")
    clock, offset = str(time)[:19], str(time)[19:]
    # When clocks go back, only its offset tells the second 02:30 from the first.
    return f"{clock}{digits}{offset if time.fold else ''}".removesuffix(" 00:00:00")
