"""Marx et al.'s open problem: finding the right source from the target's few labels alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import headstart as hs
from headstart.experiments import figures
from headstart.experiments.outcome import Claim, Outcome
from headstart.experiments.single_sources import BAYES, source_only_accuracy
from headstart.experiments.trials import Trials, by_set, curve_table, set_id
from headstart.progress import tracked

_JUDGES: dict[str, Callable[..., Any]] = {
    "naive Bayes": BAYES["hierarchical"],
    "transfer": partial(hs.TransferClassifier, effort="linear"),  # fitted once for every target
}
_AIM, _AIM_SHOTS, _SHOTS = 0.75, 8, (2, 8, 32)


def find_source(trials: Trials) -> Outcome:
    """Each line but the last predicts by figure 4's models, which learn from one source each."""
    trials = trials.with_shots(_SHOTS)
    everyone = trials.targets
    test = trials.predictions(trials.fit(BAYES["target-only"], everyone), everyone)
    probabilities = _probabilities_of_truth(trials).loc[test.index]
    oracle = source_only_accuracy(trials).idxmax(axis=1)
    best = pd.get_dummies(test["task"].map(oracle)).reindex(columns=everyone, fill_value=False)
    right = {
        "best source": (probabilities * best).sum(axis=1) > 0.5,
        "random source": (probabilities > 0.5).sum(axis=1) / probabilities.count(axis=1),
        "target-only": test["right"],
        "all sources, weighted alike": probabilities.mean(axis=1) > 0.5,
    }
    for judge, method in _JUDGES.items():
        relatedness, own = _from_the_rest(trials, method)
        logs = relatedness.reindex(test["set"], columns=everyone).fillna(-np.inf).to_numpy()
        picked = np.eye(len(everyone))[logs.argmax(axis=1)]
        right[f"picked by {judge}"] = (probabilities * picked).sum(axis=1) > 0.5
        right[f"weighted by {judge}"] = (probabilities * softmax(logs, axis=1)).sum(axis=1) > 0.5
    right["the transfer model itself"] = own
    scores = (by_set(test.assign(right=hits)).assign(method=name) for name, hits in right.items())
    table = curve_table(pd.concat(scores))
    return Outcome(table, figures.curves({"Finding the right source": table}), _claims(table))


def _probabilities_of_truth(trials: Trials) -> pd.DataFrame:
    """By test row and source. A task is no source for itself, so those cells are blank."""
    columns = {}
    for source in tracked(trials.targets, "Sources"):
        model = trials.fit(BAYES["hierarchical"], [source])
        columns[source] = expit(trials.predictions(model, set(trials.targets) - {source}).log_odds)
    return pd.DataFrame(columns)


def _from_the_rest(trials: Trials, method: Callable[..., Any]) -> tuple[pd.DataFrame, pd.Series]:
    """Relatedness by training set and source, and the method's own hits by test row."""
    relatedness, right = {}, []
    for target in tracked(trials.targets, "Targets"):
        model = trials.fit(method, set(trials.targets) - {target})
        right.append(trials.predictions(model, [target])["right"])
        adapted = trials.adapted(model, [target])
        for number in trials.sets["set"][trials.sets["task"] == target].unique():
            relatedness[number] = adapted.related(set_id(number)).set_index("source").relatedness
    return pd.DataFrame(relatedness).T, pd.concat(right)


def _claims(table: pd.DataFrame) -> list[Claim]:
    shots = min(_AIM_SHOTS, table["shots"].max())
    means = table[table["shots"] == shots].set_index("method")["accuracy"]
    gains = means.drop("target-only") - means["random source"]
    gap = gains["best source"]
    shares = gains.drop(["best source", "random source"]) / (gap if gap > 0 else np.nan)
    return [
        Claim(f"Share of the gap closed at {shots} labels: {name}", f"{_AIM}", share, share >= _AIM)
        for name, share in shares.items()
    ]
