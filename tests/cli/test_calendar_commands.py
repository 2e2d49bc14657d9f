"""`headstart meetings`, and calendars as the DATA of the other commands."""

import io
import json
import shutil
import sys
import zipfile

import pandas as pd
import pytest
from simulated_calendars import set_answers, shuffle_answers

import headstart as hs

ANN = "ann@example.org"
QUICK = "--effort", "linear"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calendars")
    hs.datasets.write_calendars(folder, people=3, weeks=4)
    return folder


@pytest.fixture
def team(written, tmp_path):
    return shutil.copytree(written, tmp_path / "team")


def table(captured):
    return pd.read_csv(io.StringIO(captured.out))


def edit(path, old, new):
    data = path.read_bytes()
    assert old.encode() in data
    path.write_bytes(data.replace(old.encode(), new.encode()))


def test_the_list_the_table_and_the_json_agree(run, team):
    words = "meetings", team, "--people", team / "people.csv", "--for", "Ann@Example.org"
    printed = run(*words).out
    rows = json.loads(run(*words, "--json", "-o", "advice.csv").out)["invitations"]
    saved = pd.read_csv("advice.csv")
    own = hs.meetings.read_calendars(team / "ann.ics")
    assert saved["uid"].tolist() == own["uid"][own["accepted"].isna()].tolist()
    assert saved["probability"].tolist() == pytest.approx([row["probability"] for row in rows])
    assert f"{ANN} accepted {own['accepted'].sum()} of {own['accepted'].count()}\n" in printed
    for row in rows:
        assert f"{row['start'][:10]} {row['start'][11:16]}  {row['subject']}, from" in printed
        assert row["reasons_for"] in printed and row["reasons_against"] in printed


@pytest.mark.filterwarnings("ignore:Found no accepted")
def test_a_lone_calendar_and_a_person_without_answers_get_advice(run, team):
    assert len(json.loads(run("meetings", team / "ann.ics", "--json").out)["invitations"]) == 3
    set_answers(team / "ann.ics", "NEEDS-ACTION")
    printed = run("meetings", team, "--for", ANN).out
    assert f"{ANN} has no answers yet" in printed
    assert printed.count("%  ") == len(hs.meetings.read_calendars(team).query("person == @ANN"))


def test_since_leaves_out_earlier_meetings(run, team):
    starts = hs.meetings.read_calendars(team).query("accepted.isna()")["start"].dt.date
    printed = run("meetings", team, "--since", starts.max()).out
    assert printed.count("%  ") == (starts == starts.max()).sum() < len(starts)
    assert "No invitation since 2030-01-01" in run("meetings", team, "--since", "2030-01-01").err


def test_subjects_stay_text(run, team):
    edit(team / "ann.ics", "SUMMARY:", "SUMMARY:=1+1 [bold]\x1b[2J\\n  99%  ")
    printed = run("meetings", team / "ann.ics").out
    assert printed.count("=1+1 [bold]\\x1b[2J\\n  99%") == 3 and "\x1b" not in printed
    run("meetings", team / "ann.ics", "-o", "advice.csv")
    assert pd.read_csv("advice.csv")["subject"].str.startswith("'=1+1").all()


def test_owner_says_whose_a_calendar_is(run, team):
    edit(team / "ann.ics", f"X-WR-CALNAME:{ANN}", "X-WR-CALNAME:Work")
    edit(team / "ann.ics", "END:VEVENT", "ATTENDEE:mailto:all@example.org\r\nEND:VEVENT")
    assert "--owner" in run("meetings", team / "ann.ics", status=2).err
    assert f"{ANN} accepted" in run("meetings", team / "ann.ics", "--owner", ANN).out


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("ACCEPTED", "Every answered invitation was accepted"), ("TENTATIVE", "nothing to learn")],
)
def test_answers_that_teach_nothing_are_named(run, team, answer, cause):
    set_answers(team / "ann.ics", answer)
    assert cause in run("meetings", team / "ann.ics", status=2).err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("meetings team --for anne@example.org", f"Did you mean '{ANN}'"),
        ("meetings team --people team/people.csv -o team/people.csv", "also an input"),
        ("meetings team/people.csv", "is not a calendar"),
        ("meetings team/ann.ics team/people.csv", "--people"),
        ("fit team -o team/ann.ics", "also an input"),
        ("fit team/ann.ics team/people.csv -o m", "calendars or tables, not both"),
        ("fit team/people.csv --owner ann -o m", "are for calendars"),
    ],
)
def test_mistakes_are_named(run, team, words, cause):
    assert cause in run(*words.split(), status=2).err


