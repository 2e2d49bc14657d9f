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

    The manual describes [the simulation and its features](../simulated-data.md#meetings).

    Parameters
    ----------
    random_state : int or None, default=0
        Each seed gives different people. None gives new ones on every call.

    Returns
    -------
    DataFrame
        `person` is the task, and has 99 to 400 rows in no order of time. `group` is "military" (8
        people) or "research" (13). Then come 15 features, and `accepted`, which is "yes" or "no".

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
