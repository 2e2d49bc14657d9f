"""How a simulated person decides: what a meeting is worth, against what it would cost them.

This follows section 3.3 of Marx and others. People in both groups decide on different features,
some react to one feature in opposite ways, and the military are the harder to predict.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from headstart.datasets.invitations import Request
from headstart.datasets.people import CRITICAL

_Concern = tuple[Callable[[Request], bool], float]

# What a person may care about, and the chance that one who cares is for it and not against it.
_COMMON: list[_Concern] = [
    (lambda request: request.start < 9 * 60, 0.5),
    (lambda request: request.start >= 16 * 60, 0.5),
    (lambda request: request.minutes > 45, 0.2),
    (lambda request: request.days_since_meeting <= 3, 0.5),
    (lambda request: request.days_until_meeting <= 3, 0.5),
    # Some pack meetings together, to keep the rest of the week clear.
    (lambda request: request.half_day_load > 0.45, 0.5),
    (lambda request: request.free_minutes > 135, 0.5),
]
_CONCERNS: dict[str, list[_Concern]] = {
    "military": [
        *_COMMON,
        (lambda request: request.inviter.job == "military officer", 0.5),
        (lambda request: request.inviter.job == "military planner", 0.5),
        (lambda request: request.urgency == CRITICAL, 1.0),
    ],
    "research": [
        *_COMMON,
        (lambda request: request.flexible, 0.5),
        (lambda request: request.away, 0.2),
        (lambda request: request.inviter.job == "student", 0.5),
        (lambda request: request.inviter.job == "faculty", 0.5),
        (lambda request: request.inviter.job == "administrator", 0.5),
        (lambda request: request.inviter.job == "funding agent", 1.0),
    ],
}
_STANDING = {"supervisor": 1.0, "family member": 1.0, "peer": 0, "subordinate": -0.3, "other": -0.7}
_MIDDLING = CRITICAL / 2


@dataclass(frozen=True)
class Preferences:
    """All amounts are in steps of the importance scale."""

    bar: float  # What a meeting must be worth on an empty day.
    regard_for_importance: float
    trust_in_urgency: float  # From 0, judging by the topic alone, to 1, by the inviter's word.
    deference: float
    full_day: float
    reluctance_to_move: float
    skips_regulars: bool
    concerns: list[_Concern]
    mood: float  # How far things that no feature shows can move a decision.
    slips: float


def make_preferences(rng: np.random.Generator, group: str) -> Preferences:
    """Everyone minds a clash. Importance, rank and a full day each matter to two in three."""
    importance, rank, load = rng.random(3) < 2 / 3
    concerns = _CONCERNS[group]
    chosen = rng.choice(len(concerns), rng.integers(3, 6), replace=False)
    strength = rng.uniform(1.5, 3)
    return Preferences(
        bar=rng.uniform(0.5, 2),
        regard_for_importance=importance * rng.uniform(0.5, 1.5),
        trust_in_urgency=rng.uniform(0, 1),
        deference=rank * rng.uniform(0.5, 2),
        full_day=rng.uniform(0.4, 0.9) if load else np.inf,
        reluctance_to_move=rng.uniform(0, 3),
        skips_regulars=rng.random() < 0.5,
        concerns=[
            (applies, strength if rng.random() < favour else -strength)
            for applies, favour in (concerns[index] for index in chosen)
        ],
        mood=rng.uniform(0.5, 1.5) * (2 if group == "military" else 1),
        slips=rng.uniform(0.01, 0.06),
    )


def accepts(rng: np.random.Generator, preferences: Preferences, request: Request) -> bool:
    mood = rng.uniform(-preferences.mood, preferences.mood)
    willing = _worth(preferences, request) + mood > _cost(preferences, request)
    return bool(willing) != (rng.random() < preferences.slips)


def _felt(preferences: Preferences, importance: float) -> float:
    """To someone with no regard for importance, every meeting is middling."""
    return _MIDDLING + preferences.regard_for_importance * (importance - _MIDDLING)


def _worth(preferences: Preferences, request: Request) -> float:
    trust = preferences.trust_in_urgency
    merit = _felt(preferences, trust * request.urgency + (1 - trust) * request.topic_importance)
    standing = preferences.deference * _STANDING[request.inviter.relationship]
    liking = sum(amount for applies, amount in preferences.concerns if applies(request))
    return merit + standing + liking


def _cost(preferences: Preferences, request: Request) -> float:
    """The usual bar, higher if the day would overflow, or the loss from a clash if that is more."""
    overflows = request.day_load + request.minutes / (12 * 60) > preferences.full_day
    bar = preferences.bar + overflows
    conflict = request.conflict
    if conflict is None:
        return bar
    loss = _felt(preferences, conflict.importance)
    if conflict.frequency == "regular" and preferences.skips_regulars:
        return max(bar, loss - 1)
    travel = conflict.away != request.away
    return max(bar, loss) + preferences.reluctance_to_move + 0.5 * travel
