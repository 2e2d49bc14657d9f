"""Learn the transfer model's prior, stage by stage."""

from dataclasses import replace

import numpy as np

from headstart.compute import Array
from headstart.core.contracts import Sources
from headstart.methods.transfer.correction_learning import learn_correction
from headstart.methods.transfer.population import learn_population, with_guard
from headstart.methods.transfer.prior import TransferPrior
from headstart.methods.transfer.sample import draw_sample
from headstart.methods.transfer.shared import Inputs
from headstart.methods.transfer.shared_learning import learn_shared
from headstart.progress import steps

EFFORTS = ("linear", "medium", "full")


def learn_prior(sources: Sources, effort: str, guard: float) -> TransferPrior:
    flexible, full = effort != "linear", effort == "full"
    with steps("Learning from the sources", 3) as advance:
        sample = draw_sample(sources)
        shared, held_out = learn_shared(sample, sources, expand=flexible, trees=full)
        advance()
        fitted = shared.inputs(sample.batch.values)
        centre = fitted.shared.mean(axis=0)
        population = learn_population(sample, held_out, centre, flexible, sources.n_jobs)
        prior = TransferPrior(shared, sample.own_terms, centre, population, False, _summary(fitted))
        advance()
        if full:
            prior = replace(prior, correction=learn_correction(prior, sample, held_out, sources))
    return replace(prior, mixture=with_guard(population, guard), guarded=True) if guard else prior


def _summary(fitted: Inputs) -> Array:
    """Least squares, with just enough of a ridge to split an effect among redundant terms."""
    gram = fitted.matrix.T @ fitted.matrix
    ridge = 1e-6 * len(fitted.matrix) * np.eye(len(gram))
    return np.linalg.solve(gram + ridge, fitted.matrix.T @ fitted.shared).T.copy()
