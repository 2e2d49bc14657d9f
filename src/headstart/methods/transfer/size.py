"""Refuse, before any work, a table that the transfer model could not learn on an 8 GB machine."""

from headstart.errors import InputError, mention
from headstart.methods.transfer.fit.sample import MAX_OWN_TERMS, NARROW, row_budget

MAX_GIGABYTES = 4
_MATRICES_PER_SCORE = 10  # the curvature of each fold, and the copies made in solving
_COPIES_OF_ROWS = 4
_GROWERS = 8  # each fold's trees, and the final ones, hold the rows' own terms
_ADDED_TERMS = 430  # the most that interactions and smooth effects add


def check_size(rows: int, width: int, scores: int) -> None:
    rows = min(rows, row_budget(width, scores))
    solved = min(width, max(rows, NARROW)) + min(_ADDED_TERMS, rows // 8 + width**2 // 2)
    numbers = (
        _MATRICES_PER_SCORE * scores * solved**2
        + _COPIES_OF_ROWS * rows * width
        + _GROWERS * rows * scores * (min(width, MAX_OWN_TERMS) + 8)
    )
    if (gigabytes := 8 * numbers / 1e9) > MAX_GIGABYTES:
        classes = f" and {scores:,} classes" if scores > 2 else ""
        raise InputError(
            f"With {width:,} encoded columns{classes} the transfer model needs "
            f"about {gigabytes:,.1f} GB, and the limit is {MAX_GIGABYTES} GB. Ignore some columns, "
            "merge classes, or use "
            + mention("method", "learned-prior", "LearnedPriorLogistic")
            + "."
        )
