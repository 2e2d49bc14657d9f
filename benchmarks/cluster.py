"""Score a simulated Parquet set that is larger than two workers' combined memory limit.

Usage: python benchmarks/cluster.py [--tasks N] [--memory MB] [--method NAME] [--layout NAME]
                                    [--against REV]

With --against, that commit scores the same files too. Each run is a process with its own workers.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster
from scipy.special import expit

from headstart import cluster
from headstart.methods.registry import METHODS, estimator_class

ROOT = Path(__file__).resolve().parents[1]
LAYOUTS = "grouped", "scattered"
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


def scatter(source, target):
    """The same rows in as many files, each row in a file chosen at random."""
    rng = np.random.default_rng(2)
    for name in ("labelled", "query"):
        paths = sorted((source / name).iterdir())
        rows = pa.concat_tables(map(pq.read_table, paths)).combine_chunks()
        (target / name).mkdir(parents=True)
        shares = np.array_split(rng.permutation(len(rows)), len(paths))
        for path, share in zip(paths, shares, strict=True):
            pq.write_table(rows.take(share), target / name / path.name, use_dictionary=False)


def score(folder, output, method, memory):
    """Fit and predict with whichever headstart this process has imported."""
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=f"{memory}MB",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as workers,
        Client(workers) as client,
    ):
        labelled, query = (dd.read_parquet(folder / part) for part in ("labelled", "query"))
        model = estimator_class(method)("task", random_state=0)
        started_with, start = set(client.nthreads()), time.perf_counter()
        cluster.fit(model, labelled, max_rows=100_000)
        figures = {"source": cluster.__file__, "fit": time.perf_counter() - start}
        before, own, start = client.run(time.process_time), time.process_time(), time.perf_counter()
        cluster.predict(model, labelled, query).to_parquet(output / "answers")
        figures |= {"predict": time.perf_counter() - start, "client CPU": time.process_time() - own}
        after = client.run(time.process_time)
        figures["workers' CPU"] = sum(after[worker] - before.get(worker, 0) for worker in after)
        figures["workers lost"] = len(started_with - set(after))
    answers = pd.read_parquet(output / "answers", columns=["y", "p_1"])
    loss = -np.log(answers.p_1.where(answers.y == 1, 1 - answers.p_1)).mean()
    figures |= {"rows": len(answers), "log loss": loss}
    (output / "figures.json").write_text(json.dumps(figures))


def run(source, folder, args):
    """`score` in a new process, which imports headstart from `source`, as its workers then do."""
    with tempfile.TemporaryDirectory() as output:
        options = "--method", args.method, "--memory", str(args.memory), "--score", folder, output
        environment = os.environ | {"PYTHONPATH": str(source)}
        subprocess.run([sys.executable, __file__, *options], env=environment, check=True)
        figures = json.loads(Path(output, "figures.json").read_text())
    assert Path(figures.pop("source")).is_relative_to(source)
    return figures


def checked_out(revision, folder):
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", revision, "src"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder / "src"


def compare(folder, args):
    sources = {"ours": ROOT / "src"}
    if args.against:
        sources[args.against] = checked_out(args.against, folder / "against")
    for name in ("grouped", "small"):
        (folder / name).mkdir()
    write_set(folder / "small", 500)
    for source in sources.values():
        run(source, folder / "small", args)  # compiles the kernels, which no timing should include
    size, limit = write_set(folder / "grouped", args.tasks), WORKERS * args.memory
    print(f"{args.tasks:,} tasks: {size / 1e6:,.0f} MB in memory, limit {limit:,} MB")
    for layout in [args.layout] if args.layout else LAYOUTS:
        if layout == "scattered":
            scatter(folder / "grouped", folder / layout)
        runs = {name: run(source, folder / layout, args) for name, source in sources.items()}
        table = pd.DataFrame.from_dict(runs, orient="index")
        assert (table.pop("rows") == args.tasks * QUERIES).all()
        shown = table.round(dict.fromkeys(table, 1) | {"log loss": 4})
        print(f"\n{layout}, in seconds:\n{shown.to_string()}", flush=True)
        if args.against:
            wall, cpu = (table.iloc[1] / table.iloc[0])[["predict", "workers' CPU"]]
            print(f"predict is {wall:.1f} times as fast, and {cpu:.1f} times by CPU", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    parser.add_argument("--memory", type=int, default=800, help="each worker's limit, in MB")
    parser.add_argument("--method", choices=METHODS, default="learned-prior")
    parser.add_argument("--layout", choices=LAYOUTS, help="the default is both")
    parser.add_argument("--against", metavar="REV", help="a commit to time on the same files")
    parser.add_argument("--score", nargs=2, type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.score:
        score(*args.score, args.method, args.memory)
    else:
        with tempfile.TemporaryDirectory() as name:
            compare(Path(name), args)


if __name__ == "__main__":
    main()
