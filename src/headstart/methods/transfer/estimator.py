"""`TransferClassifier`: its settings, and what it can report beyond the other estimators."""

from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
import pandas as pd

from headstart.core.chunked import per_chunk
from headstart.core.classifier import BayesianClassifier
from headstart.core.contracts import Sources
from headstart.core.settings import require_positive
from headstart.encoding.design import encoded_widths
from headstart.errors import InputError, require_choice
from headstart.inference.likelihoods import for_classes
from headstart.methods.transfer.boosting import require_lightgbm
from headstart.methods.transfer.learning import EFFORTS, learn_prior
from headstart.methods.transfer.prior import TransferPrior
from headstart.methods.transfer.size import check_size


@dataclass(repr=False, eq=False, kw_only=True)
class TransferClassifier(BayesianClassifier):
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
    """

    _method = "transfer"

    effort: Literal["linear", "medium", "full"] = "full"
    guard: float = 0.01

    def novelty(self, tasks: object = None) -> pd.DataFrame:
        """For these tasks, or all, the chance given its labels that each is unlike the sources."""
        state = self._state
        held = self._store.get(self.tasks_ if tasks is None else self._held(tasks))
        parts = per_chunk(
            state.prior,
            self._store,
            held.window(0, 0),
            lambda posterior, _: posterior.novelty,
            self.n_jobs,
            state.prior.costs(),
        )
        novelty = np.concatenate([np.zeros(0), *parts])
        return pd.DataFrame({"task": held.names, "labels": held.sizes, "novelty": novelty})

    @property
    def stages_(self) -> list[str]:
        """The parts of the model that `fit` kept."""
        stages = cast(TransferPrior, self._state.prior).stages
        return list(dict.fromkeys(title for stage in stages for title in stage.titles))

    def _require_libraries(self) -> None:
        if self.effort == "full":
            require_lightgbm()

    def _learn(self, sources: Sources) -> TransferPrior:
        require_choice("effort", self.effort, EFFORTS)
        require_positive("guard", self.guard, or_zero=True)
        if self.guard >= 1:
            raise InputError(f"guard is a probability below 1, not {self.guard!r}.")
        self._require_libraries()
        likelihood = for_classes(sources.classes)
        width = encoded_widths(sources.schema).total()
        check_size(len(sources.batch.labels), width, likelihood.scores)
        return learn_prior(sources, likelihood, self.effort, float(self.guard))
