import doctest
from datetime import date

import pandas as pd
import pytest
import recurring_ical_events
from icalendar import Calendar

import headstart as hs
from headstart.datasets import exports


def written(folder, **settings):
    return hs.datasets.write_calendars(folder, **{"people": 2, "weeks": 3} | settings)


def answer_of(event, owner):
    return next(each.params["partstat"] for each in event["attendee"] if each.email == owner)


def test_the_seed_decides_the_files(tmp_path):
    first, again, other = (
        [path.read_bytes() for path in written(tmp_path / name, random_state=seed)]
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    assert first == again != other


def test_invitations_come_before_their_meetings_and_the_latest_are_unanswered(tmp_path):
    calendar = Calendar.from_ical(written(tmp_path)[0].read_bytes())
    owner = "ann@example.org"
    assert calendar["x-wr-calname"] == owner
    assert len({event["uid"] for event in calendar.events}) == len(calendar.events)
    assert all(event["created"].dt < event.start for event in calendar.events)
    invitations = [e for e in calendar.events if e["organizer"].email != owner and "rrule" not in e]
    answers = [answer_of(e, owner) for e in sorted(invitations, key=lambda e: e["created"].dt)]
    assert 15 <= len(answers) <= 30
    assert set(answers[:-3]) == {"ACCEPTED", "DECLINED"}
    assert answers[-3:] == ["NEEDS-ACTION"] * 3


def test_series_keep_their_hour_in_summer_and_never_clash_with_standing_meetings(tmp_path):
    calendar = Calendar.from_ical(written(tmp_path, people=1, weeks=13)[0].read_bytes())
    series = {event["uid"]: event.start.time() for event in calendar.events if "rrule" in event}
    events = recurring_ical_events.of(calendar).between(date(2026, 1, 1), date(2027, 1, 1))
    held = [event for event in events if event["uid"] in series]
    assert len(held) >= 7 * len(series) > 0
    assert all(event.start.time() == series[event["uid"]] for event in held)
    own = [e for e in events if e["uid"] in series or e["organizer"].email == "ann@example.org"]
    spans = sorted((event.start, event.end) for event in own)
    assert all(spans[i][1] <= spans[i + 1][0] for i in range(len(spans) - 1))


def test_every_inviter_is_among_the_people(tmp_path):
    paths = written(tmp_path)
    people = pd.read_csv(tmp_path / "people.csv")
    assert people["address"].is_unique and people["address"].str.endswith("@example.org").all()
    for path in paths:
        owner = f"{path.stem}@example.org"
        inviters = {e["organizer"].email for e in Calendar.from_ical(path.read_bytes()).events}
        assert inviters - {owner} <= set(people["address"][people["person"] == owner])


@pytest.mark.parametrize("setting", [{"people": 0}, {"weeks": 1.5}, {"random_state": -1}])
def test_bad_settings_write_nothing(tmp_path, setting):
    with pytest.raises(hs.InputError, match=next(iter(setting))):
        written(tmp_path / "team", **setting)
    assert not (tmp_path / "team").exists()


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(exports) == (0, 4)
