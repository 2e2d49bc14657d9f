"""What an experiment returns."""

from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure


class Claim(NamedTuple):
    """`claim` says what is measured and when it counts as holding."""

    claim: str
    paper: str
    ours: float
    holds: bool


def positive(claim: str, lead: float, paper: str = "above 0") -> Claim:
    return Claim(claim, paper, lead, lead > 0)


class Outcome(NamedTuple):
    table: pd.DataFrame
    figure: Figure
    claims: list[Claim]
