"""Time and peak memory of `read_table` beside `pandas.read_csv`, best of three processes.

python benchmarks/reading.py
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv

MEASURE = """
import re, sys, time, pandas, headstart
read = {reader}
peak = lambda: int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) / 1024
before, started = peak(), time.perf_counter()
read(sys.argv[1])
print(time.perf_counter() - started, peak() - before)
"""


def write(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    columns = {"task": np.char.add("t", (np.arange(rows) // 20).astype(str))}
    columns |= {f"number{n}": rng.normal(size=rows).round(4) for n in range(10)}
    columns |= {f"count{n}": rng.integers(100, size=rows) for n in range(4)}
    columns |= {f"text{n}": rng.choice(["red", "green", "blue"], rows) for n in range(5)}
    pyarrow.csv.write_csv(pa.table(columns), path)


def measure(reader: str, path: Path) -> list[float]:
    command = [sys.executable, "-c", MEASURE.format(reader=reader), str(path)]
    return min([float(word) for word in subprocess.check_output(command).split()] for _ in range(3))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for rows in (100_000, 1_000_000):
            write(path := Path(folder) / "table.csv", rows)
            ours, theirs = measure("headstart.read_table", path), measure("pandas.read_csv", path)
            ratio = ours[0] / theirs[0]
            print(f"{rows:,} rows: {ours[0]:.2f} s, {ours[1]:.0f} MB, {ratio:.2f} x pandas")
