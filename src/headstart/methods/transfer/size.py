"""Refuse a table for which the transfer model's matrices would not fit in memory."""

from headstart.errors import InputError
from headstart.inference.links import score_count

MAX_GIGABYTES = 32
_MATRICES_PER_SCORE = 6
_ADDED_TERMS = 430  # the most that interactions and smooth effects add


def check_size(width: int, classes: int) -> None:
    numbers = _MATRICES_PER_SCORE * score_count(classes) * (width + _ADDED_TERMS) ** 2
    if (gigabytes := 8 * numbers / 1e9) > MAX_GIGABYTES:
        raise InputError(
            f"With {width:,} encoded columns and {classes:,} classes the transfer model needs "
            f"about {gigabytes:,.0f} GB, and the limit is {MAX_GIGABYTES} GB. Ignore some columns, "
            "merge classes, or use the learned-prior method (LearnedPriorLogistic)."
        )