def test_a_missing_extra_is_named(run, team, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("headstart.meetings")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "icalendar", None)
    assert "calendars extra" in run("meetings", team, status=2).err


def test_a_model_is_fitted_kept_up_and_asked_from_calendars(run, team):
    invitations, people = hs.meetings.read_calendars(team), ("--people", team / "people.csv")
    with zipfile.ZipFile("export.zip", "w") as archive:
        for name in ("ben.ics", "carla.ics"):
            archive.write(team / name, name)
    fitted = run("fit", "export.zip", *people, *QUICK, "-o", "m")
    assert "Skipped 6 unanswered invitations" in fitted.err
    assert "--people" in run("predict", "m", team, status=2).err

    run("adapt", "m", team, *people)
    edit(team / "ann.ics", "NEEDS-ACTION", "DECLINED")
    run("adapt", "m", team, *people)
    held = hs.load("m").labels()
    assert held["uid"].notna().all()
    assert len(held) == invitations["accepted"].count() + 3  # no answer counts twice

    predicted = table(run("predict", "m", team, *people))
    assert predicted["uid"].tolist() == invitations["uid"].tolist()
    means = predicted.groupby("accepted")["p_True"].mean()
    assert means[True] > means[False]
    waiting = invitations.query("accepted.isna() and person == 'ben@example.org'")["uid"]
    for command in ("suggest", "rank"):
        chosen = table(run(command, "m", team, *people, "--for", "ben@example.org", "-n", 5))
        assert set(chosen["uid"]) == set(waiting)


def test_a_week_declined_in_a_series_is_a_label_of_its_own(run, team):
    def event(extra, answer):
        return (
            f"BEGIN:VEVENT\r\nUID:series\r\n{extra}\r\nDURATION:PT1H\r\n"
            f"ORGANIZER:mailto:ben@example.org\r\nATTENDEE;PARTSTAT={answer}:mailto:{ANN}\r\n"
            "END:VEVENT\r\n"
        )

    before = hs.meetings.read_calendars(team)["accepted"].count()
    series = event("DTSTART:20260105T080000Z\r\nRRULE:FREQ=WEEKLY;COUNT=4", "ACCEPTED")
    week = event("DTSTART:20260112T080000Z\r\nRECURRENCE-ID:20260112T080000Z", "DECLINED")
    edit(team / "ann.ics", "END:VCALENDAR", f"{series}{week}END:VCALENDAR")
    run("fit", team, "--task", "person", "--label", "accepted", *QUICK, "-o", "m")
    assert len(hs.load("m").labels()) == before + 2


def test_a_folder_with_tables_still_stands_for_its_tables(run, team):
    (team / "people.csv").unlink()
    pd.DataFrame({"who": list("aabb"), "x": [1, 2, 3, 4], "y": list("pqpq")}).to_csv(
        team / "table.csv", index=False
    )
    fitted = run("fit", team, "--task", "who", "--label", "y", *QUICK, "-o", "m")
    assert "Skipped the calendars" in fitted.err and "4 rows of 2 tasks" in fitted.err


def test_transfer_helps_until_the_answers_in_the_files_are_shuffled(run):
    paths = hs.datasets.write_calendars("team", people=12, weeks=8)
    words = "evaluate team --people team/people.csv --method transfer --effort linear --json"
    words += " --shots 16 --folds 3 --draws 2"

    def evaluated():
        found = json.loads(run(*words.split()).out)
        return found["conclusion"], {row["method"]: row["auc"] for row in found["curves"]}

    conclusion, areas = evaluated()
    assert conclusion == "transfer" and areas["transfer"] > 0.6
    shuffle_answers(paths, seed=0)
    conclusion, areas = evaluated()
    # With 600 test rows, the area's standard error is about 0.03.
    assert conclusion == "no-gain" and areas["transfer"] == pytest.approx(0.5, abs=0.1)
