"""How well `order=` follows tasks that change, on simulated tables of two classes.

python benchmarks/drift.py [--seeds N]

Sources have 100 rows each, one a day. New tasks have 90 labels and are scored on the next day.
A figure is a ratio of expected log losses, or a share of the new tasks.
"""

import copy
from argparse import ArgumentParser

import numpy as np
import pandas as pd
from scipy.special import expit

import headstart as hs

SOURCES, SOURCE_DAYS, NEW, LABELS, QUERIES = 100, 100, 200, 90, 20
REVERSING_SHARE = 0.3
NEVER = np.inf


def simulate(rng, name: str, days: np.ndarray, reversed_on: np.ndarray):
    """Rows, labels and true chances. Each task's main slope is near 2 until the day it reverses."""
    tasks = len(reversed_on)
    owner, day = np.repeat(np.arange(tasks), len(days)), np.tile(days, tasks)
    columns = rng.normal(size=(len(owner), 3))
    slopes = rng.normal([2, 0.5, 0], 0.3, (tasks, 3))[owner]
    slopes[day >= reversed_on[owner], 0] *= -1
    chance = expit((columns * slopes).sum(axis=1) + rng.normal(0, 0.5, tasks)[owner])
    X = pd.DataFrame(columns).add_prefix("x").assign(task=[f"{name}{n}" for n in owner], day=day)
    return X, rng.random(len(owner)) < chance, chance


def fit(rng, share: float):
    """With and without the order."""
    when = np.where(rng.random(SOURCES) < share, rng.integers(SOURCE_DAYS, size=SOURCES), NEVER)
    X, y, _ = simulate(rng, "source", np.arange(SOURCE_DAYS), when)
    return (
        hs.TransferClassifier("task", order="day", random_state=0).fit(X, y),
        hs.TransferClassifier("task", random_state=0).fit(X.drop(columns="day"), y),
    )


class NewTasks:
    def __init__(self, rng, reversed_on: float) -> None:
        days = np.r_[np.arange(LABELS), np.full(QUERIES, LABELS)]
        self.X, self.y, self.chance = simulate(rng, "new", days, np.full(NEW, reversed_on))

    def adapted(self, model, since: int = 0):
        known = self.X.day.between(since, LABELS - 1)
        return copy.deepcopy(model).adapt(self.X.loc[known, model.feature_names_in_], self.y[known])

    def loss(self, model, since: int = 0) -> float:
        asked = self.X.day == LABELS
        said = self.adapted(model, since).predict_proba(self.X.loc[asked, model.feature_names_in_])
        truth = np.column_stack([1 - self.chance[asked], self.chance[asked]])
        return -(truth * np.log(said)).sum(axis=1).mean()

    def alarms(self, model) -> float:
        return (self.adapted(model).changes(self.X.task.unique()).changed > 0.5).mean()


def measure(seed: int) -> dict[str, float]:
    rng, figures = np.random.default_rng(seed), {}
    changed, steady = NewTasks(rng, LABELS - 30), NewTasks(rng, NEVER)
    for sources, share in ("some sources reverse", REVERSING_SHARE), ("no source does", 0):
        timed, plain = fit(rng, share)
        told = min(changed.loss(model, since=LABELS - 30) for model in (timed, plain))
        figures |= {
            (sources, "reversed 30 labels ago: order / told when"): changed.loss(timed) / told,
            (sources, "reversed 30 labels ago: no order / told when"): changed.loss(plain) / told,
            (sources, "reversed 30 labels ago: alarms"): changed.alarms(timed),
            (sources, "steady: order / no order"): steady.loss(timed) / steady.loss(plain),
            (sources, "steady: alarms"): steady.alarms(timed),
        }
    return figures


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    runs = pd.DataFrame(map(measure, range(parser.parse_args().seeds)))
    print(runs.agg(["mean", "median", "min", "max"]).T.round(4).to_string())


if __name__ == "__main__":
    main()
