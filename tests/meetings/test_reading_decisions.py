"""Which events become rows, with what answer, and at what time."""

import doctest

import pytest
from ics_text import ANN, BOB, CY, STRICT, answers, at, event, invitation, read, starts

import headstart as hs

pytestmark = STRICT
WEEKLY = "RRULE:FREQ=WEEKLY;COUNT=52"


def test_the_docstring_runs():
    assert doctest.testmod(hs.meetings.reading) == (0, 5)


def test_only_the_owners_answer_is_the_label(tmp_path):
    other = f"ATTENDEE;PARTSTAT=DECLINED:mailto:{CY}"
    room = "ATTENDEE;CUTYPE=ROOM;PARTSTAT=DECLINED:mailto:attic@example.org"
    table = read(
        tmp_path,
        event("a", at(3, 9), other, room, "attendee;partstat=accepted:MAILTO:Ann@Example.ORG"),
        invitation("b", at(4, 9), "Declined", other.replace("DECLINED", "ACCEPTED")),
        event("c", at(5, 9), f"ATTENDEE;EMAIL={ANN};PARTSTAT=ACCEPTED:urn:uuid:1"),
        invitation("d", at(6, 9), "DELEGATED"),
    )
    assert answers(table) == [True, False, True, False]
    assert table["accepted"].dtype == "boolean"
    assert table["conflict"].dtype == bool
    assert table["attendees"].tolist() == [2, 2, 1, 1]
    assert set(table["person"]) == {ANN}


def test_tentative_and_unanswered_have_no_label(tmp_path):
    table = read(
        tmp_path,
        invitation("a", at(3, 9), "TENTATIVE"),
        invitation("b", at(4, 9), "NEEDS-ACTION"),
        event("c", at(5, 9), f"ORGANIZER:mailto:{BOB}", f"ATTENDEE:mailto:{ANN}"),
    )
    assert answers(table) == [None] * 3


@pytest.mark.parametrize(
    ("other", "rows", "busy"),
    [
        (invitation("o", at(3, 9), "ACCEPTED", "STATUS:Cancelled"), 1, False),
        (invitation("o", at(3, 9), by=ANN), 1, True),
        (event("o", at(3, 9)), 1, True),
        (event("o", at(3, 9), "TRANSP:TRANSPARENT"), 1, False),
        (event("o", at(3, 9), "X-MICROSOFT-CDO-BUSYSTATUS:FREE"), 1, False),
        (event("o", at(3, 8)), 1, False),
        (event("o", at(3, 10)), 1, False),
        (event("o", ";VALUE=DATE:20250301", "DTEND;VALUE=DATE:20250304", minutes=None), 1, True),
        (event("o", ";VALUE=DATE:20250302", minutes=None), 1, False),
        (event("o", ":20200101T000000Z", "DTEND:99991231T235959Z", minutes=None), 1, True),
        (invitation("o", at(3, 9), to="everyone@example.org"), 1, True),
        (invitation("o", at(3, 9), "DECLINED"), 2, False),
        (invitation("o", at(3, 9), "TENTATIVE"), 2, True),
    ],
)
def test_what_is_a_row_and_what_is_busy(tmp_path, other, rows, busy):
    table = read(tmp_path, invitation("a", at(3, 9)), other, zone="Asia/Tokyo")
    assert len(table) == rows
    assert table.set_index("uid").loc["a", "conflict"] == busy


def test_a_series_is_one_decision_and_a_declined_week_another(tmp_path):
    series = [
        invitation("s", at(3, 9), "ACCEPTED", WEEKLY, f"EXDATE:{at(17, 9)}"),
        invitation("s", at(10, 9), "DECLINED", f"RECURRENCE-ID:{at(10, 9)}"),
        invitation("s", at(25, 9), "ACCEPTED", f"RECURRENCE-ID:{at(24, 9)}"),
    ]
    table = read(tmp_path, *series)
    assert (starts(table), answers(table)) == (["03 09:00", "10 09:00"], [True, False])

    probes = [invitation(f"p{day}", at(day, 9), "DECLINED") for day in (3, 10, 17, 24, 25, 31)]
    table = read(tmp_path, *series, *probes).query("uid != 's'")
    assert table["conflict"].tolist() == [True, False, False, False, True, True]


