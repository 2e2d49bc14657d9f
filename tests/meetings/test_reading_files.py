"""Files, folders and archives, and whose they are."""

import codecs
import sys
import zipfile

import pandas as pd
import pytest
from ics_text import ANN, BOB, CY, STRICT, answers, at, calendar, event, invitation, read, write

import headstart as hs

pytestmark = STRICT
ONE = calendar(invitation("a", at(3, 9), "ACCEPTED", "SUMMARY:Café"))
FROM_TWO = invitation("a", at(3, 9)), invitation("b", at(4, 9), "DECLINED", by=CY)
UNCLEAR = invitation("a", at(3, 9), "ACCEPTED", f"ATTENDEE;PARTSTAT=DECLINED:mailto:{CY}")


def test_the_name_gives_the_owner_and_else_the_usual_attendee(tmp_path):
    assert answers(read(tmp_path, UNCLEAR, name="Cy@example.org")) == [False]
    events = [invitation(f"u{n}", at(3, 9), by=(BOB, CY)[n % 2]) for n in range(9)]
    table = read(tmp_path, *events, invitation("list", at(3, 9), to="all@example.org"), name="Work")
    assert table["person"].tolist() == [ANN] * 9
    assert read(tmp_path, events[0], name=None)["person"].tolist() == [ANN]


def test_an_unclear_owner_is_asked_for(tmp_path):
    with pytest.raises(hs.InputError, match=r"Whose calendar is .*export.ics\? [^@]*$"):
        read(tmp_path, UNCLEAR, name="Work")
    assert answers(read(tmp_path, UNCLEAR, name="Work", owner="mailto:CY@example.org")) == [False]
    path = write(tmp_path / f"{CY}.ics", calendar(UNCLEAR, name="Work"))
    assert answers(hs.meetings.read_calendars(path)) == [False]
    with pytest.raises(hs.InputError, match=r"not an attendee[^@]*$"):
        read(tmp_path, UNCLEAR, owner="anne@example.org")


def test_an_owner_invited_under_another_address(tmp_path):
    with pytest.raises(hs.InputError, match=r"no invitations to 'a@example\.com'"):
        read(tmp_path, *FROM_TWO, name="a@example.com")
    assert answers(read(tmp_path, *FROM_TWO, name="a@example.com", owner=ANN)) == [True, False]


def test_a_team_shares_a_meeting_but_not_its_answers(tmp_path):
    write(tmp_path / "ann.ics", calendar(UNCLEAR, event("own", at(3, 9))))
    write(tmp_path / "more" / "cy.ICS", calendar(UNCLEAR, name=CY))
    write(tmp_path / "._ann.ics", b"\0\5")
    write(tmp_path / "notes.txt", "not a calendar")
    table = hs.meetings.read_calendars(str(tmp_path))
    assert table[["person", "accepted", "conflict"]].to_numpy().tolist() == [
        [ANN, True, True],
        [CY, False, False],
    ]
    pd.testing.assert_frame_equal(table, hs.meetings.read_calendars(tmp_path, owner=ANN))


def test_one_persons_files_are_joined_and_the_latest_copy_wins(tmp_path):
    old = calendar(
        invitation("a", at(3, 9), "NEEDS-ACTION"),
        invitation("b", at(4, 9), "ACCEPTED", "SEQUENCE:0"),
        invitation("c", at(5, 9), "ACCEPTED", "LAST-MODIFIED:20250201T000000Z"),
    )
    new = calendar(
        invitation("a", at(3, 9), "ACCEPTED"),
        invitation("b", at(4, 11), "TENTATIVE", "SEQUENCE:1"),
        invitation("c", at(5, 9), "DECLINED", "LAST-MODIFIED:20250202T000000Z"),
    )
    home = write(tmp_path / "home.ics", calendar(event("dentist", at(5, 9)), name="Home"))
    for texts in [(old, new), (new, old), (old + new, new)]:
        paths = [write(tmp_path / f"{n}.ics", text) for n, text in enumerate(texts)]
        table = hs.meetings.read_calendars([*paths, home, home], owner=ANN)
        assert answers(table) == [True, None, False]
        assert table["day_load"].tolist() == [0, 0, 1]
    with pytest.warns(hs.DataWarning, match=r"Skipped .*home.ics: no event lists its attendees"):
        assert not hs.meetings.read_calendars(tmp_path)["conflict"].any()


def test_events_without_a_uid_stay_apart(tmp_path):
    table = read(tmp_path, invitation("", at(3, 9)), invitation("", at(3, 9), by=CY))
    assert table["uid"].nunique() == 2


