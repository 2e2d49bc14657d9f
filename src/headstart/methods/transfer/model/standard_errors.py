"""How well the sources measure the effects that `explain` reports. It changes no prediction."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from headstart.compute import Array
from headstart.records import Record, Sizes, positions, require, stored


@dataclass(frozen=True)
class StandardErrors(Record):
    """`errors` are the mean products of errors in two shared weights, for `pairs` of one feature.

    `spreads` are the ends of an interval for each of the tasks' `own_terms`. Both cover only the
    first scores, on which tasks have slopes. A wide table has no pairs.
    """

    pairs: Array = positions("pairs", 2, "pairs", below="terms")
    errors: Array = stored("errors", "measured scores", "measured scores", "pairs")
    own_terms: Array = positions("own_terms", "measured terms", below="terms")
    spreads: Array = stored("spreads", 2, "measured scores", "measured terms", least=None)

    def check(self, sizes: Sizes) -> None:
        require(0 < sizes["measured scores"] <= sizes["scores"], "standard errors")
        require((self.spreads >= 0).all(), "standard errors")

    def deviations(self, units: sparse.csr_array, combinations: Array) -> Array:
        """Of the shared effect of rows that each use one feature, by combination of scores."""
        count = len(self.errors)
        if not self.errors.size:
            return np.full((len(combinations), units.shape[0]), np.nan)
        used = combinations[:, :count]
        errors = np.einsum("ck,klp,cl->pc", used, self.errors, used)
        variances = (units[:, self.pairs[0]] * units[:, self.pairs[1]]) @ errors
        return np.where(variances > 0, variances, np.nan).T ** 0.5
