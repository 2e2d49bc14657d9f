"""Small calendars, written as text. Days are in March 2025, whose third is a Monday."""

import pytest

import headstart as hs

ANN, BOB, CY = "ann@example.org", "bob@example.org", "cy@example.org"


def at(day, hour, minute=0):
    return f"202503{day:02}T{hour:02}{minute:02}00"


def event(uid, start, *lines, minutes=60):
    """`start` is a floating time, or whatever follows DTSTART."""
    start = start if start[0] in ";:" else f":{start}"
    length = [] if minutes is None else [f"DURATION:PT{minutes}M"]
    return "\r\n".join(
        ["BEGIN:VEVENT", f"UID:{uid}", f"DTSTART{start}", *length, *lines, "END:VEVENT"]
    )


def invitation(uid, start, answer="ACCEPTED", *lines, by=BOB, to=ANN, minutes=60):
    people = f"ORGANIZER:mailto:{by}", f"ATTENDEE;PARTSTAT={answer}:mailto:{to}"
    return event(uid, start, *people, *lines, minutes=minutes)


def calendar(*events, name=ANN, zone=None):
    head = [f"X-WR-CALNAME:{name}"] * bool(name) + [f"X-WR-TIMEZONE:{zone}"] * bool(zone)
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *head, *events, "END:VCALENDAR", ""])


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read(folder, *events, name=ANN, zone=None, **options):
    path = write(folder / "export.ics", calendar(*events, name=name, zone=zone))
    return hs.meetings.read_calendars(path, **options)


def starts(table):
    return table["start"].dt.strftime("%d %H:%M").tolist()


def answers(table):
    return table["accepted"].to_numpy(object, na_value=None).tolist()


# Most small calendars lack one of the two answers. Any other warning is a failure.
STRICT = pytest.mark.filterwarnings(
    "error::headstart.DataWarning", "ignore:Found no .*declined invitations"
)
