"""What RFC 5545, RFC 5546 and Outlook's MS-OXCICAL allow in a file."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from ics_text import ANN, BOB, CY, STRICT, answers, at, calendar, invitation, read, starts, write

import headstart as hs

pytestmark = STRICT
CUSTOM = ";TZID=Customized Time Zone:"


def custom_zone(offset):
    rule = f"DTSTART:16010101T000000\r\nTZOFFSETFROM:{offset}\r\nTZOFFSETTO:{offset}"
    standard = f"BEGIN:STANDARD\r\n{rule}\r\nEND:STANDARD"
    return f"BEGIN:VTIMEZONE\r\nTZID:Customized Time Zone\r\n{standard}\r\nEND:VTIMEZONE"


def notify(folder, method, uid, *lines):
    body = "BEGIN:VEVENT", f"UID:{uid}", f"ORGANIZER:mailto:{BOB}", *lines, "END:VEVENT"
    path = folder / f"{len(list(folder.iterdir()))}.ics"
    write(path, calendar(f"METHOD:{method}", *body, name=None))


def answer(given, who=ANN):
    return f"ATTENDEE;PARTSTAT={given}:mailto:{who}"


def test_each_calendar_has_its_own_zone_of_a_name(tmp_path):
    skipping = "RRULE:FREQ=DAILY;COUNT=2", f"EXDATE{CUSTOM}{at(3, 10)}"
    meeting = invitation("a", CUSTOM + at(3, 10), "ACCEPTED", *skipping)
    paths = [
        write(tmp_path / f"{n}.ics", calendar(meeting, custom_zone(offset), name=who, zone="UTC"))
        for n, (who, offset) in enumerate([(ANN, "+0100"), (ANN, "-0500")])
    ]
    with ThreadPoolExecutor(4) as pool:
        found = list(map(starts, pool.map(hs.meetings.read_calendars, paths * 8)))
    assert found == [["04 09:00"], ["04 15:00"]] * 8
    with pytest.warns(hs.DataWarning, match="unknown time zone"):
        assert starts(read(tmp_path, meeting, zone="UTC")) == ["04 10:00"]


def test_outlook_states_the_owner(tmp_path):
    listed = [invitation(f"l{day}", at(day, 9), to="all@example.org") for day in range(3, 12)]
    stated = f'X-OWNER;CN="Ann":mailto:{ANN}'
    table = read(tmp_path, stated, *listed, invitation("a", at(3, 9)), name="Calendar")
    assert table[["person", "conflict"]].to_numpy().tolist() == [[ANN, True]]


def test_people_without_addresses_stay_apart(tmp_path):
    guests = [f"ATTENDEE{name}:invalid:nomail" for name in (";CN=Di", ";CN=Ed", "", "")]
    meetings = [
        invitation(f"u{n}", at(3, 9), "ACCEPTED", *guests).replace(f":mailto:{BOB}", by)
        for n, by in enumerate([";CN=Flo:invalid:nomail", ";CN=Gus:invalid:nomail"])
    ]
    table = read(tmp_path, *meetings)
    assert table[["organiser", "attendees"]].to_numpy().tolist() == [["flo", 5], ["gus", 5]]


def test_replies_and_cancellations_need_no_times(tmp_path):
    uids = ["cancelled", "others", "stale", "twice", "uninvited"]
    meetings = [invitation(uid, at(3, 9), "NEEDS-ACTION", "SEQUENCE:1") for uid in uids]
    listed = invitation("via-list", at(3, 9), "NEEDS-ACTION", to="all@example.org")
    write(tmp_path / "ann.ics", calendar(*meetings, listed))
    notify(tmp_path, "CANCEL", "cancelled", "SEQUENCE:2", "STATUS:CANCELLED", answer("X", CY))
    notify(tmp_path, "CANCEL", "others", "SEQUENCE:2", answer("ACCEPTED", CY))
    notify(tmp_path, "REPLY", "others", "SEQUENCE:1", answer("ACCEPTED", CY))
    notify(tmp_path, "REPLY", "stale", answer("ACCEPTED"))
    notify(tmp_path, "CANCEL", "stale")
    notify(tmp_path, "REPLY", "twice", "SEQUENCE:1", f"DTSTAMP:{at(2, 9)}Z", answer("DECLINED"))
    notify(tmp_path, "REPLY", "twice", "SEQUENCE:1", f"DTSTAMP:{at(1, 9)}Z", answer("ACCEPTED"))
    notify(tmp_path, "CANCEL", "uninvited", "SEQUENCE:2", answer("ACCEPTED"))
    notify(tmp_path, "REPLY", "via-list", answer("ACCEPTED"))
    notify(tmp_path, "CANCEL", "unknown")
    with pytest.warns(hs.DataWarning, match="Skipped 1 of the replies"):
        table = hs.meetings.read_calendars(tmp_path)
    expected = {"others": None, "stale": None, "twice": False, "via-list": True}
    assert dict(zip(table["uid"], answers(table), strict=True)) == expected


@pytest.mark.parametrize(("reach", "clash"), [("", True), (";RANGE=THISANDFUTURE", False)])
def test_notices_about_occurrences(tmp_path, reach, clash):
    daily = invitation("a", at(3, 9), "ACCEPTED", "RRULE:FREQ=DAILY;COUNT=5")
    probes = [invitation(f"p{day}", at(day, 9, 30)) for day in (5, 6)]
    write(tmp_path / "ann.ics", calendar(daily, *probes))
    notify(tmp_path, "REPLY", "a", f"RECURRENCE-ID:{at(4, 9)}", answer("DECLINED"))
    notify(tmp_path, "CANCEL", "a", f"RECURRENCE-ID{reach}:{at(5, 9)}", "SEQUENCE:1")
    table = hs.meetings.read_calendars(tmp_path)
    assert answers(table) == [True, False, True, True]
    assert table["conflict"].tolist()[2:] == [False, clash]


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("hour", [1, 22])
@pytest.mark.parametrize("floating", [False, True])
def test_a_series_includes_the_day_that_it_ends_on(tmp_path, zone, hour, floating):
    start = "" if floating else f";TZID={zone}:"
    daily = invitation("a", start + at(3, hour), "ACCEPTED", "RRULE:FREQ=DAILY;UNTIL=20250305")
    probes = [invitation(f"p{day}", start + at(day, hour)) for day in (5, 6)]
    for named in (None, zone):
        assert read(tmp_path, daily, *probes, zone=named)["conflict"].tolist()[1:] == [True, False]


def test_messages_name_nobody_else(tmp_path):
    for n, (who, given) in enumerate([(ANN, "ACCEPTED"), (CY, "TENTATIVE"), (BOB, "ACCEPTED")]):
        write(tmp_path / f"{n}.ics", calendar(invitation("a", at(3, 9), given, to=who), name=who))
    with pytest.warns(hs.DataWarning) as caught:
        table = hs.meetings.read_calendars(tmp_path)
    assert ["@" in str(each.message) for each in caught] == [False] * 3
    for asked in ("anne@example.org", "zz"):
        with pytest.raises(hs.InputError) as error:
            hs.meetings.advise(table, asked)
        assert str(error.value) == f"The calendars hold no invitations to {asked!r}."
