"""`TransferClassifier`: the transfer model for classes."""

from dataclasses import dataclass

from headstart.core.classifier import BayesianClassifier
from headstart.core.contracts import Sources
from headstart.inference.likelihoods import Likelihood, for_classes
from headstart.methods.transfer.estimator import TransferEstimator


@dataclass(repr=False, eq=False, kw_only=True)
class TransferClassifier(TransferEstimator, BayesianClassifier):
    """Calibrated predictions for a new task from few labels. This is the estimator to use.

    All tasks share one score for a row. Each task departs from it by weights of its own, whose
    distribution is learned from the sources. Predictions average over the task's posterior.

    Parameters
    ----------
    task, key, column_types, categories, classes, on_unknown_task, random_state, n_jobs
        As for every estimator: see `docs/python.md`.
    effort
        Trades accuracy for speed. "linear" is a linear mixed model. "medium" may add smooth
        effects, interactions and groups of tasks. "full" may also add trees and a correction from
        a task's nearby labelled rows.
    guard
        The prior chance that a task is unlike all the sources, and must learn alone. 0 turns the
        guard against negative transfer off.
    order
        The column that says when each row happened: a number, a date or a time. Old labels then
        fade as fast as the sources drift, and sudden changes are followed. See `docs/time.md`.
    text_encoder
        Embeds the text columns, beside their words: a function from a list of texts to an array,
        or the name or folder of a sentence encoder in ONNX format. See `docs/columns.md`.
    open_columns
        Lets a task lack columns, which count as blank, or bring its own.
    """

    _method = "transfer"

    def _learn_likelihood(self, sources: Sources) -> Likelihood:
        return for_classes(sources.classes)
