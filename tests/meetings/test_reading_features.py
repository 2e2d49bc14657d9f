"""The features' values, and that none of them gives the answer away."""

import numpy as np
import pandas as pd
import pytest
from ics_text import ANN, BOB, CY, STRICT, at, event, invitation, read, write

import headstart as hs

pytestmark = STRICT


def created(day):
    return f"CREATED:202502{day:02}T120000Z"


def features(table, uid):
    return table[table["uid"] == uid].drop(columns="accepted").reset_index(drop=True)


def test_features_of_a_known_week(tmp_path):
    table = read(
        tmp_path,
        invitation("a", at(5, 10, 30), "DECLINED", "PRIORITY:1", "SUMMARY:Q1\\, Q2", minutes=45),
        event("early", at(5, 8), minutes=90),
        event("inside early", at(5, 8, 30), minutes=30),
        event("over noon", at(5, 11), "PRIORITY:9", "RRULE:FREQ=MONTHLY", minutes=120),
        invitation("mine, with Bob", at(3, 16), by=ANN, to=BOB),
        invitation("with Cy", at(4, 9), by=CY),
        invitation("not attended", at(6, 9), "DECLINED"),
        invitation("next", at(11, 16)),
    )
    assert features(table, "a").iloc[0].to_dict() == {
        "person": ANN,
        "uid": "a",
        "start": pd.Timestamp("2025-03-05 10:30"),
        "organiser": BOB,
        "subject": "Q1, Q2",
        "attendees": 1,
        "start_time": "morning",
        "duration": 45,
        "urgency": "high",
        "recent_meeting": 2,
        "next_meeting": 6,
        "day_load": 3.5,
        "half_day_load": 2.5,
        "free_slot": 90,
        "conflict": True,
        "conflict_importance": "low",
        "conflict_frequency": "occasional",
    }
    alone = features(table, "with Cy").iloc[0]
    assert alone["recent_meeting":].tolist() == [28, 28, 0, 0, 600, False, *["no conflict"] * 2]


@pytest.mark.parametrize(
    ("rule", "frequency"),
    [
        ("SUMMARY:Once", "one-time"),
        ("RRULE:FREQ=WEEKLY;INTERVAL=2", "regular"),
        ("RRULE:FREQ=WEEKLY;INTERVAL=3", "occasional"),
        ("RRULE:FREQ=MONTHLY;BYDAY=MO", "regular"),
        ("RRULE:FREQ=MONTHLY;BYDAY=1MO", "occasional"),
        ("RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1", "occasional"),
        (f"RDATE:{at(20, 9)}", "occasional"),
    ],
)
def test_how_regular_the_conflict_is(tmp_path, rule, frequency):
    table = read(tmp_path, event("other", at(3, 9), rule), invitation("a", at(3, 9)))
    assert table.loc[0, ["conflict_frequency", "free_slot"]].tolist() == [frequency, 0]


def test_flipping_an_answer_leaves_its_own_row_unchanged(tmp_path):
    """Programs also change the busy status, the subject and the stamps along with the answer."""
    rng = np.random.default_rng(0)
    traces = {
        "ACCEPTED": ["TRANSP:OPAQUE", "SUMMARY:Plan", "X-MICROSOFT-CDO-BUSYSTATUS:BUSY"],
        "DECLINED": ["TRANSP:TRANSPARENT", "SUMMARY:Declined: Plan", "DTSTAMP:20250401T000000Z"],
        "NEEDS-ACTION": ["SUMMARY:Plan", "X-MICROSOFT-CDO-BUSYSTATUS:TENTATIVE"],
    }
    plans = [
        (at(rng.integers(3, 7), rng.integers(9, 13)), [created(rng.integers(1, 4))] * (n % 4 > 0))
        for n in range(12)
    ]

    def table(given):
        return read(
            tmp_path,
            *(
                invitation(
                    f"u{n}",
                    start,
                    answer,
                    *lines,
                    *traces[answer],
                    *["RRULE:FREQ=DAILY;COUNT=4"] * (n % 3 == 0),
                    f"ATTENDEE;PARTSTAT={answer}:mailto:dee@example.org",
                    by=(BOB, CY)[n % 2],
                )
                for n, ((start, lines), answer) in enumerate(zip(plans, given, strict=True))
            ),
        )

    given = list(rng.choice(list(traces), len(plans)))
    before = table(given)
    assert before["conflict"].nunique() == 2
    for n in range(len(plans)):
        for answer in traces.keys() - {given[n]}:
            after = table([*given[:n], answer, *given[n + 1 :]])
            pd.testing.assert_frame_equal(features(after, f"u{n}"), features(before, f"u{n}"))


