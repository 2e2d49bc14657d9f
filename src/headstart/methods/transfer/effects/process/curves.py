"""Each task's own non-linear departure from the shared mean: a Gaussian process over its rows."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.encoding.design import EQUALS
from headstart.inference.likelihoods.noisy import Noisy
from headstart.inference.processes.basis import CURVES, MOST_ANCHORS, Basis, basis_width
from headstart.inference.processes.time_kernels import Located
from headstart.methods.transfer.effects.process.evidence import Evidence
from headstart.methods.transfer.effects.process.residuals import residuals
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.mean.linear import Linear
from headstart.methods.transfer.model.parts import Effect, Inputs, Process, TaskBasis
from headstart.records import positions, stored

_MOST_COORDINATES = 32


@dataclass(frozen=True)
class OwnCurves(Effect):
    """Distance is over `terms` and the categories in `slots`, each with a length of its own."""

    tag = "own curves"
    title = "tasks' own curves"

    terms: Array = positions("terms", "coordinates", below="terms")
    scales: Array = stored("scales", "coordinates", least=0)
    slots: Array = positions("slots", "categories", below="features")
    gaps: Array = stored("gaps", "categories", least=0)
    variances: Array = stored("variances", "own scores", least=0)

    def basis(self, labelled: Batch, inputs: Inputs) -> TaskBasis:
        known, width = self._locate(labelled, inputs), self.basis_width(labelled)
        process = Process(Basis(CURVES, self.gaps, known, width), self._locate, labelled, self)
        return TaskBasis(process, np.outer(self.variances, np.ones(width)), relative=True)

    def basis_width(self, labelled: Batch) -> int:
        return basis_width(labelled.sizes)

    def row_cost(self, scores: int) -> int:
        return scores * MOST_ANCHORS // 2

    def _locate(self, rows: Batch, inputs: Inputs) -> Located:
        points = np.take(inputs.matrix, self.terms, axis=1) * self.scales
        return Located(points, _codes(rows, self.slots), rows.starts)


def _codes(rows: Batch, slots: Array) -> Array:
    return np.nan_to_num(np.take(rows.values, slots, axis=1), nan=-1)


def learn(training: Training) -> Training:
    """It is kept if it raises the sources' evidence by more than its lengths could by chance."""
    sample, likelihood = training.sample, training.likelihood
    if not isinstance(likelihood, Noisy) or not training.allows_curves:
        return training
    varying, design = sample.within_variance > 0, sample.design
    slots = np.unique(design.slot[varying & (design.rule == EQUALS)])[:_MOST_COORDINATES]
    terms = sample.own_terms[(varying & (design.rule != EQUALS))[sample.own_terms]]
    terms = terms[:_MOST_COORDINATES]
    if not len(terms) + len(slots):
        return training
    spreads = np.sqrt(sample.within_variance[terms])
    located = sample.matrix[:, terms] / spreads, _codes(sample.batch, slots), sample.batch.starts
    (left,) = residuals(training)
    own = np.hstack([left.own, sample.basis])
    evidence = Evidence(Located(*located), left._replace(own=own))
    if (found := evidence.maximise()) is None:
        return training
    scales, gaps = np.split(found.relevances, [len(terms)])
    variances, offset = np.array([found.variance, 0]), np.log([1, found.noise_share]) / 2
    curves = OwnCurves(terms, np.sqrt(scales) / spreads, slots, gaps.copy(), variances)
    # The curves explain some of what seemed to be noise.
    linear, *others = training.mean
    mean, effects = [cast(Linear, linear).raised(offset), *others], [*training.effects, curves]
    return replace(training, mean=mean, effects=effects, held_out=training.held_out + offset)
