"""The 15 features of a request, after Table 1 of Marx and others."""

from bisect import bisect_left
from functools import partial

import pandas as pd

from headstart.datasets.calendars import NOON
from headstart.datasets.invitations import Request

_IMPORTANCE = ["unimportant", "possibly important", "important", "very important", "critical"]
_LOADS = ["very light", "light", "moderate", "busy", "very busy", "full"]
_LOAD_LIMITS = [0.15, 0.3, 0.45, 0.6, 0.75]
_SPANS = ["up to 15 min", "16-30 min", "31-60 min"]
_DAY_LIMITS = [0, 3, 6]
_MILITARY_JOBS = ["military officer", "military planner"]
_PLACES = ["local", "away"]

_ordered, _unordered = partial(pd.CategoricalDtype, ordered=True), pd.CategoricalDtype
FEATURES = {
    "start_time": _unordered(["morning", "afternoon", "early", "mid-day", "late"]),
    "duration": _ordered([*_SPANS, "over 60 min"]),
    "urgency": _ordered(_IMPORTANCE),
    "topic_importance": _ordered(_IMPORTANCE),
    "inviter_job": _unordered(
        [*_MILITARY_JOBS, "student", "faculty", "administrator", "funding agent"]
    ),
    "relationship": _unordered(["subordinate", "peer", "supervisor", "family member", "other"]),
    "recent_meeting": _ordered(["same day", "1-3 days ago", "4-6 days ago", "a week ago or more"]),
    "next_meeting": _ordered(["same day", "in 1-3 days", "in 4-6 days", "in a week or more"]),
    "day_load": _ordered(_LOADS),
    "half_day_load": _ordered(_LOADS),
    "free_slot": _ordered([*_SPANS, "61-90 min", "91-135 min", "over 135 min"]),
    "conflict": _unordered(["absent", "present"]),
    "conflict_importance": _ordered(_IMPORTANCE),
    "conflict_frequency": _unordered(["no conflict", "one-time", "occasional", "regular"]),
    "conflict_location": _unordered(
        [f"{place}, conflict {other}" for place in _PLACES for other in ["absent", *_PLACES]]
    ),
}
_LEVELS = {name: list(dtype.categories) for name, dtype in FEATURES.items()}


def describe(request: Request) -> dict[str, str]:
    """What the table shows of a request, which is less than the recipient knows."""
    binned: dict[str, tuple[float, list[float] | list[int]]] = {
        "duration": (request.minutes, [15, 30, 60]),
        "recent_meeting": (request.days_since_meeting, _DAY_LIMITS),
        "next_meeting": (request.days_until_meeting, _DAY_LIMITS),
        "day_load": (request.day_load, _LOAD_LIMITS),
        "half_day_load": (request.half_day_load, _LOAD_LIMITS),
        "free_slot": (request.free_minutes, [15, 30, 60, 90, 135]),
    }
    return {
        "start_time": _start_time(request),
        "urgency": _IMPORTANCE[request.urgency],
        "topic_importance": _IMPORTANCE[request.topic_importance],
        "inviter_job": request.inviter.job,
        "relationship": request.inviter.relationship,
        **{name: _LEVELS[name][bisect_left(tops, value)] for name, (value, tops) in binned.items()},
        **_describe_conflict(request),
    }


def _start_time(request: Request) -> str:
    if request.flexible:
        return "morning" if request.start < NOON else "afternoon"
    if request.start < 9 * 60:
        return "early"
    return "mid-day" if request.start < 16 * 60 else "late"


def _describe_conflict(request: Request) -> dict[str, str]:
    conflict = request.conflict
    place = _PLACES[conflict.away] if conflict else "absent"
    return {
        "conflict": "present" if conflict else "absent",
        "conflict_importance": _IMPORTANCE[conflict.importance if conflict else 0],
        "conflict_frequency": conflict.frequency if conflict else "no conflict",
        "conflict_location": f"{_PLACES[request.away]}, conflict {place}",
    }
