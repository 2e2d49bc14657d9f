"""Try curves beside the straight lines. Where held-out tasks cannot choose, average the two."""

from dataclasses import replace

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.fit.levels import Levels
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.mixed_model import fit_mixed_model
from headstart.methods.transfer.fit.training import MixedFit, Training, clear_gain, held_out_loss
from headstart.methods.transfer.mean import interactions, linear, smooth
from headstart.methods.transfer.mean.interactions import Interactions
from headstart.methods.transfer.mean.linear import Linear
from headstart.methods.transfer.mean.smooth import Smooth
from headstart.methods.transfer.model.parts import MeanTerm

_EVEN_SHARE = 0.6  # for no gain. It is over a half, since the folds had fewer rows to learn from.
_SHARE_PER_ERROR = 0.1  # small, since a gain on a few dozen tasks is a poor guide to the next
_HOPELESS = -2.0  # in standard errors


def learn_curves(training: Training) -> Training:
    """Smooth effects and interactions cost one more fit together, so they are judged together."""
    if not training.can_bend:
        return training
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
        return training.with_fit(sample, averaged(plain, richer, share))
    # Beside curves a slope is ill defined, so its errors would say nothing of the predictions'.
    richer = richer._replace(errors=plain.errors)
    return training.with_fit(sample, richer) if clear_gain(gains) else training


def richer_share(gains: Array) -> float:
    """The share of the richer of two fits, from its gain on each held-out task."""
    errors = gains.mean() / (gains.std(ddof=1) / np.sqrt(len(gains)) + 1e-12)
    return float(min(1, _EVEN_SHARE + _SHARE_PER_ERROR * errors)) if errors > _HOPELESS else 0.0


def averaged(plain: MixedFit, richer: MixedFit, share: float) -> MixedFit:
    """Scores are linear in the weights, so the average costs no more to use than the richer fit."""

    def between(one: Array | float, other: Array) -> Array:
        return (1 - share) * one + share * other

    def term(own: MeanTerm) -> MeanTerm:
        if isinstance(own, Linear):
            return Linear(between(lines.weights, own.weights))
        if isinstance(own, Levels):
            return Levels(own.slot, between(levels.get(own.slot, 0.0), own.effects))
        assert isinstance(own, Smooth | Interactions)
        return replace(own, weights=share * own.weights, offset=share * own.offset)

    def by_slot(one: dict[int, Array], other: dict[int, Array]) -> dict[int, Array]:
        return {slot: between(one.get(slot, 0.0), each) for slot, each in other.items()}

    lines = next(each for each in plain.mean if isinstance(each, Linear))
    levels = {each.slot: each.effects for each in plain.mean if isinstance(each, Levels)}
    return MixedFit(
        list(map(term, richer.mean)),
        between(plain.scores, richer.scores),
        between(plain.own_variances, richer.own_variances),
        between(plain.term_variances, richer.term_variances),
        by_slot(plain.level_variances, richer.level_variances),
        by_slot(plain.level_scores, richer.level_scores),
        plain.errors,
    )
