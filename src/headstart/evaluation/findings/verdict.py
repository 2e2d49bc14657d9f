"""Turn the comparisons into a conclusion, and say it in plain sentences."""

import math
from typing import Any, NamedTuple

import pandas as pd

from headstart.errors import counted
from headstart.evaluation.findings.gains import Gains
from headstart.evaluation.statistics.significance import holm
from headstart.report.wording import POOLED, RULES, TARGET_ONLY, Wording

_LEVEL = 0.05
_WORTHWHILE, _WORTHWHILE_OVER_ALONE = 0.01, 0.02  # shares of the baseline's loss
_TOO_FEW = 5
_TOO_FEW_TO_RULE_OUT = 10
_FEW_LABELS = 8  # below this, a task's own labels have hardly begun to tell
_FEW_PERIODS = 4  # fewer say little about how a gain varies with time


class Judgement(NamedTuple):
    """`rival` is the strongest baseline. `ahead` methods beat it, and those `behind` trail it."""

    conclusion: str
    best: str
    rival: str
    means: dict[str, float]
    beaten: set[str]  # by the best method
    ahead: set[str]
    behind: set[str]


def judge(gains: Gains, wording: Wording) -> Judgement:
    """Holm's correction covers every comparison, since the best method is chosen from them."""
    means = {name: gains.loss(name) for name in gains.methods}
    compared = [name for name in means if name not in wording.baselines]
    best, rival = (
        min(compared, key=means.__getitem__),
        min(wording.baselines, key=means.__getitem__),
    )

    def worthwhile(better: str, worse: str) -> bool:
        margin = _WORTHWHILE_OVER_ALONE if worse == TARGET_ONLY else _WORTHWHILE
        return means[better] < (1 - margin) * means[worse]

    def clear(better: str, worse: str) -> bool:
        """For what claims no gain of a compared method, and so needs no correction."""
        return worthwhile(better, worse) and gains.gain(better, worse).p_value < _LEVEL

    claims = [(method, baseline) for method in compared for baseline in wording.baselines]
    claims += [(TARGET_ONLY, best), (POOLED, TARGET_ONLY)]
    p_values = holm([gains.gain(*claim).p_value for claim in claims])
    shown = {c for c, p in zip(claims, p_values, strict=True) if p < _LEVEL and worthwhile(*c)}
    beaten = {worse for better, worse in shown if better == best}
    learns = wording.naive in beaten or clear(POOLED, wording.naive)
    pooling_helps = learns and (POOLED, TARGET_ONLY) in shown
    if gains.tasks < _TOO_FEW:
        conclusion = "too-few-tasks"
    elif beaten == set(wording.baselines):
        conclusion = "transfer"
    elif (TARGET_ONLY, best) in shown:
        conclusion = "hurts"
    elif gains.tasks < _TOO_FEW_TO_RULE_OUT:
        conclusion = "too-few-tasks"
    else:
        conclusion = "pool" if pooling_helps and POOLED not in beaten else "no-gain"
        conclusion = "no-gain" if rival in wording.rules else conclusion
    ahead = {better for better, worse in shown if worse == rival and better in compared}
    behind = {name for name in means if clear(rival, name)}
    return Judgement(conclusion, best, rival, means, beaten, ahead, behind)


def verdict(
    found: Judgement, summary: pd.DataFrame, facts: dict[str, Any], wording: Wording
) -> str:
    best, rival, loss = found.best, found.rival, wording.loss_name
    doing = {
        TARGET_ONLY: "learning from a task's own labels alone",
        POOLED: "pooling all rows",
        wording.naive: wording.guessing,
    } | {rule: RULES[rule] for rule in wording.rules}

    def against(baseline: str, method: str = best) -> str:
        return f"{_change(found.means[method], found.means[baseline])} {doing[baseline]}"

    def strongest(*besides: str) -> str:
        return min((name for name in doing if name not in besides), key=found.means.__getitem__)

    tasks = counted(facts["scored_tasks"], "task")
    if found.conclusion == "too-few-tasks":
        text = (
            f"There are too few tasks to tell: only {tasks} could be scored. So far {best} has a "
            f"{loss} {against(rival)}, the strongest baseline. Evaluate again with more tasks."
        )
    elif found.conclusion == "hurts":
        text = (
            f"Transfer hurts on this table: even {best} has a {loss} {against(TARGET_ONLY)}. "
            f"Use {rival}, or find sources that are more like the new tasks."
        )
    elif found.conclusion == "no-gain":
        text = (
            f"Transfer does not clearly help on this table. The best method, {best}, has a {loss} "
            f"{against(strongest(*found.beaten))}, which is no clear gain."
        )
    elif found.conclusion == "pool":
        text = (
            f"Pooling is as good as transfer here: {best} has a {loss} {against(POOLED)}, which is "
            "no clear gain. The other tasks' rows do help: pooled is "
            f"{against(strongest(POOLED), POOLED)}."
        )
    else:
        own = summary.set_index("method").loc[best]
        text = (
            f"Use {best}: its {loss} is {against(rival)}, the strongest baseline, so transfer "
            f"helps. {_labels_needed(own['labels_saved'], facts['shots'][-1])} "
            f"Of {tasks}, it clearly helped {own['helped']:.0%} and hurt {own['hurt']:.0%}."
        )
    return f"{text} {_basis(facts)}"


def _basis(facts: dict[str, Any]) -> str:
    shots = [count for count in facts["shots"] if count]
    labels = f"{shots[0]} to " * (len(shots) > 1) + counted(shots[-1], "label")
    text = f"This rests on {labels} per task and {counted(facts['tested_rows'], 'test row')}"
    if "rare" in facts:
        text += f", {facts['tested_cases']:,} of them with the rare outcome"
    text += "."
    if shots[-1] < _FEW_LABELS:
        text += " With more labels than that, the answer may differ."
    if (periods := facts.get("periods", _FEW_PERIODS)) < _FEW_PERIODS:
        text += (
            f" The test spans only {counted(periods, 'period')}, so a shock that all tasks shared "
            "could have decided it."
        )
    return text


def _change(ours: float, theirs: float) -> str:
    if not theirs:
        return "above that of" if ours else "equal to that of"
    share = ours / theirs - 1
    size = f"{abs(share):.0%}" if abs(share) >= 0.095 else f"{abs(share):.1%}"
    return f"{size} {'below' if share < 0 else 'above'} that of"


def _labels_needed(saved: float, most: int) -> str:
    if saved < 1:
        return f"By {counted(most, 'label')} a baseline does as well."
    needed = math.ceil(most - saved - 1e-9)
    labels = counted(needed, "label") if needed else "no labels at all"
    return f"With {labels}, a new task does as well as any baseline does with {most}."
