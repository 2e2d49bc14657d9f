"""The table that `explain` returns for any method with weights."""

import pandas as pd

from headstart.compute import Array
from headstart.encoding.classes import Classes
from headstart.encoding.design import Design
from headstart.encoding.schema import Schema


def weight_table(
    design: Design, schema: Schema, outcome: Classes, **figures: Array
) -> pd.DataFrame:
    """A row per class and term, in the user's units. Each figure is shaped (scores, terms)."""
    terms, units = design.describe(schema), design.units(schema)
    classes, blocks = outcome.values, []
    for score, label in enumerate(classes[1:] if len(classes) == 2 else classes):
        scaled = {name: (figure[score] * units)[terms.index] for name, figure in figures.items()}
        blocks.append(terms.assign(**{"class": label}, **scaled))
    return pd.concat(blocks, ignore_index=True)
