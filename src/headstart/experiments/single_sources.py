"""Marx et al.'s first experiment: naive Bayes from one source (figures 1 and 4)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

import headstart as hs
from headstart.experiments import figures
from headstart.experiments.ensembles import PAPER_METHODS
from headstart.experiments.outcome import Claim, Outcome, positive
from headstart.experiments.trials import Trials, by_task, curve_table, set_id
from headstart.progress import tracked

MOST_TASKS = 21  # as many as the paper has, which gives its 420 pairs
_BAYES: dict[str, Callable[..., Any]] = {
    "hierarchical": hs.HierarchicalNaiveBayes,
    "flat": partial(hs.Pooled, model="naive-bayes"),
    "target-only": partial(hs.TargetOnly, model="naive-bayes"),
}


def pairs(trials: Trials) -> Outcome:
    logistic = {f"logistic {key}": PAPER_METHODS[key] for key in ("learned prior", "target-only")}
    scores = _from_each_source(trials, _BAYES | logistic)
    table = pd.concat(_significant_shares(scores, against) for against in ("flat", "target-only"))
    means = by_task(scores).mean()
    many = pd.concat(
        trials.score(_from_the_rest(trials, target), [target]).assign(method="many")
        for target in tracked(trials.targets, "Many sources")
    )
    safe = 1 - table.query("against == 'flat'")["loses"].mean()
    claim = "Hierarchical beats or ties flat in 90% of pairs or more"
    claims = [Claim(claim, "almost always", safe, safe >= 0.9)]
    alone = table.query("against == 'target-only'").set_index("shots")
    for shots, paper in ((alone.index[0], (0.5, 0.4)), (alone.index[-1], (0.4, 0.1))):
        for outcome, share in zip(("wins", "loses"), paper, strict=True):
            ours = alone.loc[shots, outcome]
            claim = f"Share of pairs that it {outcome} against target-only at {shots}, within 0.15"
            claims.append(Claim(claim, str(share), ours, abs(ours - share) <= 0.15))
    means["many"] = by_task(many)["many"].mean()
    for name, method, baseline in (
        ("Logistic regression from one source", "logistic learned prior", "logistic target-only"),
        ("Naive Bayes from many sources", "many", "target-only"),
    ):
        claim, gain = f"{name} gains under 0.01 on target-only", means[method] - means[baseline]
        claims.append(Claim(claim, "no clear gain", gain, gain < 0.01))
    return Outcome(table, figures.shares_of_pairs(table), claims)


def best_source(trials: Trials) -> Outcome:
    scores = _from_each_source(trials, {key: _BAYES[key] for key in _BAYES if key != "flat"})
    single = scores.query("method == 'hierarchical'")
    oracle = _source_only_accuracy(trials)
    picks, clustered = {}, []
    for target in tracked(trials.targets, "Choosing sources"):
        model = trials.adapted(_from_the_rest(trials, target), [target])
        for number in trials.sets["set"][trials.sets["task"] == target].unique():
            picks[number] = model.related(set_id(number))["source"][0]
        clustered.append(trials.score(_from_the_rest(trials, target, clustered=True), [target]))
    lines = {
        "best source": single[single["source"] == single["task"].map(oracle.idxmax(axis=1))],
        "target-only": scores.query("method == 'target-only'"),
        "worst source": single[single["source"] == single["task"].map(oracle.idxmin(axis=1))],
        "random source": single,
        "picked by related": single[single["source"] == single["set"].map(picks)],
        "clustered": pd.concat(clustered),
    }
    table = curve_table(pd.concat(rows.assign(method=name) for name, rows in lines.items()))
    means = table.pivot(index="shots", columns="method", values="accuracy")
    claims = []
    for upper, lower in (("best source", "target-only"), ("target-only", "worst source")):
        claim = f"{upper.capitalize()} is above {lower} at every size: smallest lead"
        claims.append(positive(claim, (means[upper] - means[lower]).min()))
    gains = means.sub(means["random source"], axis="index")
    closed = gains.div(gains["best source"].clip(1e-9), axis="index")
    for method in ("picked by related", "clustered"):
        for shots, aim in ((8, 0.5), (32, 0.75)):
            if shots in closed.index:
                share = closed.loc[shots, method]
                claim = f"{method.capitalize()} closes {aim} of the gap to the best at {shots}"
                claims.append(Claim(claim, "unsolved", share, share >= aim))
    return Outcome(table, figures.curves({"Hierarchical naive Bayes": table}), claims)


def _from_each_source(trials: Trials, methods: dict[str, Callable[..., Any]]) -> pd.DataFrame:
    scores = []
    for source in tracked(trials.targets, "Sources"):
        others = [target for target in trials.targets if target != source]
        for name, method in methods.items():
            score = trials.score(trials.fit(method, [source]), others)
            scores.append(score.assign(source=source, method=name))
    return pd.concat(scores, ignore_index=True)


def _from_the_rest(trials: Trials, target: str, clustered: bool = False) -> Any:
    method = partial(hs.HierarchicalNaiveBayes, clustered=clustered)
    return trials.fit(method, set(trials.targets) - {target})


def _source_only_accuracy(trials: Trials) -> pd.DataFrame:
    """The paper's oracle, by target and source: it looks at all of the target's labels."""
    tasks, columns = trials.X[trials.task], {}
    for source in trials.targets:
        right = trials.fit(_BAYES["flat"], [source]).predict(trials.X) == trials.y
        columns[source] = right.groupby(tasks).mean().drop(source)
    return pd.DataFrame(columns)


def _significant_shares(scores: pd.DataFrame, against: str) -> pd.DataFrame:
    both, outcomes = scores[scores["method"].isin(["hierarchical", against])], []
    for (shots, *_), pair in both.groupby(["shots", "source", "task"]):
        ours = pair["method"] == "hierarchical"
        test = hs.evaluation.analysis_of_deviance(pair.correct, pair.trials, ours, pair["set"])
        decided = "wins" if test.effects[0] > 0 else "loses"
        outcomes.append((shots, decided if test.p_value < 0.05 else "ties"))
    table = pd.DataFrame(outcomes, columns=["shots", "outcome"])
    shares = pd.crosstab(table["shots"], table["outcome"], normalize="index")
    shares = shares.reindex(columns=["wins", "ties", "loses"], fill_value=0.0)
    return shares.rename_axis(columns=None).reset_index().assign(against=against)
