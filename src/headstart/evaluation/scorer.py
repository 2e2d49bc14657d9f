"""Few-shot scoring for scikit-learn's model selection."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from headstart.core.settings import require_count
from headstart.encoding.cells.frames import as_frame, find_column
from headstart.encoding.cells.texts import as_ids
from headstart.errors import InputError, listing, require_choice
from headstart.evaluation.fitting import adapted, at_last_step, can_adapt, last_step
from headstart.evaluation.kinds.choice import KINDS, kind_of
from headstart.evaluation.splitting.splits import Grouped, random_episodes
from headstart.outcomes.labels import as_labels


@dataclass(frozen=True)
class FewShotScorer:
    """A scorer for scikit-learn's searches that measures how well a model learns new tasks.

    It copies the fitted model or pipeline, adapts the copy on a few labels of each held-out task,
    and scores the task's other rows. Tasks count equally, and those with no row to spare are left
    out. Use it with `GroupKFold`, since it refuses tasks that the model was fitted on.

    Parameters
    ----------
    task : str or int
        The name or position of the column of task ids.
    shots : int, default=4
        How many labels each held-out task gets.
    measure : str, optional
        For a classifier, "log_loss" (the default), "brier", "accuracy" or "auc". For a regressor,
        "crps" (the default) or "rmse".
    draws : int, default=3
        How many random choices of labels to average over.
    random_state : int, default=0
        Seeds those choices.

    Returns
    -------
    callable
        Called as `scorer(model, X, y)`, it gives a float. Losses are negated, so higher is always
        better.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV, GroupKFold
    >>> import headstart as hs
    >>> pixels = hs.datasets.make_bitmaps(50, 50)  # simulated
    >>> X, y = pixels[["task", "x", "y"]], pixels["label"]
    >>> search = GridSearchCV(
    ...     hs.LearnedPriorLogistic(task="task"),
    ...     {"min_spread": [0.1, 10.0]},
    ...     scoring=hs.FewShotScorer(task="task", shots=4),
    ...     cv=GroupKFold(2),
    ... )
    >>> search.fit(X, y, groups=X["task"]).best_params_
    {'min_spread': 0.1}
    """

    task: str | int
    shots: int = 4
    _: KW_ONLY
    measure: str | None = None
    draws: int = 3
    random_state: int = 0

    def __post_init__(self) -> None:
        if self.measure is not None:
            measures = [name for kind in KINDS.values() for name in kind.signs]
            require_choice("measure", self.measure, measures)
        require_count("shots", self.shots, least=0)
        require_count("draws", self.draws)

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        model = last_step(estimator)
        if not can_adapt(model):
            raise InputError(f"{type(model).__name__} cannot adapt. Compare it with hs.evaluate.")
        for role in ("choice", "event"):
            if getattr(model, role, None) is not None:
                raise InputError(
                    f"A model with {role} is scored by hs.evaluate, not by this scorer."
                )
        kind, frame = kind_of(model), as_frame(X)
        measure = self.measure or kind.wording.loss
        require_choice("measure", measure, kind.signs, f"For {type(model).__name__}, measure")
        tasks = self._new_tasks(frame, model)
        labels = kind.encode(as_labels(y, frame))
        rng, scores = np.random.default_rng(self.random_state), []
        for _ in range(self.draws):
            (episodes,) = random_episodes(tasks, [self.shots], 1, len(frame), rng)
            known, test = episodes.labelled.rows, episodes.test
            copy = adapted(estimator, _safe_indexing(X, known), kind.decode(labels[known]), kind)
            last_step(copy).set_params(on_unknown_task="prior")
            predicted = kind.predict(*at_last_step(copy, _safe_indexing(X, test.rows)))
            measures = kind.episode_measures(predicted, labels[test.rows], test.owners)
            scores.append(measures[measure].mean())
        return float(np.mean(scores)) * kind.signs[measure]

    def _new_tasks(self, frame: Any, model: Any) -> Grouped:
        ids = as_ids(frame[find_column(frame.columns.tolist(), self.task, "task")], "task id")
        if known := sorted(set(ids.distinct).intersection(model.tasks_)):
            raise InputError(
                f"The model was fitted on the tasks that it is scored on: {listing(known)}. "
                "Hold out whole tasks, with cv=GroupKFold() and the task column as its groups."
            )
        tasks = Grouped(np.argsort(ids.codes, kind="stable"), ids.counts())
        if not (tasks.sizes > self.shots).any():
            raise InputError(
                f"No held-out task has more than {self.shots} rows. Lower shots.",
                setting="shots",
                value=self.shots,
            )
        return tasks.select(np.flatnonzero(tasks.sizes > self.shots))
