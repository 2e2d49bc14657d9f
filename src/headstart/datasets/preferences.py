"""How a simulated person decides: what a meeting is worth, against what it would cost them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from headstart.datasets.invitations import Request
from headstart.datasets.people import CRITICAL

# What a researcher may care about, and the chance that one who cares is for it and not against it.
_CONCERNS: list[tuple[Callable[[Request], bool], float]] = [
    (lambda request: request.start < 9 * 60, 0.3),
    (lambda request: request.start >= 16 * 60, 0.4),
    (lambda request: request.flexible, 0.8),
    (lambda request: request.minutes > 45, 0.0),
    (lambda request: request.away, 0.1),
    (lambda request: request.inviter.job == "student", 0.6),
    (lambda request: request.inviter.job == "administrator", 0.2),
    (lambda request: request.inviter.job == "funding agent", 1.0),
    (lambda request: request.days_since_meeting <= 3, 0.3),
    (lambda request: request.days_until_meeting <= 3, 0.1),
    # Some pack meetings together, to keep the rest of the week clear.
    (lambda request: request.half_day_load > 0.45, 0.4),
    (lambda request: request.free_minutes > 135, 0.6),
]
_STANDING = {"supervisor": 1.0, "family member": 1.0, "peer": 0, "subordinate": -0.3, "other": -0.7}


@dataclass(frozen=True)
class Preferences:
    """All amounts are in steps of the importance scale."""

    bar: float  # What a meeting must be worth on an empty day.
    trust_in_urgency: float  # From 0, judging by the topic alone, to 1, by the inviter's word.
    deference: float
    full_day: float
    reluctance_to_move: float
    skips_regulars: bool
    obeys_supervisors: bool
    concerns: list[tuple[Callable[[Request], bool], float]]
    mood: float
    slips: float


def make_preferences(rng: np.random.Generator, group: str) -> Preferences:
    """The military share a code of rank and urgency. Researchers each have their own concerns."""
    military = group == "military"
    chosen = rng.choice(len(_CONCERNS), 1 if military else rng.integers(3, 6), replace=False)
    strength = 1.0 if military else rng.uniform(1.5, 3)
    return Preferences(
        bar=rng.uniform(0.5, 2),
        trust_in_urgency=rng.uniform(0.5, 0.9) if military else rng.uniform(0, 0.8),
        deference=rng.uniform(1, 2) if military else rng.uniform(0, 1.5),
        full_day=rng.uniform(0.4, 0.9),
        reluctance_to_move=rng.uniform(0, 1.5) if military else rng.uniform(0, 3),
        skips_regulars=rng.random() < 0.5,
        obeys_supervisors=rng.random() < (0.8 if military else 0.2),
        concerns=[
            (applies, strength if rng.random() < favour else -strength)
            for applies, favour in (_CONCERNS[index] for index in chosen)
        ],
        mood=rng.uniform(0.5, 1.5),
        slips=rng.uniform(0.01, 0.06),
    )


def accepts(rng: np.random.Generator, preferences: Preferences, request: Request) -> bool:
    mood = rng.uniform(-preferences.mood, preferences.mood)
    willing = _is_an_order(preferences, request) or (
        _worth(preferences, request) + mood > _cost(preferences, request)
    )
    return willing != (rng.random() < preferences.slips)


def _is_an_order(preferences: Preferences, request: Request) -> bool:
    immovable = request.conflict is not None and request.conflict.importance == CRITICAL
    from_above = request.inviter.relationship == "supervisor"
    return preferences.obeys_supervisors and from_above and not immovable


def _worth(preferences: Preferences, request: Request) -> float:
    trust = preferences.trust_in_urgency
    merit = trust * request.urgency + (1 - trust) * request.topic_importance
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
    if conflict.frequency == "regular" and preferences.skips_regulars:
        return max(bar, conflict.importance - 1)
    travel = conflict.away != request.away
    return max(bar, conflict.importance) + preferences.reluctance_to_move + 0.5 * travel
