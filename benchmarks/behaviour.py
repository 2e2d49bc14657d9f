"""Measure `TransferClassifier` beyond accuracy: calibration, the guard, and suggested rows.

python benchmarks/behaviour.py [--tables NAME ...] [--folder DIR]
"""

import copy
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
from accuracy import build_parser, load_tables, markdown
from protocol import MIN_PROBABILITY, Episode, split

import headstart as hs


def predictions(model: hs.TransferClassifier, episode: Episode) -> pd.DataFrame:
    labelled, query = episode.labelled, episode.query
    adapted = copy.deepcopy(model).adapt(labelled.drop(columns="y"), labelled["y"])
    chances, truth = adapted.predict_proba(query), np.searchsorted(model.classes_, query["y"])
    loss = -np.log(chances[np.arange(len(query)), truth].clip(MIN_PROBABILITY))
    return pd.DataFrame({"shots": episode.shots, "loss": loss, "p": chances[:, 1], "y": truth == 1})


def calibration_error(rows: pd.DataFrame) -> float:
    """The gap between prediction and outcome, over ten equal-width bins."""
    return (rows["p"] - rows["y"]).groupby(rows["p"] // 0.1).sum().abs().sum() / len(rows)


def flipped(episode: Episode, classes: np.ndarray) -> Episode:
    def flip(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(y=np.where(rows["y"] == classes[0], classes[1], classes[0]))

    return replace(episode, labelled=flip(episode.labelled), query=flip(episode.query))


def suggested(model: hs.TransferClassifier, episode: Episode, pool: pd.DataFrame) -> Episode:
    """The same number of labels, chosen in one call from all the rows that are not queries."""
    return replace(episode, labelled=pool.iloc[model.suggest(pool, episode.shots)])


def measure(table: pd.DataFrame) -> dict[str, str]:
    runs = defaultdict(list)
    for sources, episodes in split(table):
        X, y = sources.drop(columns="y"), sources["y"]
        model = hs.TransferClassifier("task", random_state=0).fit(X, y)
        unguarded = hs.TransferClassifier("task", guard=0, random_state=0).fit(X, y)
        alone, most = hs.TargetOnly("task").fit(X, y), max(episode.shots for episode in episodes)
        for episode in reversed(episodes):
            if episode.shots == most:
                pool = episode.labelled
            runs["usual"].append(predictions(model, episode))
            runs["unguarded"].append(predictions(unguarded, episode))
            if episode.shots in (4, 8) and episode.shots < most:
                runs["suggested"].append(predictions(model, suggested(model, episode, pool)))
            if episode.shots == 16 and len(model.classes_) == 2:
                runs["flipped"].append(predictions(model, flipped(episode, model.classes_)))
                runs["alone"].append(predictions(alone, flipped(episode, model.classes_)))
    usual = pd.concat(runs["usual"], ignore_index=True)
    loss = {name: pd.concat(parts).groupby("shots")["loss"].mean() for name, parts in runs.items()}

    def ratio(run: str, other: str, shots: int) -> str:
        return f"{loss[run][shots] / loss[other][shots]:.3f}" if shots in loss.get(run, ()) else ""

    errors = [calibration_error(rows) for _, rows in usual.groupby("shots")]
    return {
        "tasks": str(table["task"].nunique()),
        "worst calibration error": f"{max(errors):.3f}" if len(model.classes_) == 2 else "",
        "guard / none": f"{loss['usual'][1:].mean() / loss['unguarded'][1:].mean():.4f}",
        "flipped / target-only": ratio("flipped", "alone", 16),
        "suggested / random, 4": ratio("suggested", "usual", 4),
        "at 8": ratio("suggested", "usual", 8),
    }


if __name__ == "__main__":
    parser = build_parser(__doc__)
    tables = load_tables(parser.parse_args())
    print(markdown({name: measure(table) for name, table in tables.items()}))
