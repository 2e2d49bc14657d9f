"""Time the public interface, from frames in to results out, beside a peer in the same run.

python benchmarks/speed.py [logistic transfer regressor choices first_run scaling threads wide fits]
python benchmarks/speed.py fits [--numbers] [--folder DIR]

The two sides take turns, equally often, and each gets its median. Times are the processor's, on one
thread, except in `threads`.
"""

import copy
import os
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from timeit import timeit

import numpy as np
import pandas as pd
from accuracy import build_parser, load_tables
from number_peers import NUMBER_PEERS, NormalMixedModel
from number_tables import NUMBER_TABLES
from peers import GPBOOST_PEERS
from protocol import LEVELS, holds_numbers, split
from real_tables import TABLES
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import headstart as hs

Rows = tuple[pd.DataFrame, np.ndarray]


def seconds(
    *calls: Callable[[], object], runs: int = 7, clock: Callable[[], float] = process_time
) -> np.ndarray:
    """Each call's median time. A first round is not timed, so nothing pays for compiling."""
    rounds = [[timeit(call, number=1, timer=clock) for call in calls] for _ in range(1 + runs)]
    return np.median(rounds[1:], axis=0)


def simulate(tasks: int, rows: int, columns: int, first: int = 0) -> Rows:
    rng, task = np.random.default_rng(first), np.repeat(np.arange(tasks), rows)
    values = rng.standard_normal((columns, len(task)))
    score = values[0] - values[1] + rng.normal(size=tasks)[task] + rng.logistic(size=len(task))
    return pd.DataFrame(values.T, copy=False).add_prefix("c").assign(task=first + task), score > 0


def serve(model: hs.TransferClassifier, labelled: Rows, query: pd.DataFrame) -> np.ndarray:
    return copy.deepcopy(model).adapt(*labelled).predict_proba(query)


def new_tasks(table: pd.DataFrame, count: int) -> tuple[Rows, pd.DataFrame]:
    """Tasks resampled from the table's, with 8 labels and 8 queries each."""
    rng, rows_of = np.random.default_rng(0), list(table.groupby("task").indices.values())
    picked = np.array(
        [rng.permutation(rows_of[task])[:16] for task in rng.integers(len(rows_of), size=count)]
    )
    names = np.repeat([f"new_{number}" for number in range(count)], 8)
    labelled, query = (table.take(part.ravel()).assign(task=names) for part in np.hsplit(picked, 2))
    return (labelled.drop(columns="y"), labelled["y"]), query.drop(columns="y")


def fitted(table: pd.DataFrame) -> hs.TransferClassifier | hs.TransferRegressor:
    method = hs.TransferRegressor if holds_numbers(table) else hs.TransferClassifier
    return method("task", random_state=0).fit(table.drop(columns="y"), table["y"])


def logistic() -> str:
    model = hs.LearnedPriorLogistic("task").fit(*simulate(100, 100, 64))
    (X, y), query = simulate(50_000, 8, 64, 100), simulate(50_000, 1, 64, 100)[0]
    # The peer gets ready-made arrays, and is timed on 2,000 tasks that have both classes.
    values, labels = X.drop(columns="task").to_numpy().reshape(-1, 8, 64), y.reshape(-1, 8)
    mixed = np.flatnonzero(labels.any(axis=1) & ~labels.all(axis=1))[:2000]

    def liblinear() -> None:
        for task in mixed:
            peer = LogisticRegression(solver="liblinear").fit(values[task], labels[task])
            peer.predict_proba(values[task, :1])

    ours, theirs = seconds(partial(serve, model, (X, y), query), liblinear, runs=3)
    return f"{ours:.2f} s, {theirs / len(mixed) * 50_000 / ours:.0f} times faster than liblinear"


def transfer() -> str:
    table = TABLES["verbagg"]()
    (X, y), query = new_tasks(table, 10_000)
    peer = partial(GPBOOST_PEERS["gpboost_slopes"](table), X.assign(y=y), query)
    ours, theirs = seconds(partial(serve, fitted(table), (X, y), query), peer)
    return f"{ours:.3f} s, {theirs / ours:.1f} times faster than GPBoost with slopes"


def regressor() -> str:
    """Each side is timed for means alone, and for the 19 quantiles that accuracy is judged by."""
    table = NUMBER_TABLES["exam_scores"]()
    (X, y), query = new_tasks(table, 10_000)
    model, labelled = fitted(table), X.assign(y=y)
    mixed_model = NormalMixedModel(table, slopes=True, trees=False)
    peer = NUMBER_PEERS["gpboost_slopes"](table)
    work = {
        "means": (
            lambda: copy.deepcopy(model).adapt(X, y).predict(query),
            lambda: mixed_model(labelled, query, variance=False),
        ),
        "quantiles": (
            lambda: copy.deepcopy(model).adapt(X, y).predict_quantiles(query, LEVELS),
            lambda: peer(labelled, query),
        ),
    }
    lines = []
    for name, calls in work.items():
        ours, theirs = seconds(*calls)
        lines.append(f"{name} {ours:.2f} s, {ours / theirs:.1f} times GPBoost's with slopes")
    return "; ".join(lines)


