"""A weight of its own, within a task, for each level that `fit` did not meet."""

from dataclasses import dataclass

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.data.vocabulary import NewLevelTerms, most_new_levels
from headstart.encoding.design import AT_LEAST, EQUALS
from headstart.inference.compiled.gaussians import INERT
from headstart.methods.transfer.fit.sample import INDICATOR_VARIANCE
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.parts import Effect, Inputs, TaskBasis
from headstart.methods.transfer.model.population import Population
from headstart.methods.transfer.model.prior import TransferPrior
from headstart.records import positions, stored


@dataclass(frozen=True)
class NewLevels(Effect):
    """A weight's variance is that between its column's levels, plus that between tasks."""

    tag = "new levels"

    slots: Array = positions("slots", "categories", below="features")
    variances: Array = stored("variances", "categories", "own scores", least=5e-324)

    def basis(self, labelled: Batch, inputs: Inputs) -> TaskBasis | None:
        if not self.basis_width(labelled):
            return None
        terms = NewLevelTerms(labelled, self.slots)
        # One variance stays on the weights, so that the guard can replace it with a wide one.
        usual = self.variances.mean(axis=0)
        scales = np.sqrt(self.variances / usual)
        return TaskBasis(lambda rows, _: terms.at(rows, scales), np.outer(usual, [1] * terms.width))

    def basis_width(self, labelled: Batch) -> int:
        return most_new_levels(labelled, self.slots)


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    if not len(slots := training.sources.schema.level_slots):
        return prior
    variances = [_variance(training, prior.population, slot) for slot in slots]
    return prior.with_effect(NewLevels(slots, np.array(variances)))


def _variance(training: Training, population: Population, slot: int) -> Array:
    design, fit = training.sample.design, training.fit
    terms = (design.slot == slot) & np.isin(design.rule, (EQUALS, AT_LEAST))
    # An ordered column's effects are a random walk of its terms' weights.
    spread = (terms.sum() + 2) / 6 if AT_LEAST in design.rule[terms] else 1.0
    levels = spread * fit.term_variances[:, np.flatnonzero(terms)].sum(axis=1) / max(terms.sum(), 1)
    levels = levels + fit.level_variances.get(slot, 0.0)
    tasks = population.variances[:, 1:][:, terms[population.own_terms]]
    assumed = INDICATOR_VARIANCE * training.likelihood.scales.slopes
    if not training.likelihood.alike_scores:
        levels = levels * (assumed > INERT)  # a score without slopes gets none for new levels
    own = len(tasks)  # contrasts of classes are one fewer than the classes
    return levels[:own] + (spread * tasks.mean(axis=1) if tasks.size else assumed[:own])
