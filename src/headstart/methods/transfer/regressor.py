"""`TransferRegressor`: the transfer model for sales, ratings, counts and measurements."""

from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.contracts import BayesianPosterior, Sources
from headstart.core.regressor import FewShotRegressor, refuse_negatives
from headstart.core.saving import Fitted
from headstart.core.views import reads
from headstart.encoding.batch import Batch
from headstart.encoding.frames import cell_error
from headstart.encoding.numbers import Numbers
from headstart.errors import InputError, require_choice
from headstart.inference.draws import SUGGESTION_DRAWS, most_uncertain
from headstart.inference.warped_normal import WarpedNormal
from headstart.methods.transfer.choosing import LIKELIHOODS, MOST_LEVELS, choose_likelihood, step_of
from headstart.methods.transfer.estimator import TransferEstimator
from headstart.methods.transfer.prior import TransferPosterior, TransferPrior

_LEAST_MOVE = 1e-4  # in a score, to measure a slope over


@dataclass(repr=False, eq=False, kw_only=True)
class WarpedRegressor(FewShotRegressor):
    """A regressor whose prior is a `TransferPrior`, with a choice of likelihoods."""

    likelihood: Literal["auto", "normal", "amount", "count", "rating"] = "auto"

    def _likelihood_of(self, state: Fitted) -> WarpedNormal:
        return cast(WarpedNormal, cast(TransferPrior, state.prior).likelihood)

    def _learn_outcome(self, labels: pd.Series, name: str | None, before: Any = None) -> Numbers:
        require_choice("likelihood", self.likelihood, LIKELIHOODS)
        outcome = super()._learn_outcome(labels, name, before)
        numbers = outcome.encode(labels)
        if self.likelihood in ("amount", "count"):
            refuse_negatives(labels, numbers, f"{self.likelihood}s")
        if self.likelihood == "count" and not step_of(numbers) and (numbers % 1).any():
            raise cell_error(labels, numbers % 1 > 0, "but counts are whole numbers.")
        if self.likelihood == "rating" and not 2 <= (levels := len(set(numbers))) <= MOST_LEVELS:
            raise InputError(
                f"Ratings need from 2 to {MOST_LEVELS} levels, but {labels.name!r} has {levels:,}."
            )
        return outcome


@dataclass(repr=False, eq=False, kw_only=True)
class TransferRegressor(TransferEstimator, WarpedRegressor):
    """A calibrated distribution of a number, for a new task with few labels.

    All tasks share one mean for a row. Each task departs from it by weights of its own, has its own
    noise and, where that helps, its own smooth function of the columns.

    Parameters
    ----------
    task, key, column_types, categories, on_unknown_task, random_state, n_jobs
        As for every estimator: see `docs/python.md`.
    likelihood
        "normal" for measurements, "amount" for skewed positive numbers, "count" or "rating". The
        default chooses on held-out tasks, and `likelihood_` says which.
    effort
        Trades accuracy for speed. "linear" is a linear mixed model with one noise variance.
        "medium" adds outliers and noise that varies, and may add smooth effects, interactions,
        groups of tasks and tasks' own curves. "full" may also add trees, and calibrates the spread.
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

    _method = "transfer-regressor"

    @reads
    def contributions(self, X: Any) -> pd.DataFrame:
        """Why each row got its prediction: a column per feature, and `base`, which sum to it.

        They are in the units of `y`, whatever the likelihood. See `docs/explaining.md`.
        """
        likelihood = self._likelihood

        def split(posterior: TransferPosterior, rows: Batch, parts: Array) -> tuple[Array, Array]:
            # The columns share the change in the mean as they share that in the score.
            prediction, move = posterior.predict(rows), parts[..., 0].sum(axis=1)
            move = np.where(abs(move) < _LEAST_MOVE, _LEAST_MOVE, move)
            without = likelihood.mean(likelihood.shifted(prediction, np.outer(-move, [1, 0])))
            slope = ((mean := likelihood.mean(prediction)) - without) / move
            return np.maximum(mean, self._floor(posterior, rows)), parts[..., 0] * slope[:, None]

        return self._contributions(X, split)

    @reads
    def compare_tasks(self, *, level: float = 0.9) -> pd.DataFrame:
        """Each task's mean outcome, against what its rows lead one to expect.

        The `difference` is shrunk for chance, and has an interval from `low` to `high`. The
        highest comes first.
        """
        return self._compare_tasks(self._likelihood.mean, self._state.outcome.decode, level)

    def _learn_likelihood(self, sources: Sources) -> WarpedNormal:
        return choose_likelihood(sources, self.likelihood, plain=self.effort == "linear")

    def _choose(self, posterior: BayesianPosterior, pool: Batch, n: int) -> Array:
        return most_uncertain(posterior.draws(pool, SUGGESTION_DRAWS), pool.starts, n)
