"""Each outcome's likelihood. A number's is the one that best predicts held-out tasks' labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import singledispatch

import numpy as np
from scipy.special import ndtri

from headstart.compute import Array, map_threads
from headstart.core.contracts import Sources
from headstart.data.batch import Batch
from headstart.errors import warn
from headstart.inference.likelihoods.censored import Censored
from headstart.inference.likelihoods.choice import ConditionalLogit
from headstart.inference.likelihoods.counts import Binomial, Poisson
from headstart.inference.likelihoods.likelihood import Likelihood, for_classes
from headstart.inference.likelihoods.warped_normal import WarpedNormal
from headstart.inference.likelihoods.warps import Amount, Count, Identity, Rating, Share, Warp
from headstart.inference.mixture import Scores
from headstart.inference.outliers import is_stray, is_wild
from headstart.methods.transfer.effects.process import drift
from headstart.methods.transfer.fit.marginal import Marginal
from headstart.methods.transfer.fit.mixed_model import fit_mixed_model
from headstart.methods.transfer.fit.sample import Sample, draw_sample
from headstart.methods.transfer.fit.training import Training, clear_gain, held_out_loss
from headstart.methods.transfer.mean import linear
from headstart.methods.transfer.mean.linear import fit_linear
from headstart.methods.transfer.pipeline.time_scale import censored_likelihood
from headstart.outcomes.choices import Choices
from headstart.outcomes.counts import Rates, Successes
from headstart.outcomes.numbers import Numbers
from headstart.outcomes.outcome import Outcome
from headstart.outcomes.times import Times

MOST_LEVELS = 101
_USUAL_LEVELS = 21
_JUDGING_ROWS = 4000
_FORECAST_WINDOW, _LEAST_SHOWN = (
    20,
    2,
)  # the most and the fewest labels that a forecast is judged with
_FEWEST_ROWS = 30  # with fewer, any labels look rounded or bounded
_COMMON_TIES = 0.005  # the chance that two labels are equal, above which rounding matters
_TOP_SHARE = 0.005  # a scale's top level is used; a count's largest value is a rare one
_WORTHWHILE = 0.005  # in log probability per row
# Log probability is steady, but blind to a few large errors. CRPS sees them, and counts for this
# many nats a row when it doubles.
_CRPS_WEIGHT = 4.0
_COMMON_ZEROS = 0.02  # a share of the labels
_COUNT_TAIL = 0.03  # of the labels: levels from 0 whose last is rarer than this are counts
_LEAST_SHARE = 0.1  # labels that all lie below this are nowhere near a bound at 1
_PLAIN_MARGIN = 0.4  # of shares, whose log odds are then nearly straight


@singledispatch
def likelihood_for(outcome: Outcome, sources: Sources, plain: bool) -> Likelihood:
    """A `plain` one is that of a textbook mixed model. Any other outcome registers its own."""
    return for_classes(len(outcome))


@likelihood_for.register
def _best_warp(outcome: Numbers, sources: Sources, plain: bool) -> WarpedNormal:
    """The first candidate stays unless another is clearly better."""
    usual, scale, name = _without_strays(sources.batch), outcome.scale, outcome.likelihood
    if scale is not None and name in ("auto", "rating"):
        return WarpedNormal.of(_rating(sources.batch, scale), sources.batch, plain)
    if name == "rating" and suits(name, sources.batch.labels):
        usual = sources.batch
    if not suits(name, usual.labels):
        warn(f"The labels are no longer {name}s, so refresh chose the likelihood.")
        name = "auto"
    warps = _candidates(usual, name)
    first, *others = (WarpedNormal.of(warp, sources.batch, plain) for warp in warps)
    if not others or len(sources.batch.labels) < _FEWEST_ROWS:
        return first
    sample = draw_sample(sources, first, _JUDGING_ROWS)
    if sample.order is not None:
        return _best_forecaster(sources, sample, [first, *others])
    rows = sample.batch

    def judged(likelihood: WarpedNormal) -> Array:
        return _losses(replace(sample, likelihood=likelihood), likelihood)

    found = map_threads(judged, [first, *others], sources.n_jobs, "Choosing a likelihood")
    surprises, distances = np.array(found).swapaxes(0, 1)
    losses = surprises + _CRPS_WEIGHT * distances * rows.weights.sum() / distances.sum(axis=1).min()
    gains = np.nan_to_num(losses[0] - np.array(losses[1:]), nan=-np.inf)
    best = int(gains.sum(axis=1).argmax())
    worthwhile = gains[best].sum() > _WORTHWHILE * rows.weights.sum()
    return others[best] if worthwhile and clear_gain(gains[best]) else first


@likelihood_for.register
def _for_counts(outcome: Rates | Successes, sources: Sources, plain: bool) -> Poisson:
    kind = Binomial if isinstance(outcome, Successes) else Poisson
    return kind.of(sources.schema.role_slots[outcome.role], sources.batch, plain)


@likelihood_for.register
def _for_times(outcome: Times, sources: Sources, plain: bool) -> Censored:
    slot, rows = sources.schema.role_slots[outcome.role], sources.batch
    times = rows.labels[rows.values[:, slot] > 0]
    step = step_of(times) if len(np.unique(times)) < len(times) else 0.0
    return censored_likelihood(sources, slot, step, plain)


@likelihood_for.register
def _for_choices(outcome: Choices, sources: Sources, plain: bool) -> ConditionalLogit:
    return ConditionalLogit(sources.schema.role_slots[outcome.role])


def _best_forecaster(
    sources: Sources, sample: Sample, candidates: list[WarpedNormal]
) -> WarpedNormal:
    """By the CRPS of forecasts of each of the sources' labels, from the few before it."""
    seed = sources.rng.integers(2**30)

    def forecast_loss(likelihood: WarpedNormal) -> float:
        own = replace(sample, likelihood=likelihood)
        training = Training.of(
            replace(sources, rng=np.random.default_rng(seed)), own, fit_linear(own)
        )
        training = drift.learn(training, _FORECAST_WINDOW, rough=True)
        return _forecast_loss(training)

    losses = np.array(
        map_threads(forecast_loss, candidates, sources.n_jobs, "Choosing a likelihood")
    )
    losses[0] *= 1 - _WORTHWHILE
    return candidates[int(np.nan_to_num(losses, nan=np.inf).argmin())]


