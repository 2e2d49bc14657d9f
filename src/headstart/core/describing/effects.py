"""The table that `explain` returns for any method with weights."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.design import Design
from headstart.encoding.schema import Schema
from headstart.outcomes.outcome import Outcome


def weight_table(
    design: Design,
    schema: Schema,
    outcome: Outcome,
    others: Sequence[tuple[str, str]] = (),
    **figures: Array,
) -> pd.DataFrame:
    """A row per score and term, in the user's units. Each figure is shaped (scores, terms).

    After the design's terms come any `others`, each named by a feature and a level.
    """
    terms, units = design.describe(schema), np.r_[design.units(schema), np.ones(len(others))]
    if others:
        places = len(design) + np.arange(len(others))
        terms = pd.concat([terms, pd.DataFrame(others, places, terms.columns)])
    blocks = []
    for score in range(outcome.scores):
        scaled = {name: (figure[score] * units)[terms.index] for name, figure in figures.items()}
        blocks.append(terms.assign(**scaled))
    return outcome.effects(blocks)
