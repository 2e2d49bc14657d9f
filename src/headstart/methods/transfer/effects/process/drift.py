"""Learn how tasks drift: the kernel, and the scale that multiplies it in each task."""

from dataclasses import replace

import numpy as np

from headstart.compute import Array
from headstart.data.batch import starts_of
from headstart.methods.transfer.effects.process.drift_evidence import CELLS, DriftEvidence, DriftFit
from headstart.methods.transfer.effects.process.evidence import Residuals
from headstart.methods.transfer.effects.process.residuals import residuals
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.mean.linear import fit_linear
from headstart.methods.transfer.model.in_time import Drift
from headstart.methods.transfer.model.parts import Inputs

_WINDOW = 40  # sources are cut into runs of so many rows, since the work is cubic in them
_ROUNDS = 2  # drift and the shared effects are each fitted given the other
_MOST_PHASES = 24  # a task's own departure in each week of the year could not be told from noise
_SHUFFLED = 3  # one task in so many


def learn(training: Training, window: int = _WINDOW, rough: bool = False) -> Training:
    """If tasks drift, later steps learn from windows of the sources, and allow for the drift."""
    whole, found = training.sample, None
    if whole.order is None:
        return training
    for _ in range(1 if rough else _ROUNDS):
        if not (
            fitted := _fit(training, whole, whole.order, found, CELLS // 3 if rough else CELLS)
        ):
            return training
        (drift, scales, found), windows = fitted, whole.in_windows(window)
        inputs = Inputs(windows.matrix, training.held_out)
        basis = drift.basis(windows.batch, inputs).at(windows.batch, inputs)[:, 0, 1:]
        sample = replace(windows, basis=basis * scales[:, None], scales=scales)
        training = replace(training.with_fit(sample, fit_linear(sample)), effects=[drift])
    return training


def _fit(
    training: Training, whole: Sample, slot: int, earlier: DriftFit | None, cells: int
) -> tuple[Drift, Array, DriftFit] | None:
    """The drift, and each row's scale. Each score of a task counts as a task of its own."""
    batch, scales, by_score = whole.batch, whole.likelihood.scales, residuals(training)
    # Some tasks are shuffled, so that their pieces span enough time to show slow drift.
    shuffling = training.sources.rng.random(len(whole.matrix)) * (batch.owners % _SHUFFLED == 1)
    rows, scores = np.lexsort((shuffling, batch.owners)), len(by_score)
    features = training.sources.schema.features
    calendar = [at for at, each in enumerate(features) if each.name == features[slot].name]
    seasons = np.array([at for at in calendar if 0 < len(features[at].levels) <= _MOST_PHASES], int)
    terms = whole.own_terms[whole.within_variance[whole.own_terms] > 0]
    terms = terms[~np.isin(whole.design.slot[terms], calendar)]
    # A rare value is many deviations out, which says nothing of how far its slope may drift.
    spreads = np.maximum(
        whole.matrix[:, terms].std(axis=0), np.ptp(whole.matrix[:, terms], axis=0) / 6
    )
    times = batch.values[:, slot].astype(float)
    evidence = DriftEvidence(
        starts_of(np.tile(batch.sizes, scores)),
        Residuals(
            *(np.concatenate([x[rows] for x in part]) for part in zip(*by_score, strict=True))
        ),
        np.tile(times[rows], scores),
        np.tile(whole.matrix[:, terms][rows] / spreads, (scores, 1)),
        np.tile(batch.values[:, seasons][rows], (scores, 1)),
        scaled=whole.likelihood.has_noise,
        cells=cells,
    )
    if (found := evidence.maximise(scales.slopes[0], earlier)) is None:
        return None
    drift = Drift(
        slot,
        found.kernel,
        np.r_[0, terms],
        np.r_[1, np.sqrt(found.slopes) / spreads],
        seasons,
        np.array([len(features[at].levels) for at in seasons], int),
        np.ones(1) if scores == whole.scores else scales.sloped * 1.0,
        float(times.max()),
    )
    tasks = evidence.task % len(batch)
    pieces, logs = (np.bincount(tasks, x, len(batch)) for x in (None, np.log(found.scales)))
    return drift, np.exp(logs / pieces.clip(1))[batch.owners], found
