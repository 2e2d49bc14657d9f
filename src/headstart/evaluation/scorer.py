"""Few-shot scoring for scikit-learn's model selection."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from headstart.core.settings import require_count
from headstart.encoding.classes import Classes
from headstart.encoding.frames import as_frame, find_column
from headstart.encoding.labels import as_labels
from headstart.encoding.text import as_ids
from headstart.errors import InputError, listing, require_choice
from headstart.evaluation.measures import MEAN_MEASURES, episode_measures
from headstart.evaluation.predictors import adapted, can_adapt, last_step
from headstart.evaluation.splits import Grouped, random_episodes


@dataclass(frozen=True)
class FewShotScorer:
    """Adapts a copy of a fitted model on `shots` labels of each held-out task, and scores the rest.

    Use it with `GroupKFold`. Tasks count equally, and those with no row to spare are left out.

    Parameters
    ----------
    task
        The column of task ids.
    shots
        Labels per task.
    measure
        "log_loss", "brier", "accuracy" or "auc". The first two are negated, so higher is better.
    draws
        How many random choices of labels to average over.
    """

    task: str | int
    shots: int = 4
    _: KW_ONLY
    measure: str = "log_loss"
    draws: int = 3
    random_state: int = 0

    def __post_init__(self) -> None:
        require_choice("measure", self.measure, MEAN_MEASURES)
        require_count("shots", self.shots, least=0)
        require_count("draws", self.draws)

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        model = last_step(estimator)
        if not can_adapt(model):
            raise InputError(f"{type(model).__name__} cannot adapt. Compare it with hs.evaluate.")
        frame = as_frame(X)
        tasks = self._new_tasks(frame, model)
        labels = Classes(None, model.classes_).encode(as_labels(y, frame)).astype(int)
        rng, scores = np.random.default_rng(self.random_state), []
        for _ in range(self.draws):
            (episodes,) = random_episodes(tasks, [self.shots], 1, len(frame), rng)
            known, test = episodes.labelled.rows, episodes.test
            copy = adapted(estimator, _safe_indexing(X, known), model.classes_[labels[known]])
            last_step(copy).set_params(on_unknown_task="prior")
            proba = copy.predict_proba(_safe_indexing(X, test.rows))
            measures = episode_measures(proba, labels[test.rows], test.owners)
            scores.append(measures[self.measure].mean())
        return float(np.mean(scores)) * (-1 if self.measure in ("log_loss", "brier") else 1)

    def _new_tasks(self, frame: Any, model: Any) -> Grouped:
        ids = as_ids(frame[find_column(frame.columns.tolist(), self.task, "task")], "task id")
        if known := sorted(set(ids.distinct).intersection(model.tasks_)):
            raise InputError(
                f"The model was fitted on the tasks that it is scored on: {listing(known)}. "
                "Hold out whole tasks, with cv=GroupKFold() and groups= the task column."
            )
        tasks = Grouped(np.argsort(ids.codes, kind="stable"), ids.counts())
        if not (tasks.sizes > self.shots).any():
            raise InputError(f"No held-out task has more than {self.shots} rows. Lower shots.")
        return tasks.select(np.flatnonzero(tasks.sizes > self.shots))
