"""Turn the comparisons into a conclusion, and say it in plain sentences."""

import math

import pandas as pd

from headstart.errors import counted
from headstart.evaluation.significance import holm, paired_t_test
from headstart.report.wording import POOLED, TARGET_ONLY, Wording

_LEVEL = 0.05
_WORTHWHILE, _WORTHWHILE_OVER_ALONE = 0.01, 0.02  # shares of the baseline's loss
_TOO_FEW = 5
_TOO_FEW_TO_RULE_OUT = 10


def decide(by_task: pd.DataFrame, summary: pd.DataFrame, wording: Wording) -> tuple[str, str, str]:
    """The verdict, the conclusion and the best method."""
    few_shot = by_task[by_task["shots"] > 0]
    losses = few_shot.pivot_table(wording.loss, "task", "method", sort=False)
    means, loss = losses.mean(), wording.loss_name
    best = str(means.drop(list(wording.baselines)).idxmin())
    conclusion, beaten = _conclude(losses, best, wording)
    change = {name: _change(means[best], means[name]) for name in wording.baselines}
    figures, most = summary.set_index("method"), int(by_task["shots"].max())
    tasks, alone = counted(len(losses), "task"), "learning from a task's own labels alone"
    if conclusion == "too-few-tasks":
        text = (
            f"There are too few tasks to tell: only {tasks} could be scored. So far {best} has a "
            f"{loss} {change[TARGET_ONLY]} {alone}, and {change[POOLED]} pooling all rows. "
            "Evaluate again when you have more tasks."
        )
    elif conclusion == "hurts":
        text = (
            f"Transfer hurts on this table: even {best} has a {loss} {change[TARGET_ONLY]} "
            f"{alone}. Use target-only, or find sources that are more like the new tasks."
        )
    elif conclusion == "no-gain":
        rival = alone if TARGET_ONLY not in beaten else wording.guessing
        name = TARGET_ONLY if TARGET_ONLY not in beaten else wording.naive
        text = (
            f"Transfer does not clearly help on this table. The best method, {best}, has a "
            f"{loss} {change[name]} {rival}, which is too little or too uncertain to count."
        )
    elif conclusion == "pool":
        text = (
            f"Pooling is as good as transfer here: {best} has a {loss} {change[POOLED]} one "
            f"model for all rows, which is no clear gain. The other tasks' rows do help: pooled is "
            f"{_change(means[POOLED], means[TARGET_ONLY])} {alone}."
        )
    else:
        own = figures.loc[best]
        text = (
            f"Use {best}, since transfer helps: its {loss} is {change[TARGET_ONLY]} {alone}, and "
            f"{change[POOLED]} pooling all rows. {_labels_needed(own['labels_saved'], most)} "
            f"Of {tasks}, it clearly helped {own['helped']:.0%} and hurt {own['hurt']:.0%}."
        )
    return text, conclusion, best


def _conclude(losses: pd.DataFrame, best: str, wording: Wording) -> tuple[str, set[str]]:
    """Holm's correction covers every comparison, since the best method is chosen from them."""
    means = losses.mean()
    compared = [name for name in losses if name not in wording.baselines]
    claims = [(method, baseline) for method in compared for baseline in wording.baselines]
    claims += [(TARGET_ONLY, best), (POOLED, TARGET_ONLY)]
    p_values = [paired_t_test(losses[worse], losses[better]) for better, worse in claims]
    margins = {TARGET_ONLY: _WORTHWHILE_OVER_ALONE}
    shown = {
        (better, worse)
        for (better, worse), p in zip(claims, holm(p_values), strict=True)
        if p < _LEVEL and means[better] < (1 - margins.get(worse, _WORTHWHILE)) * means[worse]
    }
    beaten = {worse for better, worse in shown if better == best}
    if len(losses) < _TOO_FEW:
        return "too-few-tasks", beaten
    if beaten == set(wording.baselines):
        return "transfer", beaten
    if (TARGET_ONLY, best) in shown:
        return "hurts", beaten
    if len(losses) < _TOO_FEW_TO_RULE_OUT:
        return "too-few-tasks", beaten
    learns = wording.naive in beaten or means[POOLED] < (1 - _WORTHWHILE) * means[wording.naive]
    pooling_helps = (POOLED, TARGET_ONLY) in shown and learns
    return ("pool" if pooling_helps and POOLED not in beaten else "no-gain"), beaten


def _change(ours: float, theirs: float) -> str:
    if not theirs:
        return "above that of" if ours else "equal to that of"
    share = ours / theirs - 1
    size = f"{abs(share):.0%}" if abs(share) >= 0.095 else f"{abs(share):.1%}"
    return f"{size} {'below' if share < 0 else 'above'} that of"


def _labels_needed(saved: float, most: int) -> str:
    if saved < 1:
        return f"By {counted(most, 'label')} a task does as well alone."
    needed = math.ceil(most - saved - 1e-9)
    labels = counted(needed, "label") if needed else "no labels at all"
    return f"With {labels}, a new task does as well as it would alone with {most}."
