"""How often `hs.evaluate` claims a gain on simulated tables, where there is one and where not.

python benchmarks/verdicts.py [CASE...] [--seeds N] [--defaults]
python benchmarks/verdicts.py --coverage
"""

import argparse
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import headstart as hs

CLAIMS = ("transfer", "pool")  # both say that other tasks' rows help
QUICK = {"folds": 2, "draws": 4}  # a third of the defaults' cost
Table = tuple[pd.DataFrame, np.ndarray]


def linear(
    seed: int, shared: float, own: float, base: float = 0, tasks: int = 20, rows: int = 50
) -> Table:
    """`shared` is the size of the weights that tasks share, and `own` of those they do not."""
    rng, task = np.random.default_rng(seed), np.repeat(np.arange(tasks), rows)
    X = rng.normal(size=(len(task), 5))
    weights = shared * np.array([0, 1, -1, 1, -0.5, 0.5]) + own * rng.normal(size=(tasks, 6))
    y = rng.random(len(X)) < expit(base + weights[task, 0] + (X * weights[task, 1:]).sum(axis=1))
    return pd.DataFrame(X, columns=list("abcde")).assign(task=task), y


def with_copies(seed: int, shared: float, own: float) -> Table:
    """A tenth of the rows appear twice."""
    X, y = linear(seed, shared, own)
    copied = np.random.default_rng([seed, 1]).choice(len(X), len(X) // 10, replace=False)
    rows = np.r_[np.arange(len(X)), copied]
    return X.take(rows).reset_index(drop=True), y[rows]


def daily(seed: int, shared: float, own: float) -> Table:
    X, y = linear(seed, shared, own)
    return X.assign(day=X.groupby("task").cumcount()), y


def shocks(seed: int) -> Table:
    """Each day has a rate that all tasks share, and that earlier days say nothing about."""
    X, _ = daily(seed, shared=0, own=0)
    rng = np.random.default_rng([seed, 1])
    return X, rng.random(len(X)) < expit(rng.normal(0, 1.5, X["day"].max() + 1)[X["day"]])


NULLS = {
    "noise": partial(linear, shared=0, own=0),
    "noise-copies": partial(with_copies, shared=0, own=0),
    "shocks": shocks,
    "noise-rare": partial(linear, shared=0, own=0, base=np.log(0.04 / 0.96)),
}
GAINS = {
    "identical": partial(linear, shared=1, own=0),
    "related": partial(linear, shared=1, own=0.7),
    "related-copies": partial(with_copies, shared=1, own=0.7),
    "related-daily": partial(daily, shared=1, own=0.7),
    "related-rare": partial(linear, shared=0.7, own=0.5, base=-4.2, rows=100),
}
CASES = NULLS | GAINS | {"unrelated": partial(linear, shared=0, own=1)}


def count_conclusions(name: str, seeds: int, settings: dict[str, int]) -> None:
    found: Counter[str] = Counter()
    for seed in range(seeds):
        X, y = CASES[name](seed)
        order = "day" if "day" in X else None
        result = hs.evaluate(X, y, "task", order=order, random_state=seed, **settings)
        found[result.conclusion] += 1
    claims = sum(found[each] for each in CLAIMS)
    print(f"{name}: a gain in {claims} of {seeds}, {dict(found)}", flush=True)


def coverage(name: str, seeds: int) -> None:
    """Of target-only's 95% intervals, whose true loss 3,000 tasks give."""

    def curve(table: Table, **settings: int) -> pd.DataFrame:
        result = hs.evaluate(*table, "task", methods="learned-prior", folds=2, **settings)
        return result.curves.query("method == 'target-only' and shots > 0").reset_index()

    truth = curve(CASES[name](seeds, tasks=3000), draws=1)["log_loss"]
    curves = [curve(CASES[name](seed)) for seed in range(seeds)]
    covered = [truth.between(each["log_loss_low"], each["log_loss_high"]) for each in curves]
    print(f"{name}: intervals cover {np.mean(covered):.0%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, help="by default 40 for a null case, and else 10")
    parser.add_argument("--defaults", action="store_true", help="the default folds and draws")
    parser.add_argument("--coverage", action="store_true", help="check the intervals instead")
    args = parser.parse_args()
    if unknown := [name for name in args.cases if name not in CASES]:
        parser.error(f"no such case: {', '.join(unknown)}")
    if args.coverage:
        for name in ("identical", "related", "unrelated"):
            coverage(name, args.seeds or 10)
    else:
        for name in args.cases or CASES:
            seeds = args.seeds or (40 if name in NULLS else 10)
            count_conclusions(name, seeds, {} if args.defaults else QUICK)
