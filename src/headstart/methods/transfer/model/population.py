"""How the weights that every task has are distributed."""

from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.inference.mixture import Mixture
from headstart.records import Record, Sizes, positions, require, stored


@dataclass(frozen=True)
class Population(Record):
    """A task has a weight on the shared score less its `centre`, and on each of `own_terms`.

    `summary` is the linear function closest to the shared score, which `explain` reports.
    """

    own_terms: Array = positions("own_terms", None, below="terms")
    centre: Array = stored("centre", "scores")
    summary: Array = stored("summary", "scores", "terms")
    mixture: Mixture = stored("mixture")
    grouped: bool = stored("grouped", default=False)

    def check(self, sizes: Sizes) -> None:
        require(sizes["own weights"] == 1 + len(self.own_terms) > 1, "own terms")

    @property
    def titles(self) -> list[str]:
        return ["groups of tasks"] if self.grouped else []

    @property
    def variances(self) -> Array:
        """Of each weight over all tasks, shaped (scores, weights)."""
        shares, means = self.mixture.weights, self.mixture.means
        between = (means - np.tensordot(shares, means, 1)) ** 2
        return np.tensordot(shares, np.einsum("mkii->mki", self.mixture.covariances) + between, 1)
