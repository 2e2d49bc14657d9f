"""Learn the transfer model's prior, stage by stage.

Every iteration has a fixed number of rounds and bounded variances, and shortens its steps when they
start to undo each other.
"""

from collections.abc import Callable
from functools import partial

from headstart.core.contracts import Sources
from headstart.inference.likelihoods import Likelihood
from headstart.methods.transfer import forward
from headstart.methods.transfer.averaging import averaged, richer_share
from headstart.methods.transfer.copies import counted_sources
from headstart.methods.transfer.doubt import learn_doubt, weight_variances
from headstart.methods.transfer.edges import Edges, learn_edges
from headstart.methods.transfer.marginal import MarginalLoss
from headstart.methods.transfer.mixed_model import fit_mixed_model
from headstart.methods.transfer.prior import TransferPrior
from headstart.methods.transfer.sample import draw_sample
from headstart.methods.transfer.stage import shared_scores
from headstart.methods.transfer.stages import (
    calibration,
    changes,
    correction,
    drift,
    factors,
    guard,
    interactions,
    levels,
    linear,
    new_levels,
    open_columns,
    own_curves,
    own_shapes,
    random_effects,
    smooth,
    tails,
    trees,
    uncertainty,
    words,
)
from headstart.methods.transfer.stages.random_effects import random_effects_of
from headstart.methods.transfer.training import Training, clear_gain, held_out_loss
from headstart.progress import tracked


def _learn_curves(training: Training) -> None:
    """Smooth effects and interactions cost one more fit together, so they are judged together."""
    if not training.can_bend:
        return
    sample, plain = training.sample, training.fit
    (loss := MarginalLoss(sample, plain.scores[-1], plain.own_variances)).review()
    proposals = [
        linear.propose(sample),
        smooth.propose(sample, training.sources.rng),
        interactions.propose(sample, loss.derivatives(0.0, slice(None))[0]),
    ]
    richer = fit_mixed_model(sample, proposals)
    gains = held_out_loss(sample, plain) - held_out_loss(sample, richer)
    if training.may_average(gains) and (share := richer_share(gains)):
        training.start_from(averaged(plain, richer, share))
    elif clear_gain(gains):
        # Beside curves a slope is ill defined, so its errors would say nothing of the predictions'.
        training.start_from(richer._replace(errors=plain.errors))


EFFORTS = ("linear", "medium", "full")

_STEPS: list[tuple[Callable[[Training], None], tuple[str, ...]]] = [
    (linear.learn, EFFORTS),
    (drift.learn, EFFORTS),
    (tails.learn, ("medium", "full")),
    (forward.begin, EFFORTS),
    (forward.judged(_learn_curves), ("medium", "full")),
    (words.learn, EFFORTS),
    (factors.learn, ("medium", "full")),
    (forward.judged(trees.learn), ("full",)),
    (levels.refine, EFFORTS),
    (own_curves.learn, ("medium", "full")),
    (random_effects.learn, ("linear",)),
    (random_effects.learn_groups, ("medium", "full")),
    (new_levels.learn, EFFORTS),
    (open_columns.learn, EFFORTS),
    (correction.learn, ("full",)),
    (calibration.learn, ("full",)),
    (uncertainty.learn, EFFORTS),
    (own_shapes.learn, ("medium", "full")),
]


def learn_prior(
    sources: Sources, choose: Callable[[Sources], Likelihood], effort: str, guard_share: float
) -> TransferPrior:
    sources, copied = counted_sources(sources)
    likelihood = choose(sources)
    training = Training(sources, draw_sample(sources, likelihood), likelihood)
    for step in tracked([step for step, at in _STEPS if effort in at], "Learning from the sources"):
        step(training)
    doubt = learn_doubt(training)
    if guard_share:
        guard.learn(training, guard_share)
    changes.learn(training)  # last, since a task may change into any component
    parts = training.likelihood, training.sample.design, training.stages
    return TransferPrior(*parts, _edges(training), doubt, copied)


def _edges(training: Training) -> Edges:
    stages = training.stages
    summary, errors = random_effects_of(stages).summary, weight_variances(training.fit)
    return learn_edges(training.sample, partial(shared_scores, stages), summary, errors)