def test_a_declined_first_week_leaves_the_series_a_start_of_its_own(tmp_path):
    table = read(
        tmp_path,
        invitation("s", at(3, 9), "ACCEPTED", WEEKLY),
        invitation("s", at(3, 9), "DECLINED", f"RECURRENCE-ID:{at(3, 9)}"),
    )
    assert (starts(table), answers(table)) == (["03 09:00", "10 09:00"], [False, True])


def test_a_declined_series_is_busy_only_where_it_was_accepted(tmp_path):
    table = read(
        tmp_path,
        invitation("s", at(3, 9), "DECLINED", WEEKLY),
        invitation("s", at(10, 9), "ACCEPTED", f"RECURRENCE-ID:{at(10, 9)}"),
        event("s", at(18, 9), f"RECURRENCE-ID:{at(17, 9)}"),  # moved, with no list of guests
        *(invitation(f"p{day}", at(day, 9), "DECLINED") for day in (3, 10, 18)),
    )
    assert answers(table.query("uid == 's'")) == [False, True]
    assert table.query("uid != 's'")["conflict"].tolist() == [False, True, False]


def test_cancelled_weeks_and_series(tmp_path):
    table = read(
        tmp_path,
        invitation("s", at(3, 9), "ACCEPTED", WEEKLY),
        invitation("s", at(10, 9), "DECLINED", f"RECURRENCE-ID:{at(10, 9)}", "STATUS:CANCELLED"),
        invitation("t", at(3, 9), "ACCEPTED", WEEKLY, "STATUS:CANCELLED"),
        invitation("t", at(10, 9), "TENTATIVE", f"RECURRENCE-ID:{at(10, 9)}"),
        invitation("p", at(10, 9)),
    )
    assert table["uid"].tolist() == ["s", "p"]
    assert not table["conflict"].any()


def test_occurrences_without_their_series_are_each_a_decision(tmp_path):
    weeks = [invitation("s", at(d, 9), "ACCEPTED", f"RECURRENCE-ID:{at(d, 9)}") for d in (3, 10)]
    assert starts(read(tmp_path, *weeks)) == ["03 09:00", "10 09:00"]


def test_a_series_whose_every_week_was_moved_is_still_one_decision(tmp_path):
    weeks = [invitation("s", at(d, 11), "ACCEPTED", f"RECURRENCE-ID:{at(d, 9)}") for d in (3, 10)]
    series = invitation("s", at(3, 9), "ACCEPTED", "RRULE:FREQ=WEEKLY;COUNT=2")
    assert starts(read(tmp_path, series, *weeks)) == ["03 11:00"]


@pytest.mark.parametrize("zone", ["America/New_York", "Eastern Standard Time"])
def test_times_are_the_owners_across_daylight_saving(tmp_path, zone):
    """New York changes its clocks on 9 March, and Berlin on 30 March."""
    berlin = ";TZID=W. Europe Standard Time:"
    table = read(
        tmp_path,
        invitation("a", f"{at(3, 14)}Z"),
        invitation("b", f"{at(11, 14)}Z"),
        invitation("c", berlin + at(12, 15)),
        invitation("d", at(13, 9)),
        invitation("e", ";VALUE=DATE:20250314", minutes=None),
        invitation("f", berlin + at(31, 15)),
        event("weekly", berlin + at(4, 15), WEEKLY),
        zone=zone,
    )
    assert starts(table) == ["03 09:00", "11 10:00", "12 10:00", "13 09:00", "14 00:00", "31 09:00"]
    assert table["conflict"].tolist() == [False, True, False, False, False, False]
    assert table.loc[4, ["start_time", "duration"]].tolist() == ["all day", 1440]


def test_a_series_in_utc_keeps_its_local_hour(tmp_path):
    series = event("weekly", f"{at(3, 14)}Z", WEEKLY)
    table = read(tmp_path, series, invitation("a", at(10, 9)), zone="America/New_York")
    assert table["conflict"].tolist() == [True]


def test_without_a_named_zone_the_owners_own_events_give_it(tmp_path):
    abroad = [invitation(f"a{day}", f";TZID=Asia/Tokyo:{at(day, 18)}") for day in (3, 4)]
    own = event("own", f";TZID=GMT Standard Time:{at(5, 12)}")
    assert starts(read(tmp_path, *abroad, own)) == ["03 09:00", "04 09:00"]


