"""Marx et al.'s second experiment: logistic regression from many sources (figures 2 and 3)."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

import headstart as hs
from headstart.experiments import figures
from headstart.experiments.outcome import Claim, Outcome, positive
from headstart.experiments.trials import Trials, curve_table
from headstart.progress import tracked

PAPER_METHODS: dict[str, Callable[..., Any]] = {
    "learned prior": partial(hs.LearnedPriorLogistic, fit_intercept=False),
    "target-only": partial(hs.TargetOnly, fit_intercept=False),
    "flat": partial(hs.Pooled, fit_intercept=False),
}
_LEAVE_ONE_OUT = 21
_FOLDS = 7


def ensemble(trials: Trials) -> Outcome:
    transfer = partial(hs.TransferClassifier, effort="linear" if trials.quick else "full")
    methods = PAPER_METHODS | {"TransferClassifier": transfer}
    table = _held_out(trials, trials.targets, trials.X[trials.task].unique().tolist(), methods)
    means = table.pivot(index="shots", columns="method", values="accuracy")
    share = (table.query("method == 'learned prior'")["p_value"] < 0.05).mean()
    flat = (means["learned prior"] - means["flat"]).min()
    lead = (means["TransferClassifier"] - means["learned prior"]).mean()
    claims = [
        Claim(
            "Learned prior beats target-only: share of sizes with p < 0.05", "1", share, share == 1
        ),
        positive(
            "Learned prior is above flat at every size: smallest lead", flat, "flat does poorly"
        ),
        positive("TransferClassifier is above the learned prior: mean lead", lead, "not tried"),
    ]
    return Outcome(table, figures.curves({"Transfer from the other tasks": table}), claims)


def domains(trials: Trials, groups: dict[str, list[str]]) -> Outcome:
    tables = {
        (source, target): _held_out(trials, groups[target], groups[source], PAPER_METHODS)
        for target, source in product(groups, groups)
    }
    table = pd.concat(tables, names=["sources", "targets", None]).reset_index(level=[0, 1])
    means = table.pivot_table("accuracy", ["sources", "targets"], "method")
    wins = (means.idxmax(axis=1) == "learned prior").sum()
    within = means.index.get_level_values(0) == means.index.get_level_values(1)
    across = means["flat"][~within].mean() - means["flat"][within].mean()
    learned = means["learned prior"].groupby("targets").mean()
    harder = learned["research"] - learned["military"]
    claims = [
        Claim("Learned prior has the best mean accuracy: number of panels", "4", wins, wins == 4),
        positive("Flat does better across groups than within: lead", across),
        positive("Military targets are harder: researchers' lead", harder),
    ]
    panels = {" to ".join(route).capitalize(): each for route, each in tables.items()}
    return Outcome(table, figures.curves(panels), claims)


def _held_out(
    trials: Trials, targets: list[str], sources: list[str], methods: dict[str, Callable[..., Any]]
) -> pd.DataFrame:
    count = len(targets) if len(targets) <= _LEAVE_ONE_OUT else _FOLDS
    folds, scores = [targets[fold::count] for fold in range(count)], []
    for fold in tracked(folds if set(targets) & set(sources) else [targets], "Tasks"):
        for name, method in methods.items():
            model = trials.fit(method, set(sources).difference(fold))
            scores.append(trials.score(model, fold).assign(method=name))
    scores.insert(len(PAPER_METHODS), trials.majority(targets).assign(method="majority"))
    return curve_table(pd.concat(scores))
