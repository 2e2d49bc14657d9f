"""The simulated table of meeting requests."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.settings import require_count
from headstart.datasets.calendars import DAYS, make_calendar
from headstart.datasets.features import FEATURES, describe
from headstart.datasets.invitations import make_request
from headstart.datasets.people import make_person
from headstart.datasets.preferences import accepts, make_preferences

_GROUP_SIZES = {"military": 8, "research": 13}
_FEWEST, _MOST, _TOTAL = 99, 400, 3966


def make_meetings(random_state: int | None = 0) -> pd.DataFrame:
    """Simulate 3,966 requests for meetings, and whether each of 21 people accepted theirs.

    The setting is that of Marx, Rosenstein, Dietterich and Kaelbling, "Two Algorithms for Transfer
    Learning". No row comes from their study or from a real person, so a result on this table says
    how a method does on the simulation, not on their people.

    Parameters
    ----------
    random_state : int or None, default=0
        Each seed gives different people. None gives new ones on every call.

    Returns
    -------
    DataFrame
        `person` is the task, and has 99 to 400 rows in no order of time. `group` is "military" (8
        people) or "research" (13). Then come 15 features, and `accepted`, which is "yes" or "no".

    Notes
    -----
    **The simulation**

    1. Each person has 5 to 9 projects and 15 to 30 contacts.
    2. Their calendar holds eight weeks of weekly, fortnightly and single meetings. Desk work grows
       before a project's deadline.
    3. Requests come from contacts, and fall in the last two weeks. Each is judged on its own.
    4. A decision weighs the meeting's topic, its urgency and the inviter's standing against the
       person's bar, which a full day or a clash raises. Mood blurs close calls, and 1% to 6% of
       the answers are slips.

    The sizes and features are the paper's. The rules and their constants are ours, and were fixed
    before we ran the papers' experiments on them. Three traits are built in because the paper's
    section 3.3 reports or supposes them:

    - People decide on different features. Everyone minds a clash. Importance, rank and a full day
      each matter to two people in three. Each person also has 3 to 5 concerns, for or against: one
      likes early meetings, and another avoids them.
    - Some values, 17 of the 73 levels, occur in one group only. Only the military have officers,
      planners and anything `critical`. Only researchers have the other four jobs, family,
      fortnightly meetings, meetings away and requests that name no time.
    - The military are harder to predict. Their mood, which no feature shows, swings twice as far.

    **The features** are each a `pd.Categorical` that declares all its levels.

    | column | levels | ordered |
    |---|---|---|
    | `start_time`, `relationship` | 5 each | no |
    | `inviter_job`, `conflict_location` | 6 each | no |
    | `conflict` | 2 | no |
    | `conflict_frequency` | 4 | no |
    | `duration`, `recent_meeting`, `next_meeting` | 4 each | yes |
    | `urgency`, `topic_importance`, `conflict_importance` | 5 each | yes |
    | `day_load`, `half_day_load`, `free_slot` | 6 each | yes |

    Without a conflict, `conflict_importance` is `unimportant`. In `start_time`, `early` is before
    9:00 and `late` is from 16:00, while `morning` and `afternoon` mean that the inviter named no
    time.

    A model sees an indicator for each level, and one fewer for an ordered column, which makes 64.
    The paper also counts 64, but gives every level of urgency and importance an indicator, and
    does not list its ordered columns. `headstart reproduce` follows it for those three columns,
    which makes 67.

    Examples
    --------
    >>> from headstart.datasets import make_meetings
    >>> meetings = make_meetings()
    >>> X, y = meetings.drop(columns=["group", "accepted"]), meetings["accepted"]
    >>> X.shape, X["person"].nunique()
    ((3966, 16), 21)
    """
    if random_state is not None:
        require_count("random_state", random_state, least=0)
    rng = np.random.default_rng(random_state)
    people = [(group, index + 1) for group, size in _GROUP_SIZES.items() for index in range(size)]
    rows = [
        {"person": f"{group}-{number:02}", "group": group, **row}
        for (group, number), count in zip(people, _request_counts(rng, len(people)), strict=True)
        for row in _answered_requests(rng, group, count)
    ]
    return pd.DataFrame(rows, columns=["person", "group", *FEATURES, "accepted"]).astype(FEATURES)


def _request_counts(rng: np.random.Generator, people: int) -> Array:
    """Uneven counts with the paper's smallest, largest and total."""
    others = people - 2
    while True:
        shares = rng.dirichlet(np.full(others, 2.0))
        counts = _FEWEST + rng.multinomial(_TOTAL - _MOST - _FEWEST * (others + 1), shares)
        if counts.max() <= _MOST:
            return rng.permutation([_FEWEST, _MOST, *counts])


def _answered_requests(rng: np.random.Generator, group: str, count: int) -> Iterator[dict]:
    """One new person's rows. As in the study, accepting a request does not book it."""
    person = make_person(rng, group, DAYS)
    calendar = make_calendar(rng, person)
    preferences = make_preferences(rng, group)
    for _ in range(count):
        request = make_request(rng, person, calendar)
        accepted = accepts(rng, preferences, request)
        yield describe(request) | {"accepted": "yes" if accepted else "no"}
