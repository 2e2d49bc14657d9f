"""Score predictions: by episode, by table row, and by bin of confidence."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.inference.links import log_loss

BINS = 10
MEAN_MEASURES = ["log_loss", "accuracy", "auc", "brier"]


class Marks(NamedTuple):
    """`episodes` has `task`, `hits`, `trials` and the measures.

    `rows` has each `row`'s mean `loss`. `bins` holds each task's share of rows, predictions and
    outcomes by bin.
    """

    episodes: pd.DataFrame
    rows: pd.DataFrame
    bins: pd.DataFrame


def episode_measures(chances: Array, labels: Array, episode: Array) -> pd.DataFrame:
    truth = labels[:, None] == np.arange(chances.shape[1])
    best = chances == chances.max(axis=1, keepdims=True)
    scored = slice(1, None) if chances.shape[1] == 2 else slice(None)
    per_row = {
        "log_loss": log_loss(chances, labels),
        # A tie gets the credit that a coin would, whatever the classes are called.
        "accuracy": (best & truth).sum(axis=1) / best.sum(axis=1),
        "brier": ((chances - truth)[:, scored] ** 2).sum(axis=1),
    }
    groups = pd.DataFrame(per_row).groupby(episode)
    return groups.mean().assign(
        auc=_auc(chances[:, scored], truth[:, scored], episode), trials=groups.size()
    )


def mark(chances: Array, labels: Array, episode: Array, rows: Array, tasks: Array) -> Marks:
    """`tasks` gives each episode's task; the other arrays have an entry per test row."""
    episodes = episode_measures(chances, labels, episode).assign(task=tasks)
    episodes["hits"] = (episodes["accuracy"] * episodes["trials"]).round()
    owners = tasks[episode]
    losses = pd.DataFrame({"task": owners, "row": rows, "loss": log_loss(chances, labels)})
    if chances.shape[1] == 2:
        predicted, observed = chances[:, 1], labels == 1
    else:
        predicted, observed = chances.max(axis=1), labels == chances.argmax(axis=1)
    share = 1 / np.bincount(owners)[owners]
    bins = pd.DataFrame(
        {
            "task": owners,
            "bin": np.minimum(predicted * BINS, BINS - 1).astype(int),
            "share": share,
            "predicted": share * predicted,
            "observed": share * observed,
        }
    )
    return Marks(
        episodes.rename_axis("episode").reset_index(),
        losses.groupby(["task", "row"], as_index=False).mean(),
        bins.groupby(["task", "bin"], as_index=False).sum(),
    )


def _auc(chances: Array, truth: Array, episode: Array) -> pd.Series:
    """Within each episode, each class against the rest. NaN if its rows are of one class."""
    ranks = pd.DataFrame(chances.round(12)).groupby(episode).rank()
    groups = pd.DataFrame(truth).groupby(episode)
    positives = groups.sum()
    pairs = positives * positives.rsub(groups.size(), axis="index")
    ordered = (ranks * truth).groupby(episode).sum() - positives * (positives + 1) / 2
    return (ordered / pairs.where(pairs > 0)).mean(axis="columns")
