"""Simulated people: their projects, and whom they know."""

from dataclasses import dataclass

import numpy as np

CRITICAL = 4  # Importance and urgency run from 0 up to this.

# Each kind of contact: their job, what they are to the person, and how common the kind is.
_CIRCLES = {
    "military": [
        ("military officer", "supervisor", 3),
        ("military officer", "peer", 3),
        ("military officer", "subordinate", 2),
        ("military planner", "peer", 3),
        ("military planner", "subordinate", 4),
        ("military planner", "other", 1),
        ("military officer", "other", 2),
    ],
    "professor": [
        ("student", "subordinate", 6),
        ("student", "other", 2),
        ("faculty", "peer", 5),
        ("faculty", "supervisor", 1),
        ("faculty", "family member", 1),
        ("administrator", "other", 2),
        ("funding agent", "other", 2),
    ],
    "junior researcher": [
        ("student", "peer", 6),
        ("student", "subordinate", 2),
        ("student", "family member", 1),
        ("faculty", "supervisor", 3),
        ("faculty", "other", 3),
        ("administrator", "other", 2),
        ("funding agent", "other", 1),
    ],
}


@dataclass(frozen=True)
class Project:
    importance: int
    deadline: int


@dataclass(frozen=True)
class Contact:
    job: str
    relationship: str
    project: Project


@dataclass(frozen=True)
class Person:
    group: str
    projects: list[Project]
    contacts: list[Contact]
    meetings_a_day: float
    share_away: float

    @property
    def military(self) -> bool:
        return self.group == "military"

    def roughly(self, rng: np.random.Generator, importance: int, spread: int = 1) -> int:
        """A nearby step of the importance scale, as far as this person's world has one."""
        near = importance + int(rng.integers(-spread, spread + 1))
        return min(_highest_importance(self.military), max(0, near))


def make_person(rng: np.random.Generator, group: str, days: int) -> Person:
    military = group == "military"
    role = "military" if military else str(rng.choice(["professor", "junior researcher"]))
    steps = _highest_importance(military) + 1
    projects = [
        Project(importance=int(rng.integers(steps)), deadline=int(rng.integers(days + 20)))
        for _ in range(rng.integers(5, 10))
    ]
    kinds = [(job, tie) for job, tie, count in _CIRCLES[role] for _ in range(count)]
    contacts = [
        Contact(*kinds[rng.integers(len(kinds))], projects[rng.integers(len(projects))])
        for _ in range(rng.integers(15, 31))
    ]
    meetings_a_day = rng.uniform(3, 6) if military else rng.uniform(1, 4)
    share_away = 0.0 if military else rng.uniform(0.05, 0.3)  # The exercise is on one site.
    return Person(group, projects, contacts, meetings_a_day, share_away)


def _highest_importance(military: bool) -> int:
    """Only the military call anything critical."""
    return CRITICAL if military else CRITICAL - 1
