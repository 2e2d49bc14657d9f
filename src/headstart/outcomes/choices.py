"""Choices as an outcome: one row of each set has the later of two classes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import Batch, id_codes
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.cells.plain import NotPlainError
from headstart.encoding.schema import Schema
from headstart.errors import InputError, listing
from headstart.outcomes.classes import Classes
from headstart.outcomes.numbers import with_ratios
from headstart.outcomes.outcome import Given, Stated
from headstart.records import Sizes, require


@dataclass(frozen=True)
class Choices(Classes):
    tag, role = "choices", "choice"

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(len(self) == 2, "classes")

    @classmethod
    def learn(cls, labels: pd.Series, name: str | None, stated: Stated) -> Classes:
        if len(choices := super().learn(labels, name, stated)) > 2:
            raise InputError(
                f"A row is chosen or not, but {labels.name!r} has {listing(choices.values)}. Give "
                "each option a row, and the chosen one the label 1.",
                column=labels.name,
            )
        return choices

    def encode_cell(self, label: object) -> float:
        raise NotPlainError  # a set is checked as a whole

    def check_rows(self, given: Given) -> None:
        rows, name = given.rows, given.schema.column_for(self.role)
        sets = _numbered(id_codes(rows.values, given.schema.role_slots[self.role]), given.owners)
        latest = np.ones(len(sets), bool)
        if given.schema.key is not None:  # of the rows with one key, the last wins
            latest = ~pd.MultiIndex.from_arrays([given.owners, rows.keys]).duplicated("last")
        chosen, (_, label) = np.bincount(sets, rows.labels * latest)[sets], self.values.tolist()
        rule = f"Each needs exactly one row with the label {label!r}."
        if (bad := chosen == 0).any():
            raise cell_error(
                given.labels, bad, f"and its set in {name!r} has no chosen row. {rule}"
            )
        if (bad := (chosen > 1) & (rows.labels > 0)).any():
            problem = f"but its set in {name!r} has {chosen[bad][0]:.0f} chosen rows. {rule}"
            raise cell_error(given.labels, bad, problem)
        (usual := np.zeros(len(sets)))[sets] = rows.weights
        if (bad := rows.weights != usual[sets]).any():
            problem = f"whose weight is not that of the other rows of its set in {name!r}."
            raise cell_error(given.labels, bad, problem, "sample_weight")

    def check_held(self, given: Given, held: Batch) -> None:
        if (count := len(given.owners)) == len(held.labels):
            return
        slot = given.schema.role_slots[self.role]
        codes = np.r_[id_codes(given.rows.values, slot), id_codes(held.values, slot)]
        sets = _numbered(codes, np.r_[given.owners, held.owners])
        if (bad := np.bincount(sets[count:], held.labels, len(sets))[sets[:count]] > 1).any():
            problem = (
                f"but its task already has a choice from that set in "
                f"{given.schema.column_for(self.role)!r}. Give a new set a new id. To correct one, "
                "fit with a key, and send its rows again."
            )
            raise cell_error(given.labels, bad, problem)

    def naive_losses(self, rows: Batch, schema: Schema) -> Array:
        sets = _numbered(id_codes(rows.values, schema.role_slots[self.role]), rows.owners)
        return rows.labels * np.log(np.bincount(sets)[sets])

    def effects(self, by_score: list[pd.DataFrame]) -> pd.DataFrame:
        """An intercept would add the same to every row of a set."""
        (table,) = by_score
        part_worths = table[table["feature"] != "(intercept)"].reset_index(drop=True)
        return with_ratios(part_worths, "odds_ratio")

    def contrasts(self, by_comparison: list[pd.DataFrame]) -> pd.DataFrame:
        return by_comparison[0]


def _numbered(codes: Array, owners: Array) -> Array:
    return pd.factorize(pd.factorize(codes)[0] * (owners.max() + 1) + owners)[0]
