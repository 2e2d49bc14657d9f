"""`TransferClassifier`: the transfer model for classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.classifier import BayesianClassifier
from headstart.core.contracts import Sources
from headstart.core.views import reads
from headstart.encoding.batch import Batch
from headstart.encoding.text import spell
from headstart.inference.likelihoods import Likelihood, for_classes
from headstart.methods.transfer.estimator import TransferEstimator
from headstart.methods.transfer.prior import TransferPosterior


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
        effects, interactions, groups of tasks, and shapes of its own for a task with many labels.
        "full" may also add trees and a correction from a task's nearby labelled rows.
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

    @reads
    def contributions(self, X: Any, *, positive: object = None) -> pd.DataFrame:
        """Why each row got its prediction: a column per feature, and `base`, which sum to a score.

        With two classes that is the log odds of `positive`, by default the later one. With more,
        it is the log probability of `positive` less the mean over classes, and the default is each
        row's most probable class. See `docs/explaining.md`.
        """
        two = len(self._classes) == 2
        code = self._positive_code(positive) if two or positive is not None else None

        def split(posterior: TransferPosterior, rows: Batch, parts: Array) -> tuple[Array, Array]:
            logs = np.log(posterior.predict(rows))
            if two:
                sign = 1 if code else -1
                return sign * (logs[:, 1] - logs[:, 0]), sign * parts[..., 0]
            each, chosen = np.arange(len(logs)), logs.argmax(axis=1) if code is None else code
            return logs[each, chosen] - logs.mean(axis=1), parts[each, :, chosen] - parts.mean(
                axis=2
            )

        return self._contributions(X, split)

    @reads
    def compare_tasks(self, *, positive: object = None, level: float = 0.9) -> pd.DataFrame:
        """Each task's rate of the class `positive`, against what its rows lead one to expect.

        The `difference` is shrunk for chance, and has an interval from `low` to `high`. The
        highest comes first. `positive` is by default the later of two classes.
        """
        code = self._positive_code(positive, "compare")
        table = self._compare_tasks(lambda found: found[:, code], lambda y: y == code, level)
        table.attrs["positive"] = spell(self._classes.values)[code]
        return table

    def _learn_likelihood(self, sources: Sources) -> Likelihood:
        return for_classes(sources.classes)
