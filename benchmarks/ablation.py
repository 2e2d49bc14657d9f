"""What each part of the default model gains: the loss without it, over the loss with it.

python benchmarks/ablation.py [--parts NAME ...] [--seeds 3] [--on tables] [FILE.csv ...]

With no files it uses the built-in tables. A file needs the columns `task` and `y`. `--on sweep`
and `--on truths` use the real sweep's tables and the simulated known truths instead.
A part earns its place if it gains 1% on some real table, by two standard errors over the seeds.
"""

import argparse
import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import real_sweep
from number_tables import NUMBER_TABLES
from protocol import LEVELS, Predictor, evaluate, holds_numbers
from real_tables import TABLES
from truths.families import FAMILIES
from truths.trials import trial

import headstart as hs
from headstart.methods.transfer.mean import interactions
from headstart.methods.transfer.pipeline import phases

WORTHWHILE, SWEPT_TABLES = 0.01, 30
Loss = Callable[[int], float]  # of a seed


def without_step(name: str) -> AbstractContextManager:
    steps = phases.SHARED_STEPS if name in phases.SHARED_STEPS else phases.PRIOR_STEPS
    return patch.dict(steps, {name: ("never", steps[name][1])})


# What turns each part off. The guard, time and open columns have benchmarks of their own.
SWITCHES: dict[str, Callable[[], AbstractContextManager]] = {
    **{
        name: partial(without_step, name)
        for name in [*phases.SHARED_STEPS, *phases.PRIOR_STEPS]
        if name
        not in ("drift", "shared shocks", "forward trial", "tasks' own columns", "standard errors")
    },
    "interactions": lambda: patch.object(interactions, "_PRODUCTS", 0),
    "groups of tasks": lambda: patch.dict(phases.GROUPS, full=(), medium=()),
}


def on_table(table: pd.DataFrame, seed: int) -> float:
    numbers = holds_numbers(table)

    def method(sources: pd.DataFrame) -> Predictor:
        kind = hs.TransferRegressor if numbers else hs.TransferClassifier
        model = kind("task", random_state=seed).fit(sources.drop(columns="y"), sources.y)

        def predict(labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
            new = copy.deepcopy(model).adapt(labelled.drop(columns="y"), labelled.y)
            return new.predict_quantiles(query, LEVELS) if numbers else new.predict_proba(query)

        return predict

    return evaluate(method, table).few_shot_loss


def cases(on: str, files: list[Path]) -> Iterator[tuple[str, Loss]]:
    if on == "sweep":
        for split in islice(real_sweep.walk(0), SWEPT_TABLES):
            yield split.name, lambda seed, split=split: real_sweep.trial(split, seed)["ours"]
    elif on == "truths":
        for name in FAMILIES.keys() - {"weights_repeated"}:
            yield name, lambda seed, name=name: trial(name, seed)["loss"]
    elif files:
        for path in files:
            yield path.stem, partial(on_table, pd.read_csv(path, dtype={"task": str, "item": str}))
    else:
        for name, build in (TABLES | NUMBER_TABLES).items():
            yield name, partial(on_table, build())


def gains(loss: Loss, parts: list[str], seeds: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each part that the model used, with its gain under each seed."""
    used: set[str] = set()

    def losses(switch: AbstractContextManager) -> np.ndarray:
        with switch:
            return np.array([loss(seed) for seed in range(seeds)])

    def noted(*arguments, learn=phases.learn_prior):
        used.update((prior := learn(*arguments)).titles)
        return prior

    with patch("headstart.methods.transfer.estimator.learn_prior", noted):
        whole = losses(nullcontext())
    needs = dict.fromkeys(
        ["outliers", "estimation error", "new levels", "own shapes"], "linear effects"
    )
    for part in parts:
        if (needs | {"levels from every row": "level effects"}).get(part, part) in used:
            yield part, losses(SWITCHES[part]()) / whole - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--parts", nargs="+", choices=SWITCHES, default=list(SWITCHES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--on", choices=["tables", "sweep", "truths"], default="tables")
    args, rows = parser.parse_args(), []
    warnings.simplefilter("ignore", UserWarning)
    for name, loss in cases(args.on, args.files):
        for part, found in gains(loss, args.parts, args.seeds):
            rows.append((part, name, found.mean(), pd.Series(found).sem()))
            print("{:20} {:28} {:+.2%} ± {:.2%}".format(*rows[-1]), flush=True)
    table = pd.DataFrame(rows, columns=["part", "table", "gain", "error"])
    table["earns"] = (table.gain >= WORTHWHILE) & (table.gain > 2 * table.error)
    best = table.sort_values(["earns", "gain"]).groupby("part").last()
    overall = table.groupby("part").gain.agg(["count", "mean", "median"])
    print(overall.join(best).round(4).to_string())


if __name__ == "__main__":
    main()
