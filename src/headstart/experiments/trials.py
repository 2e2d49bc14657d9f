"""A table under Marx et al.'s protocol, and models' accuracy on its training sets."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

import headstart as hs

_TARGET_ROWS = 400  # the paper's largest task
_QUICK_TASKS, _QUICK_ROWS = 4, 56
_SUREST = 1e-12  # keeps log odds finite


@dataclass(frozen=True)
class Trials:
    """`X` has its task ids in the column `task`. `sets` is as `nested_sets` returns it."""

    X: pd.DataFrame
    y: pd.Series
    task: str
    sets: pd.DataFrame
    seed: int
    quick: bool

    @property
    def targets(self) -> list[str]:
        return sorted(self.sets["task"].unique())

    def with_shots(self, shots: Iterable[int]) -> "Trials":
        return replace(self, sets=self.sets[self.sets["shots"].isin(list(shots))])

    def fit(self, method: Callable[..., Any], sources: Iterable[str]) -> Any:
        rows = self.X[self.task].isin(list(sources))
        classes = self.y.unique().tolist()
        model = method(self.task, classes=classes, random_state=self.seed, n_jobs=-1)
        return model.fit(self.X[rows], self.y[rows])

    def adapted(self, model: Any, targets: Iterable[str]) -> Any:
        """A copy of the model in which each of the targets' training sets is a new task."""
        labelled = self._of(targets, test=False)
        return copy.deepcopy(model).adapt(self._rows(labelled), self.y.iloc[labelled["row"]])

    def score(self, model: Any, targets: Iterable[str]) -> pd.DataFrame:
        """The `correct`, `trials` and `accuracy` of each `set`, with its `task` and `shots`."""
        return by_set(self.predictions(model, targets))

    def predictions(self, model: Any, targets: Iterable[str]) -> pd.DataFrame:
        """For each set's test rows: was the model `right`, and its `log_odds` of the true class."""
        test, model = self._of(targets, test=True), self.adapted(model, targets)
        probabilities = model.predict_proba(self._rows(test))
        truth = pd.Index(model.classes_).get_indexer(self.y)[test["row"]]
        of_truth = probabilities[np.arange(len(test)), truth].clip(_SUREST, 1 - _SUREST)
        return test.assign(right=probabilities.argmax(axis=1) == truth, log_odds=logit(of_truth))

    def majority(self, targets: Iterable[str]) -> pd.DataFrame:
        """The share of each task's commoner class, as in the paper's figures."""
        shares = pd.crosstab(self.X[self.task], self.y, normalize="index").max(axis=1)
        sets = self._of(targets, test=False)[["task", "shots", "set"]].drop_duplicates()
        return sets.assign(accuracy=sets["task"].map(shares))

    def _of(self, targets: Iterable[str], test: bool) -> pd.DataFrame:
        return self.sets[self.sets["task"].isin(list(targets)) & (self.sets["test"] == test)]

    def _rows(self, sets: pd.DataFrame) -> pd.DataFrame:
        return self.X.iloc[sets["row"]].assign(**{self.task: set_id(sets["set"].to_numpy())})


def set_id(number: Any) -> Any:
    """Sources' ids begin with a letter, so these cannot clash with them."""
    return -1 - number


def prepare(
    X: pd.DataFrame, y: pd.Series, task: str, seed: int, quick: bool, most_tasks: int | None = None
) -> Trials:
    """Types are fixed on the whole table, so that a single source can be fitted on its own."""
    rng = np.random.default_rng(seed)
    reading = hs.TargetOnly(task).fit(X, y).columns_.set_index("column")["read_as"]
    X = X.drop(columns=reading.index[reading == "left out"]).reset_index(drop=True)
    X = X.astype(dict.fromkeys(reading.index[reading == "category"], "category"))
    X[task], y = "task " + X[task].astype(str), y.reset_index(drop=True)
    if quick or most_tasks:
        chosen = rng.permutation(sorted(X[task].unique()))[: _QUICK_TASKS if quick else most_tasks]
        X = X[X[task].isin(chosen)]
    shuffled = X.iloc[rng.permutation(len(X))]
    X = shuffled.groupby(task).head(_QUICK_ROWS) if quick else shuffled
    X, y = X.reset_index(drop=True), y[X.index].reset_index(drop=True)
    rows = np.flatnonzero(X.groupby(task).cumcount() < _TARGET_ROWS)
    sets = hs.evaluation.nested_sets(
        X[task][rows], y[rows], test_rows=20 if quick else 100, random_state=seed
    )
    trials = Trials(X, y, task, sets.assign(row=rows[sets["row"]]), seed, quick)
    if len(trials.targets) < 2:
        raise hs.InputError("This experiment needs at least two tasks with rows to spare.")
    return trials


def by_set(predictions: pd.DataFrame) -> pd.DataFrame:
    groups = predictions.groupby(["task", "shots", "set"])["right"]
    return groups.agg(correct="sum", trials="size", accuracy="mean").reset_index()


def by_task(scores: pd.DataFrame) -> pd.DataFrame:
    """Mean accuracy, indexed by shots and task, with a column per `method`."""
    return scores.pivot_table("accuracy", ["shots", "task"], "method", sort=False).sort_index()


def curve_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean accuracy, and the paired t test that it is above target-only's."""
    accuracies, test = by_task(scores), hs.evaluation.paired_t_test
    rows = [
        (method, shots, tasks[method].mean(), test(tasks[method], tasks["target-only"]))
        for method in accuracies
        for shots, tasks in accuracies.groupby("shots")
    ]
    return pd.DataFrame(rows, columns=["method", "shots", "accuracy", "p_value"])
