"""What the sources leave unknown about the shared effects, the noise and the spread of tasks.

To one task, an error in a shared weight is like a weight of its own. So the errors' covariance is
added to the prior of a task's weights, and the task's labels resolve both together.
"""

import numpy as np

from headstart.compute import Array
from headstart.inference.gaussians import INERT
from headstart.inference.mixture import diagonal
from headstart.methods.transfer.stages.random_effects import random_effects_of
from headstart.methods.transfer.training import MixedFit, Training

# Over the number of tasks squared, it multiplies their covariance, as Student's t would.
_SPREAD_DOUBT = 3.0
# In squared log odds. Where a column separates the classes, its weight could be any larger but not
# smaller, and a Gaussian as wide as that would wrongly reach the other sign.
_MOST_CLASS_DOUBT = 1.0
_LEVEL_DOUBT = 0.7  # a usual variance of tasks' levels, which one source can say nothing against


def weight_variances(fit: MixedFit) -> Array:
    """Of the errors in the shared weights, by score and term."""
    return fit.errors if fit.errors.ndim == 2 else np.einsum("kii->ki", fit.errors)


def learn_doubt(training: Training) -> Array:
    """Shaped like one covariance of the random effects."""
    sample, errors, likelihood = training.sample, training.fit.errors, training.likelihood
    effects, terms = random_effects_of(training.stages), errors.shape[-1]
    is_own = np.isin(np.arange(terms), sample.own_terms)
    own, others = np.flatnonzero(is_own), sample.matrix[:, :terms] * ~is_own
    if errors.ndim == 2:
        block, rest = diagonal(errors[:, own]), errors @ (others**2).mean(axis=0)
    else:
        block = errors[:, own[:, None], own]
        rest = np.einsum("kij,ij->k", errors, others.T @ others / len(others))
    # A task has no weight on the other terms, so their usual error goes to its level.
    block[:, 0, 0] += rest
    block[likelihood.scales.slopes <= INERT] *= np.outer(own == 0, own == 0)
    if likelihood.alike_scores:
        terms = sample.matrix[:, own]
        usual = np.einsum("kij,ij->", block, terms.T @ terms) / len(terms) / len(block)
        block *= min(1.0, _MOST_CLASS_DOUBT / usual)
    mixture = effects.mixture
    tasks = 1 if sample.lone_source else len(np.unique(sample.batch.names))
    doubt = np.tensordot(mixture.weights, mixture.covariances, 1) * _SPREAD_DOUBT / (tasks + 1) ** 2
    places = slice(1, 1 + len(own))
    doubt[:, places, places] += block.mean(axis=0) if likelihood.alike_scores else block
    # The labels' spread sets the scale, and few tasks may all lie close together by chance.
    doubt[likelihood.scales.slopes[: len(doubt)] > INERT, 1, 1] += _LEVEL_DOUBT / tasks**2
    return (doubt + doubt.mT) / 2
