"""Times to an event, some of which were cut short: normal noise on a learned scale of time."""

from dataclasses import dataclass, fields

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.inference.likelihoods.warped_mixture import WarpedMixture
from headstart.inference.likelihoods.warped_normal import WarpedNormal
from headstart.inference.likelihoods.warps import Warp, bulk
from headstart.inference.normal_mixtures import below, log_mass, normal_nodes
from headstart.inference.outliers import is_wild
from headstart.records import Sizes, positions, require, stored

_NODES = normal_nodes(24)
_BEYOND_MEDIAN = 2.0  # times the median: how far a mean reaches, if no task was followed so long


@dataclass(frozen=True)
class Duration(Warp):
    """Straight lines through `heights`, at `knots` in log time.

    An event came within the `step` that ends at its time. Times up to `least` count as 0.
    """

    tag = "time"

    knots: Array = stored("knots", "time knots")
    heights: Array = stored("heights", "time knots")
    step: float = stored("step", least=0)
    least: float = stored("least", least=5e-324)
    zeros: bool = stored("zeros")

    def check(self, sizes: Sizes) -> None:
        require(len(self.knots) > 1 and (np.diff([self.knots, self.heights]) > 0).all(), "knots")

    @property
    def title(self) -> str:
        return "times to an event"

    def forward(self, times: Array) -> Array:
        return np.interp(np.log(np.maximum(times, self.least)), self.knots, self.heights)

    def cells(self, labels: Array) -> tuple[Array, Array]:
        earlier = labels - self.step
        from_start = (labels <= self.least) | ((earlier < self.least) & (not self.zeros))
        return np.where(from_start, -np.inf, self.forward(earlier)), self.forward(labels)

    def restore(self, warped: Array, largest: Array) -> Array:
        times = np.exp(np.interp(warped, self.heights, self.knots))
        return times * (times > self.least) if self.zeros else times

    def last_points(self, values: Array, largest: Array) -> Array:
        logs = np.log(values.clip(self.least if self.zeros else 1e-300))
        return np.interp(logs, self.knots, self.heights, -np.inf, np.inf)

    def atoms(self, labels: Array) -> Array:
        return labels == 0

    def mean(self, parts: Array, largest: Array) -> Array:
        """A restricted mean, since no label says how long the longest times go on."""
        cap = np.maximum(largest, _BEYOND_MEDIAN * self.restore(bulk(parts)[:, 1], largest))
        times = self.restore(parts[..., 1:2] + parts[..., 2:] * _NODES[0], largest)
        return np.einsum(
            "np,np->n", parts[..., 0], np.minimum(times, cap[:, None, None]) @ _NODES[1]
        )


@dataclass(frozen=True)
class Censored(WarpedNormal):
    """Where `slot` is 0, the event is only known to come after the row's time."""

    tag = "censored"
    comparison = "time ratio"

    slot: int = positions("slot", below="slots")

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(isinstance(self.warp, Duration), "scale of time")

    def _cells(self, rows: Batch) -> tuple[Array, Array]:
        return censored_cells(self.warp, rows.labels, rows.values[:, self.slot] == 0)

    def unfit(self, rows: Batch) -> Array:
        """Only a wildly long time, since a very short one is common enough."""
        logs = np.log(np.where(rows.labels, rows.labels, np.nan))
        return is_wild(logs, rows.owners) & (rows.labels > np.median(rows.labels))

    def distribution(self, prediction: Array, labelled: Batch, rows: Batch) -> WarpedMixture:
        times = super().distribution(prediction, labelled, rows)
        usual = {field.name: getattr(times, field.name) for field in fields(times)}
        return Survival(**usual, censored=rows.values[:, self.slot] == 0)

    def compared(self, start: Array, change: Array) -> Array:
        """The ratio of the median times."""
        before, after = (
            np.interp(self.centre + self.spread * x, self.warp.heights, self.warp.knots)  # type: ignore[attr-defined]
            for x in (start[:, 0], start[:, 0] + change)
        )
        return np.exp(after - before)


@dataclass(frozen=True)
class Survival(WarpedMixture):
    """The label of a `censored` row says only that its event came later."""

    censored: Array

    def log_probability(self, labels: Array) -> Array:
        low, high = self._scores(labels)
        found = np.where(
            low < high, log_mass(self.parts, low, high), super().log_probability(labels)
        )
        return np.where(labels < 0, -np.inf, found)

    def loss(self, labels: Array) -> Array:
        """A density is of the log time, so that the loss does not depend on its unit."""
        return -self.log_probability(labels) - np.log(
            np.where(np.less(*self._scores(labels)), 1, labels)
        )

    def ranks(self, labels: Array) -> tuple[Array, Array]:
        low, high = self._scores(labels)
        return below(self.parts, low), below(self.parts, high)

    def _scores(self, labels: Array) -> Array:
        return (
            np.array(censored_cells(self.warp, labels, self.censored)) - self.centre
        ) / self.spread


def censored_cells(warp: Warp, labels: Array, censored: Array) -> tuple[Array, Array]:
    low, high = warp.cells(labels)
    return np.where(censored & (labels > 0), high, low), np.where(censored, np.inf, high)
