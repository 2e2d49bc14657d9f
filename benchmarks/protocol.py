"""The few-shot protocol that scores every method, on tables with `task` and `y` columns.

The tasks are split into three folds. Each fold takes a turn as the new tasks, with the rest as
sources. A new task's rows are shuffled: the first n are its labels, and the rows after the largest
n are its queries, so that every n is scored on the same rows.

A float `y` is a number, scored by CRPS. Any other is a class, scored by log loss.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd

SHOTS = (0, 2, 4, 8, 16, 32)
FOLD_COUNT = 3
MIN_QUERIES, MAX_QUERIES = 4, 100  # for each new task
MIN_SHARE_OF_TASKS = 0.6  # a number of shots is used if this share of the tasks can afford it
WANTED_TASK_DRAWS, MAX_DRAWS = 400, 5  # few tasks are reshuffled, to steady their figures
MAX_NUMBER_DRAWS = 2  # CatBoost trains afresh for each episode, and longer on numbers
LEVELS = np.arange(1, 20) / 20  # of the quantiles from which CRPS is estimated
MIN_PROBABILITY = 1e-4  # so that one confident mistake cannot decide a table

# Takes new tasks' labelled rows and unlabelled queries. Returns a column for each sorted class,
# or for each of LEVELS.
Predictor = Callable[[pd.DataFrame, pd.DataFrame], np.ndarray]
# Takes the source rows.
Method = Callable[[pd.DataFrame], Predictor]


@dataclass(frozen=True)
class Episode:
    shots: int
    labelled: pd.DataFrame
    query: pd.DataFrame


@dataclass(frozen=True)
class Scores:
    """The two lists are parallel. Seconds are means: of one fit, and of one episode."""

    shots: list[int]
    loss: list[float]
    fit_seconds: float
    episode_seconds: float

    @property
    def few_shot_loss(self) -> float:
        """The headline figure: the loss averaged over 2 or more labels."""
        return float(np.mean(self.loss, where=np.array(self.shots) > 0))


def holds_numbers(table: pd.DataFrame) -> bool:
    return pd.api.types.is_float_dtype(table["y"])


def affordable_shots(table: pd.DataFrame) -> list[int]:
    spare_rows = table["task"].value_counts() - MIN_QUERIES
    return [n for n in SHOTS if (spare_rows >= n).mean() >= MIN_SHARE_OF_TASKS]


def split(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, list[Episode]]]:
    """Yield the sources and the episodes of each fold."""
    random = np.random.RandomState(0)  # unlike `default_rng`, its stream is frozen for good
    shot_counts = affordable_shots(table)
    reserved = max(shot_counts)
    sizes = table.groupby("task").size()
    large_enough = sizes.index[sizes >= reserved + MIN_QUERIES]
    most_draws = MAX_NUMBER_DRAWS if holds_numbers(table) else MAX_DRAWS
    draw_count = min(most_draws, math.ceil(WANTED_TASK_DRAWS / len(large_enough)))
    shuffled_tasks = sizes.index[random.permutation(len(sizes))]

    def draw(rows: pd.DataFrame) -> list[Episode]:
        shuffled = rows.take(random.permutation(len(rows)))
        position = shuffled.groupby("task").cumcount()
        query = shuffled[position.between(reserved, reserved + MAX_QUERIES, inclusive="left")]
        return [Episode(n, shuffled[position < n], query) for n in shot_counts]

    for fold in range(FOLD_COUNT):
        held_out = table["task"].isin(shuffled_tasks[fold::FOLD_COUNT])
        scored = table[held_out & table["task"].isin(large_enough)]
        yield table[~held_out], [episode for _ in range(draw_count) for episode in draw(scored)]


def check_table(table: pd.DataFrame) -> None:
    """Raise a ValueError if the protocol cannot score this table."""
    if table[["task", "y"]].isna().any(axis=None):
        raise ValueError("some rows have no task or no label")
    if table.shape[1] < 3:
        raise ValueError("there are no features")
    if table["y"].nunique() < 2:
        raise ValueError("there must be two different labels or more")
    if holds_numbers(table) and np.isinf(table["y"]).any():
        raise ValueError("some labels are infinite")
    if len(affordable_shots(table)) < 2:
        raise ValueError(f"most tasks must have {SHOTS[1] + MIN_QUERIES} rows or more")
    for sources, episodes in split(table):
        if episodes[0].query.empty:
            raise ValueError(f"too few large tasks to fill {FOLD_COUNT} folds")
        if not holds_numbers(table) and (missing := set(table["y"]) - set(sources["y"])):
            raise ValueError(f"class {min(missing)!r} occurs in only one fold of tasks")


def evaluate(method: Method, table: pd.DataFrame) -> Scores:
    """Score a method, giving every query row the same weight."""
    classes = pd.Index(table["y"].unique()).sort_values()
    judge = _crps if holds_numbers(table) else partial(_log_loss, classes=classes)
    outcomes, fit_seconds, episode_seconds = [], [], []
    for sources, episodes in split(table):
        started = perf_counter()
        predict = method(sources)
        fit_seconds.append(perf_counter() - started)
        for episode in episodes:
            started = perf_counter()
            answers = predict(episode.labelled, episode.query.drop(columns="y"))
            episode_seconds.append(perf_counter() - started)
            losses = judge(np.asarray(answers), episode.query["y"])
            outcomes.append(pd.DataFrame({"shots": episode.shots, "loss": losses}))
    curve = pd.concat(outcomes).groupby("shots").mean()
    return Scores(
        shots=curve.index.tolist(),
        loss=curve["loss"].tolist(),
        fit_seconds=float(np.mean(fit_seconds)),
        episode_seconds=float(np.mean(episode_seconds)),
    )


def _log_loss(probabilities: np.ndarray, y: pd.Series, classes: pd.Index) -> np.ndarray:
    expected_shape = (len(y), len(classes))
    if probabilities.shape != expected_shape:
        raise ValueError(f"probabilities have shape {probabilities.shape}, not {expected_shape}")
    if not np.allclose(probabilities.sum(axis=1), 1):
        raise ValueError("each row's probabilities must add up to 1")
    given_to_truth = probabilities[np.arange(len(y)), classes.get_indexer(y)]
    return -np.log(np.maximum(given_to_truth, MIN_PROBABILITY))


def _crps(quantiles: np.ndarray, y: pd.Series) -> np.ndarray:
    """Twice the pinball loss, averaged over the levels."""
    if quantiles.shape != (len(y), len(LEVELS)) or not np.isfinite(quantiles).all():
        raise ValueError(f"each row needs {len(LEVELS)} finite quantiles")
    errors = y.to_numpy()[:, None] - quantiles
    return 2 * np.mean(errors * (LEVELS - (errors < 0)), axis=1)
