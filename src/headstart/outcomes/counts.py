"""Counts as an outcome: of events over an exposure, or of successes out of trials."""

from dataclasses import dataclass

import pandas as pd

from headstart.compute import Array
from headstart.encoding.cells.frames import cell_error
from headstart.outcomes.numbers import Numbers, with_ratios
from headstart.outcomes.outcome import Given

_LARGEST = 1e12  # beyond this, rounding swamps a count's probability


class _Counts(Numbers):
    def admit(self, labels: pd.Series, rows: pd.DataFrame) -> Array:
        counts = self.encode(labels)
        if (bad := (counts < 0) | (counts % 1 > 0) | (counts > _LARGEST)).any():
            raise cell_error(labels, bad, f"but a count is a whole number from 0 to {_LARGEST:g}.")
        return counts

    def _sizes(self, given: Given) -> tuple[str, Array]:
        schema = given.schema
        return schema.column_for(self.role), given.rows.values[:, schema.role_slots[self.role]]


@dataclass(frozen=True)
class Rates(_Counts):
    tag, role = "rates", "exposure"

    def check_rows(self, given: Given) -> None:
        name, sizes = self._sizes(given)
        if (bad := (given.rows.labels > 0) & (sizes == 0)).any():
            raise cell_error(given.labels, bad, f"but nothing can happen where {name!r} is 0.")

    def effects(self, by_score: list[pd.DataFrame]) -> pd.DataFrame:
        return with_ratios(super().effects(by_score), "rate_ratio")


@dataclass(frozen=True)
class Successes(_Counts):
    tag, role = "successes", "trials"

    def check_rows(self, given: Given) -> None:
        name, sizes = self._sizes(given)
        if (bad := given.rows.labels > sizes).any():
            problem = f"which is more than the {sizes[bad][0]:,.0f} trials in {name!r}."
            raise cell_error(given.labels, bad, problem)

    def effects(self, by_score: list[pd.DataFrame]) -> pd.DataFrame:
        return with_ratios(super().effects(by_score), "odds_ratio")
