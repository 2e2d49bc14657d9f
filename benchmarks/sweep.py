"""Fit `TransferClassifier` on awkward simulated tables, and compare it with the class rates.

python benchmarks/sweep.py [--tables 300] [--first 0] [--jobs 2]

No table may end in a traceback, or in a log loss on new tasks 3% above that of the class rates.
"""

import argparse
import sys
import time
import traceback
import warnings
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import softmax

import headstart as hs

WORST_ALLOWED = 1.03
SHOTS = (0, 2, 8, 32)
NEW_TASKS, QUERIES = 100, 8


@dataclass(frozen=True)
class Shape:
    tasks: int
    rows: int
    classes: int
    numbers: int
    levels: int
    imbalance: float
    signal: float
    spread: float
    heavy_tails: bool


def draw_shape(rng: np.random.Generator, most_rows: int) -> Shape:
    """Tasks of over 200 rows are subsampled, so about a third of the tables are."""
    tasks = int(np.exp(rng.uniform(0, np.log(501))))
    classes = int(rng.choice([2, 2, 2, 2, 3, 3, 4, 7, 12, 30]))
    most = max(most_rows * 2 // classes, 2 * tasks, 400)
    return Shape(
        tasks=tasks,
        rows=int(np.exp(rng.uniform(np.log(max(200, 2 * tasks)), np.log(most)))),
        classes=classes,
        numbers=int(rng.choice([1, 3, 8])),
        levels=int(rng.choice([3, 12, 70, 400])),
        imbalance=float(rng.choice([0, 1, 2.5])),
        signal=float(rng.choice([0, 0.5, 1.5])),
        spread=float(rng.choice([0, 0.3, 1])),
        heavy_tails=bool(rng.integers(2)),
    )


class Population:
    """Tasks' labels follow a softmax, with shared weights and weights of their own."""

    def __init__(self, shape: Shape, rng: np.random.Generator) -> None:
        self.shape, self.rng = shape, rng
        self.base = shape.imbalance * rng.normal(size=shape.classes)
        self.slopes = shape.signal * rng.normal(size=(shape.numbers, shape.classes))
        self.effects = 0.5 * shape.signal * rng.normal(size=(shape.levels, shape.classes))
        self.popularity = softmax(-rng.uniform(0, 2.5) * np.log1p(np.arange(shape.levels)))

    def draw(self, owners: np.ndarray, prefix: str) -> tuple[pd.DataFrame, np.ndarray]:
        """Rows, and their true class probabilities."""
        shape, rng = self.shape, self.rng
        numbers = rng.standard_t(1.5 if shape.heavy_tails else 100, (len(owners), shape.numbers))
        level = rng.choice(shape.levels, len(owners), p=self.popularity)
        own = shape.spread * rng.normal(size=(2, owners.max() + 1, shape.classes))[:, owners]
        acting = np.tanh(numbers) / np.sqrt(shape.numbers)
        scores = self.base + acting @ self.slopes + self.effects[level]
        X = pd.DataFrame(numbers).add_prefix("x")
        X = X.assign(task=[f"{prefix}{n}" for n in owners], kind=[f"k{n}" for n in level])
        return X, softmax(scores + own[0] + own[1] * acting[:, :1], axis=1)

    def label(self, truth: np.ndarray) -> np.ndarray:
        return (self.rng.random((len(truth), 1)) > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)


def trial(seed: int, most_rows: int = 20_000, effort: str = "full") -> dict:
    """Losses are expectations under the true probabilities, so query labels add no noise."""
    rng = np.random.default_rng(seed)
    population = Population(shape := draw_shape(rng, most_rows), rng)
    shares = softmax(rng.uniform(0, 1.5) * rng.normal(size=shape.tasks))
    owners = np.r_[: shape.tasks, rng.choice(shape.tasks, shape.rows - shape.tasks, p=shares)]
    X, truth = population.draw(owners, "source")
    y, start = population.label(truth), time.perf_counter()
    model = hs.TransferClassifier(
        "task",
        classes=range(shape.classes),
        column_types={"kind": "category"},
        effort=effort,
        random_state=seed,
    ).fit(X, y)
    seconds = time.perf_counter() - start
    shots = np.resize(SHOTS, NEW_TASKS)
    owners = np.repeat(np.arange(NEW_TASKS), shots + QUERIES)
    X, truth = population.draw(owners, "new")
    known = (X.groupby("task").cumcount() < shots[owners]).to_numpy()
    ours = model.adapt(X[known], population.label(truth[known])).predict_proba(X[~known])
    counts = np.bincount(y, minlength=shape.classes) + 0.5
    losses = [-(truth[~known] * np.log(each)).sum() for each in (ours, counts / counts.sum())]
    return {"seed": seed, **asdict(shape), "seconds": seconds, "ratio": losses[0] / losses[1]}


def guarded_trial(seed: int) -> dict:
    warnings.simplefilter("ignore", hs.DataWarning)
    try:
        return trial(seed)
    except Exception:
        traceback.print_exc()
        return {"seed": seed, "ratio": np.nan}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="the first table's seed")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    seeds = range(args.first, args.first + args.tables)
    results = pd.DataFrame(Parallel(args.jobs)(map(delayed(guarded_trial), seeds)))
    ratio = results["ratio"]
    print(results.sort_values("ratio", na_position="last").tail(25).round(3).to_string(index=False))
    print(
        f"{len(results)} simulated tables: {ratio.isna().sum()} tracebacks, and "
        f"{(ratio > WORST_ALLOWED).sum()} above {WORST_ALLOWED} of the class rates' loss. "
        f"Mean {ratio.mean():.3f}, median {ratio.median():.3f}, worst {ratio.max():.3f}."
    )
    return int(not (ratio <= WORST_ALLOWED).all())


if __name__ == "__main__":
    sys.exit(main())
