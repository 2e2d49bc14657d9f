"""Times as an outcome: until an event, or for as long as a row was watched without one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.encoding.cells.frames import cell_error
from headstart.encoding.schema import Schema
from headstart.outcomes.numbers import Numbers, with_ratios
from headstart.outcomes.outcome import Given


@dataclass(frozen=True)
class Times(Numbers):
    tag, role = "times", "event"

    def admit(self, labels: pd.Series, rows: pd.DataFrame) -> Array:
        if (bad := (times := self.encode(labels)) < 0).any():
            raise cell_error(labels, bad, "but a time cannot be negative.")
        return times

    def check_rows(self, given: Given) -> None:
        name, slot = given.schema.column_for(self.role), given.schema.role_slots[self.role]
        if (bad := np.isnan(given.rows.values[:, slot])).any():
            raise cell_error(given.labels, bad, f"but {name!r} does not say if its event came.")

    def naive_losses(self, rows: Batch, schema: Schema) -> Array:
        return np.full(len(rows.labels), np.nan)

    def effects(self, by_score: list[pd.DataFrame]) -> pd.DataFrame:
        return with_ratios(super().effects(by_score), "time_ratio")
