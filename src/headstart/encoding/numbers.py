"""Numbers as an outcome: a stored label is the user's own number."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.encoding.frames import cell_error
from headstart.encoding.labels import Outcome
from headstart.encoding.values import read_numbers
from headstart.records import Sizes, stored

_LARGEST = 1e50  # what a model file can hold, with room for its spread


@dataclass(frozen=True)
class Numbers(Outcome):
    """Its two scores are the location of a label, and the logarithm of its noise."""

    tag = "numbers"
    discrete = False

    never_negative: bool = stored("never_negative", default=False)

    def check(self, sizes: Sizes) -> None:
        sizes["scores"] = len(self)

    def __len__(self) -> int:
        return 2

    def encode(self, labels: pd.Series) -> Array:
        if labels.dtype.kind == "M":
            raise cell_error(labels, np.ones(len(labels), bool), "but a label must be a number.")
        numbers = read_numbers(labels, "but a label must be a number.")
        if (bad := ~(abs(numbers) < _LARGEST)).any():
            problem = f"but every row needs a number below {_LARGEST:g} as its label."
            raise cell_error(labels, bad, problem)
        return numbers + 0.0  # -0 becomes 0

    def decode(self, labels: Array) -> Array:
        return labels.copy()

    def holds(self, labels: Array) -> bool:
        return bool(np.isfinite(labels).all())

    def effects(self, by_score: list[pd.DataFrame]) -> pd.DataFrame:
        location, noise = by_score
        return pd.concat([location, noise[:1].assign(feature="(noise)")], ignore_index=True)
