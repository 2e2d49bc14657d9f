"""Effects that move in time: each task's own drift, and the shocks that all tasks will share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.inference.processes.basis import IN_TIME, MOST_ANCHORS, Basis, basis_width
from headstart.inference.processes.state_space import StateSpace
from headstart.inference.processes.time_kernels import SEASON, SLOPES, Located, TimeKernel
from headstart.methods.transfer.model.parts import Effect, Inputs, Process, TaskBasis
from headstart.records import Sizes, positions, require, stored

_RECENT = 16  # so many of the latest labels are favoured as anchors


@dataclass(frozen=True)
class Drift(Effect):
    """A task's walk and trend start at its first label, or without one at the sources' `latest`.

    `terms` are the intercept and those whose slopes drift. `seasons` are the slots of phases, and
    `phases` how many each has. `used` is 1 for each score that drifts, or one 1 if all do.
    """

    tag = "drift"
    title = "drift"
    is_shared: ClassVar[bool] = False
    most_anchors: ClassVar[int] = MOST_ANCHORS

    slot: int = positions("slot", below="features")
    kernel: TimeKernel = stored("kernel")
    terms: Array = positions("terms", "drifting terms", below="terms")
    scales: Array = stored("scales", "drifting terms", least=0)
    seasons: Array = positions("seasons", "seasons", below="features")
    phases: Array = positions("phases", "seasons", below=64, least=1)
    used: Array = stored("used", None, least=0, below=2)
    latest: float = stored("latest")

    def check(self, sizes: Sizes) -> None:
        require(len(self.used) in (1, sizes["own scores"]) and len(self.terms), "drift")
        require((self.kernel.loadings < SEASON + len(self.seasons)).all(), "drift")

    def basis(self, labelled: Batch, inputs: Inputs) -> TaskBasis:
        times, width = labelled.values[:, self.slot], self.basis_width(labelled)
        order, ages = np.lexsort((-times, labelled.owners)), np.empty(len(times))
        ages[order], firsts = labelled.ranks, np.full(len(labelled), np.nan)
        firsts[labelled.owners] = times[order]

        def locate(rows: Batch, inputs: Inputs) -> Located:
            return self.locate(rows.values, inputs.matrix, rows.starts, firsts[rows.owners])

        priority = (1 + ages / _RECENT) ** -2
        basis = Basis(IN_TIME, self.kernel.parameters, locate(labelled, inputs), width, priority)

        def now(matrix: Array) -> Array:
            values = labelled.values[order[:1]].repeat(len(matrix), axis=0)
            values[:, self.seasons] = np.nan
            return basis.at(self.locate(values, matrix, np.array([0, len(matrix)]), firsts))[
                :, None
            ]

        process = Process(basis, locate, labelled, self)
        variances = np.outer(self.used, np.ones(width))
        return TaskBasis(process, variances, relative=not self.is_shared, now=now)

    def basis_width(self, labelled: Batch) -> int:
        return basis_width(labelled.sizes, self.most_anchors)

    def row_cost(self, scores: int) -> int:
        return scores * self.most_anchors // 2

    def locate(self, values: Array, matrix: Array, starts: Array, firsts: Array) -> Located:
        """`firsts` has the time of the first label of each row's task, or NaN."""
        times = self.clock(values)
        elapsed = np.where(np.isnan(firsts), (times - self.latest).clip(0), times - firsts)
        points = np.column_stack([times, elapsed, matrix[:, self.terms] * self.scales])
        return Located(np.ascontiguousarray(points), values.take(self.seasons, axis=1), starts)

    def clock(self, values: Array) -> Array:
        return values[:, self.slot].astype(float)

    @cached_property
    def state_space(self) -> StateSpace:
        return StateSpace(self.kernel, len(self.terms) - 1, self.phases)

    def with_still_slopes(self) -> "Drift":
        """The slopes vary as much between tasks, but move only when a task changes suddenly."""
        rates = self.kernel.rates * (self.kernel.loadings != SLOPES)
        return replace(self, kernel=self.kernel.with_rates(rates))


@dataclass(frozen=True)
class SharedShocks(Drift):
    """What all tasks will go through after the sources' `latest` time. Each sees it for itself."""

    tag = "shared shocks"
    title = "shared shocks"
    is_shared = True
    most_anchors = 32

    def locate(self, values: Array, matrix: Array, starts: Array, firsts: Array) -> Located:
        times = self.clock(values)
        points = np.column_stack([times, times, matrix[:, 0] * (times > 0)])
        return Located(points, values.take(self.seasons, axis=1), starts)

    def clock(self, values: Array) -> Array:
        return (values[:, self.slot].astype(float) - self.latest).clip(0)
