"""Compare the default models with a simple one, on real tables that nobody chose.

python benchmarks/real_sweep.py [--seed 0] [--tables 100] [--only package::name ...] [--csv FILE]

A table is flagged for an exception, an RMSE behind the simple model's by over 0.15 of the
outcome's SD, a log loss over 5% behind, or 90% intervals that cover 75% or less. `inside` is the
share of labels in the closed interval. `covered` shares ties out as in a randomised PIT, and its
median should be 88 to 92%. To look into a table, call `prepare(name, seed)` and then `fit_ours`.
"""

import argparse
import sys
import time
import traceback
import warnings
from itertools import islice

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from quantile_scores import GRID, covered, finite, inside
from sklearn.exceptions import ConvergenceWarning
from sweep_peer import loss, predict_simply
from sweep_tables import Fold, Split, prepare, walk

import headstart as hs

WORST_BEHIND, WORST_RATIO, LEAST_COVERAGE = 0.15, 1.05, 0.75
MEDIAN_COVERAGE, TABLES_FOR_MEDIAN = (0.88, 0.92), 20


def fit_ours(split: Split, fold: Fold, seed: int = 0):
    """The default model, fitted on the fold's sources and adapted to the labels shown."""
    if split.classes:
        model = hs.TransferClassifier(split.task, classes=range(split.classes), random_state=seed)
    else:
        model = hs.TransferRegressor(split.task, random_state=seed)
    model.fit(split.X[fold.source], split.y[fold.source])
    return model.adapt(split.X[fold.shown], split.y[fold.shown]) if fold.shown.any() else model


def trial(split: Split, seed: int = 0) -> dict:
    """Figures over the test rows of all folds. RMSEs are in SDs of the outcome."""
    pairs = [(fit_ours(split, fold, seed), split.X[fold.test]) for fold in split.folds]
    y = np.concatenate([split.y[fold.test] for fold in split.folds])
    simple = finite(np.concatenate([predict_simply(split, fold) for fold in split.folds]))
    simple = loss(simple, y, split.classes)

    def ask(method: str, *args) -> np.ndarray:
        return finite(np.concatenate([getattr(model, method)(X, *args) for model, X in pairs]))

    if split.classes:
        ours = loss(ask("predict_proba"), y, split.classes)
        likelihood = f"{split.classes} classes"
        return {"likelihood": likelihood, "ours": ours, "simple": simple, "ratio": ours / simple}
    ours, scale = loss(ask("predict")[:, None], y, 0), split.y.std()
    return {
        "likelihood": "/".join(sorted({model.likelihood_ for model, _ in pairs})),
        "ours": ours / scale,
        "simple": simple / scale,
        "behind": (ours - simple) / scale,
        "inside": inside(ask("predict_interval", 0.9), y[:, None]).mean(),
        "covered": covered(ask("predict_quantiles", GRID), y[:, None]).mean(),
    }


def flags(figures: dict) -> str:
    faults = {
        "exception": "exception" in figures,
        "rmse": figures.get("behind", 0) > WORST_BEHIND,
        "log_loss": figures.get("ratio", 0) > WORST_RATIO,
        "coverage": min(figures.get("inside", 1), figures.get("covered", 1)) <= LEAST_COVERAGE,
    }
    return ",".join(name for name, found in faults.items() if found)


def guarded_trial(split: Split, seed: int = 0) -> dict:
    start = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hs.DataWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            figures = trial(split, seed)
        except Exception as error:
            print(f"{split.name}:\n{traceback.format_exc()}", file=sys.stderr)
            figures = {"exception": repr(error)}
    return {
        "name": split.name,
        "task": split.task,
        "outcome": split.outcome,
        "rows": len(split.y),
        "columns": split.X.shape[1] - 1,
        "tasks": split.X[split.task].nunique(),
        "tested": sum(int(fold.test.sum()) for fold in split.folds),
        **figures,
        "seconds": round(time.perf_counter() - start),
        "flags": flags(figures),
    }


def describe(result: dict) -> str:
    words = [f"{k}={v:.3f}" if isinstance(v, float) else f"{k}={v}" for k, v in result.items()]
    flagged = f"  FLAGGED: {result['flags']}" if result["flags"] else ""
    return f"{result['name']:<32} {' '.join(words[1:-1])}{flagged}"


def report(results: list[dict]) -> bool:
    """Print the summary, and say whether the sweep passes."""
    figures = pd.DataFrame(results).reindex(columns=["behind", "ratio", "inside", "covered"])
    print(f"\n{figures.describe(percentiles=[0.5]).rename({'50%': 'median'}).round(3)}\n")
    flagged = [each for each in results if each["flags"]]
    for each in flagged:
        print(describe(each))
    print(f"{len(flagged)} of {len(results)} real tables are flagged.")
    coverage, (low, high) = figures.covered.dropna(), MEDIAN_COVERAGE
    off = len(coverage) >= TABLES_FOR_MEDIAN and not low <= coverage.median() <= high
    if off:
        print(f"The median coverage is outside {low:.0%} to {high:.0%}.")
    return not (flagged or off)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tables", type=int, help="stop after this many (default: all)")
    parser.add_argument("--only", nargs="+", metavar="PACKAGE::NAME")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--csv", metavar="FILE", help="also write a row for each table here")
    args = parser.parse_args()
    splits = islice(walk(args.seed), args.tables)
    if args.only:
        splits = [prepare(name, args.seed) for name in args.only]
        for name, split in zip(args.only, splits, strict=True):
            if split is None:
                parser.error(f"{name} has no usable grouping column and outcome.")
    results, parallel = [], Parallel(args.jobs, return_as="generator_unordered")
    for result in parallel(delayed(guarded_trial)(split, args.seed) for split in splits):
        results.append(result)
        print(describe(result), flush=True)
        if args.csv:  # written each time, so that a run cut short keeps its rows
            pd.DataFrame(results).to_csv(args.csv, index=False)
    return int(not report(results))


if __name__ == "__main__":
    sys.exit(main())
