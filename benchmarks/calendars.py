"""Time `read_calendars` beside icalendar's parser, or check it on a folder of exports.

python benchmarks/calendars.py           # simulated calendars of 20,000 events
python benchmarks/calendars.py FOLDER    # each file's outcome, and its busy times
"""

import sys
import time
import warnings
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import icalendar
import numpy as np
import recurring_ical_events

import headstart as hs
from headstart.meetings.ics.exports import read_exports
from headstart.meetings.schedule import schedule_of
from headstart.meetings.zones import on_clock

OWNER = "ann@example.org"
EVENTS = 20_000


def simulated(series_share: float, most_guests: int) -> bytes:
    """Ten years of invitations. A series is weekly, and one in twenty has no end."""
    rng = np.random.default_rng(0)
    lines = ["BEGIN:VCALENDAR", f"X-WR-CALNAME:{OWNER}", "X-WR-TIMEZONE:Europe/Paris"]
    for n in range(EVENTS):
        start = datetime(2015, 1, 1, 7) + timedelta(
            days=int(rng.integers(3650)), minutes=30 * int(rng.integers(18))
        )
        others = rng.choice(200, rng.integers(1, most_guests + 1), replace=False)
        answer = rng.choice(["ACCEPTED", "DECLINED", "NEEDS-ACTION"], p=[0.6, 0.3, 0.1])
        lines += [
            "BEGIN:VEVENT",
            f"UID:{n}@example.org",
            f"DTSTART:{start:%Y%m%dT%H%M%S}Z",
            f"DTEND:{start + timedelta(minutes=45):%Y%m%dT%H%M%S}Z",
            "DTSTAMP:20250101T000000Z",
            f"CREATED:{start - timedelta(days=int(rng.integers(1, 30))):%Y%m%dT%H%M%S}Z",
            f"SUMMARY:Meeting {n}",
            f"ORGANIZER:mailto:p{others[0]}@example.org",
            f"ATTENDEE;PARTSTAT={answer}:mailto:{OWNER}",
            *(f"ATTENDEE;PARTSTAT=ACCEPTED:mailto:p{other}@example.org" for other in others),
        ]
        if rng.random() < series_share:
            end = "" if rng.random() < 0.05 else f";COUNT={rng.integers(4, 27)}"
            lines.append(f"RRULE:FREQ=WEEKLY{end}")
        lines.append("END:VEVENT")
    return "\r\n".join([*lines, "END:VCALENDAR", ""]).encode()


def seconds(step, *arguments) -> float:
    started = time.process_time()
    step(*arguments)
    return time.process_time() - started


def race() -> None:
    print("series  guests  icalendar  read_calendars  ratio")
    for share, guests in [(0, 1), (0.05, 6)]:
        data = simulated(share, guests)
        with TemporaryDirectory() as folder:
            Path(folder, "ann.ics").write_bytes(data)
            parsing = seconds(icalendar.Calendar.from_ical, data)
            reading = seconds(hs.meetings.read_calendars, folder)
        times = f"{parsing:8.1f} s {reading:13.1f} s {reading / parsing:6.2f}"
        print(f"{share:6.0%} {f'<= {guests + 1}':>7} {times}", flush=True)


def compare_busy_times(path: Path) -> str:
    """Add an invitation a month, so that every series is expanded, and compare the occurrences."""
    whole = icalendar.Calendar.from_ical(path.read_bytes())
    years = [event["DTSTART"].dt.year for event in whole.walk("VEVENT")] or [2020]
    first, last = min(years), max(years) + 1
    probes = "".join(
        f"BEGIN:VEVENT\nUID:{year}-{month}\nDTSTART:{year}{month:02}15T120000\n"
        f"ATTENDEE;PARTSTAT=DECLINED:mailto:{OWNER}\nEND:VEVENT\n"
        for year in range(first, last + 1)
        for month in range(1, 13)
    )
    with TemporaryDirectory() as folder:
        Path(folder, "probes.ics").write_text(f"BEGIN:VCALENDAR\n{probes}END:VCALENDAR\n")
        schedule = schedule_of(OWNER, read_exports([path, folder]))
    span = datetime(first, 1, 1), datetime(last, 12, 1)
    theirs = Counter(
        (*(on_clock(e[name].dt, schedule.zone) for name in ("DTSTART", "DTEND")),)
        for e in recurring_ical_events.of(whole).between(span[0] - timedelta(2), (last + 1,))
        if e.get("STATUS") != "CANCELLED"
    )
    ours = Counter((slot.start, slot.end) for slot in schedule.kept)
    opens, closes = (on_clock(edge, schedule.zone) for edge in span)
    differing = [key for key in (ours - theirs) + (theirs - ours) if opens <= key[0] < closes]
    count = sum(n for key, n in theirs.items() if opens <= key[0] < closes)
    return f"{count:,} occurrences, {len(differing)} differ"


def check(folder: Path) -> None:
    warnings.simplefilter("ignore", hs.DataWarning)
    for path in sorted(folder.glob("*.ics")):
        try:
            outcome = f"{len(hs.meetings.read_calendars(path)):,} invitations"
        except hs.InputError as error:
            outcome = str(error)
        print(f"{path.name}: {compare_busy_times(path)}\n    {outcome}")


if __name__ == "__main__":
    check(Path(sys.argv[1])) if sys.argv[1:] else race()