def test_missing_and_unknown_zones_are_noted(tmp_path):
    with pytest.warns(hs.DataWarning, match="stay in UTC"):
        assert starts(read(tmp_path, invitation("a", f"{at(3, 9)}Z"), zone="Mars")) == ["03 09:00"]
    with pytest.warns(hs.DataWarning, match="unknown time zone 'Mars'"):
        assert starts(read(tmp_path, invitation("a", f";TZID=Mars:{at(3, 9)}"))) == ["03 09:00"]


def test_an_endless_series_is_expanded_only_around_invitations(tmp_path):
    from headstart.meetings.ics.exports import read_exports
    from headstart.meetings.schedule import schedule_of

    daily = event("daily", "20150101T090000", "RRULE:FREQ=DAILY")
    table = read(tmp_path, daily, invitation("a", at(3, 9)), invitation("b", "20300101T090000"))
    assert table["conflict"].tolist() == [True, True]
    assert len(schedule_of(ANN, read_exports(tmp_path), {}).kept) == 2 * 60 + 2


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=SECONDLY",
        "FREQ=SECONDLY;COUNT=2;BYSETPOS=2",
        "FREQ=DAILY;BYHOUR={0};BYMINUTE={0};BYSECOND={0}".format(",".join(map(str, range(24)))),
    ],
)
@pytest.mark.parametrize("guest", [ANN, CY])
def test_a_series_past_the_limit_is_refused(tmp_path, rule, guest):
    series = invitation("tick", at(3, 9), "ACCEPTED", f"RRULE:{rule}", to=guest)
    with pytest.raises(hs.InputError, match=r"'tick' .* more than 100,000 times"):
        read(tmp_path, series, invitation("a", at(4, 9)))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "never comes"),
        ("FREQ=DAILY;INTERVAL=7;BYDAY=TU;COUNT=2", "never comes"),
        (f"FREQ=WEEKLY;BYDAY=MO;BYSETPOS=2;UNTIL={at(20, 9)}", "never comes"),
        ("FREQ=HOURLY;BYSETPOS=2", "100,000 tries"),
        (f"FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30;BYHOUR=23;UNTIL={at(3, 10)}", "100,000 tries"),
    ],
)
def test_a_rule_that_finds_no_next_time_is_refused(tmp_path, rule, cause):
    with pytest.raises(hs.InputError, match=f"'odd' .*{cause}"):
        read(tmp_path, event("odd", at(3, 9), f"RRULE:{rule}"), invitation("a", at(4, 9)))


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29",
        "FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=29;BYHOUR=9",
        "FREQ=MINUTELY;INTERVAL=30;BYDAY=TU;BYHOUR=9",
        "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
    ],
)
def test_a_rare_or_selective_rule_is_followed(tmp_path, rule):
    series = event("rare", at(3, 9), f"RRULE:{rule}")
    probes = invitation("a", "20280229T090000"), invitation("b", "20280301T090000")
    assert read(tmp_path, series, *probes)["conflict"].tolist() == [True, False]


@pytest.mark.parametrize("end", ["COUNT=5", f"UNTIL={at(3, 9, 1)}"])
def test_a_fast_series_that_ends_soon_is_read(tmp_path, end):
    series = event("tick", at(3, 9), f"RRULE:FREQ=SECONDLY;{end}")
    assert read(tmp_path, series, invitation("a", at(3, 9)))["conflict"].tolist() == [True]


@pytest.mark.parametrize(
    "broken",
    [
        event("bad", "yesterday"),
        event("bad", at(3, 9)).replace("DTSTART", "X-START"),
        event("bad", at(3, 9), "RRULE:FREQ=SOMETIMES"),
        event("bad", at(3, 9), "RRULE:FREQ=DAILY;INTERVAL=0"),
        event("bad", at(3, 9), "RRULE:FREQ=DAILY", "RRULE:FREQ=DAILY;INTERVAL=0"),
        event("bad", at(3, 9), "RRULE:COUNT=3"),
        event("bad", at(3, 9), "RRULE:FREQ=MONTHLY;BYDAY=53MO"),
    ],
)
def test_a_broken_event_is_skipped_by_name(tmp_path, broken):
    with pytest.warns(hs.DataWarning, match="Skipped 1 .* such as 'bad'"):
        assert read(tmp_path, broken, invitation("a", at(3, 9)))["uid"].tolist() == ["a"]
