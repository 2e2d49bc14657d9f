"""Learn the transfer model's prior: the shared score, then the tasks' weights, then the rest.

Every step returns a new value. Every iteration within one has a fixed number of rounds and bounded
variances, and shortens its steps when they start to undo each other.
"""

from collections.abc import Callable
from dataclasses import replace

from headstart.core.contracts import Sources
from headstart.methods.transfer.adjust import calibration, correction
from headstart.methods.transfer.caution import edges, estimation_error, guard, tails
from headstart.methods.transfer.effects import (
    changes,
    group_variances,
    new_levels,
    open_columns,
    shapes,
)
from headstart.methods.transfer.effects.process import curves, drift, shocks
from headstart.methods.transfer.explain import standard_errors
from headstart.methods.transfer.fit import levels, population
from headstart.methods.transfer.fit.sample import draw_sample
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.mean import factors, words
from headstart.methods.transfer.mean.linear import fit_linear
from headstart.methods.transfer.mean.trees import term as trees
from headstart.methods.transfer.model.copies import counted_sources
from headstart.methods.transfer.model.prior import TransferPrior
from headstart.methods.transfer.pipeline import forward
from headstart.methods.transfer.pipeline.curvature import learn_curves
from headstart.methods.transfer.pipeline.likelihood import likelihood_for
from headstart.progress import tracked

EFFORTS = ("linear", "medium", "full")
GROUPS = {"linear": (), "medium": (2, 4), "full": (2, 4)}  # numbers of groups of tasks to try

# By name, each step with the least effort that runs it. These come before tasks' weights.
SHARED_STEPS: dict[str, tuple[str, forward.Step]] = {
    "drift": ("linear", drift.learn),
    "outliers": ("medium", tails.learn),
    "forward trial": ("linear", forward.begin),
    "smooth effects": ("medium", forward.judged(learn_curves)),
    "words": ("linear", words.learn),
    "item factors": ("medium", factors.learn),
    "trees": ("full", forward.judged(trees.learn)),
    "levels from every row": ("linear", levels.refine),
    "groups": ("linear", group_variances.learn),
    "tasks' own curves": ("medium", curves.learn),
}
# These each add to a whole prior.
PRIOR_STEPS: dict[str, tuple[str, Callable[[Training, TransferPrior], TransferPrior]]] = {
    "new levels": ("linear", new_levels.learn),
    "tasks' own columns": ("linear", open_columns.learn),
    "correction": ("full", correction.learn),
    "calibration": ("full", calibration.learn),
    "standard errors": ("linear", standard_errors.learn),
    "own shapes": ("medium", shapes.learn),
    "shared shocks": ("linear", shocks.learn),
    "estimation error": ("linear", estimation_error.learn),
}


def learn_prior(sources: Sources, effort: str, guard_share: float) -> TransferPrior:
    efforts = EFFORTS[: EFFORTS.index(effort) + 1]
    sources, copied = counted_sources(sources)
    sample = draw_sample(sources, likelihood_for(sources.outcome, sources, effort == "linear"))
    training = Training.of(sources, sample, fit_linear(sample))
    shared_steps = [step for least, step in SHARED_STEPS.values() if least in efforts]
    for shared_step in tracked(shared_steps, "Learning what the sources share"):
        training = shared_step(training)
    prior = population.learn(training, GROUPS[effort])
    prior_steps = [step for least, step in PRIOR_STEPS.values() if least in efforts]
    for prior_step in tracked(prior_steps, "Learning how they differ"):
        prior = prior_step(training, prior)
    if guard_share:
        prior = guard.learn(training, prior, guard_share)
    prior = changes.learn(training, prior)  # after the guard, since a task may change into it
    return replace(edges.learn(training, prior), copied=copied)
