"""Compare headstart's few-shot loss with its peers', and print Markdown tables.

    pip install '.[bench]'
    python benchmarks/accuracy.py --tables contraception verbagg
    python benchmarks/accuracy.py --numbers
    python benchmarks/accuracy.py --folder my_tables --task-column shop --label-column sold

Peers take minutes a table, so their scores are kept in build/accuracy. Delete that folder to
measure them again. Everything runs on one thread.
"""

import argparse
import copy
import hashlib
import json
import sys
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import pandas as pd
from number_peers import NUMBER_PEERS
from number_tables import NUMBER_TABLES
from peers import PEERS
from protocol import LEVELS, Scores, check_table, evaluate, holds_numbers
from real_tables import TABLES
from threadpoolctl import threadpool_limits

import headstart as hs

CACHE = Path(__file__).resolve().parents[1] / "build" / "accuracy"
CACHE_REVISION = 2  # raise it when a change to a peer or to the protocol moves the scores
OURS = "headstart"

Results = dict[str, dict[str, Scores]]  # by table, then by method


class Headstart:
    def __init__(self, estimator: type, sources: pd.DataFrame) -> None:
        self.model = estimator(task="task", random_state=0)
        self.model.fit(sources.drop(columns="y"), sources["y"])

    def __call__(self, labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
        model = copy.deepcopy(self.model)  # `adapt` works in place, and episodes share tasks
        model.adapt(labelled.drop(columns="y"), labelled["y"])
        if holds_numbers(labelled):
            return model.predict_quantiles(query, LEVELS)
        return model.predict_proba(query)


def peer_scores(peer: str, table: pd.DataFrame) -> Scores:
    """From the cache, if this peer has met this table with the same version of its library."""
    library = next((name for name in ("catboost", "gpboost") if name in peer), "scikit-learn")
    identity = f"{CACHE_REVISION} {version(library)} {category_flags(table)}\n"
    content = table.to_csv(index=False, lineterminator="\n")
    path = CACHE / f"{peer}-{hashlib.sha256((identity + content).encode()).hexdigest()[:20]}.json"
    if path.exists():
        return Scores(**json.loads(path.read_text()))
    scores = evaluate((NUMBER_PEERS if holds_numbers(table) else PEERS)[peer], table)
    CACHE.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")  # so that an interrupted run leaves no broken entry
    unfinished.write_text(json.dumps(asdict(scores)))
    unfinished.replace(path)
    return scores


def category_flags(table: pd.DataFrame) -> list[bool]:
    """What CSV text does not show: digits can be held as numbers or as categories."""
    return [not pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]


def read_table(path: Path, task_column: str, label_column: str, numbers: bool) -> pd.DataFrame:
    rows = pd.read_csv(path, dtype={task_column: str})
    for name in (task_column, label_column):
        if name not in rows:
            raise ValueError(f"no column {name!r}; see --task-column and --label-column")
    features = rows.drop(columns=[task_column, label_column])
    features = features.rename(columns={"task": "task (feature)", "y": "y (feature)"})
    table = pd.DataFrame({"task": rows[task_column], "y": rows[label_column]}).join(features)
    if numbers or holds_numbers(table):  # classes may be written as 0.0 and 1.0
        table = table.astype({"y": float if numbers else "string"})
    check_table(table)
    return table


def markdown(rows: dict[str, dict[str, str]]) -> str:
    header = ["table", *next(iter(rows.values()))]
    body = [[name, *cells.values()] for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *body])


