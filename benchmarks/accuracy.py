"""Compare headstart's few-shot log loss with its peers', and print Markdown tables.

    pip install '.[bench]'
    python benchmarks/accuracy.py --tables contraception verbagg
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
from statistics import geometric_mean

import numpy as np
import pandas as pd
from peers import PEERS
from protocol import Scores, check_table, evaluate
from real_tables import TABLES
from threadpoolctl import threadpool_limits

import headstart as hs

CACHE = Path(__file__).resolve().parents[1] / "build" / "accuracy"
CACHE_REVISION = 1  # raise it when a change to a peer or to the protocol moves the scores
OURS = "headstart"

Results = dict[str, dict[str, Scores]]  # by table, then by method


class Headstart:
    def __init__(self, estimator: type, sources: pd.DataFrame) -> None:
        self.model = estimator(task="task", random_state=0)
        self.model.fit(sources.drop(columns="y"), sources["y"])

    def __call__(self, labelled: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
        model = copy.deepcopy(self.model)  # `adapt` works in place, and episodes share tasks
        model.adapt(labelled.drop(columns="y"), labelled["y"])
        return model.predict_proba(query)


def peer_scores(peer: str, table: pd.DataFrame) -> Scores:
    """From the cache, if this peer has met this table with the same version of its library."""
    library = next((name for name in ("catboost", "gpboost") if name in peer), "scikit-learn")
    identity = f"{CACHE_REVISION} {version(library)} {category_flags(table)}\n"
    content = table.to_csv(index=False, lineterminator="\n")
    path = CACHE / f"{peer}-{hashlib.sha256((identity + content).encode()).hexdigest()[:20]}.json"
    if path.exists():
        return Scores(**json.loads(path.read_text()))
    scores = evaluate(PEERS[peer], table)
    CACHE.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")  # so that an interrupted run leaves no broken entry
    unfinished.write_text(json.dumps(asdict(scores)))
    unfinished.replace(path)
    return scores


def category_flags(table: pd.DataFrame) -> list[bool]:
    """What CSV text does not show: digits can be held as numbers or as categories."""
    return [not pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]


def read_table(path: Path, task_column: str, label_column: str) -> pd.DataFrame:
    rows = pd.read_csv(path, dtype={task_column: str})
    for name in (task_column, label_column):
        if name not in rows:
            raise ValueError(f"no column {name!r}; see --task-column and --label-column")
    features = rows.drop(columns=[task_column, label_column])
    features = features.rename(columns={"task": "task (feature)", "y": "y (feature)"})
    table = pd.DataFrame({"task": rows[task_column], "y": rows[label_column]}).join(features)
    check_table(table)
    return table


def markdown(rows: dict[str, dict[str, str]]) -> str:
    header = ["table", *next(iter(rows.values()))]
    body = [[name, *cells.values()] for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *body])


def report(results: Results) -> str:
    loss_rows, ratios = {}, {}
    for table, by_method in results.items():
        losses = {method: scores.few_shot_loss for method, scores in by_method.items()}
        best_peer = min((method for method in losses if method != OURS), key=losses.__getitem__)
        ratios[table] = losses[OURS] / losses[best_peer]
        loss_rows[table] = {method: f"{loss:.4f}" for method, loss in losses.items()}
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
        "Log loss on new tasks, averaged over 2 or more labels (lower is better):",
        markdown(loss_rows),
        f"Ratio to the best peer: geometric mean {geometric_mean(ratios.values()):.3f}, "
        f"worst {ratios[worst]:.3f} ({worst}).",
        "Seconds to fit the sources + seconds to adapt to and predict one fold of new tasks:",
        markdown(second_rows),
    ]
    return "\n\n".join(paragraphs)


def build_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--tables",
        nargs="+",
        choices=TABLES,
        metavar="NAME",
        help="built-in tables (default: all, or none with --folder): %(choices)s",
    )
    parser.add_argument("--folder", type=Path, help="score every CSV file in this folder")
    parser.add_argument("--task-column", default="task", help="in those files (default: task)")
    parser.add_argument("--label-column", default="y", help="in those files (default: y)")
    return parser


def load_tables(options: argparse.Namespace) -> dict[str, pd.DataFrame]:
    if options.folder is None:
        return {name: TABLES[name]() for name in options.tables or TABLES}
    tables = {name: TABLES[name]() for name in options.tables or []}
    paths = sorted(options.folder.glob("*.csv"))
    if not paths:
        raise ValueError(f"no CSV files in {options.folder}")
    for path in paths:
        name = path.name if path.stem in tables else path.stem
        try:
            tables[name] = read_table(path, options.task_column, options.label_column)
        except (OSError, ValueError) as error:
            raise ValueError(f"{path}: {error}") from error
    return tables


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument(
        "--estimator", default="TransferClassifier", help="headstart's (default: %(default)s)"
    )
    parser.add_argument(
        "--peers",
        nargs="+",
        choices=PEERS,
        default=list(PEERS),
        metavar="NAME",
        help="default: all of %(choices)s",
    )
    options = parser.parse_args()
    estimator = getattr(hs, options.estimator, None)
    if not hasattr(estimator, "adapt"):
        parser.error(f"headstart has no estimator {options.estimator!r}")
    try:
        tables = load_tables(options)  # all at once, so that a bad file fails before the slow part
    except ValueError as error:
        parser.error(str(error))

    results: Results = {}
    with threadpool_limits(1):
        for name, table in tables.items():
            print(f"{name}: {options.estimator}", file=sys.stderr)
            results[name] = {OURS: evaluate(partial(Headstart, estimator), table)}
            for peer in options.peers:
                print(f"{name}: {peer}", file=sys.stderr)
                results[name][peer] = peer_scores(peer, table)
    print(report(results))


if __name__ == "__main__":
    main()
