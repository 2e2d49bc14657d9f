"""Score predictions: by episode, by table row, and by bin of confidence."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.inference.links import log_loss

BINS = 10
MEAN_MEASURES = ["log_loss", "accuracy", "auc", "brier"]


class Scores(NamedTuple):
    """`episodes` has `task`, `correct`, `trials` and the measures.

    `rows` has each `row`'s mean `loss`. `bins` holds each task's share of rows, predictions and
    outcomes by bin.
    """

    episodes: pd.DataFrame
    rows: pd.DataFrame
    bins: pd.DataFrame


def episode_measures(proba: Array, labels: Array, episode: Array) -> pd.DataFrame:
    truth = labels[:, None] == np.arange(proba.shape[1])
    best = proba == proba.max(axis=1, keepdims=True)
    scored = slice(1, None) if proba.shape[1] == 2 else slice(None)
    per_row = {
        "log_loss": log_loss(proba, labels),
        # A tie gets the credit that a coin would, whatever the classes are called.
        "accuracy": (best & truth).sum(axis=1) / best.sum(axis=1),
        "brier": ((proba - truth)[:, scored] ** 2).sum(axis=1),
    }
    groups = pd.DataFrame(per_row).groupby(episode)
    return groups.mean().assign(
        auc=_auc(proba[:, scored], truth[:, scored], episode), trials=groups.size()
    )


def score(proba: Array, labels: Array, episode: Array, rows: Array, tasks: Array) -> Scores:
    """`tasks` gives each episode's task; the other arrays have an entry per test row."""
    episodes = episode_measures(proba, labels, episode).assign(task=tasks)
    episodes["correct"] = (episodes["accuracy"] * episodes["trials"]).round()
    owners = tasks[episode]
    losses = pd.DataFrame({"task": owners, "row": rows, "loss": log_loss(proba, labels)})
    if proba.shape[1] == 2:
        predicted, observed = proba[:, 1], labels == 1
    else:
        predicted, observed = proba.max(axis=1), labels == proba.argmax(axis=1)
    bins = pd.DataFrame({"share": 1, "predicted": predicted, "observed": observed})
    bins = bins.div(np.bincount(owners)[owners], axis="index")
    bins = bins.assign(task=owners, bin=np.minimum(predicted * BINS, BINS - 1).astype(int))
    return Scores(
        episodes.rename_axis("episode").reset_index(),
        losses.groupby(["task", "row"], as_index=False).mean(),
        bins.groupby(["task", "bin"], as_index=False).sum(),
    )


def _auc(proba: Array, truth: Array, episode: Array) -> pd.Series:
    """Within each episode, each class against the rest. NaN if its rows are of one class."""
    ranks = pd.DataFrame(proba.round(12)).groupby(episode).rank()
    groups = pd.DataFrame(truth).groupby(episode)
    positives = groups.sum()
    pairs = positives * positives.rsub(groups.size(), axis="index")
    ordered = (ranks * truth).groupby(episode).sum() - positives * (positives + 1) / 2
    return (ordered / pairs.where(pairs > 0)).mean(axis="columns")
