"""Each task's mean outcome, against what a new task would be expected to have on the same rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.methods.transfer.model.prior import TransferPosterior

_STEP = 0.01  # in a score, for a derivative


def against_expectation(
    posterior: TransferPosterior, summary: Callable[[Array], Array], level: float
) -> Array:
    """By task: the expected mean outcome, the estimated one, and the ends of its interval.

    `summary` gives it from each row's mean. Shifts are left out: a row would be its own
    neighbour. The interval is found on the scale of the scores, so it stays within the outcome's.
    """
    rows, prior, likelihood = posterior.labelled, posterior.prior, posterior.prior.likelihood

    def mean(prediction: Array) -> Array:
        return summary(likelihood.distribution(prediction, rows, rows).mean())

    usual = prior.condition(rows.window(0, 0)).predicted(rows, posterior.inputs).prediction
    features = posterior._features(rows, posterior.inputs)
    own = likelihood.predict(posterior._weights.scores(features, rows.starts))
    at_own, steps = mean(own), np.eye(likelihood.scores) * _STEP

    slopes = np.zeros((len(at_own), likelihood.scores))
    for score in np.flatnonzero(likelihood.scales.sloped):
        slopes[:, score] = (mean(likelihood.shifted(own, steps[[score]])) - at_own) / _STEP
    sensitivity = _averaged(rows, likelihood.rotated(slopes)[..., None] * features)
    scores = posterior._weights.scores(sensitivity, np.arange(len(rows) + 1))
    variance = scores.moments(np.ones((1, features.shape[1])))[1]
    slope = _averaged(rows, slopes)
    step = slope * np.sqrt(variance) / (slope**2).sum(axis=1, keepdims=True).clip(1e-300)
    reach = ndtri((1 + level) / 2) * step[rows.owners]
    ends = [mean(likelihood.shifted(own, sign * reach)) for sign in (-1, 1)]
    return _averaged(rows, np.column_stack([mean(usual), at_own, *ends]))


def expectation_table(held: Batch, outcomes: Array, found: Array) -> pd.DataFrame:
    expected, estimate, low, high = found.T
    table = pd.DataFrame({"task": held.names, "labels": held.sizes})
    table = table.assign(observed=_averaged(held, outcomes), expected=expected)
    table = table.assign(difference=estimate - expected, low=low - expected, high=high - expected)
    table["standing"] = np.select([low > expected, high < expected], ["above", "below"], "unclear")
    return table.sort_values("difference", ascending=False, kind="stable", ignore_index=True)


def _averaged(rows: Batch, values: Array) -> Array:
    """Over each task's rows, by their weights. Every task has a row."""
    sums = np.add.reduceat(values.T * rows.weights, rows.starts[:-1], axis=-1)
    return (sums / np.add.reduceat(rows.weights, rows.starts[:-1])).T
