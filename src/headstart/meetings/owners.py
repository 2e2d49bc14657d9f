"""Whose calendar each export is."""

import re
from collections import Counter, defaultdict
from datetime import datetime

from headstart.errors import InputError, listing, mention, setting_error, warn
from headstart.meetings.ics.events import NO_MAIL, as_address
from headstart.meetings.ics.exports import Export

NEARLY_EVERY = 0.8
NO_ATTENDEES = (
    "no event lists its attendees, so there are no invitations. Export the calendar with full "
    "details: published and shared links often leave the attendees out."
)
WITH_OWNER = " with " + mention("owner", in_python="owner=")


def by_owner(exports: list[Export], owner: str | None) -> dict[str, list[Export]]:
    if not any(event.guests for export in exports for event in export.events):
        cause = NO_ATTENDEES if any(e.events for e in exports) else "there are no events."
        raise InputError(f"In {sources(exports)}, {cause}")
    told = {export: _named(export) or _usual_guest(export) for export in exports}
    if owner is not None:
        owner = _checked(owner, exports)
        # One person's calendars may go by another of their addresses.
        if len(set(told.values()) - {None}) == 1 and all(told.values()):
            told = dict.fromkeys(exports, owner)
    found = defaultdict(list)
    for export in exports:
        if person := told[export] or _adopter(export, exports, owner):
            found[person].append(export)
    return dict(sorted(found.items()))


def sources(exports: list[Export]) -> str:
    return listing(dict.fromkeys(export.source for export in exports), 3)


def _checked(owner: str, exports: list[Export]) -> str:
    if not isinstance(owner, str):
        raise setting_error("owner", f"must be one address, not {owner!r}.", owner)
    known = {guest for export in exports for event in export.events for guest in event.guests}
    if as_address(owner) not in known | {export.owner for export in exports if export.owner}:
        message = f"{owner!r} is not an attendee of any event in these calendars."
        raise InputError(message, setting="owner", value=owner)
    return as_address(owner)


def _named(export: Export) -> str | None:
    if "@" in export.owner:
        return export.owner
    name, stem = as_address(export.name), as_address(export.stem)
    # Google's shared, holiday and birthday calendars have addresses too.
    if re.fullmatch(r"[^\s@]+@[^\s@]+", name) and not name.endswith(".calendar.google.com"):
        return name
    return stem if "@" in stem and any(stem in e.guests for e in export.events) else None


def _usual_guest(export: Export) -> str | None:
    meetings = [event for event in export.events if event.guests]
    everyone = (who for event in meetings for who in {event.organiser, *event.guests})
    present = Counter(who for who in everyone if who and not who.startswith(NO_MAIL))
    most = max(present.values(), default=0)
    if most < NEARLY_EVERY * len(meetings):
        return None
    usual = [who for who, count in present.items() if count == most]
    if len(usual) > 1:
        usual = [who for who in usual if any(event.organiser != who for event in meetings)]
    return usual[0] if len(usual) == 1 else None


def _adopter(export: Export, exports: list[Export], owner: str | None) -> str | None:
    """The owner of a calendar that does not tell, or None to leave it out."""
    beside = {_named(e) for e in exports if export.archive and e.archive == export.archive} - {None}
    guests = Counter(guest for event in export.events for guest in event.guests)
    if not export.events:
        reason = "it has no events."
    elif not guests and not any(isinstance(event.start, datetime) for event in export.events):
        reason = "it has only whole days and no attendees, as holidays and birthdays do."
    elif not guests and len(beside) == 1:
        return beside.pop()
    elif beside:
        reason = "it looks like a shared calendar."
    elif owner is not None:
        return owner
    elif not guests:
        reason = (
            f"{NO_ATTENDEES} To count it as someone's busy time, name its owner" + WITH_OWNER + "."
        )
    else:
        raise InputError(
            f"Whose calendar is {export.source}? Its name is not an address, and no one attendee "
            "stands out. Name its owner"
            + WITH_OWNER
            + ", or rename the file to the owner's address followed by .ics.",
            setting="owner",
            value=export.source,
        )
    warn(f"Skipped {export.source}: " + reason)
    return None