def _forecast_loss(training: Training) -> float:
    """One sweep over rows in time order predicts each from those before it."""
    sample = training.sample.in_windows(_FORECAST_WINDOW)
    rows, likelihood = sample.batch, sample.likelihood
    found = Marginal(sample).forward(training.held_out, training.fit.own_variances)
    scores = Scores(np.ones((1, len(rows.labels))), *(each[None] for each in found))
    predicted = likelihood.distribution(likelihood.predict(scores), rows.window(0, 0), rows)
    earlier = rows.sizes[rows.owners] - 1 - rows.ranks
    return float(
        predicted.loss(rows.labels) @ (rows.weights * (earlier >= min(_LEAST_SHOWN, earlier.max())))
    )


def _losses(sample: Sample, likelihood: WarpedNormal) -> Array:
    """Each held-out task's minus log probability, and its CRPS with each label told in turn."""
    fit, rows = fit_mixed_model(sample, [linear.propose(sample)]), sample.batch
    jacobians = np.bincount(rows.owners, rows.weights * likelihood.log_jacobian(rows.labels))
    marginal = Marginal(sample)
    found = marginal.update(sample.held_out(fit.scores), fit.own_variances, sweeps=1)
    scores = Scores(
        np.ones((1, len(rows.labels))), found.cavity_mean[None], found.cavity_variance[None]
    )
    predicted = likelihood.distribution(likelihood.predict(scores), rows.window(0, 0), rows)
    distances = predicted.loss(rows.labels)
    surprises = held_out_loss(sample, fit) - jacobians
    return np.array([surprises, np.bincount(rows.owners, rows.weights * distances)])


def suits(name: str, labels: Array) -> bool:
    """Whether these labels can be counts, or ratings, if that is what `name` says they are."""
    if name == "count":
        return bool(step_of(labels)) or not (labels % 1).any()
    return name != "rating" or 2 <= len(np.unique(labels)) <= MOST_LEVELS


def step_of(labels: Array) -> float:
    """The step that all the labels are whole multiples of, or 0."""
    distinct = np.unique(np.r_[labels, 0])
    if len(distinct) < 2:
        return 1.0
    gap = np.diff(distinct).min()
    for step in gap / np.arange(1, 5):
        counts = distinct / step
        if abs(counts).max() < 1e9 and (abs(counts - np.rint(counts)) < 1e-4).all():
            return float(distinct @ np.rint(counts) / (np.rint(counts) ** 2).sum())
    return 0.0


