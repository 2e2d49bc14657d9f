"""Marx et al.'s first experiment: naive Bayes from one source (figures 1 and 4)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

import headstart as hs
from headstart.experiments import figures
from headstart.experiments.ensembles import LOGISTIC
from headstart.experiments.outcome import LEVEL, Claim, Outcome, about, significant
from headstart.experiments.trials import Trials, by_set, by_task, curve_table
from headstart.progress import tracked

MOST_TASKS = 21  # as many as the paper has, which gives its 420 pairs
BAYES: dict[str, Callable[..., Any]] = {
    # Section 2.1 gives the hyperprior a small variance, which is smaller than our default's.
    "hierarchical": partial(hs.HierarchicalNaiveBayes, concentration=100, concentration_spread=1),
    "flat": partial(hs.Pooled, model="naive-bayes"),
    "target-only": partial(hs.TargetOnly, model="naive-bayes"),
}
_OUTCOMES = ["wins", "ties", "loses"]
# The paper's words as numbers: "about 40%", "a few cases" and "about the same" accuracy.
_ABOUT, _FEW, _SAME = 0.1, 0.05, 0.01


def pairs(trials: Trials) -> Outcome:
    everyone = trials.targets
    alone = trials.predictions(trials.fit(BAYES["target-only"], everyone), everyone)
    logistic_alone = trials.score(trials.fit(LOGISTIC["target-only"], everyone), everyone)
    scores = [by_set(alone).assign(method="alone"), logistic_alone.assign(method="logistic alone")]
    verdicts = []
    for task in tracked(everyone, "Sources"):
        others = [other for other in everyone if other != task]
        ours, flat = (
            trials.predictions(trials.fit(BAYES[name], [task]), others)
            for name in ("hierarchical", "flat")
        )
        for against, theirs in (("flat", flat), ("target-only", alone.loc[ours.index])):
            verdicts += [(against, *verdict) for verdict in compare(ours, theirs)]
        logistic = trials.score(trials.fit(LOGISTIC["learned prior"], [task]), others)
        many = trials.score(trials.fit(BAYES["hierarchical"], others), [task])
        by_method = {"one": by_set(ours), "logistic": logistic, "many": many}
        scores += [rows.assign(method=name) for name, rows in by_method.items()]
    table = _shares(pd.DataFrame(verdicts, columns=["against", "score", "shots", "outcome"]))
    claims = [*_share_claims(table), *_mean_claims(by_task(pd.concat(scores)).mean())]
    return Outcome(table, figures.shares_of_pairs(table), claims)


def best_source(trials: Trials) -> Outcome:
    oracle, everyone = source_only_accuracy(trials).loc[trials.targets], trials.targets
    picks = {"best source": oracle.idxmax(axis=1), "worst source": oracle.idxmin(axis=1)}
    alone = trials.score(trials.fit(BAYES["target-only"], everyone), everyone)
    lines = {"best source": [], "target-only": [alone], "worst source": []}
    for source in tracked(sorted(set(pd.concat(picks))), "Sources"):
        model = trials.fit(BAYES["hierarchical"], [source])
        for name, pick in picks.items():
            if targets := [target for target in everyone if pick[target] == source]:
                lines[name].append(trials.score(model, targets))
    scores = pd.concat(pd.concat(parts).assign(method=name) for name, parts in lines.items())
    table = curve_table(scores)
    # The claim for the worst source is in the other tail.
    table.loc[table["method"] == "worst source", "p_value"] = [
        hs.evaluation.paired_t_test(tasks["target-only"], tasks["worst source"])
        for _, tasks in by_task(scores).groupby("shots")
    ]
    p_values, where = table.groupby("method")["p_value"].agg(list), "Marx fig. 4"
    claims = [
        significant(f"The {name} {effect} at every size: largest p", p_values[name], where)
        for name, effect in (("best source", "helps"), ("worst source", "hurts"))
    ]
    figure = figures.curves({"Hierarchical naive Bayes": table}, "differs from")
    return Outcome(table, figure, claims)


def source_only_accuracy(trials: Trials) -> pd.DataFrame:
    """The paper's oracle, by target and source: it looks at all of the target's labels."""
    tasks, columns = trials.X[trials.task], {}
    for source in trials.targets:
        right = trials.fit(BAYES["flat"], [source]).predict(trials.X) == trials.y
        columns[source] = right.groupby(tasks).mean().drop(source)
    return pd.DataFrame(columns)


def compare(ours: pd.DataFrame, theirs: pd.DataFrame) -> Iterator[tuple[str, int, str]]:
    """The score, size and outcome for each target, from two methods' `Trials.predictions`.

    The paper's text tests hits by an analysis of deviance, and its caption scores log odds. It
    names no test for those, so each test row's mean over the training sets goes into a t test.
    """
    both = pd.concat([by_set(theirs).assign(ours=False), by_set(ours).assign(ours=True)])
    for (shots, _), sets in both.groupby(["shots", "task"]):
        test = hs.evaluation.analysis_of_deviance(sets.correct, sets.trials, sets.ours, sets["set"])
        yield "hits", shots, _outcome(test.effects[0], test.p_value)
    log_odds = ours.assign(theirs=theirs["log_odds"]).groupby(["shots", "task", "row"])
    for (shots, _), rows in log_odds[["log_odds", "theirs"]].mean().groupby(["shots", "task"]):
        first, second = rows.to_numpy().T
        lead = (first - second).mean()
        one_tail = hs.evaluation.paired_t_test(*((first, second) if lead > 0 else (second, first)))
        yield "log odds", shots, _outcome(lead, 2 * one_tail)


def _outcome(lead: float, p_value: float) -> str:
    if p_value >= LEVEL:
        return "ties"
    return "wins" if lead > 0 else "loses"


def _shares(verdicts: pd.DataFrame) -> pd.DataFrame:
    shares = verdicts.groupby(["score", "against", "shots"])["outcome"].value_counts(normalize=True)
    table = shares.unstack(fill_value=0.0).reindex(columns=_OUTCOMES, fill_value=0.0)
    return table.rename_axis(columns=None).reset_index()


def _share_claims(table: pd.DataFrame) -> Iterator[Claim]:
    for score, shares in table.set_index("shots").groupby("score"):
        lost, where = shares.query("against == 'flat'")["loses"], f"Marx fig. 1a, {score}"
        safe = 1 - lost.max()
        yield Claim("Beats or ties flat, at its worst size", "most pairs", safe, safe > 0.5, where)
        if len(later := lost[lost.index >= 8]):
            claim = "Loses to flat, at its worst size from 8 labels"
            yield Claim(claim, f"none: up to {_FEW}", later.max(), later.max() <= _FEW, where)
        alone, where = shares.query("against == 'target-only'"), f"Marx fig. 1b, {score}"
        for shots, wins, loses in ((2, 0.5, 0.4), (32, 0.4, 0.1)):
            for verb, outcome, paper in (("Beats", "wins", wins), ("Loses to", "loses", loses)):
                if shots in alone.index:
                    claim = f"{verb} target-only at {shots} labels"
                    yield about(claim, alone.loc[shots, outcome], paper, _ABOUT, where)


def _mean_claims(means: pd.Series) -> Iterator[Claim]:
    claim = "Naive Bayes from one source: mean gain"
    yield about(claim, means["one"] - means["alone"], 0, _SAME, "Marx §3.2")
    for claim, gain in {
        "Logistic regression from one source": means["logistic"] - means["logistic alone"],
        "Naive Bayes from all sources": means["many"] - means["alone"],
    }.items():
        yield Claim(f"{claim}: mean gain", f"none: below {_SAME}", gain, gain < _SAME, "Marx §3.4")