def choices() -> str:
    """10,000 new people answer 12 sets of 4, and are asked about as many."""

    def answers(people: int, first: int) -> Rows:
        X, rng = simulate(people, 48, 8, first)[0], np.random.default_rng(first)
        worths = 1 + rng.normal(size=(people, 1, 8))
        utilities = (X.iloc[:, :8].to_numpy().reshape(people, 48, 8) * worths).sum(axis=2)
        utilities = utilities.reshape(-1, 4) / 2 + rng.gumbel(size=(people * 12, 4))
        chosen = utilities == utilities.max(axis=1, keepdims=True)
        return X.assign(question=np.arange(len(X)) // 4 % 12), chosen.ravel()

    sources, labelled, query = (
        answers(200, 0),
        answers(10_000, 200),
        simulate(10_000, 48, 8, 200)[0],
    )
    settings = {"choice": "question"}, {"column_types": {"question": "ignore"}}
    models = [
        hs.TransferClassifier("task", random_state=0, **each).fit(*sources) for each in settings
    ]
    query["question"] = labelled[0].question
    ours, plain = seconds(*(partial(serve, model, labelled, query) for model in models), runs=3)
    return f"{ours:.2f} s, {ours / plain:.1f} times as long as two classes"


def first_run() -> str:
    """Each job runs in a new process with no compiled kernels, then again with those it left."""
    labelled = "X, y = table.drop(columns='y'), table['y']"
    serving = "model.adapt(X[:80], y[:80]).predict(X[:80])"
    fitting = "model = hs.{}('task', random_state=0).fit(X, y); model.save('model')"
    classes, numbers = TABLES["verbagg"](), NUMBER_TABLES["exam_scores"]()
    jobs = {
        "TransferClassifier": (classes, fitting.format("TransferClassifier")),
        "its saved model": (classes, "model = hs.load('model')"),
        "TransferRegressor": (numbers, fitting.format("TransferRegressor")),
    }
    lines = []
    with TemporaryDirectory() as folder:
        for name, (table, job) in jobs.items():
            table.to_pickle(Path(folder, "table"))
            loading = "import headstart as hs, pandas, time; table = pandas.read_pickle('table')"
            script = "; ".join([loading, labelled, job, serving, "print(time.process_time())"])
            settings = {"NUMBA_CACHE_DIR": str(Path(folder, name)), "OMP_NUM_THREADS": "1"}
            run = partial(subprocess.check_output, cwd=folder, env=os.environ | settings)
            first, second = (float(run([sys.executable, "-c", script])) for _ in range(2))
            lines.append(f"{name} {first:.1f} s, then {second:.1f} s")
    return "; ".join(lines)


def scaling() -> str:
    """Memory is what NumPy and Python allocate at the peak, and tracing it slows both fits."""
    tables, lines = [simulate(tasks, 10, 20) for tasks in (100_000, 1_000_000)], []
    for method in (hs.LearnedPriorLogistic, hs.TransferClassifier):
        times = []
        for X, y in tables:
            tracemalloc.start()
            started = process_time()
            method("task", random_state=0).fit(X, y)
            times.append(process_time() - started)
            extra = tracemalloc.get_traced_memory()[1] / X.memory_usage().sum()
            tracemalloc.stop()
        growth = (
            f"{times[1] / times[0]:.1f} times a tenth, extra memory {extra:.1f} times the input"
        )
        lines.append(f"{method.__name__} {times[1]:.0f} s, {growth}")
    return "; ".join(lines)


def threads() -> str:
    table = TABLES["verbagg"]()
    labelled, query = new_tasks(table, 30_000)
    model = fitted(table)
    models = (copy.deepcopy(model).set_params(n_jobs=n) for n in (1, 2))
    one, two = seconds(*(partial(serve, m, labelled, query) for m in models), clock=perf_counter)
    return f"two threads are {one / two:.2f} times faster"


def wide() -> str:
    sources, labelled = simulate(200, 50, 1000), simulate(2000, 8, 1000, 200)
    lines = []
    for method in (hs.LearnedPriorLogistic, hs.TransferClassifier):
        started = process_time()
        model = method("task", random_state=0).fit(*sources)
        fit = process_time() - started
        (batch,) = seconds(partial(serve, model, labelled, labelled[0][::8]), runs=3)
        lines.append(
            f"{method.__name__} fits in {fit:.1f} s, and serves 2,000 tasks in {batch:.1f} s"
        )
    return "; ".join(lines)


def fits(tables: dict[str, pd.DataFrame]) -> str:
    sources = [next(split(table))[0] for table in tables.values()]
    peer = (NUMBER_PEERS if holds_numbers(sources[0]) else GPBOOST_PEERS)["gpboost_trees_slopes"]
    ours, theirs = sum(
        seconds(partial(fitted, rows), partial(peer, rows), runs=1) for rows in sources
    )
    return f"{ours:.1f} s, against {theirs:.1f} s for GPBoost with trees and slopes"


if __name__ == "__main__":
    parser = build_parser(__doc__, offer_numbers=True)
    parser.add_argument("names", nargs="*", help="default: all")
    options = parser.parse_args()
    benchmarks = {
        each.__name__: each
        for each in (logistic, transfer, regressor, choices, first_run, scaling, threads, wide)
    }
    benchmarks["fits"] = lambda: fits(load_tables(options))
    with threadpool_limits(1):
        for name in options.names or benchmarks:
            print(f"{name}: {benchmarks[name]()}", flush=True)