def _without_strays(rows: Batch) -> Batch:
    """Less the few labels that alone keep the rest from being of some kind, as a slip would."""
    tests: list[Callable[[Batch], Array]] = [
        lambda rows: rows.labels < 0,
        lambda rows: is_wild(np.where(rows.labels, rows.labels, np.nan), rows.owners),
        lambda rows: rows.labels > 1,
        _off_the_levels,
        lambda rows: rows.labels % 1 > 0,
    ]
    for test in tests:
        if (marked := test(rows)).any() and is_stray(marked, rows.owners):
            rows = rows.where(~marked).filled()
    return rows


def _off_the_levels(rows: Batch) -> Array:
    """Marks labels that only one task has, if the others make a scale whose ends are in use."""
    levels, which = np.unique(rows.labels, return_inverse=True)
    pairs = np.unique(which * len(rows) + rows.owners) // len(rows)
    counts = np.bincount(pairs if len(rows) > 1 else which, minlength=len(levels))
    ends = np.bincount(which)[counts > 1][[0, -1]] if (counts > 1).any() else np.zeros(1)
    is_scale = (counts > 1).sum() <= _USUAL_LEVELS and ends.min() >= _FEWEST_ROWS / 3
    return (counts == 1)[which] & is_scale


def _rating(rows: Batch, levels: Array) -> Rating:
    """A level that no row has gets the cell that half a row would."""
    counts = np.bincount(np.searchsorted(levels, rows.labels), rows.weights, len(levels))
    counts[counts == 0] = rows.weights.mean() / 2
    cuts = ndtri((counts / counts.sum()).cumsum()[:-1])
    return Rating(levels, cuts.astype(np.float32).astype(float))


def _candidates(rows: Batch, name: str) -> list[Warp]:
    labels = rows.labels
    levels, which = np.unique(labels, return_inverse=True)
    shares = np.bincount(which, rows.weights) / rows.weights.sum()
    step, enough = step_of(labels), len(labels) >= _FEWEST_ROWS and len(levels) > 1
    rounded = enough and step > 0 and shares @ shares - 1 / len(labels) > _COMMON_TIES
    positive = levels[levels > 0]
    least = positive[0] / 2 if len(positive) else 1.0
    # No normal density can be compared with a spike, so there the plain scale is cut off at 0.
    spike = levels[0] == 0 and shares[0] > _COMMON_ZEROS
    powers = (0.0, 0.5, 1.0) if spike else (0.0, 0.5)
    percentages = name == "auto" and (labels == 100).sum() > 1 and levels[-1] == 100
    whole = 100.0 if percentages else 1.0
    inside = levels[(levels > 0) & (levels < whole)] / whole
    nearest_end = np.minimum(inside, 1 - inside).min(initial=_PLAIN_MARGIN / 10)
    margins = _PLAIN_MARGIN, 0.0, float(np.float32(max(nearest_end / 2, 1e-6)))
    kinds: dict[str, list[Warp]] = {
        "normal": [Identity(step * rounded)],
        "amount": [Amount(power, least, bool(levels[0] <= 0)) for power in powers],
        "count": [Count(power, step or 1.0) for power in powers],
        "share": [Share(whole, margin, step * rounded) for margin in margins],
        "rating": [_rating(rows, levels)],
    }
    if name != "auto":
        return kinds[name]
    few_levels = enough and len(levels) <= min(_USUAL_LEVELS, len(labels) / 10)
    tails_off = levels[0] == 0 and len(levels) > 4 and shares[-1] < _COUNT_TAIL
    if few_levels and not (tails_off and step) and shares[-1] >= max(_TOP_SHARE, 2.5 / len(labels)):
        return kinds["rating"]
    counted = few_levels and tails_off and step > 0
    if (
        levels[0] >= 0
        and len(levels) > 2
        and not counted
        and _LEAST_SHARE < levels[-1] / whole <= 1
    ):
        return kinds["share"]
    if levels[0] < 0 or not enough:
        return kinds["normal"]
    return ([] if spike else kinds["normal"]) + kinds["count" if rounded else "amount"]