def test_a_series_and_its_exception_do_not_see_each_other(tmp_path):
    def table(series, exception):
        return read(
            tmp_path,
            invitation("s@google.com", at(3, 9), series, "RRULE:FREQ=DAILY;COUNT=5"),
            invitation("s@google.com", at(5, 9, 30), exception, f"RECURRENCE-ID:{at(4, 9)}"),
            invitation(f"s_R{at(8, 9)}@google.com", at(8, 9), series, "RRULE:FREQ=DAILY"),
        ).drop(columns="accepted")

    accepted = table("ACCEPTED", "DECLINED")
    pd.testing.assert_frame_equal(accepted, table("DECLINED", "ACCEPTED"))
    assert accepted["next_meeting"].tolist() == [28] * 3
    assert accepted["day_load"].tolist() == [0] * 3


@pytest.mark.parametrize(
    ("asked", "other", "known"),
    [
        ([created(10)], [created(9)], True),
        ([created(10)], [created(10)], True),
        ([created(10)], [created(11)], False),
        ([created(10)], [], True),
        ([], [created(11)], True),
        (["CREATED:19000101T120000Z"], [created(11)], True),
    ],
)
def test_events_created_later_are_not_features(tmp_path, asked, other, known):
    row = read(
        tmp_path,
        invitation("a", at(5, 9), "DECLINED", *asked),
        invitation("daily", at(3, 9), "ACCEPTED", "RRULE:FREQ=DAILY", *other, by=ANN, to=BOB),
    ).iloc[0]
    expected = [1, 0, 1, 1, 0, True] if known else [28, 28, 0, 0, 600, False]
    assert row["recent_meeting":"conflict"].tolist() == expected


def test_an_occurrence_is_known_from_when_it_took_its_place(tmp_path):
    table = read(
        tmp_path,
        event("s", at(3, 9), "RRULE:FREQ=DAILY", created(1)),
        event("s", at(4, 9), f"RECURRENCE-ID:{at(4, 9)}", "SUMMARY:Renamed", created(20)),
        event("s", at(5, 14), f"RECURRENCE-ID:{at(5, 9)}", created(20)),
        invitation("a", at(4, 9), "DECLINED", created(10)),
        invitation("b", at(5, 14), "DECLINED", created(10)),
    )
    assert table["conflict"].tolist() == [True, False]


def test_jobs_and_relationships(tmp_path):
    text = (
        "Address,Job,Relationship,Person\n"
        "Bob@Example.org,faculty,peer,\n"
        f"{BOB},,supervisor,{ANN}\n"
        f"{CY},student,subordinate,{BOB}\n"
    )
    path = write(tmp_path / "people.csv", text)
    events = [invitation(by, at(3, 9), by=by) for by in (BOB, CY, "dee@example.org")]
    for people in (path, pd.read_csv(path)):
        table = read(tmp_path, *events, people=people).fillna(
            {"inviter_job": "", "relationship": ""}
        )
        assert table["inviter_job"].tolist() == ["faculty", "student", ""]
        assert table["relationship"].tolist() == ["supervisor", "", ""]


def test_spellings_of_a_job_are_merged(tmp_path):
    jobs = ["Chargé d'études.", "chargé d'études", "charge\u0301\xa0d'études"]
    people = pd.DataFrame({"address": [BOB, CY, BOB], "job": jobs})
    table = read(tmp_path, *(invitation(by, at(3, 9), by=by) for by in (BOB, CY)), people=people)
    assert table["inviter_job"].tolist() == ["chargé d'études"] * 2


def test_bad_tables_of_people(tmp_path):
    def attempt(**columns):
        read(tmp_path, invitation("a", at(3, 9)), people=pd.DataFrame(columns))

    with pytest.raises(hs.InputError, match=r"needs the column 'address'.* are 'name', 'job'"):
        attempt(name=["Bob"], job=["faculty"])
    with pytest.raises(hs.InputError, match="more than one job"):
        attempt(address=[BOB, BOB], job=["faculty", "student"])
    with pytest.warns(hs.DataWarning, match="none of the organisers"):
        attempt(address=[CY], job=["faculty"])
