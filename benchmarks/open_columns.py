"""What a new task gains or loses by the columns that it brings, on simulated tables.

python benchmarks/open_columns.py [--tasks N]

The sources have five columns. Each figure is the new tasks' loss with the brought columns over that
without them, with its standard error: log loss for classes, and squared error for numbers.
"""

import copy
from argparse import ArgumentParser

import numpy as np
import pandas as pd
from scipy.special import expit

import headstart as hs

SOURCES, SOURCE_ROWS, TEST_ROWS = 60, 40, 100
SHOTS = 8, 32
SLOPES = np.array([1, -0.7, 0.4, 0.2, 0])
# The effect of the column `useful` per standard deviation, and the columns that are brought.
CASES = {
    "a strong number": (2.0, ["useful"]),
    "a weak number": (0.5, ["useful"]),
    "a number that is noise": (0.0, ["noise 0"]),
    "8 numbers that are noise": (0.0, [f"noise {n}" for n in range(8)]),
    "a strong number and 8 of noise": (2.0, ["useful", *(f"noise {n}" for n in range(8))]),
    "a category of 5 levels that is noise": (0.0, ["level"]),
}


def simulate(tasks: int, rows: int, effect: float, classes: bool, seed: int):
    rng, owner = np.random.default_rng(seed), np.repeat(np.arange(tasks), rows)
    shared, extra = rng.normal(size=(len(owner), len(SLOPES))), rng.normal(size=(len(owner), 9))
    slopes = SLOPES + rng.normal(0, 0.3, (tasks, len(SLOPES)))
    score = (shared * slopes[owner]).sum(axis=1) + rng.normal(0, 0.5, tasks)[owner]
    score += effect * rng.choice([-1, 1], tasks)[owner] * extra[:, 0]
    y = rng.random(len(owner)) < expit(score) if classes else rng.normal(score)
    X = pd.DataFrame(shared).add_prefix("x").assign(task=[f"{seed}-{each}" for each in owner])
    brought = pd.DataFrame(extra, columns=["useful", *(f"noise {n}" for n in range(8))])
    return X, brought.assign(level=rng.choice(list("abcde"), len(owner))), y


def losses(model, X: pd.DataFrame, y: np.ndarray, shots: int) -> np.ndarray:
    """Of each task."""
    place = X.groupby("task").cumcount().to_numpy()
    known, asked = place < shots, place >= max(SHOTS)
    model = copy.deepcopy(model).adapt(X[known], y[known])
    if y.dtype == bool:
        chance = model.predict_proba(X[asked])[:, 1]
        loss = -np.log(np.where(y[asked], chance, 1 - chance))
    else:
        loss = (model.predict(X[asked]) - y[asked]) ** 2
    return loss.reshape(-1, TEST_ROWS).mean(axis=1)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=200)
    tasks, figures = parser.parse_args().tasks, {}
    for outcome, kind in ("classes", hs.TransferClassifier), ("number", hs.TransferRegressor):
        X, _, y = simulate(SOURCES, SOURCE_ROWS, 0, outcome == "classes", seed=0)
        model = kind("task", open_columns=True, random_state=0).fit(X, y)
        for case, (effect, names) in CASES.items():
            X, brought, y = simulate(tasks, max(SHOTS) + TEST_ROWS, effect, outcome == "classes", 1)
            for shots in SHOTS:
                own, plain = (losses(model, rows, y, shots) for rows in (X.join(brought[names]), X))
                ratio = own.mean() / plain.mean()
                error = (own - ratio * plain).std() / plain.mean() / tasks**0.5
                figures.setdefault(f"{outcome}, {shots}", {})[case] = f"{ratio:.3f} ± {error:.3f}"
    print(pd.DataFrame(figures).to_string())


if __name__ == "__main__":
    main()
