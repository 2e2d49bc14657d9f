"""The transfer model's table for `explain`: what tasks share, and what one has learned."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from headstart.compute import Array
from headstart.core.describing.effects import weight_table
from headstart.data.batch import chunks
from headstart.encoding.schema import Schema
from headstart.inference.mixture import Posteriors
from headstart.methods.transfer.model.parts import NamedEffect, task_features
from headstart.methods.transfer.model.prior import TransferPosterior


class Evidence(NamedTuple):
    """What the sources establish, by score and term. What was not measured is NaN.

    It is of effects that are centred on the mean of a category's `levels`, and of the `scores`.
    """

    levels: sparse.csr_array
    scores: Array
    shared_sd: Array
    spread_low: Array
    spread_high: Array


def effect_table(
    posterior: TransferPosterior, schema: Schema, outcome: Any, evidence: Evidence | None = None
) -> pd.DataFrame:
    prior, likelihood = posterior.prior, posterior.prior.likelihood
    named = [effect for term in prior.mean for effect in term.named_effects(schema)]
    units, scores = _unit_rows(len(prior.design), named), np.eye(likelihood.scores)
    if evidence is not None:
        units, scores = units @ evidence.levels, evidence.scores
    shared, spread = likelihood.in_units(*shared_effects(posterior, units, scores))
    own, own_sd = likelihood.in_units(*task_effects(posterior, units, scores))
    figures = {"shared": shared, "spread": spread, "own": own, "own_sd": own_sd}
    if evidence is not None:
        for name in ("shared_sd", "spread_low", "spread_high"):
            padded = np.pad(
                getattr(evidence, name), ((0, 0), (0, len(named))), constant_values=np.nan
            )
            figures[name] = likelihood.in_units(0 * shared, padded)[1]
        # The prior errs towards a default spread, which the sources may rule out.
        figures["spread"] = np.fmin(np.fmax(spread, figures["spread_low"]), figures["spread_high"])
    others = [(effect.feature, effect.level) for effect in named]
    return weight_table(prior.design, schema, outcome, others, **figures)


def shared_effects(
    posterior: TransferPosterior, units: sparse.csr_array, combinations: Array
) -> tuple[Array, Array]:
    """The mean and spread over tasks of each row's score, by combination of the scores."""
    usual = replace(posterior.prior, error_covariance=None).condition(
        posterior.labelled.window(0, 0)
    )
    return _effects(usual, usual._groups, units, combinations, drifted=False)


def task_effects(
    posterior: TransferPosterior, units: sparse.csr_array, combinations: Array
) -> tuple[Array, Array]:
    """The same for the batch's only task, as of its latest label."""
    drifted = bool(len(posterior.labelled.labels))
    return _effects(posterior, posterior._weights, units, combinations, drifted)


def _effects(
    posterior: TransferPosterior,
    weights: Posteriors,
    units: sparse.csr_array,
    combinations: Array,
    drifted: bool,
) -> tuple[Array, Array]:
    likelihood, population = posterior.prior.likelihood, posterior.prior.population
    count, own = units.shape[0], units[:, population.own_terms].toarray()
    shared = likelihood.rotated(units @ population.summary.T - own[:, :1] * population.centre)
    features = task_features(own, shared, np.arange(own.shape[1]))
    unused = weights.means[0].shape[2] - features.shape[2]
    features = np.pad(features, ((0, 0), (0, 0), (0, unused)))
    for basis, span in posterior.spans:
        if drifted and basis.now is not None:
            for rows in chunks(np.full(count, units.shape[1])):
                features[rows, :, span] = basis.now(units[rows].toarray())
    scores = weights.scores(features, np.array([0, count]))
    mean, variance = scores.moments(likelihood.rotated(combinations))
    return mean.T, np.sqrt(variance.T)


def _unit_rows(width: int, named: list[NamedEffect]) -> sparse.csr_array:
    """A row that has one unit of each term and nothing else, then a row for each named effect."""
    rows = np.zeros((len(named), width))
    for row, effect in zip(rows, named, strict=True):
        row[effect.first_term : effect.first_term + len(effect.added)] = effect.added
    return sparse.vstack([sparse.eye_array(width), sparse.csr_array(rows)], "csr")
