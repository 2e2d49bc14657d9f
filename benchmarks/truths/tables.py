"""Draw a case's simulated table: sources, new tasks' labels, and queries with their truth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from .families import Case
from .outcomes import Outcome

NEW_TASKS, QUERIES, DRAWS = 40, 5, 100
EDGE = np.sqrt(3)  # a uniform column between -EDGE and EDGE has variance 1


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None = None

    def repeated(self) -> "Rows":
        rows = np.repeat(np.arange(len(self.y)), self.weights.astype(int))
        return Rows(self.X.iloc[rows].reset_index(drop=True), self.y[rows])


@dataclass(frozen=True)
class Table:
    classes: int  # 0 for a number
    sources: Rows
    wild: Rows | None
    shown: Rows | None
    queries: pd.DataFrame
    shots: np.ndarray  # for each query, the labels that its task showed
    truth: np.ndarray  # means, or class probabilities
    draws: np.ndarray  # labels that each query might get


class Population:
    """A score is a shared function of the row, plus its task's own intercept and slopes."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case, self.rng, self.outcome = case, rng, Outcome(case, rng)
        n, width = case.numbers, self.outcome.width
        self.slopes = case.signal * rng.normal(size=(n, width)) / np.sqrt(n)
        self.effects = 0.5 * case.signal * rng.normal(size=(case.levels, width))
        spreads = np.r_[case.spread, np.full(n, case.slope_spread / np.sqrt(n))]
        self.own = spreads[:, None] * rng.normal(size=(case.tasks + NEW_TASKS, n + 1, width))
        self.units, self.origins = 10.0 ** rng.integers(-2, 4, n), rng.choice([0, 5, 100], n)
        self.variant, self.phase = bool(rng.integers(2)), rng.uniform(0, 2 * np.pi)
        self.moves = np.zeros(len(self.own))
        if case.twist in ("skewed", "cyclic", "straight", "flat", "far_columns"):
            # The twisted column must matter.
            self.slopes[0] = rng.choice([-1, 1], width) * rng.uniform(0.4, 1, width)
        if case.twist == "far_columns":
            self.moves[case.tasks :] = rng.choice([-1, 1]) * rng.uniform(4, 7, NEW_TASKS)
        if case.twist == "far_labels":
            if case.kind == "normal":
                far = rng.choice([-1, 1], NEW_TASKS) * 10 ** rng.uniform(1, 2.5, NEW_TASKS)
            else:
                far = rng.uniform(5, 9, NEW_TASKS)  # 20 to 200 times the sources' level
            self.own[case.tasks :, 0] += far[:, None]

    def first_column(self, owners: np.ndarray, queries: bool) -> tuple[np.ndarray, np.ndarray]:
        """What the table shows, and what acts on the score."""
        rng, twist, n = self.rng, self.case.twist, len(owners)
        if twist == "cyclic":
            hour = rng.integers(24, size=n)
            wave = np.sin(2 * np.pi * hour / 24 + self.phase)
            return hour, np.sign(wave) if self.variant else np.sqrt(2) * wave
        if twist in ("straight", "flat"):
            x = rng.uniform(-EDGE, EDGE, n)
            if queries:
                x = np.sign(x) * EDGE * rng.uniform(1, 3, n)
            return x, x.clip(-EDGE, EDGE) if twist == "flat" else x
        x = rng.normal(size=n) + self.moves[owners]
        if twist == "skewed":
            # A straight line in a skewed column, under a log link, gives absurd labels.
            straight = self.variant and self.case.kind not in ("amount", "count")
            return np.exp(x), (np.exp(x) - 1.65) / 2.16 if straight else x
        return x, x

    def rows(self, owners: np.ndarray, queries: bool = False) -> tuple[pd.DataFrame, np.ndarray]:
        """Rows of these tasks, and their scores."""
        case, rng = self.case, self.rng
        acting = rng.normal(size=(len(owners), case.numbers))
        shown = acting.copy()
        shown[:, 0], acting[:, 0] = self.first_column(owners, queries)
        X = pd.DataFrame((shown + self.origins) * self.units).add_prefix("x")
        own = self.own[owners]
        scores = acting @ self.slopes + own[:, 0] + np.einsum("rn,rnw->rw", acting, own[:, 1:])
        if case.levels:
            level = rng.integers(case.levels, size=len(owners))
            X["colour"] = np.array(["red", "green", "blue", "grey"])[level]
            scores += self.effects[level]
        if case.twist == "cyclic":
            X["x0"] = shown[:, 0]
        if case.twist == "constant":
            X = X.assign(zero=0.0, same=0.1 * case.unit)
        if case.twist == "collinear":
            blur = 0.01 * self.variant * rng.normal(size=len(X))
            X = X.assign(twin=1.8 * (shown[:, 0] + blur) + 32, total=shown.sum(axis=1))
        return X.assign(task=[f"task{n}" for n in owners]), scores

    def labelled(self, tasks: np.ndarray, sizes: np.ndarray) -> Rows:
        rng, twist = self.rng, self.case.twist
        if twist == "thinned":
            return self.thinned(tasks, sizes)
        X, scores = self.rows(np.repeat(tasks, sizes))
        if twist == "counted":
            return self.counted(X, scores)
        y = self.outcome.draw(scores)[:, 0]
        if twist == "repeated":
            return Rows(X, y, rng.choice([1.0, 1, 2, 3, 7, 17, 40], len(y)))
        return Rows(X, y)

    def counted(self, X: pd.DataFrame, scores: np.ndarray) -> Rows:
        """Each row is tried many times, and each label that it got is weighted by its count."""
        labels = self.outcome.draw(scores, 60 if self.variant else 8)
        pairs = np.c_[np.repeat(np.arange(len(X)), labels.shape[1]), labels.ravel()]
        pairs, counts = np.unique(pairs, axis=0, return_counts=True)
        return Rows(X.iloc[pairs[:, 0]].reset_index(drop=True), pairs[:, 1], counts.astype(float))

    def thinned(self, tasks: np.ndarray, sizes: np.ndarray) -> Rows:
        """One negative in 8 or in 20 is kept, with that weight."""
        weight = 20 if self.variant else 8
        owners = np.repeat(np.arange(len(tasks)), 4 * weight * sizes)
        X, scores = self.rows(tasks[owners])
        y = self.outcome.draw(scores)[:, 0]
        kept = (y == 1) | (self.rng.random(len(y)) < 1 / weight)
        kept &= pd.Series(kept).groupby(owners).cumsum().to_numpy() <= sizes[owners]
        return Rows(X[kept].reset_index(drop=True), y[kept], np.where(y[kept], 1.0, weight))

    def wild(self, sources: Rows) -> Rows:
        """One more row for the first source, with a slip in it."""
        X, y, _ = self.labelled(np.array([0]), np.array([1]))
        if self.case.twist == "wild_weight":
            return Rows(X, y, np.array([1e9]))
        if self.case.twist == "wild_cell":
            return Rows(X.assign(x0=sources.X.x0.abs().max() * self.rng.choice([300, -1e6])), y)
        return Rows(X, np.abs(sources.y).max(keepdims=True) * self.rng.choice([-1, 11, 1000]))


def draw_table(case: Case, rng: np.random.Generator) -> Table:
    population, tasks = Population(case, rng), np.arange(case.tasks)
    sizes = np.full(case.tasks, case.rows)
    if not case.even:
        sizes = np.maximum(2, sizes * rng.uniform(0.4, 1.6, case.tasks)).astype(int)
    sources = population.labelled(tasks, sizes)
    wild = population.wild(sources) if case.twist.startswith("wild") else None
    shown, shots = None, np.zeros(case.tasks, int)
    if case.twist != "sources":
        tasks = case.tasks + np.arange(NEW_TASKS)
        shots = np.resize((4, 8, 32) if case.twist == "far_labels" else (0, 2, 8, 32), NEW_TASKS)
        shown = population.labelled(tasks, shots)
    queries, scores = population.rows(np.repeat(tasks, QUERIES), queries=True)
    outcome, shots = population.outcome, np.repeat(shots, QUERIES)
    truth, draws = outcome.mean(scores), outcome.draw(scores, DRAWS)
    return Table(outcome.classes, sources, wild, shown, queries, shots, truth, draws)