def report(results: Results, loss_name: str) -> str:
    loss_rows, ratios = {}, {}
    for table, by_method in results.items():
        losses = {method: scores.few_shot_loss for method, scores in by_method.items()}
        best_peer = min((method for method in losses if method != OURS), key=losses.__getitem__)
        ratios[table] = losses[OURS] / losses[best_peer]
        loss_rows[table] = {method: f"{loss:.5g}" for method, loss in losses.items()}
        loss_rows[table] |= {"best peer": best_peer, "ratio": f"{ratios[table]:.3f}"}
    worst = max(ratios, key=ratios.__getitem__)
    second_rows = {
        table: {
            method: f"{scores.fit_seconds:.2f} + {scores.episode_seconds:.2f}"
            for method, scores in by_method.items()
        }
        for table, by_method in results.items()
    }
    paragraphs = [
        f"{loss_name} on new tasks, averaged over 2 or more labels (lower is better):",
        markdown(loss_rows),
        f"Ratio to the best peer: geometric mean {geometric_mean(ratios.values()):.3f}, "
        f"median {median(ratios.values()):.3f}, worst {ratios[worst]:.3f} ({worst}).",
        "Seconds to fit the sources + seconds to adapt to and predict one fold of new tasks:",
        markdown(second_rows),
    ]
    return "\n\n".join(paragraphs)


def build_parser(description: str, offer_numbers: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--tables",
        nargs="+",
        choices=TABLES | NUMBER_TABLES if offer_numbers else TABLES,
        metavar="NAME",
        help="built-in tables (default: all, or none with --folder): %(choices)s",
    )
    parser.add_argument("--folder", type=Path, help="score every CSV file in this folder")
    parser.add_argument("--task-column", default="task", help="in those files (default: task)")
    parser.add_argument("--label-column", default="y", help="in those files (default: y)")
    parser.set_defaults(numbers=False)
    if offer_numbers:
        parser.add_argument(
            "--numbers", action="store_true", help="labels are numbers, not classes"
        )
    return parser


def load_tables(options: argparse.Namespace) -> dict[str, pd.DataFrame]:
    built_in = NUMBER_TABLES if options.numbers else TABLES
    for name in options.tables or []:
        if name not in built_in:
            raise ValueError(
                f"{name} is scored {'without' if options.numbers else 'with'} --numbers"
            )
    if options.folder is None:
        return {name: built_in[name]() for name in options.tables or built_in}
    tables = {name: built_in[name]() for name in options.tables or []}
    paths = sorted(options.folder.glob("*.csv"))
    if not paths:
        raise ValueError(f"no CSV files in {options.folder}")
    for path in paths:
        name = path.name if path.stem in tables else path.stem
        try:
            tables[name] = read_table(
                path, options.task_column, options.label_column, options.numbers
            )
        except (OSError, ValueError) as error:
            raise ValueError(f"{path}: {error}") from error
    return tables


def main() -> None:
    parser = build_parser(__doc__, offer_numbers=True)
    parser.add_argument(
        "--estimator", help="headstart's (default: TransferClassifier, or TransferRegressor)"
    )
    parser.add_argument(
        "--peers",
        nargs="+",
        choices=PEERS,
        metavar="NAME",
        help="default: all of %(choices)s",
    )
    options = parser.parse_args()
    offered = NUMBER_PEERS if options.numbers else PEERS
    if unsuited := set(options.peers or []) - set(offered):
        parser.error(f"the peer {min(unsuited)} is for classes only")
    options.estimator = options.estimator or (
        "TransferRegressor" if options.numbers else "TransferClassifier"
    )
    estimator = getattr(hs, options.estimator, None)
    if not hasattr(estimator, "predict_quantiles" if options.numbers else "predict_proba"):
        parser.error(f"headstart has no estimator {options.estimator!r} for such labels")
    try:
        tables = load_tables(options)  # all at once, so that a bad file fails before the slow part
    except ValueError as error:
        parser.error(str(error))

    results: Results = {}
    with threadpool_limits(1):
        for name, table in tables.items():
            print(f"{name}: {options.estimator}", file=sys.stderr)
            results[name] = {OURS: evaluate(partial(Headstart, estimator), table)}
            for peer in options.peers or offered:
                print(f"{name}: {peer}", file=sys.stderr)
                results[name][peer] = peer_scores(peer, table)
    print(report(results, "CRPS" if options.numbers else "Log loss"))


if __name__ == "__main__":
    main()
