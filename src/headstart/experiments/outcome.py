"""What an experiment returns, and the ways in which a claim is judged."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

OUR_AIM = "Our aim"
LEVEL = 0.05  # of significance, in both papers


class Claim(NamedTuple):
    """`claim` says what is measured. `where` is its place in a paper, or `OUR_AIM`."""

    claim: str
    paper: str
    ours: float
    holds: bool
    where: str = OUR_AIM


def positive(claim: str, lead: float, paper: str = "above 0", where: str = OUR_AIM) -> Claim:
    """For a claim of direction alone."""
    return Claim(claim, paper, lead, lead > 0, where)


def significant(claim: str, p_values: Iterable[float], where: str = OUR_AIM) -> Claim:
    """For a claim that every one of some tests is significant. Ours is the largest p value."""
    largest = float(np.max(list(p_values)))
    return Claim(claim, f"below {LEVEL}", largest, largest < LEVEL, where)


def about(claim: str, ours: float, paper: float, within: float, where: str = OUR_AIM) -> Claim:
    return Claim(claim, f"{paper:g} ± {within:g}", ours, abs(ours - paper) <= within, where)


class Outcome(NamedTuple):
    table: pd.DataFrame
    figure: Figure
    claims: list[Claim]
