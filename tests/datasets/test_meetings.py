import pandas as pd
import pytest

from headstart.datasets import make_meetings
from headstart.datasets.calendars import Activity, Day
from headstart.errors import InputError


@pytest.fixture(scope="module", params=[0, 1])
def meetings(request):
    return make_meetings(request.param)


def test_the_sizes_are_the_papers(meetings):
    sizes = meetings["person"].value_counts()
    assert (sizes.min(), sizes.max(), sizes.sum()) == (99, 400, 3966)
    assert meetings.groupby("group")["person"].nunique().to_dict() == {
        "military": 8,
        "research": 13,
    }


def test_every_declared_level_occurs(meetings):
    features = meetings.drop(columns=["person", "group", "accepted"])
    assert features.shape[1] == 15
    assert features.notna().all(axis=None)
    assert features.nunique().sum() == 73
    assert sum(len(dtype.categories) - dtype.ordered for dtype in features.dtypes) == 64


def test_features_agree_with_each_other(meetings):
    free = meetings["conflict"] == "absent"
    assert (free == (meetings["conflict_frequency"] == "no conflict")).all()
    assert (free == meetings["conflict_location"].str.endswith("absent")).all()
    assert not (free & (meetings["free_slot"].cat.codes < meetings["duration"].cat.codes)).any()


def test_each_group_has_values_that_the_other_never_shows(meetings):
    values = pd.get_dummies(meetings.drop(columns=["person", "group", "accepted"]))
    military, research = values.groupby(meetings["group"]).any().to_numpy()
    assert (military & ~research).sum() >= 5
    assert (research & ~military).sum() >= 12


def test_everyone_gives_both_answers_and_conflicts_deter(meetings):
    assert (meetings.groupby("person")["accepted"].nunique() == 2).all()
    rates = (meetings["accepted"] == "yes").groupby(meetings["conflict"], observed=True).mean()
    assert rates["absent"] > rates["present"] + 0.1


@pytest.mark.parametrize("group", ["military", "research"])
def test_people_react_in_opposite_directions(meetings, group):
    rows = meetings[meetings["group"] == group]
    conditions = [
        rows["start_time"] == "early",
        rows["start_time"] == "late",
        rows["inviter_job"].isin(["student", "military officer"]),
        rows["recent_meeting"] <= "1-3 days ago",
        rows["half_day_load"] >= "busy",
        rows["free_slot"] == "over 135 min",
    ]
    scores = [z_scores(rows, holds) for holds in conditions]
    assert any(score.min() < -2.5 and score.max() > 2.5 for score in scores)


def z_scores(rows, holds):
    """For each person, how far a condition moves their acceptance, in standard errors."""
    answers = (rows["accepted"] == "yes").groupby(rows["person"])
    residuals = (rows["accepted"] == "yes") - answers.transform("mean")
    centred = holds - holds.groupby(rows["person"]).transform("mean")
    sums = pd.DataFrame({"cross": residuals * centred, "squares": centred**2})
    sums = sums.groupby(rows["person"]).sum()
    return sums["cross"] / (sums["squares"] * answers.var()) ** 0.5


def test_a_day_measures_its_gaps_and_load():
    booked = [Activity(start, start + 60, None, 2, "regular", False) for start in (540, 720)]
    day = Day(booked, desk_minutes=72)
    assert [day.free_minutes(time) for time in (480, 540, 600, 780)] == [120, 0, 120, 360]
    assert day.load(420, 720) == pytest.approx(0.2 + 0.1)


def test_the_seed_decides_the_table():
    first = make_meetings()
    assert first.equals(make_meetings(0))
    assert not first.equals(make_meetings(1))


@pytest.mark.parametrize("seed", [-1, 0.5, "a"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(InputError, match="random_state"):
        make_meetings(seed)
