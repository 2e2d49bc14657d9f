"""Time one dict row for a task with 8 labels, beside CatBoost on the same row in the same run.

python benchmarks/latency.py [TABLE ...] [--tasks N]

Each side answers every task twice in a row, and the sides take turns. A task's labels have just
changed, so our first call must condition on them. Figures are medians over the tasks.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from number_tables import NUMBER_TABLES
from protocol import holds_numbers
from real_tables import TABLES
from threadpoolctl import threadpool_limits

import headstart as hs

USUAL_TABLES = "verbagg", "flights", "computing_jobs", "exam_scores"
LABELS, TREES, WARM_UP = 8, 200, 20

Row = dict[str, Any]
Model = hs.TransferClassifier | hs.TransferRegressor


class Task(NamedTuple):
    rows: list[Row]
    labels: list[Any]
    query: Row


class Side(NamedTuple):
    """`ask` is timed on each of `inputs`, which has one row for each task."""

    ask: Callable[[Any], object]
    inputs: Sequence[Any]


def new_tasks(table: pd.DataFrame, count: int) -> list[Task]:
    """Resampled from the table's tasks, under new names."""
    rng, rows_of = np.random.default_rng(0), list(table.groupby("task").indices.values())
    records, labels, tasks = table.drop(columns="y").to_dict("records"), table["y"].tolist(), []
    for number, source in enumerate(rng.integers(len(rows_of), size=count)):
        picked = rng.choice(rows_of[source], LABELS + 1, replace=len(rows_of[source]) <= LABELS)
        rows = [records[at] | {"task": f"new_{number}"} for at in picked]
        tasks.append(Task(rows[:-1], [labels[at] for at in picked[:-1]], rows[-1]))
    return tasks


def fitted(table: pd.DataFrame) -> Model:
    method = hs.TransferRegressor if holds_numbers(table) else hs.TransferClassifier
    return method("task", random_state=0).fit(table.drop(columns="y"), table["y"])


def label(model: Model, tasks: list[Task]) -> float:
    """Give every task its labels. Returns the median time that the last of them took."""
    rows = [row for task in tasks for row in task.rows[:-1]]
    model.adapt(rows, [each for task in tasks for each in task.labels[:-1]])
    times = [seconds(model.adapt, task.rows[-1], task.labels[-1]) for task in tasks]
    return float(np.median(times[WARM_UP:]))


def ours(model: Model, tasks: list[Task]) -> Side:
    return Side(getattr(model, "predict_proba", model.predict), [task.query for task in tasks])


def catboost(table: pd.DataFrame, tasks: list[Task]) -> Side:
    """At its fastest: a ready-made list, one thread, and no task column to look up."""
    X, numbers = table.drop(columns=["task", "y"]), holds_numbers(table)
    words = [at for at, name in enumerate(X) if X[name].dtype.kind not in "biuf"]

    def listed(row: Row) -> list[Any]:
        return [str(row[name]) if at in words else row[name] for at, name in enumerate(X)]

    method = CatBoostRegressor if numbers else CatBoostClassifier
    peer = method(TREES, cat_features=words, verbose=0, thread_count=1, allow_writing_files=False)
    peer.fit(list(map(listed, X.to_dict("records"))), table["y"].tolist())
    ask = partial(peer.predict if numbers else peer.predict_proba, thread_count=1)
    return Side(ask, [listed(task.query) for task in tasks])


def seconds(call: Callable[..., object], *arguments: object) -> float:
    started = perf_counter()
    call(*arguments)
    return perf_counter() - started


def take_turns(sides: Mapping[str, Side]) -> dict[str, np.ndarray]:
    """By side, the median seconds of a first call and of a repeat call."""
    times: dict[str, list[list[float]]] = {name: [] for name in sides}
    for inputs in zip(*(side.inputs for side in sides.values()), strict=True):
        for (name, side), row in zip(sides.items(), inputs, strict=True):
            times[name].append([seconds(side.ask, row) for _ in range(2)])
    return {name: np.median(each[WARM_UP:], axis=0) for name, each in times.items()}


def compared(times: Mapping[str, np.ndarray], name: str, peer: str) -> str:
    return "; ".join(
        f"{call} call {1e6 * own:.0f} µs, {own / theirs:.2f} times {peer}'s {1e6 * theirs:.0f} µs"
        for call, own, theirs in zip(("first", "repeat"), times[name], times[peer], strict=True)
    )


def in_memory(table: pd.DataFrame, count: int) -> str:
    model, tasks = fitted(table), new_tasks(table, count + WARM_UP)
    adapting = label(model, tasks)
    times = take_turns({"ours": ours(model, tasks), "CatBoost": catboost(table, tasks)})
    return (
        f"{compared(times, 'ours', 'CatBoost')}; adapt {1e6 * adapting:.0f} µs\n"
        f"  {type(model).__name__} with {', '.join(model.stages_)}"
    )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=USUAL_TABLES)
    parser.add_argument("--tasks", type=int, default=2000)
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.tables:
            table = (TABLES | NUMBER_TABLES)[name]()
            print(f"{name}: {in_memory(table, options.tasks)}", flush=True)
