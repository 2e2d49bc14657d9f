"""Judge the transfer models on families of simulated tables whose answer is known.

python benchmarks/known_truths.py [--families NAME ...] [--tables N] [--seed 0] [--jobs 1]

A family passes if no table raises, 90% intervals cover 85% or more, the pooled loss is at most
1.05 of a plain mixed model's, and weighted rows predict as repeated rows do. Tables' seeds count
up from `--seed`, so move it by 1,000 for fresh tables, and add `--tables 1` to rerun one.

inside     the share of outcomes, or of true probabilities, in the closed 90% interval
covered    the same, with ties shared out as in a randomised PIT
error      the RMSE against the true mean, in SDs of the outcome or in probability
pooled     our summed loss over the peer's: CRPS in SDs of the outcome, or expected log loss
by_kind    the worst pooled ratio of one kind of outcome, which gains on other kinds can hide
gap        the largest difference between weighted and repeated rows, in the error's units
"""

import argparse
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator

import pandas as pd
from joblib import Parallel, delayed
from truths import second_columns
from truths.families import FAMILIES
from truths.second_columns import ROLES
from truths.trials import trial

import headstart as hs

LEAST_COVERAGE, WORST_RATIO, WIDEST_GAP = 0.85, 1.05, 1e-3
FIGURES = ["inside", "covered", "error", "peer_error", "loss", "peer_loss", "ratio", "gap"]


def guarded_trial(family: str, seed: int) -> dict:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hs.DataWarning)
        try:
            return (second_columns.trial if family in ROLES else trial)(family, seed)
        except Exception as error:
            print(f"{family}, seed {seed}:\n{traceback.format_exc()}", file=sys.stderr)
            return {"family": family, "seed": seed, "exception": repr(error)}


def run(
    families: Iterable[str], tables: int | None = None, seed: int = 0, jobs: int = 1
) -> Iterator[dict]:
    """Each table's result, as it finishes."""
    return Parallel(jobs, return_as="generator")(
        delayed(guarded_trial)(name, seed + n)
        for name in families
        for n in range(tables or (12 if name in ROLES else FAMILIES[name].tables))
    )


def verdict(tables: pd.DataFrame) -> dict:
    kinds = tables.groupby("kind")[["loss", "peer_loss"]].sum()
    row = {
        "tables": len(tables),
        **tables[["error", "peer_error", "inside", "covered"]].mean(),
        "worst_error": tables.error.max(),  # quantiles can be right while a mean is wild
        "pooled": tables.loss.mean() / tables.peer_loss.mean(),
        "mean": tables.ratio.mean(),
        "median": tables.ratio.dropna().median(),
        "worst": tables.ratio.max(),
        "by_kind": (kinds.loss / kinds.peer_loss).max(),
        "gap": tables.gap.max(),
        "seconds": round(tables.seconds.sum()),
    }
    faults = {
        "exception": tables.exception.notna().any(),
        "coverage": min(row["inside"], row["covered"]) < LEAST_COVERAGE,
        "loss": row["pooled"] > WORST_RATIO,
        "weights": row["gap"] > WIDEST_GAP,
    }
    return row | {"fails": ",".join(name for name, found in faults.items() if found)}


def summarise(results: Iterable[dict]) -> pd.DataFrame:
    """A row for each family. Its `fails` is empty if it passes."""
    columns = ["family", "kind", "exception", "seconds", *FIGURES]
    families = pd.DataFrame(list(results)).reindex(columns=columns).groupby("family", sort=False)
    return pd.DataFrame.from_dict({name: verdict(each) for name, each in families}, orient="index")


def describe(result: dict) -> str:
    return " ".join(
        f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in result.items()
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--families", nargs="+", choices=(names := [*FAMILIES, *ROLES]), default=names
    )
    parser.add_argument("--tables", type=int, help="per family, in place of its own number")
    parser.add_argument("--seed", type=int, default=0, help="the first table's seed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="print a line for each table")
    args = parser.parse_args()
    results = []
    for result in run(args.families, args.tables, args.seed, args.jobs):
        results.append(result)
        if args.verbose:
            print(describe(result), flush=True)
    summary = summarise(results)
    print(summary.to_string(float_format="{:.3f}".format, na_rep="-"))
    failed = (summary.fails != "").sum()
    print(f"{len(results)} simulated tables: {failed} of {len(summary)} families fail.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
