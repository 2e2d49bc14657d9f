"""Run the papers' experiments on five seeds, and print the table in docs/reproducing.md.

    python benchmarks/reproduction.py FOLDER [EXPERIMENT ...]

Each run's figure and results go to FOLDER/SEED. A run whose results are there is not repeated, so
use an empty folder after changing the code.
"""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

SEEDS = range(101, 106)  # the simulators and protocols were fixed before these were first run
PAPERS = ["pairs", "ensemble", "domains", "best-source", "bitmap-one", "bitmap-all"]


def claims(folder: Path, experiment: str, seed: int) -> pd.DataFrame:
    saved = folder / str(seed) / f"{experiment}.json"
    if not saved.exists():
        command = [sys.executable, "-m", "headstart", "reproduce", experiment, "--json"]
        options = ["--seed", str(seed), "-o", str(saved.parent)]
        saved.write_bytes(subprocess.check_output([*command, *options]))
    return pd.DataFrame(json.loads(saved.read_bytes())["claims"])


def shown(value: float) -> str:
    return f"{value:.0f}" if value >= 1 and value % 1 == 0 else f"{round(value, 3) + 0:.3f}"


def main(folder: Path, experiments: list[str]) -> None:
    runs = pd.concat(claims(folder, name, seed) for seed in SEEDS for name in experiments)
    print("| Where | Claim | Paper | Ours | Holds |\n|---|---|---|--:|--:|")
    for (where, claim, paper), seeds in runs.groupby(["where", "claim", "paper"], sort=False):
        ours, holds = shown(seeds["ours"].median()), f"{seeds['holds'].sum()}/{len(seeds)}"
        print(f"| {where} | {claim} | {paper} | {ours} | {holds} |")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:] or PAPERS)
