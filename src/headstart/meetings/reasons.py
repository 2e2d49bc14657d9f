"""Say in plain words what speaks for an invitation, and what against."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from headstart.errors import counted
from headstart.meetings.schedule import HORIZON

_MOST = 3
_LEAST = 0.1  # in log odds: less moves a probability by under 2.5 points


def reasons_for(invitation: pd.Series, contributions: pd.Series) -> tuple[str, str]:
    """The main reasons for and against, strongest first."""
    present = {c: phrase for c, phrase in _PHRASES.items() if contributions.index.isin(c).any()}
    found = [
        (contributions.reindex(columns).sum(), phrase(invitation))
        for columns, phrase in present.items()
    ]
    others = contributions.index.difference([name for columns in present for name in columns])
    found += [(contributions[name], _plainly(name, invitation[name])) for name in others]
    main = sorted(found, key=lambda reason: -abs(reason[0]))[:_MOST]
    return (
        "; ".join(words for size, words in main if size >= _LEAST),
        "; ".join(words for size, words in main if size <= -_LEAST),
    )


def _plainly(name: str, value: Any) -> str:
    name = name.replace("_", " ")
    return f"no {name}" if pd.isna(value) else f"{name}: {value}"


def _span(minutes: float) -> str:
    hours, rest = divmod(round(minutes), 60)
    if hours >= 24 and not minutes % (24 * 60):
        return counted(hours // 24, "day")
    return " ".join([f"{hours} h"] * bool(hours) + [f"{rest} min"] * bool(rest or not hours))


def _clash(row: pd.Series) -> str:
    if not row["conflict"]:
        return f"no clash, in a gap of {_span(row['free_slot'])}"
    priority = row["conflict_importance"]
    kind = row["conflict_frequency"] + ("" if priority == "normal" else f", {priority}-priority")
    return f"clashes with {'an' if kind.startswith('occ') else 'a'} {kind} event"


def _load(row: pd.Series) -> str:
    return f"{_span(60 * row['day_load']) if row['day_load'] else 'nothing else'} booked that day"


def _time(row: pd.Series) -> str:
    day, part = row["start"].day_name(), row["start_time"]
    return f"{day} {part}" if part in ("morning", "afternoon") else f"{part} on {day}"


def _inviter(row: pd.Series) -> str:
    if pd.isna(row["organiser"]):
        return "no inviter is named"
    facts = row.reindex(["relationship", "inviter_job"]).dropna().tolist()
    return "the inviter" + (f" ({', '.join(map(str, facts))})" if facts else "")


def _meeting(days: int, side: str) -> str:
    if days >= HORIZON:
        return f"no meeting with the inviter in the {HORIZON} days {side}"
    same_day = "earlier that day" if side == "before" else "later that day"
    when = f"{counted(int(days), 'day')} {side}" if days else same_day
    return f"a meeting with the inviter {when}"


def _priority(row: pd.Series) -> str:
    return (
        "not marked urgent" if row["urgency"] == "normal" else f"marked {row['urgency']} priority"
    )


# Columns that say nearly the same share their credit by chance, so they make one reason together.
_PHRASES: dict[tuple[str, ...], Callable[[pd.Series], str]] = {
    ("conflict", "conflict_importance", "conflict_frequency", "free_slot"): _clash,
    ("day_load", "half_day_load"): _load,
    ("start", "start_time"): _time,
    ("organiser", "inviter_job", "relationship"): _inviter,
    ("subject",): lambda row: "no subject" if pd.isna(row["subject"]) else "its subject",
    ("urgency",): _priority,
    ("duration",): lambda row: f"lasts {_span(row['duration'])}",
    ("attendees",): lambda row: counted(int(row["attendees"]), "attendee"),
    ("recent_meeting",): lambda row: _meeting(row["recent_meeting"], "before"),
    ("next_meeting",): lambda row: _meeting(row["next_meeting"], "after"),
}
