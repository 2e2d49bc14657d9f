"""Score a simulated Parquet set that is larger than two workers' combined memory limit.

Usage: python benchmarks/cluster.py [--tasks N] [--memory MB] [--method NAME]
"""

import argparse
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from scipy.special import expit

from headstart import cluster
from headstart.methods.registry import METHODS, estimator_class

COLUMNS, LABELS, QUERIES, WORKERS = 40, 8, 2, 2
TASKS_PER_FILE = 10_000


def write_set(folder, tasks):
    """Returns the set's size in memory. Each task's labels are spread over two files."""
    shared = np.random.default_rng(0).normal(0, 0.3, COLUMNS)
    size = 0
    for name in ("labelled", "query"):
        (folder / name).mkdir()
    for first in range(0, tasks, TASKS_PER_FILE):
        rng, count = np.random.default_rng([1, first]), min(TASKS_PER_FILE, tasks - first)
        weights = shared + rng.normal(0, 0.2, (count, COLUMNS))
        files = {"labelled/a": LABELS // 2, "labelled/b": LABELS // 2, "query/a": QUERIES}
        for name, rows in files.items():
            owners = np.repeat(np.arange(count), rows)
            values = rng.normal(size=(len(owners), COLUMNS))
            y = rng.random(len(owners)) < expit((values * weights[owners]).sum(axis=1))
            frame = pd.DataFrame(values).add_prefix("x").assign(task=first + owners, y=y * 1)
            frame.to_parquet(folder / f"{name}{first}.parquet", use_dictionary=False)
            size += frame.memory_usage().sum()
    return size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    parser.add_argument("--memory", type=int, default=800, help="each worker's limit, in MB")
    parser.add_argument("--method", choices=METHODS, default="learned-prior")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=f"{args.memory}MB",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as workers,
        Client(workers) as client,
    ):
        folder = Path(name)
        size, limit = write_set(folder, args.tasks), WORKERS * args.memory
        print(f"{args.tasks:,} tasks: {size / 1e6:,.0f} MB in memory, limit {limit:,} MB")
        labelled, query = (dd.read_parquet(folder / part) for part in ("labelled", "query"))
        model = estimator_class(args.method)("task", random_state=0)
        started_with, start = set(client.nthreads()), time.perf_counter()
        cluster.fit(model, labelled, max_rows=100_000)
        print(f"fit: {time.perf_counter() - start:.1f} s", flush=True)
        start = time.perf_counter()
        cluster.predict(model, labelled, query).to_parquet(folder / "answers")
        seconds = time.perf_counter() - start
        print(f"predict: {seconds:.1f} s, {args.tasks / seconds:,.0f} tasks a second")
        print(f"workers lost: {len(started_with - set(client.nthreads()))}")
        answers = pd.read_parquet(folder / "answers", columns=["y", "p_1"])
        assert len(answers) == args.tasks * QUERIES
        loss = -np.log(answers.p_1.where(answers.y == 1, 1 - answers.p_1)).mean()
        print(f"log loss of {len(answers):,} predictions: {loss:.4f}")


if __name__ == "__main__":
    main()