def test_googles_zip(tmp_path):
    day = event("day", ";VALUE=DATE:20200303", "RRULE:FREQ=YEARLY", minutes=None)
    members = {
        f"{ANN}.ics": calendar(*FROM_TWO),
        "Birthdays.ics": calendar(day, name="addressbook#contacts@group.v.calendar.google.com"),
        "Holidays.ics": calendar(day, name="Holidays in France"),
        "Family.ics": calendar(event("school", at(4, 9)), name="Family"),
        "Team.ics": calendar(UNCLEAR, name="Team"),
        f"__MACOSX/._{ANN}.ics": "\0\5",
    }
    with zipfile.ZipFile(tmp_path / "export.ical.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    with pytest.warns(hs.DataWarning, match="Skipped") as caught:
        table = hs.meetings.read_calendars(tmp_path / "export.ical.zip")
    assert [str(w.message).split()[1] for w in caught] == [
        "Birthdays.ics",
        "Holidays.ics",
        "Team.ics",
    ]
    assert table["conflict"].tolist() == [False, True]


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + ONE.encode(),
        ONE.encode("utf-16"),
        ONE.encode("cp1252"),
        ONE.replace("\r\n", "\n").encode(),
        ONE.replace("\r\n", "\r").encode(),
        ONE.replace("mailto:ann", "mailto:a\r\n nn").replace("\r\n", " \r\n").encode(),
        ONE.replace("mailto:ann", "mail\r\n to:a\r\n\tnn").encode(),
        ONE.encode().replace(b"\xc3\xa9", b"\xc3\r\n \xa9"),
    ],
    ids=["BOM", "UTF-16", "Windows", "LF", "CR", "padded", "folded", "folded in a letter"],
)
def test_encodings_and_folded_lines(tmp_path, data):
    table = hs.meetings.read_calendars(write(tmp_path / "a.ics", data))
    assert table[["subject", "accepted"]].to_numpy().tolist() == [["Café", True]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ics", "", "it is empty"),
        ("a.ics", "<html>Sign in</html>", "not a calendar"),
        ("a.ics", ONE[:150], "cut short"),
        ("a.ics", ONE.removesuffix("END:VCALENDAR\r\n"), "cut short"),
        ("a.ics", ONE.replace("END:VEVENT\r\n", ""), "damaged"),
        ("a.zip", "PK\3\4", "cannot be unzipped"),
        ("a.zip", "PK\5\6" + "\0" * 18, "holds no .ics file"),
        ("a.ics", calendar(), "there are no events"),
        ("a.ics", calendar(event("a", at(3, 9))), "no event lists its attendees"),
    ],
)
def test_a_message_names_the_file_and_the_cause(tmp_path, name, text, message):
    with pytest.raises(hs.InputError, match=f"{name}.*{message}"):
        hs.meetings.read_calendars(write(tmp_path / name, text))


def test_a_space_before_a_fold_is_kept(tmp_path):
    table = read(tmp_path, invitation("a", at(3, 9), "ACCEPTED", "SUMMARY:Big \r\n plan"))
    assert table["subject"].tolist() == ["Big plan"]


def test_nothing_to_read(tmp_path):
    for paths, message in [([], "No calendars"), (tmp_path, "holds no"), (tmp_path / "a", "exist")]:
        with pytest.raises(hs.InputError, match=message):
            hs.meetings.read_calendars(paths)


def test_missing_answers_are_named(tmp_path):
    with pytest.warns(hs.DataWarning, match=f"no declined invitations for '{ANN}'. Some programs"):
        read(tmp_path, FROM_TWO[0])
    with pytest.warns(hs.DataWarning, match="no accepted or declined invitations"):
        read(tmp_path, invitation("a", at(3, 9), "NEEDS-ACTION"))


def test_a_complete_export_draws_no_warning(tmp_path, recwarn):
    assert len(read(tmp_path, *FROM_TWO)) == 2
    assert not [w for w in recwarn if w.category is hs.DataWarning]


def test_one_of_a_team_without_attendees_is_named(tmp_path):
    write(tmp_path / "ann.ics", calendar(*FROM_TWO))
    write(tmp_path / "bob.ics", calendar(event("a", at(3, 9)), name=BOB))
    with pytest.warns(hs.DataWarning, match=r"bob\.ics', no event lists its attendees"):
        assert set(hs.meetings.read_calendars(tmp_path)["person"]) == {ANN}


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "headstart.meetings", raising=False)
    monkeypatch.setitem(sys.modules, "recurring_ical_events", None)
    with pytest.raises(ImportError, match="calendars extra"):
        import headstart.meetings  # noqa: F401
