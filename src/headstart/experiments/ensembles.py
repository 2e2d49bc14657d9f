"""Marx et al.'s second experiment: logistic regression from many sources (figures 2 and 3)."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

import headstart as hs
from headstart.experiments import figures
from headstart.experiments.flat import flat_scores
from headstart.experiments.outcome import Claim, Outcome, positive, significant
from headstart.experiments.trials import Trials, curve_table
from headstart.progress import tracked

# The paper has no intercept, and no floor under the learned spreads.
LOGISTIC: dict[str, Callable[..., Any]] = {
    "learned prior": partial(hs.LearnedPriorLogistic, fit_intercept=False, min_spread=0),
    "target-only": partial(hs.TargetOnly, fit_intercept=False),
}
_LEAVE_ONE_OUT = 21
_FOLDS = 7


def ensemble(trials: Trials) -> Outcome:
    table = _held_out(trials, trials.targets, trials.X[trials.task].unique().tolist())
    means = table.pivot(index="shots", columns="method", values="accuracy")
    p_values = table.query("method == 'learned prior'")["p_value"]
    lead, where = (means["learned prior"] - means["flat"]).min(), "Marx fig. 2"
    claims = [
        significant(
            "The learned prior beats target-only at every size: largest p", p_values, where
        ),
        positive("The learned prior beats flat at every size: smallest lead", lead, where=where),
    ]
    return Outcome(table, figures.curves({"Transfer from the other tasks": table}), claims)


def domains(trials: Trials, groups: dict[str, list[str]]) -> Outcome:
    tables = {
        (source, target): _held_out(trials, groups[target], groups[source])
        for target, source in product(groups, groups)
    }
    table = pd.concat(tables, names=["sources", "targets", None]).reset_index(level=[0, 1])
    means = table.pivot_table("accuracy", ["sources", "targets"], "method")
    wins = (means.idxmax(axis=1) == "learned prior").sum()
    within = means.index.get_level_values(0) == means.index.get_level_values(1)
    learned, over_flat = means["learned prior"].unstack().mean(), means.eval("`learned prior`-flat")
    leads = {
        "Researchers are easier to predict than the military: lead": (
            learned["research"] - learned["military"]
        ),
        "Flat does better across groups than within: lead": (
            means["flat"][~within].mean() - means["flat"][within].mean()
        ),
        "Flat trails further among researchers than among the military: difference": (
            over_flat["research", "research"] - over_flat["military", "military"]
        ),
    }
    claims = [
        Claim("Panels where the learned prior is best", "4", wins, wins == 4, "Marx fig. 3"),
        *(positive(claim, lead, where="Marx §3.3") for claim, lead in leads.items()),
    ]
    panels = {" to ".join(route).capitalize(): each for route, each in tables.items()}
    return Outcome(table, figures.curves(panels), claims)


def _held_out(trials: Trials, targets: list[str], sources: list[str]) -> pd.DataFrame:
    count = len(targets) if len(targets) <= _LEAVE_ONE_OUT else _FOLDS
    folds, scores = [targets[fold::count] for fold in range(count)], []
    for fold in tracked(folds if set(targets) & set(sources) else [targets], "Tasks"):
        rest = set(sources).difference(fold)
        for name, method in LOGISTIC.items():
            scores.append(trials.score(trials.fit(method, rest), fold).assign(method=name))
        scores.append(flat_scores(trials, rest, fold).assign(method="flat"))
    return curve_table(pd.concat([*scores, trials.majority(targets).assign(method="majority")]))
