"""The transfer model's table for `explain`: what tasks share, and what one has learned."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from headstart.compute import Array
from headstart.core.effects import weight_table
from headstart.encoding.schema import Schema
from headstart.inference.mixture import Posteriors
from headstart.methods.transfer.stage import NamedEffect, task_features

if TYPE_CHECKING:
    from headstart.methods.transfer.prior import TransferPosterior


def effect_table(posterior: "TransferPosterior", schema: Schema, outcome: Any) -> pd.DataFrame:
    named = [effect for stage in posterior.prior.stages for effect in stage.named_effects(schema)]
    units = _unit_rows(len(posterior.prior.design), named)
    usual = posterior.prior.condition(posterior.labelled.window(0, 0))._groups
    shared, spread = _effects(posterior, usual, units)
    own, own_sd = _effects(posterior, posterior._weights, units)
    figures = {"shared": shared, "spread": spread, "own": own, "own_sd": own_sd}
    others = [(effect.feature, effect.level) for effect in named]
    return weight_table(posterior.prior.design, schema, outcome, others, **figures)


def _effects(
    posterior: "TransferPosterior", weights: Posteriors, units: sparse.csr_array
) -> tuple[Array, Array]:
    """The score of each row of `units`, as a mean and a standard deviation."""
    likelihood, effects = posterior.prior.likelihood, posterior.prior.effects
    width, own = units.shape[0], units[:, effects.own_terms].toarray()
    shared = likelihood.rotated(units @ effects.summary.T - own[:, :1] * effects.centre)
    features = task_features(own, shared, np.arange(own.shape[1]))
    unused = weights.means[0].shape[2] - features.shape[2]
    features = np.pad(features, ((0, 0), (0, 0), (0, unused)))
    mean, variance = weights.scores(features, np.array([0, width])).moments(likelihood.loadings)
    return likelihood.in_units(mean.T, np.sqrt(variance.T))


def _unit_rows(width: int, named: list[NamedEffect]) -> sparse.csr_array:
    """A row that has one unit of each term and nothing else, then a row for each named effect."""
    rows = np.zeros((len(named), width))
    for row, effect in zip(rows, named, strict=True):
        row[effect.first_term : effect.first_term + len(effect.added)] = effect.added
    return sparse.vstack([sparse.eye_array(width), sparse.csr_array(rows)], "csr")
