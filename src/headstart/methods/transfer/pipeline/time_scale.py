"""Learn the scale on which times to an event have normal noise.

Its slope in log time is a power of time, which goes on beyond the events, times a random walk.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr

from headstart.compute import Array
from headstart.core.contracts import Sources
from headstart.data.batch import Batch
from headstart.errors import InputError
from headstart.inference.likelihoods.censored import Censored, Duration, censored_cells
from headstart.inference.likelihoods.noisy import USUAL_TAILS
from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.sample import draw_sample
from headstart.methods.transfer.mean.linear import fit_linear

_ROWS = 6000
_INNER_KNOTS = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 1.0])  # quantiles of events
_OUTER_KNOTS = np.array([0.25, 0.5, 1, 1.5, 2, 3, 100])  # in log time, beyond those
_POWER_SPREAD, _STEP_SPREAD = 0.3, 0.3  # of the power, and of the walk from knot to knot
_FLATTEST = -1.5  # a log slope, so that a plateau gives long times and not endless ones
_SHORTEST = 1e-30  # a share of the longest time


def censored_likelihood(sources: Sources, slot: int, step: float, plain: bool) -> Censored:
    """A `plain` one is log-normal."""
    rows = sources.batch
    if not len(times := rows.labels[(rows.values[:, slot] > 0) & (rows.labels > 0)]):
        raise InputError(
            "No row has had its event after a time above 0, so nothing shows how long it takes.",
            setting="event",
        )
    inner = np.unique(np.log(np.quantile(times, _INNER_KNOTS, method="lower")))
    knots = np.r_[inner[0] - _OUTER_KNOTS[::-1], inner, inner[-1] + _OUTER_KNOTS]
    zeros = bool(((rows.labels == 0) & (rows.values[:, slot] > 0)).any())
    least = times.min() / 2 if zeros or step else times.max() * _SHORTEST
    warp, tails = (
        Duration(knots, knots, step, float(least), zeros),
        np.ones(1) if plain else USUAL_TAILS,
    )
    start = Censored(
        warp, float(np.log(times).mean()), 1.0, 1.0, tails, 0.0, float(rows.labels.max()), slot
    )
    sample = draw_sample(sources, start, _ROWS)
    logged = _fitted(start, sample.batch, np.zeros(len(sample.matrix)), bends=False)
    sample = replace(sample, likelihood=logged)
    fit = fit_linear(sample)
    (loss := MarginalLoss(sample, sample.held_out(fit.scores), fit.own_variances)).review()
    return _fitted(logged, sample.batch, loss.offset[:, 0], bends=not plain)


def _fitted(start: Censored, rows: Batch, predicted: Array, bends: bool) -> Censored:
    """A regression of the warped times on their `predicted` locations, with unit noise."""
    warp, censored = start.warp, rows.values[:, start.slot] == 0
    assert isinstance(warp, Duration)
    knots, outer, predicted = warp.knots, len(_OUTER_KNOTS), predicted - predicted.mean()
    middles = ((knots[1:] + knots[:-1]) / 2).clip(knots[1], knots[-2]) - knots[len(knots) // 2]
    walked = (np.arange(len(middles)) - outer).clip(0, max(len(middles) - 2 * outer - 1, 0))
    # On the log scale these are log times, which each trial of the warp then takes to its own.
    low, high = censored_cells(replace(warp, heights=knots), rows.labels, censored)
    exact, usual = low == high, start.centre

    def heights(shape: Array) -> tuple[Array, Array]:
        power, *steps = shape if bends else [0.0]
        walk = np.cumsum([0, *steps])[walked * bends] * _STEP_SPREAD
        slopes = np.exp(
            (power * _POWER_SPREAD * middles + walk - walk[len(walk) // 2]).clip(_FLATTEST, 5)
        )
        found = np.r_[0, np.cumsum(slopes * np.diff(knots))]
        return found - np.interp(usual, knots, found) + usual, slopes

    def objective(parameters: Array) -> float:
        (shift, slope, log_noise), (found, slopes) = parameters[:3], heights(parameters[3:])
        first, last = (
            (np.interp(end, knots, found, -1e4, 1e4) - usual - shift - slope * predicted)
            / np.exp(log_noise)
            for end in (low, high)
        )
        mirrored = first > -last  # so that both lie in the lower tail, where logarithms are exact
        near, far = (log_ndtr(np.where(mirrored, -b, a)) for a, b in ((last, first), (first, last)))
        masses = near + np.log(-np.expm1((far - near).clip(max=-1e-12)))
        stretches = slopes[np.searchsorted(knots[1:-1], low)]
        fits = np.where(exact, np.log(stretches) - log_noise - first**2 / 2, masses)
        assumed = parameters[3:] @ parameters[3:] + parameters[:3] @ parameters[:3] / 4
        return float(assumed / 2 - rows.weights @ np.logaddexp(fits, -12.0)) / len(fits)

    first = np.r_[
        0,
        0,
        np.log(max(start.spread, np.log(rows.labels.clip(warp.least)).std().clip(max=3))),
        np.zeros(bends * (1 + walked[-1])),
    ]
    best = minimize(objective, first, bounds=[(-6, 6)] * len(first), options={"maxiter": 60}).x
    noise, spread = np.exp(best[2]), np.hypot(np.exp(best[2]), best[1] * predicted.std())
    warp = replace(warp, heights=heights(best[3:])[0])
    return replace(
        start,
        warp=warp,
        centre=float(usual + best[0]),
        spread=float(spread),
        noise=float(noise / spread),
    )
