"""What a recurrence rule would cost to follow, worked out before it is followed."""

import math
from datetime import date, datetime
from typing import Any

from dateutil.rrule import rrulestr

from headstart.meetings.zones import DAY

MOST_REPEATS = 100_000
_PERIODS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600, "DAILY": DAY, "WEEKLY": 7 * DAY}
_PERIODS |= {"MONTHLY": 30 * DAY, "YEARLY": 365 * DAY}
_TIME_PARTS = {"BYSECOND": 1, "BYMINUTE": 60, "BYHOUR": 3600}
_DATE_PARTS = {"BYMONTH", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYEASTER"}


def gap(rule: Any) -> float:
    """About how many seconds lie between a rule's occurrences."""
    period = _period(rule)
    times = math.prod(
        len(rule[p]) for p, unit in _TIME_PARTS.items() if p in rule and unit < period
    )
    each = len(rule["BYSETPOS"]) if "BYSETPOS" in rule else times * _days_per_period(rule)
    return _step(rule) / each


def too_many(rule: Any, seconds: float) -> bool:
    """Whether following the rule for so long passes the limit."""
    # A count does not bound the minutes that are tried and passed over.
    searches = _period(rule) < DAY and _is_selective(rule)
    counts = [] if searches else [n for n in rule.get("COUNT", []) if n >= 0]
    return min([seconds / gap(rule), *counts]) > MOST_REPEATS


def fault(rule: Any, start: date) -> str | None:
    """Why the search for a next occurrence might not end.

    dateutil looks at UNTIL and COUNT only when it finds one, and else goes on to the year 9999.
    """
    if not _is_selective(rule):
        return None
    period = _period(rule)
    may_skip_days = rule.keys() & _DATE_PARTS or ("BYDAY" in rule and DAY % _step(rule))
    if (period < DAY and "BYSETPOS" in rule) or (period < 3600 and may_skip_days):
        return f"may need more than {MOST_REPEATS:,} tries to find its next time"
    endless = rule.copy()
    for part in ("UNTIL", "COUNT"):
        endless.pop(part, None)
    # The calendar repeats every 400 years, so a late start gives the same answer sooner.
    year = start.year + max(0, 9900 - start.year) // 400 * 400
    late = datetime(year, *start.timetuple()[1:6])
    if next(iter(rrulestr(endless.to_ical().decode(), dtstart=late)), None) is None:
        return "repeats on a date that never comes"
    return None


def _period(rule: Any) -> int:
    return _PERIODS[str(rule["FREQ"][0]).upper()]


def _step(rule: Any) -> int:
    interval = int(rule.get("INTERVAL", [1])[0])
    if interval < 1:
        raise ValueError("INTERVAL must be positive")
    return _period(rule) * interval


def _is_selective(rule: Any) -> bool:
    return any(part.startswith("BY") for part in rule)


def _days_per_period(rule: Any) -> float:
    days = _period(rule) // DAY
    if days <= 1:
        return 1
    months = len(rule.get("BYMONTH", [])) if days == 365 else 0
    if "BYYEARDAY" in rule:
        return len(rule["BYYEARDAY"])
    if "BYMONTHDAY" in rule:
        return len(rule["BYMONTHDAY"]) * (months or max(1, days // 30))
    weeks = len(rule.get("BYWEEKNO", [])) or (30 * months or days) / 7
    if "BYDAY" in rule:  # MO is every Monday, and 1MO is the first
        return sum(weeks if str(day).isalpha() else months or 1 for day in rule["BYDAY"])
    return 7 * weeks if "BYWEEKNO" in rule else months or 1
