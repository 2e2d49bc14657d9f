import doctest

import numpy as np
import pandas as pd
import pytest

import headstart as hs
from headstart.meetings import advice
from headstart.meetings.reasons import reasons_for

pytestmark = pytest.mark.filterwarnings("ignore:The label can be read")


@pytest.fixture(scope="module")
def invitations(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calendars")
    hs.datasets.write_calendars(folder, people=3, weeks=6)
    return hs.meetings.read_calendars(folder, people=folder / "people.csv")


def answering(invitations, answers):
    """Every fifth is left unanswered."""
    answers = pd.Series(answers, dtype="boolean")
    return invitations.assign(accepted=answers.mask(invitations.index % 5 == 0))


def test_the_rule_that_people_follow_is_the_first_reason(invitations):
    found = hs.meetings.advise(answering(invitations, ~invitations["conflict"]))
    clashing = invitations["conflict"][found.index]
    assert found["probability"][clashing].max() < 0.5 < found["probability"][~clashing].min()
    assert found["reasons_against"][clashing].str.startswith("clashes with a").all()
    assert found["reasons_for"][~clashing].str.startswith("no clash").all()


def test_an_id_that_gives_the_answer_away_changes_nothing(invitations):
    telling = invitations.assign(uid=invitations["accepted"].astype(str))
    found, expected = (hs.meetings.advise(t).drop(columns="uid") for t in (telling, invitations))
    pd.testing.assert_frame_equal(found, expected)


def test_random_answers_get_no_confident_advice(invitations):
    tossed = np.random.default_rng(0).random(len(invitations)) < 0.5
    found = hs.meetings.advise(answering(invitations, tossed))
    # A person's rate alone, from some 35 answers, has a standard error of 0.085.
    assert abs(found["probability"] - 0.5).mean() < 0.17


def test_a_column_of_ones_own_is_a_feature(invitations):
    lunch = np.random.default_rng(0).random(len(invitations)) < 0.5
    found = hs.meetings.advise(answering(invitations.assign(free_lunch=lunch), lunch))
    assert found["reasons_for"][lunch[found.index]].str.startswith("free lunch: True").all()


def test_two_answers_without_subjects_or_inviters_are_enough(invitations):
    few = invitations[:3].assign(subject=None, organiser=None)
    with pytest.warns(hs.DataWarning, match="only 2 answers"):
        found = hs.meetings.advise(answering(few, [True, True, False]))
    assert 0 < found["probability"].item() < 1


def test_columns_that_say_the_same_make_one_reason_and_small_ones_none():
    row = {"conflict": False, "free_slot": 90.0, "duration": 2880.0, "attendees": 2}
    parts = {"conflict": 0.5, "free_slot": -0.2, "duration": -0.4, "attendees": 0.05}
    assert reasons_for(pd.Series(row), pd.Series(parts)) == (
        "no clash, in a gap of 1 h 30 min",
        "lasts 2 days",
    )


def test_another_table_is_refused(invitations):
    with pytest.raises(hs.InputError, match="read_calendars"):
        hs.meetings.advise(invitations.drop(columns="accepted"))


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(advice) == (0, 5)
