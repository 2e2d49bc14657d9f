"""Choose the likelihood of a number, by how well each predicts the labels of held-out tasks."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from headstart.compute import Array, map_threads
from headstart.core.contracts import Sources
from headstart.encoding.batch import Batch
from headstart.inference.warped_normal import WarpedNormal
from headstart.inference.warps import Amount, Count, Identity, Rating, Warp
from headstart.methods.transfer.mixed_model import fit_mixed_model
from headstart.methods.transfer.sample import draw_sample
from headstart.methods.transfer.stages import linear
from headstart.methods.transfer.training import clear_gain, held_out_loss

LIKELIHOODS = ("auto", "normal", "amount", "count", "rating")
MOST_LEVELS = 101
_USUAL_LEVELS = 21
_JUDGING_ROWS = 4000
_FEWEST_ROWS = 30  # with fewer, any labels look rounded or bounded
_COMMON_TIES = 0.005  # the chance that two labels are equal, above which rounding matters
_TOP_SHARE = 0.005  # a scale's top level is used; a count's largest value is a rare one
_WORTHWHILE = 0.005  # in log probability per row


def choose_likelihood(sources: Sources, name: str, plain: bool) -> WarpedNormal:
    """The first candidate stays unless another is clearly better."""
    warps = _candidates(sources.batch, name if suits(name, sources.batch.labels) else "auto")
    first, *others = (WarpedNormal.of(warp, sources.batch, plain) for warp in warps)
    if not others or len(sources.batch.labels) < _FEWEST_ROWS:
        return first
    sample = draw_sample(sources, first, _JUDGING_ROWS)
    rows = sample.batch

    def loss(likelihood: WarpedNormal) -> Array:
        tried = replace(sample, likelihood=likelihood)
        jacobian = np.bincount(rows.owners, rows.weights * likelihood.log_jacobian(rows.labels))
        return held_out_loss(tried, fit_mixed_model(tried, [linear.propose(tried)])) - jacobian

    losses = map_threads(loss, [first, *others], sources.n_jobs, "Choosing a likelihood")
    gains = np.nan_to_num(losses[0] - np.array(losses[1:]), nan=-np.inf)
    best = int(gains.sum(axis=1).argmax())
    worthwhile = gains[best].sum() > _WORTHWHILE * rows.weights.sum()
    return others[best] if worthwhile and clear_gain(gains[best]) else first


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


def _candidates(rows: Batch, name: str) -> list[Warp]:
    labels = rows.labels
    levels, which = np.unique(labels, return_inverse=True)
    shares = np.bincount(which, rows.weights) / rows.weights.sum()
    step, enough = step_of(labels), len(labels) >= _FEWEST_ROWS and len(levels) > 1
    rounded = enough and step > 0 and shares @ shares - 1 / len(labels) > _COMMON_TIES
    positive = levels[levels > 0]
    least = positive[0] / 2 if len(positive) else 1.0
    kinds: dict[str, list[Warp]] = {
        "normal": [Identity(step * rounded)],
        "amount": [Amount(logged, least, bool(levels[0] <= 0)) for logged in (True, False)],
        "count": [Count(logged, step or 1.0) for logged in (True, False)],
        "rating": [Rating(levels, ndtri(shares.cumsum()[:-1]).astype(np.float32).astype(float))],
    }
    if name != "auto":
        return kinds[name]
    few_levels = enough and len(levels) <= min(_USUAL_LEVELS, len(labels) / 10)
    if few_levels and shares[-1] >= max(_TOP_SHARE, 2.5 / len(labels)):
        return kinds["rating"]
    if levels[0] < 0 or not enough:
        return kinds["normal"]
    if shares[0] > 0.02 and levels[0] == 0:  # no normal density can be compared with a spike
        return kinds["count" if rounded else "amount"]
    return kinds["normal"] + kinds["count" if rounded else "amount"]
