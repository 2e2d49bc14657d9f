"""Time one dict row on SQLite beside the same model in memory, with a million tasks held in both.

python benchmarks/database.py [--held N] [--refresh]

The tasks are resampled from verbagg, and timed as in latency.py. `--refresh` then runs
`headstart refresh` on the database, and reports its time and peak memory.
"""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path

import latency
import numpy as np
from real_tables import TABLES
from threadpoolctl import threadpool_limits

import headstart as hs

TIMED_TASKS, BATCH = 2000, 100_000
# A child's peak counts the memory of the process that forked it, so a small one does the forking.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.check_call([sys.executable, "-m", "headstart", "refresh", sys.argv[1], "--jobs=1"])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
print(f"refresh: {time.perf_counter() - started:.0f} s, at most {peak:,.0f} MB")
"""


def crowded(table, held):
    model, rng = latency.fitted(table), np.random.default_rng(1)
    for first in range(0, held, BATCH):
        # Names like those of the timed tasks, so that these lie all through the index.
        names = [f"new_{number}_" for number in range(first, min(first + BATCH, held))]
        rows = table.take(rng.integers(len(table), size=latency.LABELS * len(names)))
        model.adapt(rows.assign(task=np.repeat(names, latency.LABELS)), rows["y"])
    return model


def main(held, refresh, folder):
    table, url = TABLES["verbagg"](), f"sqlite:///{folder / 'people.db'}"
    model, tasks = crowded(table, held), latency.new_tasks(table, TIMED_TASKS + latency.WARM_UP)
    saving = latency.seconds(model.save, url)
    print(f"save: {saving:.0f} s, {(folder / 'people.db').stat().st_size / 1e6:,.0f} MB")
    sides = {"memory": model, "SQLite": hs.connect(url)}
    for name, side in sides.items():
        print(f"adapt one row in {name}: {1e6 * latency.label(side, tasks):,.0f} µs")
    times = latency.take_turns({name: latency.ours(side, tasks) for name, side in sides.items()})
    print(f"predict one row in SQLite: {latency.compared(times, 'SQLite', 'memory')}", flush=True)
    if refresh:
        subprocess.run([sys.executable, "-c", LAUNCHER, url], check=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--held", type=int, default=1_000_000)
    parser.add_argument("--refresh", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        main(options.held, options.refresh, Path(name))
