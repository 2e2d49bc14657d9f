"""Find the range of each column in the sources, and how far to trust a line beyond it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from headstart.compute import Array
from headstart.encoding.design import NUMBER
from headstart.methods.transfer.fit.population import closest_linear
from headstart.methods.transfer.fit.sample import Sample
from headstart.methods.transfer.fit.training import Training
from headstart.methods.transfer.model.edges import Edges
from headstart.methods.transfer.model.parts import shared_scores
from headstart.methods.transfer.model.prior import TransferPrior

_SLOPE_ERROR = 0.75  # as a share of the slope, so that a 90% interval takes in a plateau
_LEAST_STEEPNESS = 0.15  # of a score, since tasks have slopes of their own
_DEPARTURE_MARGIN = 0.05  # of their range, since the sample may lack the furthest row
_LEAST_MARGIN = 0.01  # in a score, for the rounding of a model without curves
_USUAL_REACH = 4.0  # how many deviations from its mean a bell-shaped column reaches
_NEXT_TO_NONE = 1e-12
_ROWS = 300
_MOST_PROBED = 64  # columns, each of which costs a pass over those rows


def learn(training: Training, prior: TransferPrior) -> TransferPrior:
    """The order has no edge, since time runs on."""
    sample, shared = training.sample, partial(shared_scores, prior.bounded)
    summary, errors = prior.population.summary, training.fit.weight_variances
    if len(prior.bounded) < len(prior.mean):
        summary = closest_linear(
            sample.matrix * sample.timeless, shared(sample.batch.values, sample.matrix)
        )
    design, sloped = sample.design, sample.likelihood.scales.sloped
    terms = np.flatnonzero((design.rule == NUMBER) & sample.timeless)
    line = np.ascontiguousarray(summary.T * sloped)  # so the log noise keeps to its range
    steepness = np.sqrt((line[terms][:, sloped] ** 2).mean(axis=1))
    for at, term in enumerate(terms[:_MOST_PROBED]):
        steepness[at] = max(steepness[at], _steepness(sample, shared, term, sloped))
    variances = errors[sloped][:, terms].mean(axis=0)
    deviations = np.sqrt((_SLOPE_ERROR * steepness) ** 2 + variances)

    low, high = sample.matrix[:, terms].min(axis=0), sample.matrix[:, terms].max(axis=0)
    rates = sample.likelihood.compounding * steepness.clip(_LEAST_STEEPNESS) + _NEXT_TO_NONE
    # Where a few rows make a column's whole deviation, that is no unit to go on in. So unless they
    # show a slope, distances are shortened, and a rare 0.08 that becomes 1 cannot swamp the answer.
    thinness = (np.maximum(high, -low) - _USUAL_REACH).clip(0)
    rates += thinness * np.exp(-(steepness**2) / (2 * variances + _NEXT_TO_NONE))
    weeks = (
        np.array([sample.weeks.get(slot, 0) for slot in design.slot[terms]]) * design.gain[terms]
    )
    periods = np.where((weeks > 0) & (weeks < high - low), weeks, _NEXT_TO_NONE)

    departures = shared(sample.batch.values, sample.matrix) - sample.matrix @ line
    margin = _DEPARTURE_MARGIN * np.ptp(departures, axis=0) + _LEAST_MARGIN * sloped
    bounds = np.array([departures.min(axis=0) - margin, departures.max(axis=0) + margin])
    return replace(prior, edges=Edges(terms, low, high, deviations, periods, rates, line, bounds))


def _steepness(
    sample: Sample, shared: Callable[[Array, Array], Array], term: int, sloped: Array
) -> float:
    """A U has no slope on the whole, so this is measured by giving rows each other's values."""
    rows = sample.evenly(_ROWS)
    values, matrix = sample.batch.values[rows], sample.matrix[rows]
    swapped = matrix.copy()
    swapped[:, term] = np.roll(matrix[:, term], len(matrix) // 2 + 1)
    change = ((shared(values, swapped) - shared(values, matrix))[:, sloped] ** 2).mean()
    return float(np.sqrt(change / (((swapped - matrix)[:, term] ** 2).mean() + _NEXT_TO_NONE)))
