"""Each task's slow drift in level and slopes: a Gaussian process over time.

Rough drift makes old labels fade. Smooth drift gives a task a trend, which flattens out far ahead.
"""

from dataclasses import dataclass, replace

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch, starts_of
from headstart.inference.compiled.gaussians import INERT
from headstart.methods.transfer.effects.process.drift_evidence import DriftEvidence
from headstart.methods.transfer.effects.process.evidence import Residuals
from headstart.methods.transfer.effects.process.kernels import (
    DRIFT,
    MOST_ANCHORS,
    Basis,
    Located,
    basis_width,
)
from headstart.methods.transfer.effects.process.residuals import residuals
from headstart.methods.transfer.effects.process.shocks import shared_shocks
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.mean.linear import fit_linear
from headstart.methods.transfer.model.parts import Effect, Inputs, TaskBasis
from headstart.records import Sizes, positions, require, stored

_WINDOW = 40  # sources are cut into runs of so many rows, since the work is cubic in them
_ROUNDS = 2  # drift and the shared effects are each fitted given the other
_RECENT = 16  # so many of the latest labels are favoured as anchors


@dataclass(frozen=True)
class Drift(Effect):
    """`used` is 1 for each score that drifts and 0 for any other, or one 1 if all do."""

    tag = "drift"
    title = "drift"

    slot: int = positions("slot", below="features")
    parameters: Array = stored("parameters", 5, least=0)
    terms: Array = positions("terms", "drifting terms", below="terms")
    scales: Array = stored("scales", "drifting terms", least=0)
    used: Array = stored("used", None, least=0, below=2)

    def check(self, sizes: Sizes) -> None:
        require(len(self.used) in (1, sizes["own scores"]) and len(self.terms), "drift")

    def basis(self, labelled: Batch, inputs: Inputs) -> TaskBasis:
        times, width = labelled.values[:, self.slot], self.basis_width(labelled)
        ages = np.empty(len(times))
        ages[np.lexsort((-times, labelled.owners))] = labelled.ranks
        known = self._locate(times, inputs.matrix, labelled.starts)
        basis = Basis(DRIFT, self.parameters, known, width, (1 + ages / _RECENT) ** -2)

        def at(rows: Batch, inputs: Inputs) -> Array:
            if rows is labelled:
                return basis.at_known[:, None]
            asked = self._locate(rows.values[:, self.slot], inputs.matrix, rows.starts)
            return basis.at(asked)[:, None]

        def now(matrix: Array) -> Array:
            latest = np.full(len(matrix), times.max() if len(times) else 0)
            return basis.at(self._locate(latest, matrix, np.array([0, len(matrix)])))[:, None]

        return TaskBasis(at, np.outer(self.used, np.ones(width)), relative=True, now=now)

    def basis_width(self, labelled: Batch) -> int:
        return basis_width(labelled.sizes)

    def row_cost(self, scores: int) -> int:
        return scores * MOST_ANCHORS // 2

    def with_still_slopes(self) -> "Drift":
        """The slopes vary as much between tasks, but move only when a task changes suddenly."""
        return replace(self, parameters=np.r_[self.parameters[:-1], 0])

    def _locate(self, times: Array, matrix: Array, starts: Array) -> Located:
        points = np.column_stack([times, matrix[:, self.terms] * self.scales])
        return Located(np.ascontiguousarray(points), np.zeros((len(times), 0), np.float32), starts)


def learn(training: Training) -> Training:
    """If tasks drift, later steps learn from windows of the sources, and allow for the drift."""
    whole = training.sample
    if whole.order is None:
        return training
    for _ in range(_ROUNDS):
        if (drift := _fit(training, whole, whole.order)) is None:
            return training
        windows = whole.in_windows(_WINDOW)
        inputs = Inputs(windows.matrix, training.held_out)
        basis = drift.basis(windows.batch, inputs).at(windows.batch, inputs)[:, 0, 1:]
        sample = replace(windows, basis=basis)
        training = replace(training.with_fit(sample, fit_linear(sample)), effects=[drift])
    return training


def _fit(training: Training, whole: Sample, slot: int) -> Drift | None:
    """Each score of a task counts as a task of its own."""
    batch, slopes, by_score = whole.batch, whole.likelihood.scales.slopes, residuals(training)
    # Every other task is shuffled, so that its pieces span enough time to show slow drift.
    shuffling = training.sources.rng.random(len(whole.matrix)) * (batch.owners % 2)
    rows, scores = np.lexsort((shuffling, batch.owners)), len(by_score)
    terms = whole.own_terms[whole.within_variance[whole.own_terms] > 0]
    # Drift in a weekday's effect cannot be told from noise.
    features = training.sources.schema.features
    calendar = [at for at, each in enumerate(features) if each.name == features[slot].name]
    terms = terms[~np.isin(whole.design.slot[terms], calendar)]
    spreads = whole.matrix[:, terms].std(axis=0)
    times = batch.values[:, slot].astype(float)

    def evidence(by_score: list[Residuals]) -> DriftEvidence:
        parts = zip(*by_score, strict=True)
        return DriftEvidence(
            starts_of(np.tile(np.bincount(batch.owners[rows]), scores)),
            Residuals(*(np.concatenate([each[rows] for each in part]) for part in parts)),
            np.tile(times[rows], scores),
            np.tile(whole.matrix[:, terms][rows] / spreads, (scores, 1)),
        )

    if (found := evidence(by_score).maximise(slopes[0])) is None:
        return None
    # Shared shocks are one series, so its smoothness is no evidence that trends will last.
    shocks = [shared_shocks(each, batch.owners, whole.periods, times) for each in by_score]
    own = [r._replace(values=r.values - s.values) for r, s in zip(by_score, shocks, strict=True)]
    if diffusion := np.mean([each.diffusion for each in shocks]):
        found = evidence(own).likeliest(slopes[0])[0].with_walk(float(diffusion))
    used = np.ones(1) if scores == whole.scores else (slopes > INERT) * 1.0
    scales = np.r_[1, np.sqrt(found.variances) / spreads]
    return Drift(slot, found.parameters, np.r_[0, terms], scales, used)
