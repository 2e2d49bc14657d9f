"""kNN transfer: the accuracy of each setting, and prediction time beside scikit-learn's.

    python benchmarks/knn.py [MULTILABEL.csv]

In a multi-label table, the columns named label_* take turns as the target, with 32 rows. The others
are sources on 350 other rows, and the remaining rows are the test.
"""

import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial
from timeit import repeat

import numpy as np
import pandas as pd
from accuracy import markdown
from sklearn.neighbors import KNeighborsClassifier

import headstart as hs

Trial = tuple[tuple[pd.DataFrame, pd.Series], ...]  # sources, labelled rows, test rows
TRIALS = 20
plain, ours = partial(hs.TargetOnly, model="knn", smoothing=0), hs.VirtualInstanceKNN
SETTINGS = {
    **{f"plain, k = {k}": partial(plain, n_neighbors=k) for k in (1, 3, 5, 7, 11)},
    "default k": ours,
    "k = 3": partial(ours, n_neighbors=3),
    **{
        f"k = 3, `{name}={value!r}`": partial(ours, n_neighbors=3, **{name: value})
        for name, value in [
            ("threshold", 0.001),
            ("merge", "average"),
            ("max_weight", 3),
            ("even_density", True),
            ("structural", 1),
        ]
    },
}


def multilabel_trials(path: str) -> Iterator[Trial]:
    table = pd.read_csv(path)
    labels = list(table.filter(regex="^label_"))
    for seed in range(TRIALS):
        rows = table.sample(frac=1, random_state=seed)
        for target in labels:
            X, y = hs.stack_labels(rows[:350], labels)
            own = rows[350:].drop(columns=labels).assign(task=target), rows[target][350:]
            others = (X["task"] != target).to_numpy()
            yield (X[others], y[others]), (own[0][:32], own[1][:32]), (own[0][32:], own[1][32:])


def bitmap_trials() -> Iterator[Trial]:
    for seed in range(100, 100 + TRIALS):
        table = hs.datasets.make_bitmaps(random_state=seed)
        target = table.query("task == 'T3'")
        parts = table.query("task != 'T3'"), target[:200], target[200:]
        yield tuple((part.drop(columns="label"), part["label"]) for part in parts)


def accuracy(method: type, trials: list[Trial]) -> str:
    scores = [
        method("task", random_state=0).fit(*sources).adapt(*labelled).score(*test)
        for sources, labelled, test in trials
    ]
    return f"{np.mean(scores):.3f}"


def speed(width: int) -> None:
    rng = np.random.default_rng(0)

    def rows(count: int, tasks: int, first: int) -> tuple[pd.DataFrame, np.ndarray]:
        X = pd.DataFrame(rng.normal(size=(count, width)))
        return X.assign(task=first + np.arange(count) % tasks), X[0] + X[1] > 0

    (X, y), query = rows(100_000, 5, 0), rows(10_000, 10, 5)[0]
    model = ours("task", n_neighbors=3).fit(X, y).adapt(*rows(320, 10, 5))
    peer = KNeighborsClassifier(3).fit(X.drop(columns="task"), y)
    calls = (
        partial(model.predict_proba, query),
        partial(peer.predict_proba, query.drop(columns="task")),
    )
    mine, theirs = (min(repeat(call, number=1, repeat=2)) for call in calls)
    model.adapt(*rows(16_000, 2000, 100))
    tracemalloc.start()
    model.predict_proba(rows(2000, 2000, 100)[0])
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"{width} columns: {mine / theirs:.2f} times the time; {peak:.0f} MB for 2,000 new tasks")


if __name__ == "__main__":
    tables = {path: list(multilabel_trials(path)) for path in sys.argv[1:]}
    tables["simulated bitmaps"] = list(bitmap_trials())
    print(
        markdown(
            {name: {t: accuracy(m, tables[t]) for t in tables} for name, m in SETTINGS.items()}
        )
    )
    for width in (4, 20):
        speed(width)
