"""The table that `explain` returns for any method with weights."""

import pandas as pd

from headstart.compute import Array
from headstart.encoding.design import Design
from headstart.encoding.labels import Outcome
from headstart.encoding.schema import Schema


def weight_table(
    design: Design, schema: Schema, outcome: Outcome, **figures: Array
) -> pd.DataFrame:
    """A row per score and term, in the user's units. Each figure is shaped (scores, terms)."""
    terms, units = design.describe(schema), design.units(schema)
    blocks = []
    for score in range(outcome.scores):
        scaled = {name: (figure[score] * units)[terms.index] for name, figure in figures.items()}
        blocks.append(terms.assign(**scaled))
    return outcome.effects(blocks)
