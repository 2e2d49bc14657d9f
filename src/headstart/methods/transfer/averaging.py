"""Where held-out tasks cannot tell two fits apart, an average of them beats the choice of one."""

from dataclasses import replace

import numpy as np

from headstart.compute import Array
from headstart.methods.transfer.stage import Stage
from headstart.methods.transfer.stages.interactions import Interactions
from headstart.methods.transfer.stages.levels import Levels
from headstart.methods.transfer.stages.linear import Linear
from headstart.methods.transfer.stages.smooth import Smooth
from headstart.methods.transfer.training import MixedFit

_EVEN_SHARE = 0.6  # for no gain. It is over a half, since the folds had fewer rows to learn from.
_SHARE_PER_ERROR = 0.1  # small, since a gain on a few dozen tasks is a poor guide to the next
_HOPELESS = -2.0  # in standard errors


def richer_share(gains: Array) -> float:
    """The share of the richer of two fits, from its gain on each held-out task."""
    errors = gains.mean() / (gains.std(ddof=1) / np.sqrt(len(gains)) + 1e-12)
    return float(min(1, _EVEN_SHARE + _SHARE_PER_ERROR * errors)) if errors > _HOPELESS else 0.0


def averaged(plain: MixedFit, richer: MixedFit, share: float) -> MixedFit:
    """Scores are linear in the weights, so the average costs no more to use than the richer fit."""

    def between(one: Array | float, other: Array) -> Array:
        return (1 - share) * one + share * other

    def stage(own: Stage) -> Stage:
        if isinstance(own, Linear):
            return Linear(between(linear.weights, own.weights))
        if isinstance(own, Levels):
            return Levels(own.slot, between(levels.get(own.slot, 0.0), own.effects))
        assert isinstance(own, Smooth | Interactions)
        return replace(own, weights=share * own.weights, offset=share * own.offset)

    def by_slot(one: dict[int, Array], other: dict[int, Array]) -> dict[int, Array]:
        return {slot: between(one.get(slot, 0.0), each) for slot, each in other.items()}

    linear = next(each for each in plain.stages if isinstance(each, Linear))
    levels = {each.slot: each.effects for each in plain.stages if isinstance(each, Levels)}
    return MixedFit(
        list(map(stage, richer.stages)),
        between(plain.scores, richer.scores),
        between(plain.own_variances, richer.own_variances),
        between(plain.term_variances, richer.term_variances),
        by_slot(plain.level_variances, richer.level_variances),
        by_slot(plain.level_scores, richer.level_scores),
        plain.errors,
    )
